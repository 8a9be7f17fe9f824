package headroom

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"
)

func TestLargeRequestsAreRefusedOnlyWhileTheLiveHeapIsOverTheLimit(t *testing.T) {
	const limit = 32 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that only the watch collects
	ctx, stop := context.WithCancel(t.Context())
	var watch sync.WaitGroup
	defer watch.Wait()
	defer stop()
	watch.Go(func() { Watch(ctx, limit, slog.New(slog.DiscardHandler)) })
	await := func(want error) {
		for deadline := time.Now().Add(time.Minute); Check(SmallBytes+1) != want; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("a large request never gets %v", want)
			}
		}
	}
	held := make([]byte, 2*limit)
	if await(ErrShort); Short(SmallBytes) {
		t.Error("a small request is refused")
	}
	runtime.KeepAlive(held)
	await(nil)
}
