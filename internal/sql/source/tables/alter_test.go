package tables

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/sql/source"
)

func TestDatabasesAndTables(t *testing.T) {
	f := newFixture(t)
	f.wantError(f.CreateDatabase(f.ctx, "db"), source.ErrExists)
	f.wantError(f.CreateDatabase(f.ctx, "a.b"), source.ErrUnsupported)
	must(t, f.CreateDatabase(f.ctx, "my-订单"))
	f.create("order items.2", "stele_row name")
	f.insert("order items.2", 1, "b")
	f.insert("order items.2", 1, "a")
	f.insert("order items.2", 1, "b")
	f.want(f.cql(`SELECT stele_row_2, name FROM "order items.2"`), "1 'b'; 2 'a'; 3 'b'")
	f.cql(`INSERT INTO "order items.2" (stele_group, stele_row_2, name) VALUES (1, 1, 'c')`)
	f.set("order items.2", 0, 2, equals(1, "b"))
	f.want(f.rows("order items.2"), "1 a; 2 b; 2 b; NULL c")

	f.alter("order items.2", source.Rename{Database: "my-订单", Name: "t"})
	f.restart(true)
	f.want(f.cql(`SELECT count(*) FROM "my-订单".t`), 4)
	_, err := f.Table(f.ctx, "db", "order items.2")
	f.wantError(err, source.ErrNoTable)
	must(t, f.DropDatabase(f.ctx, "my-订单"))
	databases, _ := f.Databases(f.ctx)
	f.want(databases, "[db]")
	_, err = f.Tables(f.ctx, "system")
	f.wantError(err, source.ErrNoDatabase)
}

func TestARenamedTableKeepsItsViewAndItsSweeps(t *testing.T) {
	f := newFixture(t)
	f.cql("CREATE TABLE t (k int PRIMARY KEY, v int)", "INSERT INTO t (k, v) VALUES (1, 1) USING TTL 10",
		"CREATE MATERIALIZED VIEW by_v AS SELECT * FROM t WHERE k IS NOT NULL AND v IS NOT NULL PRIMARY KEY (v, k)")
	f.wantError(f.Alter(f.ctx, "db", "t", source.Rename{Database: "db", Name: "by_v"}), source.ErrExists)
	f.alter("t", source.Rename{Database: "db", Name: "s"})
	f.alter("s", source.ChangeColumn{Name: "v", To: source.Column{Name: "w", Kind: source.Text}})
	f.want(f.cql("SELECT w, ttl(w) FROM s")+"; "+f.cql("SELECT k FROM by_v WHERE w = '1'"), "'1' 10; 1")
	f.alter("s", source.Rename{Database: "db", Name: "r"})
	f.pass(time.Hour)
	must(t, f.engine.Sweep(f.ctx))
	f.want(f.keysIn(f.table("r").stored.Rows), 0)
}

func TestAddAndDropColumns(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a b c", primary("a"), source.Index{Name: "bc", Columns: []string{"b", "c"}}, unique("c"))
	f.load("t", 1200, func(i int) source.Row { return source.Row{i, i % 600, i} })
	f.cql("INSERT INTO t (a) VALUES (-1) USING TTL 10")
	f.alter("t", source.AddColumn{Column: source.Column{Name: "name", Kind: source.Text}, Fill: ""})
	f.insert("t", -2)
	f.want(len(f.find("t", equals(3, ""))), 1201)
	f.pass(time.Minute)
	f.want(f.rows("t", source.Filter{Op: source.Less, Values: []source.Value{int64(1)}}), "-2 NULL NULL NULL; 0 0 0 ")
	f.wantError(f.Alter(f.ctx, "db", "t", source.AddColumn{Column: source.Column{Name: "NAME"}}), source.ErrExists)

	if _, err := f.tryCQL("ALTER TABLE t DROP c"); err == nil {
		t.Error("CQL dropped a column from under its indexes")
	}
	f.alter("t", source.DropColumn{Name: "c"})
	f.want(f.table("t").Definition().Indexes[1:], []source.Index{{Name: "bc", Columns: []string{"b"}}})
	f.want(f.rows("t", equals(1, 5)), "5 5 ; 605 5 ")
	f.alter("t", source.DropColumn{Name: "a"})
	f.want(f.rows("t", equals(0, 5)), "5 ; 5 ")
}

