package server

import (
	"runtime/debug"
	"slices"

	"github.com/steledb/stele/internal/kv/pebblekv"
)

// workingBytes is the room for the runtime, the connections and the requests under way.
const workingBytes = 64 << 20

// HeapLimit returns the size at which Go's collector should hold the heap of a process that runs
// one server: the budget, and half as much again for garbage.
func HeapLimit(cacheBytes int64) int64 {
	limit := cacheBytes + cacheBytes/2 + workingBytes
	build, ok := debug.ReadBuildInfo()
	if ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		limit -= pebblekv.PebbleBytes(cacheBytes)
	}
	return limit
}
