package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/server"
)

func checkCommand() *cobra.Command {
	var config server.Config
	var repair bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Verify a stopped server's data",
		Long: "Verify the checksums of a stopped server's files, and every index and view against its data.\n" +
			"It changes nothing without --repair. With --store, nothing may write to the cluster meanwhile.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := oneStore(cmd, config.Dir, config.Store); err != nil {
				return err
			}
			found, err := checkAndTell(cmd, config)
			if err == nil && repair && len(found.Problems) > 0 {
				var failures []server.Problem
				if failures, err = server.Repair(cmd.Context(), config, found.Problems); err != nil {
					return err
				}
				for _, failure := range failures {
					cmd.PrintErrln("could not repair", failure)
				}
				cmd.PrintErrln("checking again after the repair")
				found, err = checkAndTell(cmd, config)
				if err == nil && len(found.Problems) == 0 {
					found.Problems = failures
				}
			}
			switch {
			case err != nil:
				return err
			case len(found.Problems) > 0 && repair:
				return fmt.Errorf("problems that remain: %d. Restore a backup", len(found.Problems))
			case len(found.Problems) > 0:
				return fmt.Errorf("problems found: %d. --repair builds indexes and views again, and the rest needs a backup", len(found.Problems))
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "All is sound. Collections, tables and databases checked: %d.\n", found.Objects)
			return err
		},
	}
	cmd.Flags().StringVar(&config.Dir, "data", defaultData, "the data `folder` to check")
	cmd.Flags().StringVar(&config.Store, "store", "", storeUsage+", to check in place of a folder")
	cmd.Flags().BoolVar(&repair, "repair", false, "build again the indexes, views and counts that are wrong")
	return cmd
}

func checkAndTell(cmd *cobra.Command, config server.Config) (server.Findings, error) {
	reported := time.Now()
	found, err := server.Check(cmd.Context(), config, func(object string) {
		if time.Since(reported) >= progressPeriod {
			reported = time.Now()
			cmd.PrintErrln("checking", object)
		}
	})
	if err == nil {
		for _, problem := range found.Problems {
			cmd.PrintErrln(problem)
		}
	}
	return found, err
}

// oneStore checks the flags of a command that takes --data or --store.
func oneStore(cmd *cobra.Command, data, url string) error {
	if url != "" && cmd.Flags().Changed("data") {
		return errors.New("--store and --data name two stores: give one")
	} else if data == "" {
		return errors.New("--data needs the name of a folder")
	}
	return nil
}
