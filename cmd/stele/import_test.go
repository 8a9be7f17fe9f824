package main

import (
	"strings"
	"testing"
)

func TestImportRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"people.csv":                           "--into must name a table",
		"people.csv --into people":             "write DB.TABLE",
		"people.csv --into a.b":                "no such file",
		"people.csv --into a.b --type zip=zip": `"zip" is not a type`,
		"people.csv --into a.b --replace":      "--replace is for Redis",
		". --into a.b":                         "a GridFS bucket",
		"rediss://:secret@127.0.0.1":           "importing from rediss:// is not supported",
		"redis://:secret@127.0.0.1/x":          "the number of a database",
		"redis://127.0.0.1 --port redis=no":    `"no" is not a port`,
	} {
		cmd := importCommand()
		cmd.SetArgs(strings.Fields(args))
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", args, err)
		}
	}
}
