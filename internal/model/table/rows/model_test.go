package rows

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

var intMap = types.MapOf(types.Int, types.Int)

// modelTable returns one of several shapes of table. Every column's values are small numbers.
func modelTable(shape uint64) *schema.Table {
	others := map[string]*types.Type{"m": intMap, "sm": intMap}
	var table *schema.Table
	switch shape % 4 {
	case 0:
		table = withView(newTable("p:p r:v r:w r:m", others), "p:v c:p r:w r:m", schema.Readable)
	case 1:
		table = newTable("p:p c:c d:d s:s s:sm r:v r:w r:m", others)
		table = withIndex(withIndex(table, "s", schema.Whole, schema.Readable), "d", schema.Whole, schema.Readable)
	case 2:
		others["c"] = types.Float // whose key does not give the value back
		table = withView(newTable("p:p d:c c:d r:v r:w r:m", others), "p:v p:d d:p c:c r:m", schema.Readable)
		table = withView(table, "p:d c:c d:p r:w", schema.Readable)
	default:
		table = newTable("p:p d:c r:v r:w r:m", others)
	}
	table = withIndex(withIndex(table, "v", schema.Whole, schema.Readable), "p", schema.Whole, schema.Readable)
	for _, target := range []schema.IndexTarget{schema.Keys, schema.Values, schema.Entries} {
		table = withIndex(table, "m", target, schema.Readable)
	}
	return table
}

// chooser makes random mutations and queries.
type chooser struct {
	*rand.Rand
	table *schema.Table
	step  int
}

func (c *chooser) value() []byte { return num(c.IntN(4)) }

func (c *chooser) values(n int) [][]byte {
	values := [][]byte{}
	for range n {
		values = append(values, c.value())
	}
	return values
}

func (c *chooser) slice(table *schema.Table) Slice {
	n := len(table.Clustering)
	if row := c.values(n); n == 0 || c.IntN(4) == 0 {
		return Slice{Bound{Values: row}, Bound{Values: row}}
	}
	return Slice{Bound{c.values(c.IntN(n + 1)), c.IntN(2) == 0}, Bound{c.values(c.IntN(n + 1)), c.IntN(2) == 0}}
}

func (c *chooser) mutation() Mutation {
	m := Mutation{Partition: c.value(), Clustering: c.values(len(c.table.Clustering)), Timestamp: int64(c.step/8 + c.IntN(8) - 4)}
	switch n := c.IntN(40); {
	case n == 0:
		m.Kind = DeletePartition
	case n < 4:
		m.Kind = DeleteRow
	case n < 9 && len(c.table.Clustering) > 0:
		m.Kind, m.Slice = DeleteRange, c.slice(c.table)
	default:
		m.Marker, m.TTL = c.IntN(3) == 0, []int32{0, 0, 100, 500}[c.IntN(4)]
		for range c.IntN(3) {
			m.Ops = append(m.Ops, c.op())
		}
	}
	return m
}

func (c *chooser) op() Op {
	columns := slices.Concat(c.table.Static, c.table.Regular)
	op := Op{Column: columns[c.IntN(len(columns))], Value: c.value()}
	if c.IntN(5) == 0 {
		op.Value = nil
	}
	if !op.Column.Type.MultiCell() {
		return op
	}
	switch op.Kind = []OpKind{Set, Delete, Add, Add, Remove, SetKey}[c.IntN(6)]; op.Kind {
	case Delete:
		op.Value = nil
	case SetKey:
		op.Key = c.value()
	case Remove:
		op.Value = types.SetOf(types.Int).Join(c.values(c.IntN(3)))
	default:
		op.Value = intMap.Join(intMap.Sort(c.values(2 * c.IntN(4))))
	}
	return op
}

func (c *chooser) query(table *schema.Table) Query {
	q := whole(table)
	if n := c.IntN(4); n == 0 {
		q.Tokens = &TokenRange{types.Token(c.value()), types.Token(c.value())}
	} else if n > 1 {
		q.Tokens, q.Reverse = nil, c.IntN(3) == 0
		for _, p := range c.Perm(4)[:1+c.IntN(2)] {
			q.Partitions = append(q.Partitions, types.AppendPartitionKey(nil, append(c.values(len(table.PartitionKey)-1), num(p))))
		}
	}
	switch n := c.IntN(3); {
	case n == 0:
		q.Slices = []Slice{c.slice(table)}
	case n == 1 && len(table.Clustering) > 0:
		q.Slices = nil
		for _, first := range c.Perm(4)[:c.IntN(4)] {
			bound := Bound{Values: append(nums(first), c.values(c.IntN(len(table.Clustering)))...)}
			q.Slices = append(q.Slices, Slice{bound, bound})
		}
		slices.SortFunc(q.Slices, func(a, b Slice) int { return compareClustering(table, a.Start.Values, b.Start.Values) })
	}
	return q
}

