package memcached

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
	const path = "../../../docs/compatibility/memcached.md"
	const mark = "<!-- The rest is generated: go test ./internal/wire/memcached -run Page -rewrite -->\n"
	page, err := os.ReadFile(path)
	must(t, err)
	prose, tables, _ := strings.Cut(string(page), mark)
	if want := commandPage(); *rewrite {
		must(t, os.WriteFile(path, []byte(prose+mark+want), 0o644))
	} else if tables != want {
		t.Errorf("%s is out of date: run this test with -rewrite", path)
	}
}

func commandPage() string {
	var text, binary [administers + 1][]string
	var differences, refusals string
	for _, c := range textCommands {
		if c.run == nil {
			refusals += fmt.Sprintf("| `%s` | %s. |\n", c.name, strings.ToUpper(c.note[:1])+c.note[1:])
			continue
		}
		if text[c.access] = append(text[c.access], "`"+c.name+"`"); c.note != "" {
			differences += fmt.Sprintf("| `%s` | %s |\n", c.name, c.note)
		}
	}
	for _, o := range opcodes {
		if o.run != nil {
			binary[o.access] = append(binary[o.access], o.name)
		}
	}
	page := "\n## Commands\n\n| Kind | Text and meta | Binary |\n|---|---|---|\n"
	for kind, name := range []string{opens: "Connection", reads: "Read", writes: "Write", administers: "Administration"} {
		slices.Sort(binary[kind])
		page += fmt.Sprintf("| %s | %s | %s |\n", name, strings.Join(text[kind], ", "), strings.Join(binary[kind], ", "))
	}
	return page + "\n| Command | Differences |\n|---|---|\n" + differences +
		"\nThese are refused with a `CLIENT_ERROR` that names them.\n\n| Command | Why, or what to do |\n|---|---|\n" + refusals
}
