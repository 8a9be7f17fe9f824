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

const (
	// minWorkingBytes is the least room for garbage, the connections and the requests under way.
	minWorkingBytes = 160 << 20
	memoryPeriod    = 250 * time.Millisecond
)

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

// HoldHeap sets the collector's limit until ctx ends. While large requests or many connections keep the live heap
// near or above it, the limit rises with them. Otherwise the collector would run without pause, and free nothing.
func HoldHeap(ctx context.Context, limit int64) {
	live, held := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}, int64(0)
	for ticks := time.Tick(memoryPeriod); ; {
		metrics.Read(live)
		if wanted := max(limit, int64(live[0].Value.Uint64()+live[1].Value.Uint64())*5/4); wanted != held {
			held = wanted
			debug.SetMemoryLimit(held) // which stops the world
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// TrimMemory gives memory back to the system until ctx ends, for a process that runs one server. Go would
// keep its garbage, and the stacks that idle connections once needed, until the heap had grown fivefold. So
// this collects when many connections have opened, and when the process has fallen quiet after some work.
func TrimMemory(ctx context.Context) {
	const (
		manyGoroutines = 1000
		// A quiet process allocates less than quietBytes in a period. It is trimmed after so many periods,
		// twice, since a collection only halves a stack and only ages a pool.
		quietBytes, quietPeriods = 512 << 10, 20
		worthTrimmingBytes       = 32 << 20
	)
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var last, trimmedAt uint64
	goroutines, quiet := runtime.NumGoroutine(), 0
	for ticks := time.Tick(memoryPeriod); ; {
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
