package table

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/system"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// examples has one of each statement. The page lists the capitals that each starts with, once it has run.
const examples = `CREATE KEYSPACE page WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}
ALTER KEYSPACE page WITH durable_writes = true
USE page
CREATE TYPE page.u (a int)
ALTER TYPE page.u ADD b int
CREATE TABLE page.t (k int PRIMARY KEY, v int)
ALTER TABLE page.t ADD w int
CREATE INDEX i ON page.t (v)
CREATE CUSTOM INDEX j ON page.t (w) USING 'StorageAttachedIndex'
CREATE MATERIALIZED VIEW page.v AS SELECT * FROM page.t WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)
ALTER MATERIALIZED VIEW page.v WITH comment = ''
INSERT into page.t (k) VALUES (1)
UPDATE page.t SET v = 1 WHERE k = 1
DELETE from page.t WHERE k = 1
BEGIN BATCH apply batch
SELECT * FROM page.t
DESCRIBE page
TRUNCATE page.t
DROP MATERIALIZED VIEW page.v
DROP INDEX page.i
DROP TABLE page.t
DROP TYPE page.u
DROP KEYSPACE page`

func TestCompatibilityPageIsCurrent(t *testing.T) {
	const path, mark = "../../../docs/compatibility/cassandra.md", "<!-- The rest is generated: go test ./internal/model/table -run Page -rewrite -->\n"
	page, err := os.ReadFile(path)
	must(t, err)
	prose, lists, _ := strings.Cut(string(page), mark)
	if want := generatedLists(t); *rewrite {
		must(t, os.WriteFile(path, []byte(prose+mark+want), 0o644))
	} else if lists != want {
		t.Errorf("%s is out of date: run this test with -rewrite", path)
	}
}

func generatedLists(t *testing.T) string {
	var page strings.Builder
	quoted := func(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }
	f, capitals := newFixture(t), regexp.MustCompile(`^[A-Z ]*[A-Z]`)
	var statements, natives, functions []string
	for example := range strings.Lines(examples) {
		f.run(example)
		statements = append(statements, capitals.FindString(example))
	}
	fmt.Fprintf(&page, "\n## Statements\n\n%s.\n\n", quoted(statements))
	page.WriteString("These are refused with an `Invalid` error. A `DROP … IF EXISTS` among them succeeds, with nothing to drop.\n\n| Stele has no | Statements |\n|---|---|\n")
	for _, refusal := range syntax.Refusals {
		fmt.Fprintf(&page, "| %s | %s |\n", refusal.Feature, quoted(refusal.Statements))
	}
	for _, native := range types.Natives {
		natives = append(natives, native.String())
	}
	fmt.Fprintf(&page, "\n## Types\n\n%s; lists, sets, maps and user types, frozen or not; tuples; vectors.\n", quoted(natives))
	all := term.Functions()
	for _, name := range all {
		older := func(other string) bool { return other != name && strings.ReplaceAll(other, "_", "") == name }
		if !slices.ContainsFunc(all, older) {
			functions = append(functions, name)
		}
	}
	fmt.Fprintf(&page, "\n## Functions\n\n`cast`, `writetime`, `maxwritetime`, `ttl`, arithmetic, and these, with their older names such as `toTimestamp`:\n\n%s.\n", quoted(functions))
	page.WriteString("\n## System tables\n\n| Keyspace | Tables |\n|---|---|\n")
	keyspaces := system.Schema().Keyspaces
	for _, name := range slices.Sorted(maps.Keys(keyspaces)) {
		fmt.Fprintf(&page, "| `%s` | %s |\n", name, quoted(slices.Sorted(maps.Keys(keyspaces[name].Tables))))
	}
	return page.String()
}
