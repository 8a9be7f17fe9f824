package server

import (
	"runtime/debug"
	"slices"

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
