package item

import (
	"context"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// Expiry has no index, which would double the cost of most writes. A sweep reads every item instead,
// as seldom as [generation.CalmUntil] allows.
const (
	// sweepPoll is how often the clock is looked at while something is to expire.
	sweepPoll = time.Second
	// Sweeps are minRest apart, or restFactor times as long as they take.
	minRest    = 10 * second
	restFactor = 50
	// minCalm is the shortest pause in sweeping that is worth a change to the catalog.
	minCalm = 10 * minute
)

func (e *Engine) sweepWhenDue(ctx context.Context) {
	job, rested := upkeep.NewJob(e.options.Logger.Warn, "cannot remove expired memcached items"), e.now()+minRest
	sweepIfDue := func(ctx context.Context) error {
		now, began := e.now(), time.Now()
		g, err := e.current(ctx, now)
		if err != nil || g.Space == 0 || now < max(rested, g.sweepAt()) {
			return err
		}
		defer func() { rested = e.now() + max(minRest, restFactor*Instant(time.Since(began).Milliseconds())) }()
		return e.sweep(ctx, g)
	}
	for {
		var poll <-chan time.Time
		if entry := e.catalog.Get(Name); entry != nil && (entry.Value.FlushAt != 0 || entry.Value.sweepAt() != endOfTime) {
			poll = time.After(sweepPoll)
		}
		select {
		case <-ctx.Done():
			return
		case <-e.changed:
			continue
		case <-poll:
		}
		_ = job.Run(ctx, sweepIfDue) // which logs it
	}
}

// sweepAt returns when a sweep may next have something to do.
func (g generation) sweepAt() Instant {
	if g.Checked {
		return g.CalmUntil
	}
	return 0
}

// sweep removes what has expired. If nothing more will for a while, it says so in two steps: one
// sweep tells the writers, and the next checks what they wrote before they knew.
func (e *Engine) sweep(ctx context.Context, g generation) error {
	now := e.now()
	checking := !g.Checked && g.CalmUntil > now
	if checking {
		if err := e.catalog.AwaitOlder(ctx, Name); err != nil {
			return err
		}
	}
	soonest := endOfTime
	err := e.purge(ctx, kv.Whole(g.Space), now, func(_ []byte, it *Item) bool {
		if it.ExpiresAt != 0 {
			soonest = min(soonest, it.ExpiresAt)
		}
		return false
	})
	if err != nil {
		return err
	}
	next := g
	switch {
	case soonest < now+minCalm:
		next.CalmUntil, next.Checked = 0, false
	case checking:
		next.CalmUntil, next.Checked = min(g.CalmUntil, soonest), true
	default:
		next.CalmUntil, next.Checked = soonest, false
	}
	if next == g {
		return nil
	}
	return e.change(ctx, func(latest *generation) error {
		if *latest == g {
			*latest = next
		}
		return nil
	})
}