func (c *chooser) lookup() *Lookup {
	l := &Lookup{Index: c.table.Indexes[c.IntN(len(c.table.Indexes))], Key: c.value(), Low: c.value()}
	if l.High = l.Low; l.Index.Target != schema.Entries && c.IntN(2) == 0 {
		ends := [][]byte{nil, c.value(), c.value()}
		l.Low, l.High = ends[c.IntN(3)], ends[c.IntN(3)]
	}
	return l
}

func (l *Lookup) matches(table *schema.Table, row *Row) bool {
	column := table.ColumnByID(l.Index.Column)
	cells := row.Cells(column)
	if value := row.Value(column); column.InPrimaryKey() && value != nil {
		cells = []Cell{{Value: value}}
	}
	return slices.ContainsFunc(cells, func(cell Cell) bool {
		if l.Index.Target == schema.Keys {
			cell.Value = cell.Path
		}
		return (l.Index.Target != schema.Entries || bytes.Equal(cell.Path, l.Key)) &&
			bytes.Compare(cell.Value, l.Low) >= 0 && (l.High == nil || bytes.Compare(cell.Value, l.High) <= 0)
	})
}

// paged describes the rows that match filter, which it reads in pages of a size.
func (f *fixture) paged(q Query, size int, filter *Lookup) (lines []string) {
	for more := true; more; {
		page, count := q, 0
		more = false
		check(f.Read(f.ctx, &page, func(row *Row) (Step, error) {
			if filter == nil || filter.matches(q.Table, row) {
				lines = append(lines, describeRow(q.Table, row))
			}
			if count++; count == size {
				q.After, more = row.AppendPosition(nil), true
				return Stop, nil
			}
			return NextRow, nil
		}))
	}
	return lines
}

func (f *fixture) expectLines(q Query, got, want []string) {
	f.t.Helper()
	if !slices.Equal(got, want) {
		f.t.Fatalf("%s %v %v %+v %+v: got\n%s\nwant\n%s", q.Table.Name, q.Partitions, q.Tokens, q.Slices, q.Lookup, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

var errInjected = errors.New("injected")

func TestAgreesWithReference(t *testing.T) {
	for seed := range uint64(scaled(16, 4)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFixture(t, modelTable(seed))
			c, model := &chooser{Rand: rand.New(rand.NewPCG(seed, 0)), table: f.table}, &reference{table: f.table}
			for c.step = range scaled(200, 80) {
				var batch []Mutation
				for range []int{1, 1, 2, 6}[c.IntN(4)] {
					batch = append(batch, c.mutation())
					model.apply(batch[len(batch)-1], f.second.Load())
				}
				if len(f.table.Views) == 0 && c.IntN(2) == 0 {
					f.kv.atCommit(2, func(*kv.Batch) error { return errInjected }) // so that a purge stays pending
				}
				f.write(batch...)
				f.kv.beforeCommit.Store(nil)
				if f.second.Add(int64(c.IntN(2) * 25)); c.IntN(20) == 0 {
					check(f.Sweep(f.ctx))
					f.verify()
				}
				compareRead(f, c, model)
			}
			expectAllGivenBack(f)
		})
	}
}

func compareRead(f *fixture, c *chooser, model *reference) {
	tables := append([]*schema.Table{f.table}, f.table.Views...)
	q := c.query(tables[c.IntN(len(tables))])
	q.Now = f.second.Load()
	f.expectLines(q, f.paged(q, c.IntN(4), nil), model.answer(q))

	q = c.query(f.table)
	q.Now = f.second.Load()
	lookup := c.lookup()
	want := f.paged(q, 0, lookup)
	q.Lookup = lookup
	f.expectLines(q, f.paged(q, c.IntN(4), lookup), want)
}

// expectAllGivenBack deletes everything, and lets the grace pass.
func expectAllGivenBack(f *fixture) {
	for p := range 4 {
		f.write(Mutation{Kind: DeletePartition, Partition: num(p), Timestamp: 1000})
	}
	f.second.Add(2 * testGrace)
	check(f.Sweep(f.ctx))
	for _, space := range append(f.table.Spaces(), catalog.SweepSpace, catalog.PurgeSpace) {
		f.expect(fmt.Sprint("keys left in space ", space), f.keysIn(space), 0)
	}
}
