package structure

import (
	"runtime"
	"testing"
)

func TestALargeTransactionKeepsOnlyWhatItWillWrite(t *testing.T) {
	const members, mostEach = 60_000, 700
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	tx := newBed(t).NewTx()
	tx.Begin(Scope{Alone: true})
	defer tx.Rollback()
	before := live()
	z, _ := tx.SortedSet(subject)
	for n := range members {
		z.Put(numbered(n), float64(n))
	}
	if each := (live() - before) / members; each > mostEach {
		t.Errorf("each member keeps %d bytes", each)
	}
}
