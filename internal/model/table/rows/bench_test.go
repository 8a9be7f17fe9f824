package rows

import (
	"testing"

	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/model/table/types"
)

const benchPartitions, benchRows = 2000, 100

// benchFixture has rows of 100 bytes, on disk.
func benchFixture(b *testing.B, columns string) (f *fixture, insert func(p, c int)) {
	f = openFixture(b, newTable(columns, map[string]*types.Type{"v": types.Blob}), pebblekv.Options{Dir: b.TempDir()})
	f.Store.kv = f.kv.Store
	write := Write{Mutations: []Mutation{{Table: f.table, Marker: true, Clustering: nums(0)}}}
	m := &write.Mutations[0]
	m.Ops = []Op{{Column: f.table.Column("v"), Value: make([]byte, 100)}}
	insert = func(p, c int) {
		if len(f.table.Clustering) == 0 {
			p += c * benchPartitions
		}
		m.Partition, m.Clustering[0] = num(p), num(c)
		m.Timestamp++
		must(f.Write(f.ctx, &write))
	}
	for i := range benchPartitions * benchRows {
		insert(i%benchPartitions, i/benchPartitions)
	}
	b.ReportAllocs()
	return f, insert
}

func BenchmarkInsert(b *testing.B) {
	for _, columns := range []string{"p:p r:v", "p:p d:c r:v"} {
		b.Run(columns, func(b *testing.B) {
			_, insert := benchFixture(b, columns)
			for i := 0; b.Loop(); i++ {
				insert(i%benchPartitions, benchRows+i/benchPartitions)
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	f, _ := benchFixture(b, "p:p d:c r:v")
	one := Bound{Values: nums(50)}
	for name, slice := range map[string]Slice{"row": {one, one}, "newest ten": {}, "ten from the middle": {Start: one}} {
		b.Run(name, func(b *testing.B) {
			q, count, column := f.partition(0), 0, f.table.Column("v")
			q.Slices = []Slice{slice}
			visit := func(row *Row) (Step, error) {
				if count++; count == 10 || row.Value(column) == nil {
					return Stop, nil
				}
				return NextRow, nil
			}
			for i := 0; b.Loop(); i++ {
				q.Partitions[0], count = num(i*7919%benchPartitions), 0
				check(f.Read(f.ctx, &q, visit))
			}
		})
	}
}
