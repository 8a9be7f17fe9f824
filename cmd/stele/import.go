package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/transfer/load"
	"github.com/steledb/stele/internal/transfer/records"
	"github.com/steledb/stele/internal/transfer/rows"
	"github.com/steledb/stele/internal/wire/redis/importer"
)

func importCommand() *cobra.Command {
	var (
		into        string
		options     load.Options
		text        records.Options
		redis       importer.Options
		format      = formatChoice()
		decimalMark = choice{"", []string{"point", "comma"}}
		dateOrder   = choice{"", []string{"dmy", "mdy"}}
	)
	cmd := &cobra.Command{
		Use:   "import FILE|FOLDER|-|redis://[user:password@]HOST[:PORT][/DB]",
		Short: "Copy a file, a folder or a running Redis into a running Stele",
		Long: "Copy a file, a folder or a running Redis into a running Stele. It fails if anything was left out.\n\n" +
			"A file, or standard input, is CSV, TSV, JSON, JSON Lines or Parquet, gzipped or not. It goes into a table or a\n" +
			"collection, which is made if it is missing. A folder's files go into a GridFS bucket.\n\n" +
			"From Redis come every database or the one named, with expiries and function libraries. That takes no snapshot,\n" +
			"so stop the writers first for an exact copy.",
		Example: "  stele import zipcodes.csv --into places.zipcodes --key zip_code\n" +
			"  zcat events.jsonl.gz | stele import - --into mongo_app.events\n" +
			"  stele import ./reports --into mongo_app.fs",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			source := append(args, "-")[0]
			if strings.Contains(source, "://") {
				if redis.Source, err = importSource(source); err != nil {
					return err
				}
				if into != "" {
					return errors.New("--into is for files: Redis's keys keep their databases")
				}
				redis.Target, redis.User = options.Server.Address("redis"), options.Server.User
				if redis.Password, redis.TLS, err = options.Server.Credentials(); err != nil {
					return err
				}
				return importRedis(cmd, redis)
			}
			switch {
			case into == "":
				return errors.New("--into must name a table as DB.TABLE, or a collection as mongo_DB.COLLECTION")
			case redis.Replace:
				return errors.New("--replace is for Redis: a record whose key is taken is refused")
			}
			if options.Into, err = client.ParseName(into); err != nil {
				return err
			}
			text.Format, text.DateOrder = rows.Format(format.value), dateOrder.value
			text.DecimalMark = map[string]byte{"point": '.', "comma": ','}[decimalMark.value]
			return importFiles(cmd, source, text, options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&into, "into", "", "the table, collection or GridFS bucket, as `DB.TABLE` or mongo_DB.COLLECTION")
	flags.StringSliceVar(&options.Key, "key", nil, "the `columns` of a new table's primary key, or those that make a document's _id")
	flags.Var((*columnTypes)(&text.Types), "type", "fix a column's type, as `NAME=TYPE`: text, int, float, decimal, bool, date, datetime, json, bytes or objectid")
	flags.Var(&format, "format", "the format, if neither the name nor the first bytes give it")
	flags.StringVar(&text.Encoding, "encoding", "", "the `name` of the encoding, if it is not UTF-8 and has no byte-order mark")
	flags.Var(&decimalMark, "decimal-mark", "what comes before a number's fraction")
	flags.Var(&dateOrder, "date-order", "whether 01/02/2024 has the day or the month first")
	flags.Var((*delimiter)(&text.Delimiter), "delimiter", "the `character` between CSV fields, or tab")
	flags.Int64Var(&text.HeaderLine, "header-line", 0, "the `line` of the CSV header")
	flags.StringSliceVar(&text.Columns, "columns", nil, "the `names` of the columns, for CSV with no header")
	flags.StringArrayVar(&text.Nulls, "null", nil, "a CSV field that means no value, such as n/a, as `text`")
	flags.BoolVar(&text.Verbatim, "verbatim", false, "keep the apostrophe before CSV text that looks like a formula")
	flags.Int64Var(&options.FromLine, "from-line", 0, "pass over the records before this `line`")
	flags.BoolVar(&redis.Replace, "replace", false, "overwrite Redis keys and libraries that Stele has already")
	options.Server = clientFlags(flags)
	return cmd
}

func importFiles(cmd *cobra.Command, source string, text records.Options, options load.Options) error {
	report := newProgress(cmd.ErrOrStderr())
	text.Note = func(note string) { report.print("note: " + note) }
	options.Refused = func(where string, cause error) { report.print(fmt.Sprintf("%s: %v", where, cause)) }
	if info, err := os.Stat(source); err == nil && info.IsDir() && source != "-" {
		options.Progress = func(files int64) { report.show(load.Count(files, "file"), files, -1) }
		summary, err := load.Folder(cmd.Context(), source, text, options)
		if report.close(); summary == nil {
			return nothingStored(err)
		}
		return conclude(cmd, summary, err)
	}
	in, err := records.Open(cmd.Context(), source, cmd.InOrStdin(), text)
	if err != nil {
		return nothingStored(err)
	}
	defer in.Close()
	options.Progress = func(stored int64) { report.show(load.Count(stored, "record"), in.Read(), in.Size) }
	summary, err := load.File(cmd.Context(), in, options)
	if report.close(); summary == nil {
		return nothingStored(err)
	}
	return conclude(cmd, summary, err)
}

// interrupted puts a user's words to the end of a command's context.
func interrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted")
	}
	return err
}

func nothingStored(cause error) error {
	return fmt.Errorf("%w; nothing was stored", interrupted(cause))
}

func conclude(cmd *cobra.Command, summary interface{ Complete() bool }, cause error) error {
	_, err := fmt.Fprint(cmd.OutOrStdout(), summary)
	switch {
	case cause != nil:
		return fmt.Errorf("the import stopped early: %w", interrupted(cause))
	case !summary.Complete():
		return errors.New("not everything was stored")
	}
	return err
}

// columnTypes is a flag such as zip=text,price=decimal(10,2).
type columnTypes []rows.Column

func (c *columnTypes) Set(text string) error {
	columns, err := rows.ParseColumns(text)
	*c = append(*c, columns...)
	return err
}

func (c *columnTypes) String() string { return "" }
func (c *columnTypes) Type() string   { return "types" }
