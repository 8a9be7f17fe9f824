package server

import (
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheHeapLimitFollowsALiveHeapAboveIt(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	synctest.Test(t, func(t *testing.T) {
		limitNow := func() int64 {
			runtime.GC()
			time.Sleep(memoryPeriod)
			synctest.Wait()
			return debug.SetMemoryLimit(-1)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		limit := 2*int64(stats.HeapAlloc) + 64<<20
		go HoldHeap(t.Context(), limit)
		request := make([]byte, limit)
		if got := limitNow(); got < limit*5/4 {
			t.Errorf("with over %d bytes live, the limit is %d", limit, got)
		}
		runtime.KeepAlive(request)
		if got := limitNow(); got != limit {
			t.Errorf("afterwards the limit is %d, and not %d", got, limit)
		}
	})
}
