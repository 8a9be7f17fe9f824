package collections

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve/sievetest"
)

const database = "mongo_db"

var must = sievetest.Must

type fixture struct {
	*collections
	t     *testing.T
	store kv.Store
	ns    document.Namespace
}

func newFixture(t *testing.T) *fixture { return openOn(t, storetest.Open(t)) }

func openOn(t *testing.T, store kv.Store) *fixture {
	engine, err := document.Open(t.Context(), store, document.Options{TempDir: t.TempDir()})
	must(t, err)
	f := &fixture{New(engine).(*collections), t, store, namespace(database, "c")}
	t.Cleanup(func() {
		for _, name := range engine.Names("db") {
			report, err := engine.NewOp(context.Background()).Check(namespace(database, name))
			if err == nil && len(report.Problems) > 0 {
				t.Errorf("%s is damaged: %v", name, report.Problems)
			}
		}
		engine.Close()
	})
	return f
}

func (f *fixture) op() *document.Op { return f.engine.NewOp(f.t.Context()) }

func (f *fixture) insertDocs(docs ...bson.Doc) {
	f.op().Insert(f.ns, docs, 0, func(_ int, err error) bool { f.t.Fatal(err); return false })
}

func (f *fixture) insert(docs ...string) {
	for _, doc := range docs {
		f.insertDocs(bson.MustJSON(doc))
	}
}

func (f *fixture) open() source.Table {
	table, err := f.Table(f.t.Context(), database, f.ns.Collection)
	must(f.t, err)
	return table
}

func (f *fixture) run(table source.Table, from kv.Reader, request *source.Request) (scan *source.Scan, rows []source.Row, err error) {
	if request.Columns == nil {
		for i := range table.Definition().Columns {
			request.Columns = append(request.Columns, i)
		}
	}
	if scan, err = table.Plan(f.t.Context(), request); err != nil {
		return nil, nil, err
	}
	for _, part := range scan.Parts {
		err = errors.Join(err, part(f.t.Context(), from, func(row source.Row) bool {
			rows = append(rows, slices.Clone(row))
			return true
		}))
	}
	return scan, rows, err
}

func (f *fixture) rows(from kv.Reader, filters ...source.Filter) []source.Row {
	_, rows, err := f.run(f.open(), from, &source.Request{Filters: filters})
	must(f.t, err)
	return rows
}

func (f *fixture) place(name string) int {
	return slices.IndexFunc(f.open().Definition().Columns, func(c source.Column) bool { return c.Name == name })
}

func (f *fixture) names() (names []string) {
	for _, c := range f.open().Definition().Columns {
		names = append(names, c.Name)
	}
	return names
}

func (f *fixture) do(statement func(source.Writer, *kv.Joint) error) error {
	for {
		tx, err := kv.BeginJoint(f.t.Context(), f.store)
		must(f.t, err)
		if err = statement(f.open().(source.Writer), tx); err == nil {
			_, err = tx.Commit(f.t.Context())
		}
		if tx.Close(); !errors.Is(err, kv.ErrConflict) && !errors.Is(err, source.ErrStale) {
			return err
		}
	}
}

// with returns a copy of a row, or a new one, with some columns set by name.
func (f *fixture) with(row source.Row, pairs ...any) source.Row {
	if row = slices.Clone(row); row == nil {
		row = make(source.Row, len(f.names()))
	}
	for pair := range slices.Chunk(pairs, 2) {
		row[f.place(pair[0].(string))] = pair[1]
	}
	return row
}

func (f *fixture) add(pairs ...any) error {
	return f.do(func(w source.Writer, tx *kv.Joint) error {
		return w.Insert(f.t.Context(), tx, []source.Row{f.with(nil, pairs...)})
	})
}

func (f *fixture) set(id source.Value, pairs ...any) error {
	return f.do(func(w source.Writer, tx *kv.Joint) error {
		old := f.rows(tx, sievetest.Is(0, id))[0]
		return w.Update(f.t.Context(), tx, old, f.with(old, pairs...))
	})
}

func (f *fixture) expect(want ...string) {
	f.t.Helper()
	cursor, err := f.op().Find(f.ns, &document.Query{})
	must(f.t, err)
	defer cursor.Close()
	var got []string
	_, err = cursor.Run(func(doc bson.Doc) bool { got = append(got, doc.JSON()); return true })
	must(f.t, err)
	for i := range want {
		want[i] = bson.MustJSON(want[i]).JSON()
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the documents are\n%s, want\n%s", got, want)
	}
}

