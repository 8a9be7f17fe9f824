package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/shell"
)

func sqlCommand() *cobra.Command {
	var options shell.Options
	format := choice{shell.Formats[0], shell.Formats}
	cmd := &cobra.Command{
		Use:   "sql [STATEMENT]",
		Short: "Run SQL on a running Stele",
		Long: "Run SQL on a running Stele. With no statement it reads standard input, or at a terminal is a shell.\n" +
			"Except in the shell, the first statement that fails ends it.",
		Example: "  stele sql 'SHOW DATABASES'\n  stele sql --format csv < report.sql > report.csv",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Format, options.Statements = format.value, append(options.Statements, args...)
			options.In, options.Out, options.Errors = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			return shell.Run(cmd.Context(), options)
		},
	}
	if home, err := os.UserHomeDir(); err == nil {
		options.History = filepath.Join(home, ".stele_history")
	}
	options.Server = clientFlags(cmd.Flags())
	cmd.Flags().StringArrayVarP(&options.Statements, "execute", "e", nil, "`statements` to run")
	cmd.Flags().StringVarP(&options.Database, "database", "D", "", "the `database` of tables whose names give none")
	cmd.Flags().Var(&format, "format", "how to print results")
	cmd.Flags().StringVar(&options.History, "history", options.History, "the `file` that keeps the shell's statements; empty for none")
	return cmd
}
