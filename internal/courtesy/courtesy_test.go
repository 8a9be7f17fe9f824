package courtesy

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAScanRestsOnlyBesideOtherRequests(t *testing.T) {
	const rows, rowTime = 100_000, 10 * time.Microsecond
	for name, test := range map[string]struct {
		allowed     bool
		requestAt   func(row int) bool
		least, most float64
	}{
		"alone":           {true, func(int) bool { return false }, 1, 1},
		"after a request": {true, func(row int) bool { return row == 1000 }, 1.1, 1.15},
		"beside a few":    {true, func(row int) bool { return row%1000 == 0 }, 1.9, 2.1},
		"beside many":     {true, func(int) bool { return true }, 4.9, 5},
		"not allowed to":  {false, func(int) bool { return true }, 1, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			heard.Store(nil)
			ctx := t.Context()
			if test.allowed {
				ctx = Allow(ctx)
			}
			var scan Scan
			began := time.Now()
			for row := range rows {
				time.Sleep(rowTime)
				if scan.Step(ctx); test.requestAt(row) {
					Served()
				}
			}
			scan.End()
			if slowed := float64(time.Since(began)) / float64(rows*rowTime); slowed < test.least || slowed > test.most || scans.Load() != 0 {
				t.Errorf("%s, a scan takes %.3f times as long, and leaves %d counted", name, slowed, scans.Load())
			}
		})
	}
}
