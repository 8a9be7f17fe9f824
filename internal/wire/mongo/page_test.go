package mongo

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/pipeline"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the generated part of the compatibility page")

func TestCompatibilityPageIsCurrent(t *testing.T) {
	const path, mark = "../../../docs/compatibility/mongodb.md", "<!-- The rest is generated: go test ./internal/wire/mongo -run Page -rewrite -->\n"
	page, err := os.ReadFile(path)
	must(t, err)
	prose, tables, _ := strings.Cut(string(page), mark)
	if want := commandPage(); *rewrite {
		must(t, os.WriteFile(path, []byte(prose+mark+want), 0o644))
	} else if tables != want {
		t.Errorf("%s is out of date: run this test with -rewrite", path)
	}
}

func quoted(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "`" + strings.Join(names, "`, `") + "`"
}

func commandPage() string {
	var whole, partial, reasons []string
	refusedFor := map[string][]string{}
	for _, c := range commandTable() {
		options := slices.DeleteFunc(slices.Sorted(maps.Keys(c.fields)), func(name string) bool { return c.fields[name]&refused == 0 })
		switch {
		case c.run == nil:
			if refusedFor[c.note] == nil {
				reasons = append(reasons, c.note)
			}
			refusedFor[c.note] = append(refusedFor[c.note], c.name)
		case c.note == "" && len(options) == 0:
			whole = append(whole, c.name)
		default:
			partial = append(partial, fmt.Sprintf("| `%s` | %s | %s |\n", c.name, quoted(options), c.note))
		}
	}
	var page strings.Builder
	fmt.Fprintf(&page, "\n## Commands\n\nAs in MongoDB: %s.\n\n", quoted(whole))
	fmt.Fprintf(&page, "| Command | Refused options | Differences |\n|---|---|---|\n%s\n", strings.Join(partial, ""))
	page.WriteString("These are refused with code 115. Any other command gets 59, `CommandNotFound`.\n\n| Commands | Why, or what to do |\n|---|---|\n")
	for _, reason := range reasons {
		fmt.Fprintf(&page, "| %s | %s. |\n", quoted(refusedFor[reason]), strings.ToUpper(reason[:1])+reason[1:])
	}
	fmt.Fprintf(&page, "\n## Aggregation stages\n\n%s.\n\n## Expression operators\n\n%s.\n", quoted(pipeline.Stages()), quoted(expr.Operators()))
	return page.String()
}
