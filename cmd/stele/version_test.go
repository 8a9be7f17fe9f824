package main

import (
	"regexp"
	"runtime/debug"
	"strings"
	"testing"
)

func TestVersion(t *testing.T) {
	command, flag := printed(t, "version"), printed(t, "--version")
	if command != flag || !regexp.MustCompile(`^stele version \S+\ncommit +\S.*\ngo +go1.*\ndata format +\d+\n$`).MatchString(command) {
		t.Errorf("the command prints %q, and the flag %q", command, flag)
	}
	got := describeBuild(&debug.BuildInfo{
		Main:     debug.Module{Version: "v1.2.3+dirty"},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}},
	})
	if !strings.HasPrefix(got, "stele version v1.2.3+dirty\ncommit        abc, with changes\n") {
		t.Errorf("a changed checkout is described as %q", got)
	}
}
