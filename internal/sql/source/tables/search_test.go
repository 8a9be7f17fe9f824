package tables

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/text"
)

func like(place int, pattern string) source.Filter {
	return source.Filter{Column: place, Op: source.Like, Values: []source.Value{pattern}}
}

func match(words string) *source.Match {
	return &source.Match{Index: "words", Terms: slices.Collect(new(text.Tokenizer).Terms(words, text.LanguageNamed("english")))}
}

var searchIndexes = []source.Index{
	{Name: "words", Kind: source.FullText, Columns: []string{"title", "body"}},
	{Name: "grams", Kind: source.NGram, Columns: []string{"body"}},
}

func TestSearchIndexesFollowBothDoors(t *testing.T) {
	f := newFixture(t)
	f.create("t", "id title body", primary("id"))
	f.load("t", 3000, func(i int) source.Row { return source.Row{i, "", fmt.Sprintf("line n%05dx", i)} })
	f.insert("t", -1, "Running dogs", "北京大学的图书馆")
	for _, x := range searchIndexes {
		f.alter("t", source.AddIndex{Index: x})
	}
	found := func(request source.Request, index string, want ...int64) {
		t.Helper()
		request.Parts = 2
		got, scan, err := f.fetch(f.table("t"), f.store, request)
		must(t, err)
		// An index may find a few more, as the engine checks each row.
		var ids []int64
		for _, row := range got {
			ids = append(ids, row[0].(int64))
		}
		if scan.Index != index || len(ids) > len(want)+60 || slices.ContainsFunc(want, func(id int64) bool { return !slices.Contains(ids, id) }) {
			t.Fatalf("index %q found %v, not %v", scan.Index, ids, want)
		}
	}
	for round := range 2 {
		found(source.Request{Match: match("run")}, "words", -1)
		found(source.Request{Match: match("图书 n00007x")}, "words", -1, 7)
		found(source.Request{Filters: []source.Filter{like(2, "%大学%")}}, "grams", -1)
		f.want(f.rows("t", like(2, "%n00123%")), "123  line n00123x")

		f.cql(fmt.Sprintf("UPDATE t SET body = 'a marmot%d' WHERE id = 5", round))
		f.set("t", 1, "marmots", equals(0, 6))
		found(source.Request{Match: match(fmt.Sprint("marmot marmot", round))}, "words", 5, 6)
		f.want(f.rows("t", like(2, "%armo%")), fmt.Sprint("5  a marmot", round))
		f.want(f.rows("t", like(2, "%n00005%")), "")

		f.load("t", 3000, func(i int) source.Row { return source.Row{3000*(round+1) + i, "more", strings.Repeat("ab", i%9)} })
		must(t, f.engine.Sweep(f.ctx))
		must(t, f.engine.Check(f.ctx))
	}
	if space := f.table("t").stored.Indexes[1].Space; f.keysIn(space) > 9000 {
		t.Errorf("the index of 9000 rows was not packed: it has %d keys", f.keysIn(space))
	}
	must(t, f.Truncate(f.ctx, "db", "t"))
	f.insert("t", 1, "a", "stoat")
	found(source.Request{Match: match("stoats")}, "words", 1)
	f.wantError(f.Alter(f.ctx, "db", "t", source.AddIndex{Index: source.Index{Kind: source.FullText, Columns: []string{"id"}}}), source.ErrUnsupported)
}
