package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/backup"
	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/transfer"
)

func restoreCommand() *cobra.Command {
	var data, url string
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Make a data folder from a backup",
		Long: "Verify the backup in DIR and make a data folder from it. The data folder must be missing or empty.\n" +
			"With --store, copy it into an empty Vitess cluster instead, by way of a temporary folder.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := oneStore(cmd, data, url); err != nil {
				return err
			}
			place, report := data, reportTo(cmd.ErrOrStderr())
			if url != "" {
				if data, err = os.MkdirTemp("", "stele-restore-"); err != nil {
					return err
				}
				defer func() { err = errors.Join(err, os.RemoveAll(data)) }()
			}
			index, err := backup.Restore(cmd.Context(), args[0], data, report)
			if err == nil && url != "" {
				place = "The cluster"
				log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
				_, err = server.Migrate(cmd.Context(), data, url, log, func(stage string, done transfer.Tally, total int64) {
					report(stage, done.Bytes, max(total, done.Bytes))
				})
			}
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s holds the backup of %s: %d files, %s, all verified.\n",
					place, index.Time.Format(time.RFC3339), len(index.Files), mebibytes(index.Bytes()))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&data, "data", defaultData, "the data `folder` to make")
	cmd.Flags().StringVar(&url, "store", "", storeUsage+", to fill in place of a folder")
	return cmd
}
