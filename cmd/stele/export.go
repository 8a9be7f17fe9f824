package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/export"
	"github.com/steledb/stele/internal/transfer/load"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
)

func exportCommand() *cobra.Command {
	var options export.Options
	format := formatChoice()
	cmd := &cobra.Command{
		Use:   "export DB.TABLE [FILE]",
		Short: "Write a table or a collection of a running Stele to a file",
		Long: "Write a table or a collection of a running Stele to a file, or to standard output.\n\n" +
			"The file's name gives the format: .csv, .tsv, .json, .jsonl or .parquet, with .gz to compress it.\n" +
			"Otherwise a table is written as CSV, and a collection as JSON Lines.",
		Example: "  stele export places.zipcodes zipcodes.csv\n  stele export mongo_app.events events.parquet",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.From, err = client.ParseName(args[0]); err != nil {
				return err
			}
			file := append(args, "-")[1]
			options.Format = cmp.Or(rows.Format(format.value), records.FormatOf(file))
			options.Gzip = options.Gzip || strings.HasSuffix(strings.ToLower(file), ".gz")
			report := newProgress(cmd.ErrOrStderr())
			options.Progress = func(written int64) { report.show(load.Count(written, "record"), written, -1) }
			var written int64
			if file == "-" {
				written, err = export.To(cmd.Context(), cmd.OutOrStdout(), options)
			} else {
				written, err = export.ToFile(cmd.Context(), file, options)
			}
			if report.close(); err != nil {
				return fmt.Errorf("exporting %v: %w", options.From, interrupted(err))
			}
			report.print(fmt.Sprintf("Exported %s from %v.", load.Count(written, "record"), options.From))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(&format, "format", "the format, if the file's name does not give it")
	flags.BoolVar(&options.Gzip, "gzip", false, "compress the output")
	flags.Var((*delimiter)(&options.Delimiter), "delimiter", "the `character` between CSV fields, or tab")
	flags.BoolVar(&options.Verbatim, "verbatim", false, "put no apostrophe before CSV text that a spreadsheet would run as a formula")
	flags.BoolVar(&options.Canonical, "canonical", false, "write canonical Extended JSON, which tells a small long from an int")
	options.Server = clientFlags(flags)
	return cmd
}

func formatChoice() choice { return choice{"", []string{"csv", "tsv", "json", "jsonl", "parquet"}} }

// delimiter is a flag that takes one character.
type delimiter byte

func (d *delimiter) Set(text string) error {
	if text == "tab" || text == `\t` {
		text = "\t"
	}
	if len(text) != 1 || !strings.Contains("\t ,;|^~#!&*\x01\x1f", text) {
		return errors.New("give tab, a space, or one of , ; | ^ ~ # ! & *")
	}
	*d = delimiter(text[0])
	return nil
}

func (d *delimiter) String() string { return "" }
func (d *delimiter) Type() string   { return "character" }
