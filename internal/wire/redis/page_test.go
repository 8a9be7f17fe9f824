package redis

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the generated part of the compatibility page")

func TestCompatibilityPageIsCurrent(t *testing.T) {
	const path = "../../../docs/compatibility/redis.md"
	const mark = "<!-- The rest is generated: go test ./internal/wire/redis -run Page -rewrite -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, tables, _ := strings.Cut(string(page), mark)
	if want := commandPage(); *rewrite {
		if err := os.WriteFile(path, []byte(prose+mark+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != want {
		t.Errorf("%s is out of date: run this test with -rewrite", path)
	}
}

func commandPage() string {
	const refusals = "refused by name"
	var groups []string
	names := map[string][]string{}
	for _, top := range allCommands() {
		if !slices.Contains(groups, top.group) {
			groups = append(groups, top.group)
		}
		rows := []command{top}
		for _, sub := range top.subcommands {
			if sub.name != "help" {
				rows = append(rows, command{name: top.name + " " + sub.name, run: sub.run})
			}
		}
		for _, cmd := range rows {
			if name := strings.ToUpper(cmd.name); cmd.run != nil {
				names[top.group] = append(names[top.group], name)
			} else if cmd.subcommands == nil {
				names[refusals] = append(names[refusals], name)
			}
		}
	}
	page := "\n## Commands\n\n| Group | Commands |\n|---|---|\n"
	for _, group := range append(groups, refusals) {
		slices.Sort(names[group])
		page += fmt.Sprintf("| %s | %s |\n", group, strings.Join(names[group], ", "))
	}
	return page
}