func TestMixedColumnsLoseNothing(t *testing.T) {
	f := newFixture(t)
	const oid, uuid = `{"$oid": "0123456789abcdef01234567"}`, `{"$uuid": "00112233-4455-4677-8899-aabbccddeeff"}`
	for i, c := range []struct {
		values string
		kind   source.Kind
		want   string
	}{
		{`1, 9007199254740993, null`, source.Int, "[1 9007199254740993 <nil>]"},
		{`1, 2.5, 1e300`, source.Float, "[1 2.5 1e+300]"},
		{`9007199254740993, 0.1`, source.Decimal, "[9007199254740993 0.1]"},
		{`9007199254740993, 1e300`, source.Text, "[9007199254740993 1e+300]"},
		{`{"$numberDecimal": "1.50"}, 2`, source.Decimal, "[1.50 2]"},
		{`{"$numberDecimal": "1E-40"}`, source.Text, "[1E-40]"},
		{`1.5, {"$numberDouble": "NaN"}`, source.Text, "[1.5 NaN]"},
		{`1, "00501", true`, source.Text, "[1 00501 true]"},
		{oid + `, ` + uuid, source.Text, "[0123456789abcdef01234567 00112233-4455-4677-8899-aabbccddeeff]"},
		{`{"$date": "2020-01-02T03:04:05.678Z"}`, source.DateTime, "[2020-01-02 03:04:05.678 +0000 UTC]"},
		{`{"$date": {"$numberLong": "253402300800000"}}`, source.Text, "[10000-01-01 00:00:00.000]"},
		{`{"$binary": {"base64": "AQI=", "subType": "00"}}`, source.Bytes, "[[1 2]]"},
		{`"a", ["b", 1.0], {"c": null}`, source.JSON, `["a" ["b",1.0] {"c":null}]`},
		{`null`, source.Text, "[<nil>]"},
	} {
		f.ns.Collection = fmt.Sprint("c", i)
		for id, v := range bson.MustJSON(`{"v": [` + c.values + `]}`).Get("v").Doc().Values() {
			f.insertDocs(bson.D("_id", id, "v", v))
		}
		var got []source.Value
		for _, row := range f.rows(f.store) {
			got = append(got, row[1])
		}
		if kind := f.open().Definition().Columns[1].Kind; kind != c.kind || fmt.Sprint(got) != c.want {
			t.Errorf("%s is kind %d with %v, want kind %d with %s", c.values, kind, got, c.kind, c.want)
		}
	}
}

func TestColumnNames(t *testing.T) {
	f := newFixture(t)
	f.insert(`{"name": 1, "Name": 2, "_doc": 3, "": 4, "_ID": 5}`, `{"Name_2": 6, "a.b": 7}`)
	if got := strings.Join(f.names(), " "); got != "_id name Name_2 _doc_2 _2 _ID_2 Name_2_2 a.b _doc $record" {
		t.Errorf("the columns are %s", got)
	}
	wide := bson.NewBuilder(nil)
	for i := range fields.MaxFields {
		wide.Add(fmt.Sprint("f", i), bson.Int(i))
	}
	f.insertDocs(wide.Doc())
	last := f.rows(f.store)[2]
	if len(last) != fields.MaxFields+2 || !strings.Contains(string(last[f.place(docName)].(source.JSONText)), `"f999":999`) {
		t.Errorf("there are %d columns, or _doc lacks the fields past them", len(last))
	}
}

func TestALateTypeMakesATableStale(t *testing.T) {
	f := newFixture(t)
	f.insert(`{"_id": 1, "n": 1}`)
	must(t, f.op().Create(namespace(database, "v"), bson.MustJSON(`{"viewOn": "c", "pipeline": [{"$addFields": {"m": "$n"}}]}`)))
	view, err := f.Table(t.Context(), database, "v")
	must(t, err)
	tables := []source.Table{f.open(), view}
	f.insert(`{"_id": 2, "n": "two", "late": true}`)
	for _, table := range tables {
		if _, _, err := f.run(table, f.store, &source.Request{}); !errors.Is(err, source.ErrStale) {
			t.Errorf("an old table gave %v", err)
		}
	}
	f.ns.Collection = "v"
	if got := fmt.Sprint(f.rows(f.store, sievetest.Is(f.place("m"), "two"))[0][:4]); got != "[2 two two true]" {
		t.Errorf("the view has %s", got)
	}
	if _, writes := f.open().(source.Writer); writes {
		t.Error("a view can be written")
	}
}

