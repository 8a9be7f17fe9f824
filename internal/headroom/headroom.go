// Package headroom bounds the memory of all running requests together, whatever their protocols.
//   - It measures the process's live heap. So nothing is counted in or out, and no fault can leak a share.
//   - Code that gathers what a client asks for tells it how much that request holds. A small one is never refused.
//   - Two calls may answer differently, so whoever hears "short" fails at once and does not ask again.
//   - Nothing is refused unless [Watch] runs, which is for a program that owns its heap.
package headroom

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// SmallBytes is what a request may hold however short memory is.
	SmallBytes = 4 << 20
	period     = 50 * time.Millisecond
)

// ErrShort fails a request that would grow while memory is short.
var ErrShort = errors.New("running requests hold all the memory that --request-memory allows: try again, or ask for less")

var short atomic.Bool

// Short reports whether a request that holds so many bytes must take no more.
func Short(held int) bool { return held > SmallBytes && short.Load() }

// Check is [Short], with [ErrShort] for a yes.
func Check(held int) error {
	if Short(held) {
		return ErrShort
	}
	return nil
}

// Watch holds the live heap to a limit until ctx ends.
func Watch(ctx context.Context, limitBytes int64, log *slog.Logger) {
	defer short.Store(false)
	over := func(name string) bool {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64()) > limitBytes
	}
	const live, withGarbage = "/gc/heap/live:bytes", "/memory/classes/heap/objects:bytes"
	var warned time.Time
	for ticks := time.Tick(period); ; {
		// Only a collection tells what is live, and the runtime may put that off until the heap is far larger.
		if short.Store(over(live)); short.Load() || over(withGarbage) {
			runtime.GC()
			short.Store(over(live))
		}
		if short.Load() && time.Since(warned) > time.Minute {
			warned = time.Now()
			log.Warn("refusing large requests: those that are running hold all of --request-memory", "heap", limitBytes)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
