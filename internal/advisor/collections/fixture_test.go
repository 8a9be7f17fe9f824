package collections

import (
	"fmt"
	"testing"

	"github.com/dop251/goja"

	"github.com/steledb/stele/internal/advisor/advisortest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/pipeline"
)

type fixture struct {
	*advisortest.Kit
	t      *testing.T
	store  kv.Store
	engine *document.Engine
	ns     document.Namespace
	target string
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Kit: advisortest.New(t), t: t, store: storetest.Open(t)}
	var err error
	f.engine, err = document.Open(t.Context(), f.store, document.Options{TempDir: t.TempDir(), Usage: f.Usage})
	must(t, err)
	t.Cleanup(f.engine.Close)
	f.Watch(Model(f.engine, 256<<20))
	return f.on("c")
}

// on returns the same fixture for another collection.
func (f fixture) on(name string) *fixture {
	f.ns, f.target = document.Namespace{DB: "shop", Collection: name}, "mongo_shop."+name
	return &f
}

func (f *fixture) op() *document.Op { return f.engine.NewOp(f.t.Context()) }

func (f *fixture) fill(n int, doc func(i int) bson.Doc) {
	docs := make([]bson.Doc, n)
	for i := range docs {
		docs[i] = doc(i)
	}
	f.op().Insert(f.ns, docs, 0, func(_ int, err error) bool { f.t.Fatal(err); return false })
}

func json(format string, args ...any) bson.Doc { return bson.MustJSON(fmt.Sprintf(format, args...)) }

func (f *fixture) drain(cursor document.Cursor, err error) (docs []bson.Doc) {
	f.t.Helper()
	must(f.t, err)
	defer cursor.Close()
	_, err = cursor.Run(func(doc bson.Doc) bool { docs = append(docs, doc.Clone()); return true })
	must(f.t, err)
	return docs
}

func (f *fixture) find(filter bson.Doc) []bson.Doc {
	return f.drain(f.op().Find(f.ns, &document.Query{Filter: filter}))
}

func (f *fixture) aggregate(stages bson.Value) []bson.Doc {
	parsed, err := pipeline.ParseStages(stages)
	must(f.t, err)
	return f.drain(f.op().Aggregate(f.ns, &document.Aggregation{Stages: parsed}))
}

func stages(list string) bson.Value { return bson.MustJSON(`{"v": ` + list + `}`).Get("v") }

func (f *fixture) update(filter, change bson.Doc) {
	f.t.Helper()
	_, err := f.op().Modify(f.ns, &document.Modification{Query: document.Query{Filter: filter}, Update: bson.Document(change)})
	must(f.t, err)
}

func (f *fixture) createIndex(spec bson.Doc) {
	f.t.Helper()
	_, err := f.op().CreateIndexes(f.ns, []bson.Doc{spec}, false)
	must(f.t, err)
}

func (f *fixture) drop(string) {
	_, err := f.op().Drop(f.ns)
	must(f.t, err)
}

// shell is as much of mongosh as the fixes use. It hands each call to Go, with its arguments in Extended JSON.
const shell = `
class Raw { constructor(json) { this.json = json } }
const EJSON = {parse: json => new Raw(json)}, ObjectId = hex => ({$oid: hex})
const Long = digits => ({$numberLong: digits}), UUID = hex => ({$uuid: hex})
const write = v => v instanceof Raw ? v.json : Array.isArray(v) ? "[" + v.map(write) + "]" : v === null || typeof v != "object" ?
	JSON.stringify(v) : "{" + [...(v instanceof Map ? v : Object.entries(v))].map(([k, x]) => JSON.stringify(k) + ":" + write(x)) + "}"
const collection = (db, name) => new Proxy({}, {get: (_, method) => (...args) => call(db + "." + name, method, write({...args}))})
const db = {getSiblingDB: db => ({
	getCollection: name => collection(db, name),
	runCommand: command => call(db + "." + command.createIndexes, "createIndexes", write({...command.indexes})),
})}
const sh = {shardCollection: (name, key) => call(name, "shardCollection", write({0: key}))}
`

// run carries out a fix as it is written.
func (f *fixture) run(fix string) {
	f.t.Helper()
	vm := goja.New()
	must(f.t, vm.Set("call", func(name, method, json string) int {
		target, args := *f, bson.MustJSON(json)
		target.ns = document.ParseNamespace(name)
		return target.call(method, args.Get("0"), args.Get("1"))
	}))
	if _, err := vm.RunString(shell + fix); err != nil {
		f.t.Fatalf("%v in\n%s", err, fix)
	}
}

func (f *fixture) call(method string, first, second bson.Value) (count int) {
	var err error
	switch method {
	case "createIndex":
		spec, name := bson.NewBuilder(nil), ""
		for path, direction := range first.Doc().All() {
			name += fmt.Sprintf("_%s_%v", path, direction)
		}
		if spec.Add("key", first); !second.IsMissing() {
			spec.AddAll(second.Doc())
		}
		if second.IsMissing() || second.Doc().Get("name").IsMissing() {
			spec.Add("name", bson.String(name[1:]))
		}
		f.createIndex(spec.Doc())
	case "createIndexes":
		f.createIndex(first.Doc())
	case "dropIndex":
		_, err = f.op().DropIndexes(f.ns, first)
	case "unhideIndex":
		_, err = f.op().Alter(f.ns, bson.D("index", bson.D("name", first, "hidden", false)))
	case "aggregate":
		f.aggregate(first)
	case "countDocuments":
		count = len(f.find(first.Doc()))
	case "updateOne":
		f.update(first.Doc(), second.Doc())
	case "shardCollection":
		err = f.op().Shard(f.ns, document.ShardOptions{Key: first.Doc()})
	default:
		err = fmt.Errorf("the shell has no %s", method)
	}
	must(f.t, err)
	return count
}
