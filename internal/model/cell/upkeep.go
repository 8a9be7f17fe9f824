package cell

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	upkeepPeriod = 30 * time.Second
	// markerGrace is how long a delete masks later puts, unless a major compaction is asked for.
	markerGrace = time.Hour
	// longestWait is HBase's period of major compactions. shortestWait is for short TTLs.
	longestWait, shortestWait = 7 * 24 * time.Hour, time.Minute
	// minSweptBytes is the least that must be written for that alone to start a sweep.
	minSweptBytes = 1 << 20
	// backgroundRest keeps sweeps to a tenth of one core.
	backgroundRest = 9
	// compactionPatience is how long [Engine.Compact] waits before it leaves the rest to the background.
	compactionPatience = 5 * time.Second
)

// activity is what this node has done to a table since it last saw to its sweeps.
type activity struct {
	written atomic.Int64
	erased  atomic.Bool
	// compacting counts the compactions that were asked for and have not ended.
	compacting atomic.Int32
	trail      trail
}

func (e *Engine) sweepPeriodically() {
	e.sweepJob().Every(e.running, upkeepPeriod, func(ctx context.Context) error { return e.upkeep(ctx, backgroundRest) })
}

func (e *Engine) sweepJob() *upkeep.Job {
	return upkeep.NewJob(e.log.Error, "giving back the space of old cells failed")
}

// upkeep brings forward the sweeps that this node's writes call for, and runs those that are due.
func (e *Engine) upkeep(ctx context.Context, restPerWork int) error {
	tables, err := e.Tables(ctx)
	for _, t := range tables {
		due, problem := e.schedule(ctx, t, func(due int64) (int64, error) { return e.nextSweep(ctx, t, due) })
		if problem == nil && due <= e.now().UnixMilli() {
			problem = e.sweep(ctx, t, false, markerGrace, restPerWork)
		}
		if !errors.Is(problem, ErrDisabled) && !errors.Is(problem, ErrNoTable) && !errors.Is(problem, cluster.ErrLocked) {
			err = errors.Join(err, problem)
		}
	}
	return err
}

// nextSweep returns when a table should be swept, which is no later than it is due. Waiting for
// writes of half its size keeps the cost of sweeps in proportion to that of the writes.
func (e *Engine) nextSweep(ctx context.Context, t *Table, due int64) (int64, error) {
	now, wait := e.now(), longestWait
	if due <= now.UnixMilli() {
		return due, nil // a sweep under way on another node may be past what this one has written
	}
	for _, f := range t.Families {
		if f.TTL > 0 {
			wait = min(wait, max(shortestWait, time.Duration(f.TTL)*time.Second/2))
		}
	}
	if t.activity.erased.Swap(false) {
		wait = min(wait, markerGrace)
	}
	if written := t.activity.written.Load(); written >= minSweptBytes {
		size, err := e.store.Size(ctx, kv.Whole(t.cells))
		if err != nil {
			return 0, err
		} else if written >= size/2 {
			wait = 0
			t.activity.written.Add(-written)
		}
	}
	return min(due, now.Add(wait).UnixMilli()), nil
}

// schedule replaces the time of a table's next sweep, which is Latest if there is none, and returns it.
func (e *Engine) schedule(ctx context.Context, t *Table, next func(due int64) (int64, error)) (due int64, err error) {
	held, err := e.leaseAgain(ctx, t)
	if err != nil {
		return 0, err
	}
	defer held.Release()
	_, err = kv.Update(ctx, e.store, &e.locks, t.dueKey(), func(item kv.Item, batch *kv.Batch) (err error) {
		old := int64(Latest)
		if item.Exists() {
			old = int64(binary.BigEndian.Uint64(item.Value))
		}
		if due, err = next(old); due != old {
			batch.Set(t.dueKey(), Counter(due))
			batch.Frees = true
		}
		return err
	})
	if errors.Is(err, kv.ErrUnknownOutcome) {
		held.OutlastCommit()
	}
	return due, err
}

// sweep runs one and sets the time of the next. Two at once would fail each other's commits, so it
// waits for one that is under way, or else fails with [cluster.ErrLocked].
func (e *Engine) sweep(ctx context.Context, t *Table, wait bool, grace time.Duration, restPerWork int) error {
	turn, lock := kv.Key{Space: t.cells}, e.node.TryLock
	if wait {
		lock = e.node.Lock
		if err := e.locks.Lock(ctx, turn); err != nil {
			return err
		}
	} else if !e.locks.TryLock(turn) {
		return cluster.ErrLocked
	}
	defer e.locks.Unlock(turn)
	ctx, unlock, err := lock(ctx, fmt.Sprint("sweep cells ", t.cells))
	if err != nil {
		return err
	}
	defer unlock()
	s := &sweep{engine: e, table: t, madeBy: Latest}
	if grace > 0 {
		s.madeBy = e.now().Add(-grace).UnixMilli()
	}
	if err := s.run(ctx, restPerWork); err != nil {
		return err
	}
	_, err = e.schedule(ctx, t, func(due int64) (int64, error) {
		now, wait := e.now(), longestWait
		if s.unfinished {
			wait = markerGrace
		}
		if due <= now.UnixMilli() {
			due = Latest // one that is still to come may be for a write behind this sweep
		}
		return min(due, now.Add(wait).UnixMilli()), nil
	})
	return err
}

// Compact sweeps a table now. A major compaction also drops every delete's marker, so that puts with
// older timestamps show again. For a large table it returns early, and the work goes on.
func (e *Engine) Compact(ctx context.Context, table string, major bool) error {
	held, err := e.lease(ctx, table)
	if err != nil {
		return err
	}
	t := held.Value
	held.Release()
	const maxCompactions = 4
	if t.activity.compacting.Add(1) > maxCompactions {
		t.activity.compacting.Add(-1)
		return failure(ErrTooLarge, "%d compactions of %s are under way", maxCompactions, table)
	}
	grace := markerGrace
	if major {
		grace = 0
	}
	ended := make(chan error, 1)
	e.background.Go(func() {
		err := e.sweepJob().Run(e.running, func(ctx context.Context) error { return e.sweep(ctx, t, true, grace, 0) })
		t.activity.compacting.Add(-1)
		ended <- err
	})
	select {
	case err := <-ended:
		return err
	case <-time.After(compactionPatience):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
