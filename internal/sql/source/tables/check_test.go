package tables

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/sql/source"
)

func TestCheckFindsDamageAndRepairMendsIt(t *testing.T) {
	f := newFixture(t)
	f.create("t", "id title body", append([]source.Index{primary("id"), unique("title")}, searchIndexes...)...)
	f.insert("t", 1, "stoat", "weasel")
	repair := func(damage *kv.Batch) {
		t.Helper()
		_, err := f.store.Commit(f.ctx, damage)
		must(t, err)
		if f.engine.Check(f.ctx) == nil {
			t.Fatalf("the check missed %v", damage.Writes)
		}
		must(t, f.engine.RepairObject(f.ctx, catalog.Name{Database: "db", Object: "t"}))
		must(t, f.engine.Check(f.ctx))
	}
	// After the rows and the tombstones come the entries, the claims, and the two search indexes.
	for i := 2; i < 6; i++ {
		var damage kv.Batch
		for pair, err := range f.store.Scan(f.ctx, kv.Whole(f.table("t").stored.Spaces()[i])) {
			must(t, err)
			damage.Delete(pair.Key.Clone())
		}
		repair(&damage)
	}
	var stray kv.Batch
	stray.Set(kv.Key{Space: f.table("t").stored.Indexes[0].Claims, Bytes: []byte("x")}, []byte("no such row\x00\x01\x30"))
	repair(&stray)
}

// A value is refused exactly when a row that can be seen has it, however rows lose their values.
func TestUniqueValuesUnderRandomWrites(t *testing.T) {
	f := newFixture(t)
	refusals := 0
	for seed := range uint64(*seeds / 10) {
		r, name := rand.New(rand.NewPCG(seed, 2)), fmt.Sprint("t", seed)
		f.create(name, "a b name n", primary("a", "b"), unique("name"), source.Index{Name: "g", Kind: source.NGram, Columns: []string{"name"}})
		for range 400 {
			a, b, value := r.IntN(3), r.IntN(3), fmt.Sprint("name", r.IntN(6))
			where, here := fmt.Sprintf(" WHERE a = %d AND b = %d", a, b), []source.Filter{equals(0, a), equals(1, b)}
			var holder string
			for _, row := range f.find(name) {
				if row[2] == value && (row[0] != int64(a) || row[1] != int64(b)) {
					holder = fmt.Sprint(row)
				}
			}
			var err error
			claims := false
			switch r.IntN(10) {
			case 0, 1, 2:
				_, err = f.tryCQL(fmt.Sprintf("UPDATE %s USING TTL %d SET name = '%s'%s", name, r.IntN(3)*100, value, where))
				claims = true
			case 3:
				claims = len(f.find(name, here...)) > 0
				err = f.trySet(name, 2, value, here...)
			case 4:
				f.cql("UPDATE " + name + " SET n = 1" + where)
			case 5:
				f.cql(fmt.Sprintf("DELETE FROM %s WHERE a = %d AND b > %d", name, a, b))
			case 6:
				f.delete(name, here...)
			case 7:
				must(t, f.engine.Sweep(f.ctx))
			case 8:
				f.alter(name, keep(time.Duration(r.IntN(3))*200*time.Second, ""))
				must(t, f.engine.AwaitBuilds(f.ctx))
			case 9:
				f.pass(time.Minute)
			}
			if refused := err != nil && strings.Contains(err.Error(), "Duplicate"); refused != (claims && holder != "") || err != nil && !refused {
				t.Fatalf("seed %d: giving %s to %d %d while %q has it: %v", seed, value, a, b, holder, err)
			} else if refused {
				refusals++
			}
			f.want(f.rows(name, equals(2, value)), f.rows(name, like(2, "%"+value)))
		}
		must(t, f.engine.Check(f.ctx))
	}
	if refusals < 50 {
		t.Errorf("only %d values were refused", refusals)
	}
}