func TestChangeColumnsAndKeys(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a name", unique("name"))
	f.load("t", 700, func(i int) source.Row { return source.Row{i / 2, fmt.Sprint(i, ".5")} })
	change := func(name string, to source.Column) error {
		return f.Alter(f.ctx, "db", "t", source.ChangeColumn{Name: name, To: to})
	}
	if err := f.Alter(f.ctx, "db", "t", source.AddIndex{Index: primary("a")}); !isDuplicate(err) {
		t.Fatal(err)
	}
	f.wantError(change("a", source.Column{Name: "a", Kind: source.Int, Bits: 8}), source.ErrBadValue)
	f.insert("t", 1000)
	f.wantError(change("name", source.Column{Name: "name", Kind: source.Text, NotNull: true}), source.ErrBadValue)
	f.wantError(f.Alter(f.ctx, "db", "t", source.AddIndex{Index: primary("a", "name")}), source.ErrBadValue)
	f.delete("t", equals(0, 1000))

	old := f.begin()
	_, _, _ = f.fetch(f.table("t"), old, source.Request{})
	must(t, change("name", source.Column{Name: "n", Kind: source.Uint, Bits: 16}))
	f.alter("t", source.AddIndex{Index: primary("a", "n")})
	must(t, change("a", source.Column{Name: "a", Kind: source.Decimal}))
	f.want(f.cql("SELECT * FROM t WHERE a = 3"), "3 7; 3 8")
	f.wantDuplicate(f.tryInsert("t", decimal("1"), uint64(7)), "u", "7")
	if _, _, err := f.fetch(f.table("t"), old, source.Request{}); f.connect == nil {
		f.wantError(err, source.ErrStale)
	}
	old.Close()
	f.alter("t", source.DropIndex{Name: source.PrimaryIndex})
	f.restart(true)
	f.want(fmt.Sprint(len(f.find("t")), "; ", f.rows("t", equals(1, uint64(8)))), "700; 3 8")

	f.cql("CREATE TABLE u (id uuid PRIMARY KEY, l list<int>)", "INSERT INTO u (id, l) VALUES (uuid(), [1, 2])")
	f.alter("u", source.ChangeColumn{Name: "id", To: source.Column{Name: "key", Kind: source.Text}})
	f.alter("u", source.ChangeColumn{Name: "l", To: source.Column{Name: "l", Kind: source.Text}})
	f.want(fmt.Sprint(f.table("u").columns[0].Type, " ", f.cql("SELECT l FROM u")), "uuid '[1, 2]'")
}

func TestACopyThatDiesLeavesTheTableAsItWas(t *testing.T) {
	f := newFixture(t)
	if f.disk == nil {
		t.Skip("it needs a disk to crash")
	}
	f.create("t", "a", primary("a"))
	f.insert("t", 1)
	stored, died := f.table("t").stored, errors.New("died")
	disk := f.disk
	f.wantError(f.engine.Copy(f.ctx, stored, stored.Clone(), func(*schema.Table, *rows.Row) (rows.Mutation, error) {
		f.wantError(f.tryInsert("t", 2), source.ErrUnsupported)
		f.want(f.rows("t"), "1")
		disk = f.disk.CrashClone(vfs.CrashCloneCfg{})
		return rows.Mutation{}, died
	}), died)
	f.insert("t", 2)
	f.disk = disk
	f.restart(false)
	for deadline := time.Now().Add(time.Minute); f.table("t").stored.Successor != nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	f.insert("t", 3)
	f.want(f.rows("t"), "1; 3")
}

func TestAUniqueIndexOnDuplicatesIsNotMade(t *testing.T) {
	f := newFixture(t)
	f.create("t", "a b", primary("a"))
	f.load("t", 1000, func(i int) source.Row { return source.Row{i, i % 999} })
	f.wantDuplicate(f.Alter(f.ctx, "db", "t", source.AddIndex{Index: unique("b")}), "u", "0")
	f.want(len(f.table("t").stored.Indexes), 0)
	old := f.begin()
	_, _, _ = f.fetch(f.table("t"), old, source.Request{})
	f.delete("t", equals(0, 999))
	f.alter("t", source.AddIndex{Index: unique("b")})
	f.wantDuplicate(f.tryInsert("t", 999, 0), "u", "0")
	if _, _, err := f.fetch(f.table("t"), old, source.Request{Filters: []source.Filter{equals(1, 5)}}); f.connect == nil {
		f.wantError(err, source.ErrStale)
	}
	f.wantError(f.Alter(f.ctx, "db", "t", source.AddIndex{Index: unique("a")}), source.ErrExists)
	f.wantError(f.Alter(f.ctx, "db", "t", source.DropIndex{Name: "v"}), source.ErrNoIndex)
	f.want(f.cql("SELECT index_name FROM system_schema.indexes"), "")
}

// The check at the end of the test compares the indexes with the rows.
func TestBuildsKeepUpWithWritersOnOtherNodes(t *testing.T) {
	nodes := newNodes(t, 2)
	f, other := nodes[0], nodes[1]
	f.create("t", "a b body", primary("a"))
	f.load("t", 600, func(i int) source.Row { return source.Row{i, i, fmt.Sprint("first ", i)} })
	ctx, stop := context.WithCancel(f.ctx)
	var group sync.WaitGroup
	group.Go(func() {
		for i := 1000; ctx.Err() == nil; i++ {
			other.cql(fmt.Sprintf("UPDATE t SET b = %d, body = 'second %[1]d' WHERE a = %d", i, i*7%700))
			err := other.trySet("t", 2, fmt.Sprint("third ", i), equals(0, i%600))
			if err != nil && !errors.Is(err, kv.ErrConflict) && !errors.Is(err, source.ErrStale) {
				t.Error(err)
			}
			time.Sleep(time.Millisecond)
		}
	})
	defer group.Wait()
	defer stop()
	f.alter("t", source.AddIndex{Index: unique("b")})
	f.alter("t", source.AddIndex{Index: source.Index{Name: "grams", Kind: source.NGram, Columns: []string{"body"}}})
	f.alter("t", source.AddColumn{Column: source.Column{Name: "c", Kind: source.Int}, Fill: int64(7)})
	f.want(len(f.find("t", equals(3, 7))) >= 600, true)
}
