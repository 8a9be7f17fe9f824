package advisor

import (
	"context"
	"time"

	"github.com/steledb/stele/internal/upkeep"
)

const (
	// For each second that scans work they rest for this many, so they take a fifth of a core at most, and a
	// two-hundredth while requests are many.
	quietRest, busyRest = 4, 200
	// Scans rest once they have worked for minSlice, and look up from a long rest after each restStep.
	minSlice = time.Millisecond
	restStep = 100 * time.Millisecond
)

// pacer lets scans work one at a time, a page each in turn, so that a long one holds up no other.
type pacer struct {
	busy func() bool
	turn chan struct{} // full while a scan has its turn; those that wait are served in order
	debt time.Duration // work that no rest has yet made up for
}

// run calls scan in its turns, and returns how long it worked.
func (p *pacer) run(ctx context.Context, scan func(Pause) error) (worked time.Duration, err error) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if err := p.rest(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	charge := func() {
		spent := time.Since(began)
		worked, p.debt = worked+spent, p.debt+spent
	}
	err = scan(func() error {
		charge()
		<-p.turn
		p.turn <- struct{}{}
		err := p.rest(ctx)
		began = time.Now()
		return err
	})
	charge()
	return worked, err
}

func (p *pacer) rest(ctx context.Context) error {
	for p.debt >= minSlice && ctx.Err() == nil {
		ratio := quietRest
		if p.busy() {
			ratio = busyRest
		}
		began := time.Now()
		_ = upkeep.Sleep(ctx, min(p.debt*time.Duration(ratio), restStep)) // the loop sees an end
		p.debt = max(0, p.debt-time.Since(began)/time.Duration(ratio))
	}
	return ctx.Err()
}
