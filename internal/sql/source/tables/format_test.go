package tables

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

func TestDocumentedExample(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/format/tables.md")
	must(t, err)
	example := string(page[strings.LastIndex(string(page), "```hex\n")+len("```hex\n"):])
	example, _, _ = strings.Cut(example, "```")

	f := newFixture(t)
	f.create("t", "id name n", primary("id"), unique("name"), source.Index{Name: "nn", Columns: []string{"n", "name"}, Descending: []bool{false, true}},
		source.Index{Name: "g", Kind: source.NGram, Columns: []string{"name"}})
	id, err := f.table("t").Next(f.ctx, 1)
	must(t, err)
	f.insert("t", int(id), "abc")
	var stored strings.Builder
	for i, space := range f.table("t").stored.Spaces()[2:] {
		for pair, err := range f.store.Scan(f.ctx, kv.Whole(space)) {
			must(t, err)
			fmt.Fprintf(&stored, "%s %016x %x = %x\n", []string{"u", "claims", "nn", "g", "sequence"}[i], pair.Key.Token, pair.Key.Bytes, pair.Value)
		}
	}
	if strings.ReplaceAll(stored.String(), " ", "") != strings.ReplaceAll(example, " ", "") {
		t.Errorf("the store holds\n%sand the page says\n%s", stored.String(), example)
	}
}
