package plan

import (
	"fmt"
	"slices"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/order"
	"github.com/steledb/stele/internal/model/document/project"
	"github.com/steledb/stele/internal/spill"
)

// fixture is a store that holds one collection at a time.
type fixture struct {
	t          testing.TB
	store      kv.Store
	pool       *spill.Pool
	lastSpace  kv.Space
	collection *Collection
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newFixture(t testing.TB) *fixture {
	store := must(pebblekv.Open(pebblekv.Options{}))
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return &fixture{t: t, store: store, pool: spill.NewPool(t.TempDir(), 64<<20), lastSpace: kv.FirstSpace}
}

// create starts a new collection. Each index is a specification that lacks only its name.
func (f *fixture) create(indexes ...string) {
	f.lastSpace++
	f.collection = &Collection{Namespace: "test.c", Space: f.lastSpace}
	for i, text := range indexes {
		b := bson.NewBuilder(nil)
		b.AddAll(bson.MustJSON(text))
		b.Add("name", bson.String(fmt.Sprint("i", i)))
		f.lastSpace++
		f.collection.Indexes = append(f.collection.Indexes, must(index.New(must(index.Normalize(b.Doc(), nil, false)), f.lastSpace, nil)))
	}
}

// insert adds a document, unless an index refuses it.
func (f *fixture) insert(doc bson.Doc) bool {
	c, record := f.collection, bson.AppendKey(nil, doc.Get("_id"), nil)
	var batch kv.Batch
	batch.Set(kv.Key{Space: c.Space, Bytes: record}, doc)
	indexes := slices.Clone(c.Indexes)
	for i, ix := range indexes {
		var entries index.Entries
		if ix.Entries(doc, record, &entries) != nil {
			return false
		}
		for _, e := range entries.List {
			batch.Require(kv.Key{Space: ix.Space, Bytes: e.Key}, kv.Absent)
			batch.Set(kv.Key{Space: ix.Space, Bytes: e.Key}, e.Value)
		}
		if len(entries.NewMultikey) > 0 {
			indexes[i] = must(index.New(ix.Spec, ix.Space, slices.Concat(ix.Multikey, entries.NewMultikey)))
		}
	}
	if _, err := f.store.Commit(f.t.Context(), &batch); err != nil {
		return false
	}
	c.Indexes = indexes
	return true
}

// plan prepares a query that is written like a find command.
func (f *fixture) plan(find bson.Doc) (*Plan, error) {
	part := func(name string) bson.Doc {
		if v := find.Get(name); !v.IsMissing() {
			return v.Doc()
		}
		return nil
	}
	q := Query{
		Collation: must(collation.Parse(part("collation"))), Hint: find.Get("hint"), Min: part("min"), Max: part("max"),
		Tailable: find.Get("tailable").Truthy(), Skip: find.Get("skip").Int(), Limit: find.Get("limit").Int(), Spill: f.pool,
		Partial: find.Get("count").Truthy(), ReturnKey: find.Get("returnKey").Truthy(), ForWrite: find.Get("write").Truthy(),
	}
	env := &eval.Env{Context: f.t.Context(), Collator: q.Collation.Collator()}
	var err error
	if q.Filter, err = match.Compile(part("filter"), env); err != nil {
		return nil, err
	}
	q.Sort = must(order.Compile(part("sort"), env))
	if spec := part("projection"); spec != nil {
		q.Projection = must(project.CompileFind(spec, q.Filter, env))
	}
	return New(f.store, f.collection, q, env)
}

// drain runs a plan to its end, pausing after every row if asked to.
func drain(p *Plan, pause bool) (rows []Row, err error) {
	defer p.Close()
	for done := false; !done && err == nil; {
		done, err = p.Run(func(row *Row) bool {
			rows = append(rows, Row{Record: slices.Clone(row.Record), Doc: row.Doc.Clone()})
			return !pause
		})
	}
	return rows, err
}

// stages lists the stages of a plan from the top down.
func stages(p *Plan) (names []string) {
	p.describe(p.root, 0, 0).each(func(d *description) { names = append(names, d.name) })
	return slices.Compact(names)
}
