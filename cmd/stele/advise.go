package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/advisor/tables"
	"github.com/steledb/stele/internal/transfer/client"
)

func adviseCommand() *cobra.Command {
	var schemas, queries []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "advise",
		Short: "List the mistakes in a data model, each with its fix",
		Long: "List the mistakes that a running server has found in its data models, each with the statements that fix it.\n\n" +
			"With --schema it needs no server. It reviews a CQL schema against its queries, and fails if a finding is a\n" +
			"warning or worse.",
		Example: "  stele advise\n  stele advise --schema schema.cql --queries queries.cql",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	target := clientFlags(flags)
	flags.StringArrayVar(&schemas, "schema", nil, "a `file` of CQL definitions to review, in place of a server; it may be repeated")
	flags.StringArrayVar(&queries, "queries", nil, "a `file` of the CQL queries that use that schema; it may be repeated")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case len(schemas) > 0:
			return reviewFiles(cmd.OutOrStdout(), append(schemas, queries...), asJSON)
		case len(queries) > 0:
			return errors.New("--queries needs --schema, the file that defines their tables")
		}
		return askAdvice(cmd.Context(), cmd.OutOrStdout(), target, asJSON)
	}
	return cmd
}

func askAdvice(ctx context.Context, out io.Writer, target *client.Server, asJSON bool) error {
	reply, err := target.HTTP(ctx, http.MethodGet, "/api/advice", nil)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	var findings []advisor.Finding
	if err := json.NewDecoder(reply.Body).Decode(&findings); err != nil {
		return fmt.Errorf("read the advice: %w", err)
	}
	if asJSON {
		return printJSON(out, findings)
	}
	var texts []string
	for _, f := range findings {
		texts = append(texts, describeFinding("", f))
	}
	return printFindings(out, texts)
}

func reviewFiles(out io.Writer, names []string, asJSON bool) error {
	var scripts []tables.Script
	for _, name := range names {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		script, err := tables.ReadScript(name, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		scripts = append(scripts, script)
	}
	notes, err := tables.Review(scripts...)
	if err != nil {
		return err
	}
	var texts, serious []string
	for _, n := range notes {
		place := fmt.Sprintf("%s:%d", n.File, n.Line)
		if texts = append(texts, describeFinding(place+": ", n.Finding)); n.Severity.Serious() {
			serious = append(serious, n.Rule+" at "+place)
		}
	}
	if asJSON {
		err = printJSON(out, notes)
	} else {
		err = printFindings(out, texts)
	}
	switch {
	case err != nil || len(serious) == 0:
		return err
	case len(serious) == 1:
		return fmt.Errorf("1 serious finding: %s", serious[0])
	}
	return fmt.Errorf("%d serious findings, of which the first is %s", len(serious), serious[0])
}

// describeFinding escapes what could command a terminal, since names and keys come from any client.
func describeFinding(place string, f advisor.Finding) string {
	heading := fmt.Sprintf("%s%s: %s", place, f.Severity, f.Rule)
	if f.Target != "" {
		heading += " in " + f.Target
	}
	text := advisor.Printable(heading) + "\n  " + advisor.Printable(f.Evidence) + "\n"
	if f.Fix != "" {
		text += "\n"
	}
	for line := range strings.Lines(f.Fix) {
		text += "    " + advisor.Printable(strings.TrimSuffix(line, "\n")) + "\n"
	}
	return text
}

func printFindings(out io.Writer, texts []string) error {
	if len(texts) == 0 {
		texts = []string{"No findings.\n"}
	}
	_, err := io.WriteString(out, strings.Join(texts, "\n"))
	return err
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
