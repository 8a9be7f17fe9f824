package main

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/transfer/client"
	"github.com/steledb/stele/internal/wire/redis/importer"
)

func importCommand() *cobra.Command {
	var options importer.Options
	var target *client.Server
	cmd := &cobra.Command{
		Use:   "import redis://[user:password@]HOST[:PORT][/DB]",
		Short: "Copy a running Redis into a running Stele",
		Long: "Copy a running Redis into a running Stele: every database or the one named, with expiries and function libraries.\n" +
			"It takes no snapshot, so stop the writers first for an exact copy. It fails if anything was left out.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Source, err = importSource(args[0]); err != nil {
				return err
			}
			options.Target = target.Address("redis")
			return importRedis(cmd, options)
		},
	}
	target = clientFlags(cmd.Flags())
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "overwrite keys and libraries that Stele has already")
	return cmd
}

// importSource names no more than a source's scheme, since the rest may hold a password.
func importSource(text string) (importer.Source, error) {
	switch scheme, _, isURL := strings.Cut(text, "://"); {
	case !isURL:
		return importer.Source{}, errors.New("importing a file is not supported: the source must be redis://HOST")
	case !strings.EqualFold(scheme, "redis"):
		return importer.Source{}, fmt.Errorf("importing from %s:// is not supported: the source must be redis://HOST", scheme)
	}
	return importer.ParseSource(text)
}

func importRedis(cmd *cobra.Command, options importer.Options) error {
	log, reported, began := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)), time.Now(), false
	options.Progress = func(done importer.Summary, keys int64) {
		if began = true; time.Since(reported) >= progressPeriod {
			reported = time.Now()
			log.Info("copying", "keys", done.Copied, "of", keys)
		}
	}
	summary, err := importer.Copy(cmd.Context(), options)
	if err != nil && !began {
		return err
	}
	_, printErr := fmt.Fprint(cmd.OutOrStdout(), summary)
	switch {
	case err != nil:
		return fmt.Errorf("the import stopped early, and the summary leaves out its last batch: %w", err)
	case !summary.Complete():
		return errors.New("not everything was copied")
	}
	return printErr
}
