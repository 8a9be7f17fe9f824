package server

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

// minWorkingBytes is the least room for garbage, the connections and the requests under way.
const minWorkingBytes = 160 << 20

// HeapLimit returns the size at which Go's collector should hold the heap of a process that runs
// one server: the budget, and half as much again to work in.
func HeapLimit(cacheBytes int64) int64 {
	limit := cacheBytes + max(cacheBytes/2, minWorkingBytes)
	build, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		limit -= pebblekv.PebbleBytes(cacheBytes)
	}
	return limit
}

// TrimMemory gives memory back to the system until ctx ends, for a process that runs one server. Go would
// keep its garbage, and the stacks that idle connections once needed, until the heap had grown fivefold. So
// this collects when many connections have opened, and when the process has fallen quiet after some work.
func TrimMemory(ctx context.Context) {
	const (
		period         = 250 * time.Millisecond
		manyGoroutines = 1000
		// A quiet process allocates less than quietBytes in a period. It is trimmed after so many periods,
		// twice, since a collection only halves a stack and only ages a pool.
		quietBytes, quietPeriods = 512 << 10, 20
		worthTrimmingBytes       = 32 << 20
	)
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var last, trimmedAt uint64
	goroutines, quiet := runtime.NumGoroutine(), 0
	for ticks := time.Tick(period); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		metrics.Read(allocated)
		now, running := allocated[0].Value.Uint64(), runtime.NumGoroutine()
		if quiet++; now-last > quietBytes {
			quiet = 0
		}
		last, goroutines = now, min(goroutines, running)
		if rested := quiet >= quietPeriods && now-trimmedAt > worthTrimmingBytes; rested || running >= goroutines+manyGoroutines {
			runtime.GC()
			debug.FreeOSMemory()
			if goroutines = running; rested {
				trimmedAt = now
			}
		}
	}
}
