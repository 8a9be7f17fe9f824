package tables

import (
	"fmt"
	"testing"
	"time"

	"github.com/steledb/stele/internal/sql/source"
)

func keep(d time.Duration, column string) source.SetRetention {
	return source.SetRetention{Retention: source.Retention{Keep: d, Column: column}}
}

func TestRetentionByAColumn(t *testing.T) {
	f := newFixture(t)
	f.create("t", "id at name b", primary("id"), unique("name"), source.Index{Name: "grams", Kind: source.NGram, Columns: []string{"name"}})
	f.cql("CREATE INDEX ON t (b)", "CREATE MATERIALIZED VIEW by_b AS SELECT id, b FROM t WHERE id IS NOT NULL AND b IS NOT NULL PRIMARY KEY (b, id)")
	f.load("t", 1000, func(i int) source.Row { return source.Row{i, epoch.AddDate(0, 0, -i), fmt.Sprint("row", i), 1} })
	f.insert("t", -1, nil, "row", 1)
	sees := func(want int) {
		t.Helper()
		f.want([]any{
			len(f.find("t")), len(f.find("by_b")), len(f.find("t", equals(3, 1))), len(f.find("t", like(2, "%row%"))),
			f.cql("SELECT count(*) FROM t"), f.cql("SELECT count(*) FROM by_b WHERE b = 1"), f.cql("SELECT count(*) FROM t WHERE b = 1"),
		}, []int{want, want, want, want, want, want, want})
	}
	f.wantError(f.Alter(f.ctx, "db", "t", keep(day, "name")), source.ErrBadValue)
	f.alter("t", keep(100*day, "at"))
	f.want(f.table("t").Definition().Retention, keep(100*day, "at").Retention)
	sees(102)
	f.want(f.rows("t", equals(0, 500))+f.rows("t", equals(2, "row500"))+f.cql("SELECT * FROM t WHERE id = 500"), "")
	f.wantError(f.Alter(f.ctx, "db", "t", source.DropColumn{Name: "at"}), source.ErrUnsupported)

	// A hidden row has neither its key nor its unique value, and nothing of it comes back.
	f.insert("t", 500, epoch, "row600", 1)
	f.want(f.cql("UPDATE t SET name = 'rowx', b = 1 WHERE id = 700 IF b = null"), "true")
	f.want(f.rows("t", equals(0, 700)), "700 NULL rowx 1")
	sees(104)

	stored := f.table("t").stored
	for _, want := range []int{53, 2} {
		f.pass(51*day - time.Hour)
		sees(want)
		must(t, f.engine.Sweep(f.ctx))
		f.want([]int{f.keysIn(stored.Rows), f.keysIn(stored.Views[0].Rows), f.keysIn(stored.Indexes[indexNamed(stored, "u")].Claims), f.keysIn(stored.Tombstones)}, []int{want, want, want, 0})
	}
}

func TestWhatRetentionHidStaysHidden(t *testing.T) {
	f := newFixture(t)
	f.create("t", "id at", primary("id"))
	f.load("t", 2000, func(i int) source.Row { return source.Row{i, epoch.AddDate(0, 0, -i)} })
	f.alter("t", keep(10*day, "at"))
	f.alter("t", keep(20*day, "at"))
	f.want(len(f.find("t")), 11)
	f.insert("t", 15, epoch.AddDate(0, 0, -15))
	f.insert("t", 25, epoch.AddDate(0, 0, -25))
	f.alter("t", keep(0, ""))
	f.insert("t", 35, epoch.AddDate(0, 0, -35))
	must(t, f.engine.Sync(f.ctx))
	f.restart(true)
	f.want(len(f.find("t")), 13)
	must(t, f.engine.AwaitBuilds(f.ctx))
	stored := f.table("t").stored
	f.want([]any{len(f.find("t")), f.keysIn(stored.Rows), stored.Retention == nil}, "[13 13 true]")
}

func TestRetentionByTheLastWrite(t *testing.T) {
	f := newFixture(t)
	definition := &source.Definition{Columns: []source.Column{{Name: "a", Kind: source.Int}, {Name: "b", Kind: source.Int}}, Retention: source.Retention{Keep: time.Hour}}
	must(t, f.CreateTable(f.ctx, "db", "t", definition))
	f.insert("t", 1, 1)
	f.insert("t", 2, 2)
	f.pass(40 * time.Minute)
	f.set("t", 1, nil, equals(0, 2))
	f.alter("t", source.AddColumn{Column: source.Column{Name: "c", Kind: source.Int}, Fill: int64(0)})
	f.pass(40 * time.Minute)
	f.want(f.rows("t"), "2 NULL 0")
	must(t, f.Truncate(f.ctx, "db", "t"))
	f.insert("t", 3)
	f.pass(2 * time.Hour)
	must(t, f.engine.Sweep(f.ctx))
	f.want(f.keysIn(f.table("t").stored.Rows), 0)
}
