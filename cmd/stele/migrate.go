package main

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/transfer"
)

const progressPeriod = 2 * time.Second

func migrateCommand() *cobra.Command {
	var dir, url string
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Copy a stopped server's data folder into an empty Vitess cluster",
		Long: "Copy a stopped server's data folder into an empty Vitess cluster, and compare the two.\n" +
			"If it is interrupted, run it again: it goes on where it was. The folder keeps its data.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if url == "" {
				return errors.New("--store needs the cluster's URL")
			}
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			var reported time.Time
			total, err := server.Migrate(cmd.Context(), dir, url, log, func(stage string, done transfer.Tally, totalBytes int64) {
				if time.Since(reported) < progressPeriod {
					return
				}
				facts := []any{"keys", done.Keys, "bytes", done.Bytes}
				if reported = time.Now(); totalBytes > 0 {
					facts = append(facts, "percent", 100*done.Bytes/totalBytes)
				}
				log.Info(stage, facts...)
			})
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "The cluster has the folder's %d keys (%d bytes), and they compare equal.\n", total.Keys, total.Bytes)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "data", defaultData, "the data `folder` to copy")
	cmd.Flags().StringVar(&url, "store", "", storeUsage)
	return cmd
}