func TestUpdatesKeepTypesAndPlaces(t *testing.T) {
	f := newFixture(t)
	doc := func(long, whole, nested string) string {
		return `{"_id": 1, "z": {"$numberLong": "` + long + `"}, "ref": {"$oid": "0123456789abcdef01234567"}, "d": ` + whole +
			`, "ts": {"$timestamp": {"t": 0, "i": 7}}, "o": {"y": {"$numberLong": "9007199254740993"}, "x": ` + nested + `}}`
	}
	const other = `{"_id": 2, "d": 0.5}`
	f.insert(doc("1", "1", "1.0"), other)
	must(t, f.set(int64(1), "z", int64(2), "d", 3.0))
	f.expect(doc("2", "3", "1.0"), other)
	must(t, f.set(int64(1), "o", source.JSONText(`{"x": 2, "y": 9.007199254740992e15}`)))
	f.expect(doc("2", "3", "2.0"), other)
	must(t, f.set(int64(2), docName, source.JSONText(`{"added": [1], "d": 0.5}`), "ref", "aaaaaaaaaaaaaaaaaaaaaaaa"))
	must(t, f.set(int64(2), "_id", int64(3), "d", nil))
	f.expect(doc("2", "3", "2.0"), `{"_id": 3, "d": null, "added": [1], "ref": {"$oid": "aaaaaaaaaaaaaaaaaaaaaaaa"}}`)

	// A row that is copied whole is the same document.
	row := f.rows(f.store)[0]
	must(t, f.Truncate(t.Context(), database, "c"))
	must(t, f.do(func(w source.Writer, tx *kv.Joint) error { return w.Insert(t.Context(), tx, []source.Row{row}) }))
	f.expect(doc("2", "3", "2.0"))
}

func TestTheModelsRulesHold(t *testing.T) {
	f := newFixture(t)
	must(t, f.op().Create(f.ns, bson.MustJSON(`{"capped": true, "size": 4096, "max": 2, "validator": {"n": {"$gte": 0}}}`)))
	_, err := f.op().CreateIndexes(f.ns, []bson.Doc{bson.MustJSON(`{"key": {"n": 1}, "name": "n", "unique": true}`)}, false)
	must(t, err)
	f.insert(`{"_id": 1, "n": 1}`)
	if err := f.add("_id", int64(2), "n", int64(-1)); !errors.Is(err, source.ErrBadValue) {
		t.Errorf("the validator gave %v", err)
	}
	for index, pairs := range map[string][]any{"n": {"_id", int64(2), "n", int64(1)}, source.PrimaryIndex: {"_id", int64(1), "n", int64(5)}} {
		taken, ok := errors.AsType[*source.DuplicateError](f.add(pairs...))
		if !ok || taken.Index != index || taken.Key != "1" || taken.Existing[1] != int64(1) {
			t.Errorf("a duplicate in %s gave %+v", index, taken)
		}
	}
	must(t, f.do(func(w source.Writer, tx *kv.Joint) error {
		row := func(n int64) source.Row { return f.with(nil, "_id", n, "n", n) }
		undo := tx.Mark()
		must(t, w.Insert(t.Context(), tx, []source.Row{row(9)}))
		undo()
		return w.Insert(t.Context(), tx, []source.Row{row(4), row(3), row(2)})
	}))
	f.expect(`{"_id": 3, "n": 3}`, `{"_id": 2, "n": 2}`)
}

func TestAlteringColumns(t *testing.T) {
	f := newFixture(t)
	f.insert(`{"_id": 1, "a": 1, "b": 2, "c": 3}`, `{"_id": 2, "c": "three"}`)
	alter := func(change source.Alteration) error { return f.Alter(t.Context(), database, "c", change) }
	narrow := source.ChangeColumn{Name: "c", To: source.Column{Name: "c", Kind: source.Int}}
	if !errors.Is(alter(narrow), source.ErrUnsupported) || !errors.Is(alter(source.DropColumn{Name: "_id"}), source.ErrUnsupported) {
		t.Error("a column that has text was made one of numbers, or _id was dropped")
	}
	must(t, f.set(int64(2), "c", nil))
	must(t, alter(narrow))
	must(t, alter(source.ChangeColumn{Name: "a", To: source.Column{Name: "z", Kind: source.Int}}))
	must(t, alter(source.DropColumn{Name: "b"}))
	f.expect(`{"_id": 1, "c": 3, "z": 1}`, `{"_id": 2, "c": null}`)
	if got := strings.Join(f.names(), " "); got != "_id z c _doc $record" || f.rows(f.store)[0][2] != int64(3) {
		t.Errorf("the columns are %s, or c is not of numbers", got)
	}
}

