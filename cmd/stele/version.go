package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

// addVersion gives the root the command version and the flag --version, which print the same.
func addVersion(root *cobra.Command) {
	build, _ := debug.ReadBuildInfo()
	root.Version = describeBuild(cmp.Or(build, &debug.BuildInfo{}))
	root.SetVersionTemplate("{{.Version}}")
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version, its commit, and the newest data format that it opens",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), root.Version)
			return err
		},
	})
}

func describeBuild(build *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, setting := range build.Settings {
		settings[setting.Key] = setting.Value
	}
	commit := cmp.Or(settings["vcs.revision"], "unknown")
	if settings["vcs.modified"] == "true" {
		commit += ", with changes"
	}
	return fmt.Sprintf("stele version %s\ncommit        %s\ngo            %s %s/%s\ndata format   %d\n",
		cmp.Or(build.Main.Version, "(devel)"), commit, runtime.Version(), runtime.GOOS, runtime.GOARCH, pebblekv.FormatVersion)
}
