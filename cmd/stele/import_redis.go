package main

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/wire/redis/importer"
)

// importSource names no more than a source's scheme, since the rest may hold a password.
func importSource(text string) (importer.Source, error) {
	if scheme, _, _ := strings.Cut(text, "://"); !strings.EqualFold(scheme, "redis") {
		return importer.Source{}, fmt.Errorf("importing from %s:// is not supported: the source must be a file, a folder or redis://HOST", scheme)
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