func TestNoWriterLosesAnothersUpdate(t *testing.T) {
	const times = 30
	sievetest.Race(t, times, func(t *testing.T, store kv.Store) ([]func() error, func(int)) {
		f := openOn(t, store)
		increment := &document.Modification{Query: document.Query{Filter: bson.D("_id", 1)}, Update: bson.Of(bson.D("$inc", bson.D("n", 1))), Upsert: true}
		byMongo := func() error { _, err := f.op().Modify(f.ns, increment); return err }
		must(t, byMongo())
		bySQL := func() error {
			return f.do(func(w source.Writer, tx *kv.Joint) error {
				_, rows, err := f.run(w.(source.Table), tx, &source.Request{})
				if err != nil {
					return err
				}
				return w.Update(t.Context(), tx, rows[0], f.with(rows[0], "n", rows[0][1].(int64)+1))
			})
		}
		return []func() error{byMongo, bySQL, bySQL}, func(nodes int) { f.expect(fmt.Sprintf(`{"_id": 1, "n": %d}`, nodes*(3*times+1))) }
	})
}

func TestATableThatSQLDefines(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	must(t, f.CreateDatabase(ctx, database))
	if listed, err := New(f.engine).Databases(ctx); fmt.Sprint(listed, err, f.engine.Databases()) != "[mongo_db] <nil> []" {
		t.Errorf("SQL lists %v (%v), and MongoDB %v", listed, err, f.engine.Databases())
	}
	definition := &source.Definition{
		Columns: []source.Column{
			{Name: "_id", Kind: source.Int, Bits: 32, NotNull: true, Declared: "INT"}, {Name: "mail", Declared: "VARCHAR"},
			{Name: "day", Kind: source.Date, Declared: "DATE"}, {Name: "big", Kind: source.Uint, Declared: "UNSIGNED"},
			{Name: "price", Kind: source.Decimal, Declared: "DECIMAL"},
		},
		Indexes: []source.Index{
			{Name: source.PrimaryIndex, Columns: []string{"_id"}, Unique: true}, {Name: "mail", Columns: []string{"mail"}, Unique: true},
		},
	}
	must(t, f.CreateTable(ctx, database, "c", definition))
	if err := f.CreateTable(ctx, database, "c", definition); !errors.Is(err, source.ErrExists) {
		t.Errorf("making it again gave %v", err)
	}
	day := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
	must(t, f.add("_id", int64(1), "day", day, "big", uint64(math.MaxUint64), "price", apd.New(150, -2)))
	must(t, f.add("_id", int64(2), "mail", "a"))
	must(t, f.add("_id", int64(3)))
	if _, ok := errors.AsType[*source.DuplicateError](f.set(int64(3), "mail", "a")); !ok || !errors.Is(f.add("mail", "b"), source.ErrBadValue) {
		t.Error("UNIQUE or NOT NULL does not hold")
	}
	must(t, f.Alter(ctx, database, "c", source.AddColumn{Column: source.Column{Name: "ok", Kind: source.Bool}, Fill: true}))
	must(t, f.Alter(ctx, database, "c", source.Rename{Database: database, Name: "d"}))
	f.ns.Collection = "d"
	if got := fmt.Sprint(f.rows(f.store)[0][:6]); got != "[1 <nil> 2020-01-02 00:00:00 +0000 UTC 18446744073709551615 1.50 true]" {
		t.Errorf("the first row is %s", got)
	}
	if scan, _, _ := f.run(f.open(), f.store, &source.Request{Filters: []source.Filter{sievetest.Is(1, "a")}}); scan.Index != "mail" {
		t.Errorf("a lookup by mail uses %q", scan.Index)
	}
	f.insert(`{"_id": 4, "day": "someday"}`)
	if c := f.open().Definition().Columns; c[2].Kind != source.Text || c[2].Declared != "" || c[3].Declared != "UNSIGNED" {
		t.Errorf("after a write by MongoDB the columns are %+v", c)
	}
	if err := f.Alter(ctx, database, "d", source.SetRetention{Retention: source.Retention{Keep: time.Hour}}); !errors.Is(err, source.ErrBadValue) {
		t.Errorf("retention with no time to go by gave %v", err)
	}
	must(t, f.Alter(ctx, database, "d", source.SetRetention{Retention: source.Retention{Keep: time.Hour, Column: "day"}}))
	if rows := f.rows(f.store); len(rows) != 3 || f.open().Definition().Retention.Column != "day" {
		t.Errorf("retention left %v", rows)
	}
	must(t, f.add("_id", int64(1), docName, source.JSONText(`{"_id": true}`)))
	if copied := f.rows(f.store, sievetest.Is(0, "true")); len(copied) != 1 {
		t.Errorf("a bool that was copied as 1 is now %v", f.rows(f.store))
	}
	must(t, f.DropTable(ctx, database, "d"))
	must(t, f.DropDatabase(ctx, database))
	if _, err := f.Tables(ctx, database); !errors.Is(err, source.ErrNoDatabase) {
		t.Errorf("a dropped database gave %v", err)
	}
}
