package cells

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/advisor/advisortest"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/model/cell"
)

const name, target = "t", "hbase_default.t"

type fixture struct {
	*advisortest.Kit
	t      *testing.T
	engine *cell.Engine
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) *fixture {
	kit, store := advisortest.New(t), storetest.Open(t)
	engine, err := cell.Open(t.Context(), store, cell.Options{Usage: kit.Usage})
	must(t, err)
	t.Cleanup(engine.Close)
	kit.Watch(Model(engine, store))
	must(t, engine.CreateTable(t.Context(), name, cell.Schema{Families: []cell.Family{{Name: `f#{1}"`, Versions: 20, TTL: 9000}}}))
	return &fixture{kit, t, engine}
}

func put(row, qualifier string, bytes int, timestamp int64) cell.Mutation {
	column := cell.Column{Family: []byte(`f#{1}"`), Qualifier: []byte(qualifier)}
	return cell.Mutation{Row: []byte(row), Changes: []cell.Change{{Column: column, Value: make([]byte, bytes), Timestamp: timestamp}}}
}

// write makes n mutations, so many in each call.
func (f *fixture) write(n, batch int, mutation func(i int) cell.Mutation) {
	all := make([]cell.Mutation, n)
	for i := range all {
		all[i] = mutation(i)
	}
	for mutations := range slices.Chunk(all, batch) {
		must(f.t, f.engine.Write(f.t.Context(), name, mutations))
	}
}

func (f *fixture) deleteRow(row string) {
	f.write(1, 1, func(int) cell.Mutation {
		return cell.Mutation{Row: []byte(row), Changes: []cell.Change{{Kind: cell.DeleteRow, Timestamp: cell.Latest}}}
	})
}

func salted(key string) string { return fmt.Sprintf("%x-%s", sha256.Sum256([]byte(key))[0]>>4, key) }

func TestWideRow(t *testing.T) {
	const row = "user\n\"#{exit}\xff"
	f := newFixture(t)
	f.write(wideColumns, 500, func(i int) cell.Mutation { return put(row, fmt.Sprint(i), 1, cell.Latest) })
	f.Quiet(target)
	f.write(1, 1, func(int) cell.Mutation { return put(row, "one more", 1, cell.Latest) })
	found := f.Cures("wide-row", target, func(string) {
		f.write(wideColumns, 500, func(i int) cell.Mutation { return put(salted(fmt.Sprint(row, "|", i)), "", 1, cell.Latest) })
		f.deleteRow(row)
	})
	if !strings.Contains(found.Evidence, `"user\x0A\x22\x23{exit}\xFF" has 10,001 columns`) ||
		!strings.Contains(found.Fix, "\n"+`create "t_tall", {NAME => "f\x23{1}\x22", VERSIONS => 20, TTL => 9000}`+"\n") {
		t.Errorf("%+v", found)
	}
}

func TestLargeRow(t *testing.T) {
	f := newFixture(t)
	now := f.Now().UnixMilli()
	f.write(30, 1, func(i int) cell.Mutation { return put(fmt.Sprint("row|", i/5), "q", 1<<20, now-int64(i)) })
	f.Quiet(target)
	f.write(10, 1, func(i int) cell.Mutation { return put("row", "q", 1<<20, now-int64(i)) })
	f.Quiet(target, "wide-row")
	if found := f.Cures("large-partition", target, func(string) { f.deleteRow("row") }); found.Severity != advisor.Warning {
		t.Errorf("%+v", found)
	}
	reports, err := f.Advisor.Sizes(t.Context(), auth.Caller{}, target)
	if must(t, err); reports[0].Keys != 6 || reports[0].Largest[0].Items != 1 {
		t.Errorf("%+v", reports)
	}
}

func TestSequentialRowKey(t *testing.T) {
	const rule, rows = "sequential-row-key", 2000
	for kind, c := range map[string]struct {
		key        func(i int) string
		sequential bool
	}{
		"rising":              {func(i int) string { return fmt.Sprint(1_700_000_000 + i) }, true},
		"falling":             {func(i int) string { return fmt.Sprint(9_999_999_999 - i) }, true},
		"unpadded":            {func(i int) string { return fmt.Sprint("row", i) }, true},
		"salted and unpadded": {func(i int) string { return salted(fmt.Sprint("row", i)) }, false},
		"overtaking":          {func(i int) string { return fmt.Sprintf("%08d", i^3) }, true},
		"salted":              {func(i int) string { return salted(fmt.Sprint(1_700_000_000 + i)) }, false},
		"salted evenly":       {func(i int) string { return fmt.Sprint(i%4, "-", 1_700_000_000+i) }, false},
		"two salts":           {func(i int) string { return fmt.Sprint(i%2, "-", 1_700_000_000+i) }, false},
		"by device":           {func(i int) string { return fmt.Sprint("device", i%32, "|", 1_700_000_000+i) }, false},
	} {
		for _, batch := range []int{1, 5, 100, rows} {
			t.Run(fmt.Sprint(kind, batch), func(t *testing.T) {
				f := newFixture(t)
				f.write(rows, batch, func(i int) cell.Mutation { return put(c.key(i), "q", 1, cell.Latest) })
				if c.sequential {
					f.Cures(rule, target, func(string) {
						f.write(rows, batch, func(i int) cell.Mutation { return put(salted(c.key(i)), "q", 1, cell.Latest) })
					})
				}
				f.Quiet(target)
			})
		}
	}
}

func TestSequenceGoesWithItsRows(t *testing.T) {
	f := newFixture(t)
	f.write(2000, 100, func(i int) cell.Mutation { return put(fmt.Sprintf("%08d", i), "q", 1, cell.Latest) })
	f.Cures("sequential-row-key", target, func(string) { must(t, f.engine.Truncate(t.Context(), name)) })
}

func TestHotRow(t *testing.T) {
	for kind, use := range map[string]func(f *fixture, row string) error{
		"reads": func(f *fixture, row string) error {
			result := cell.NewResult()
			defer result.Release()
			return f.engine.Get(f.t.Context(), name, [][]byte{[]byte(row)}, &cell.Query{}, result)
		},
		"writes": func(f *fixture, row string) error {
			step := cell.Operand{Column: put(row, "n", 0, 0).Changes[0].Column, Value: cell.Counter(1)}
			_, err := f.engine.Increment(f.t.Context(), name, []byte(row), []cell.Operand{step})
			return err
		},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t)
			f.write(50, 50, func(i int) cell.Mutation { return put(fmt.Sprint(i), "q", 1, cell.Latest) })
			for range 2000 {
				must(t, use(f, "7"))
			}
			found := f.Cures("hot-key", target, func(string) {
				for i := range 6000 {
					must(t, use(f, fmt.Sprintf("%x-7", i%16)))
				}
			})
			if !strings.Contains(found.Evidence, `"7"`) || !strings.Contains(found.Evidence, kind) {
				t.Error(found.Evidence)
			}
		})
	}
}
