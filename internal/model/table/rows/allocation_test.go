// The race detector makes sync.Pool drop what it is given, which would count as allocations.
//go:build !race

package rows

import (
	"runtime"
	"testing"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

func TestPagingHoldsNoMemory(t *testing.T) {
	const rows, pageSize = 20_000, 1000
	f := openFixture(t, newTable(simple, nil), pebblekv.Options{})
	f.fill(1, rows)
	q, seen := f.partition(1), 0
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	reads := f.readsOf(func() {
		for range rows / pageSize {
			check(f.Read(f.ctx, &q, func(row *Row) (Step, error) {
				if seen++; seen%pageSize > 0 {
					return NextRow, nil
				}
				q.After = row.AppendPosition(nil)
				return Stop, nil
			}))
		}
	})
	runtime.ReadMemStats(&after)
	if objects := after.Mallocs - before.Mallocs; seen != rows || reads > rows+rows/pageSize || objects > rows/10 {
		t.Errorf("%d rows took %d reads and %d allocations", seen, reads, objects)
	}
}
