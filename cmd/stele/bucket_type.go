package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/transfer/client"
)

// bucketTypes manages the types of a running server, through its Riak port.
type bucketTypes struct{ *client.Server }

// typeStatus is a type as the server describes it.
type typeStatus struct {
	Name   string
	Active bool
	Props  map[string]json.RawMessage
}

func (t typeStatus) String() string {
	if t.Active {
		return t.Name + " is active"
	}
	return t.Name + " is not active"
}

func bucketTypeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bucket-type",
		Short:   "Manage Riak's bucket types, as riak-admin does",
		Example: `  stele bucket-type create maps '{"props": {"datatype": "map"}}'` + "\n  stele bucket-type activate maps",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	b := bucketTypes{clientFlags(cmd.PersistentFlags())}
	cmd.AddCommand(
		&cobra.Command{
			Use: "create TYPE [JSON]", Short: "Create a type, which must then be activated", Args: cobra.RangeArgs(1, 2),
			RunE: b.change(http.MethodPut, "", "Created %[1]s. To use it, run: stele bucket-type activate %[1]s\n"),
		},
		&cobra.Command{
			Use: "activate TYPE", Short: "Let clients use a type", Args: cobra.ExactArgs(1),
			RunE: b.change(http.MethodPost, "/activate", "Activated %s.\n"),
		},
		&cobra.Command{
			Use: "update TYPE JSON", Short: "Change a type's properties", Args: cobra.ExactArgs(2),
			RunE: b.change(http.MethodPut, "/props", "Updated %s.\n"),
		},
		&cobra.Command{Use: "status TYPE", Short: "Show a type's properties", Args: cobra.ExactArgs(1), RunE: b.status},
		&cobra.Command{Use: "list", Short: "List the types", Args: cobra.NoArgs, RunE: b.list},
	)
	return cmd
}

func (b bucketTypes) change(method, suffix, done string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		body := strings.NewReader(strings.Join(args[1:], ""))
		reply, err := b.HTTPOn(cmd.Context(), "riak", method, "/types/"+url.QueryEscape(args[0])+suffix, body)
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		_, err = fmt.Fprintf(cmd.OutOrStdout(), done, args[0])
		return err
	}
}

func (b bucketTypes) get(cmd *cobra.Command, path string, into any) error {
	reply, err := b.HTTPOn(cmd.Context(), "riak", http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	return json.NewDecoder(reply.Body).Decode(into)
}

func (b bucketTypes) status(cmd *cobra.Command, args []string) error {
	var t typeStatus
	if err := b.get(cmd, "/types/"+url.QueryEscape(args[0]), &t); err != nil {
		return err
	}
	text := fmt.Appendln(nil, t)
	for _, name := range slices.Sorted(maps.Keys(t.Props)) {
		text = fmt.Appendf(text, "  %s: %s\n", name, t.Props[name])
	}
	_, err := cmd.OutOrStdout().Write(text)
	return err
}

func (b bucketTypes) list(cmd *cobra.Command, _ []string) error {
	var all struct{ Types []typeStatus }
	err := b.get(cmd, "/types", &all)
	for i := 0; i < len(all.Types) && err == nil; i++ {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), all.Types[i])
	}
	return err
}
