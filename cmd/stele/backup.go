package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/backup"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy a running server's data into a folder on this machine",
		Long: "Copy all of a running server's data, as it is at one moment, into a folder on this machine.\n" +
			"Run it again on the same folder to fetch only what has changed. If it is interrupted, the last backup stays whole.",
		Args: cobra.ExactArgs(1),
	}
	target := clientFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		index, fetched, err := backup.Take(cmd.Context(), args[0], target.HTTP, reportTo(cmd.ErrOrStderr()))
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s holds the backup of %s: %d files, %s, of which %s had to be fetched.\n",
				args[0], index.Time.Format(time.RFC3339), len(index.Files), mebibytes(index.Bytes()), mebibytes(fetched))
		}
		return err
	}
	return cmd
}

// reportTo writes a line when a stage starts, and then one every so often.
func reportTo(out io.Writer) backup.Progress {
	var last string
	var reported time.Time
	return func(stage string, done, total int64) {
		if stage != last || time.Since(reported) >= progressPeriod {
			last, reported = stage, time.Now()
			_, _ = fmt.Fprintf(out, "%s: %d%% of %s\n", stage, 100*done/max(total, 1), mebibytes(total)) // it is only progress
		}
	}
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }
