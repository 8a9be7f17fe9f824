package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/dop251/goja"
)

const (
	watchPeriod = 5 * time.Millisecond
	// maxRunTime ends an endless loop in an operation that has no time limit of its own.
	maxRunTime = time.Minute
	// maxHeapGrowthBytes bounds how far the process's heap may grow during one run. The
	// interpreter keeps no account of its own memory, so this is the nearest thing to one.
	maxHeapGrowthBytes = 256 << 20
)

// ErrTooLong stops a script that has had all its time.
var ErrTooLong = fmt.Errorf("a JavaScript function may run for at most %v", maxRunTime)

var errOutOfMemory = errors.New("Out of memory") //nolint:staticcheck // SpiderMonkey's words

// watchdog interrupts a script that must stop. A run shorter than watchPeriod costs it only the
// setting of a timer.
type watchdog struct {
	mu    sync.Mutex
	timer *time.Timer
	ctx   context.Context
	// vm is nil between runs.
	vm *goja.Runtime
	// baseline is the size of the heap at the run's first check, or 0 before it.
	baseline uint64
	// firstCheck is when baseline was measured.
	firstCheck time.Time
}

func (w *watchdog) start(ctx context.Context, vm *goja.Runtime) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx, w.vm, w.baseline = ctx, vm, 0
	if w.timer == nil {
		w.timer = time.AfterFunc(watchPeriod, w.check)
	} else {
		w.timer.Reset(watchPeriod)
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.vm.ClearInterrupt()
	w.ctx, w.vm = nil, nil
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.vm == nil:
		return
	case w.ctx != nil && w.ctx.Err() != nil:
		w.vm.Interrupt(w.ctx.Err())
	case w.baseline == 0:
		w.baseline, w.firstCheck = heapBytes(), time.Now()
	case time.Since(w.firstCheck) > maxRunTime:
		w.vm.Interrupt(ErrTooLong)
	case heapBytes() > w.baseline+maxHeapGrowthBytes:
		// Garbage does not count.
		if runtime.GC(); heapBytes() > w.baseline+maxHeapGrowthBytes {
			w.vm.Interrupt(errOutOfMemory)
		}
	}
	w.timer.Reset(watchPeriod)
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
