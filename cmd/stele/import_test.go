package main

import (
	"strings"
	"testing"
)

func TestImportRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"people.csv":                        "importing a file is not supported",
		"rediss://:secret@127.0.0.1":        "importing from rediss:// is not supported",
		"redis://:secret@127.0.0.1/x":       "the number of a database",
		"redis://127.0.0.1 --port redis=no": `"no" is not a port`,
	} {
		cmd := importCommand()
		cmd.SetArgs(strings.Fields(args))
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", args, err)
		}
	}
}
