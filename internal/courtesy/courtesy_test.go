package courtesy

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

// serve ends a request after each gap, up to a count.
func serve(ctx context.Context, gap time.Duration, count int) {
	for range count {
		select {
		case <-time.After(gap):
			Served()
		case <-ctx.Done():
			return
		}
	}
}

func TestAScanRestsByTheLoadBesideIt(t *testing.T) {
	const long, short, rowTime, endless = 50_000, 500, 10 * time.Microsecond, 1 << 30
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for name, test := range map[string]struct {
		allowed     bool
		rows        int
		gap         time.Duration
		requests    int
		least, most float64
	}{
		"alone":               {true, long, 0, 0, 1, 1},
		"after a request":     {true, long, 10 * time.Millisecond, 1, 1.24, 1.26},
		"beside a few":        {true, long, 10 * time.Millisecond, endless, 1.9, 2.1},
		"beside more":         {true, long, 200 * time.Microsecond, endless, 3.9, 4.1},
		"beside many":         {true, long, 80 * time.Microsecond, endless, 30, 41},
		"short, beside many":  {true, short, 80 * time.Microsecond, endless, 1.5, 3},
		"not allowed to rest": {false, long, 80 * time.Microsecond, endless, 1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			heard.Store(nil)
			ctx := t.Context()
			if test.allowed {
				ctx = Allow(ctx)
			}
			go serve(ctx, test.gap, test.requests)
			var scan Scan
			began := time.Now()
			for range test.rows {
				time.Sleep(rowTime)
				scan.Step(ctx)
			}
			scan.End()
			slowed := float64(time.Since(began)) / float64(time.Duration(test.rows)*rowTime)
			if slowed < test.least || slowed > test.most || scans.Load() != 0 {
				t.Errorf("%s, a scan takes %.3f times as long, and leaves %d counted", name, slowed, scans.Load())
			}
		})
	}
}
