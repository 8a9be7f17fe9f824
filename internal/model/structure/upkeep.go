package structure

import (
	"context"
	"errors"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	expiryPeriod  = 100 * time.Millisecond
	garbagePeriod = time.Second
	// upkeepPage is how many keys one commit of the background takes.
	upkeepPage = 128
)

// lead repeats a step on one node at a time.
func (e *Engine) lead(job string, period time.Duration, step func(context.Context) error) {
	e.background.Go(func() {
		e.node.Lead(e.ctx, job, func(ctx context.Context) { e.repeat(ctx, job, period, step) })
	})
}

func (e *Engine) repeat(ctx context.Context, job string, period time.Duration, step func(context.Context) error) {
	upkeep.NewJob(e.log.Warn, "could not "+job).Every(ctx, period, step)
}

// page returns the first keys of a span, without their first skip bytes.
func (e *Engine) page(ctx context.Context, span kv.Span, skip int) (keys [][]byte, err error) {
	page, _, err := kv.Page(ctx, e.store, span, upkeepPage)
	for _, pair := range page {
		keys = append(keys, pair.Key.Bytes[skip:])
	}
	return keys, err
}

// inTurns calls step on each database that has keys, round after round until none has more to do.
func (e *Engine) inTurns(step func(db int, p place) (more bool, err error)) (failures error) {
	var finished [Databases]bool
	for again := true; again; {
		again = false
		for db := range Databases {
			if p := e.current.Load().Databases[db]; p.Space != 0 && !finished[db] {
				more, err := step(db, p)
				finished[db], failures = !more || err != nil, errors.Join(failures, err)
				again = again || !finished[db]
			}
		}
	}
	return failures
}

// expireDue deletes the keys and fields that have expired, and queues again those that were put off.
func (e *Engine) expireDue(ctx context.Context) error {
	return e.inTurns(func(db int, p place) (bool, error) {
		due := kv.Range(p.Space, p.Token, []byte{dueTag}, appendDueKey(nil, e.now().UnixMilli(), nil))
		names, err := e.page(ctx, due, 1+timeBytes)
		if err != nil || len(names) == 0 {
			return false, err
		}
		t, more := e.NewTx(), false
		t.DB = db
		err = t.Run(Scope{Keys: names}, func() {
			for _, name := range names {
				if o := t.load(name); o.due != 0 && o.due < t.Now() {
					o.rewrite()
				}
				if more = t.Size() > 0; t.Size() > kv.MaxBatchBytes/16 {
					return
				}
			}
		})
		return more, err
	})
}

// reclaimGarbage deletes the parts of the large values that were deleted or replaced.
func (e *Engine) reclaimGarbage(ctx context.Context) error {
	return e.inTurns(func(_ int, p place) (bool, error) {
		ids, err := e.page(ctx, p.prefixed([]byte{garbageTag}), 1)
		if err != nil || len(ids) == 0 {
			return false, err
		}
		var batch kv.Batch
		for _, id := range ids {
			if err := e.store.Reclaim(ctx, p.prefixed(append([]byte{partTag}, id...))); err != nil {
				return false, err
			}
			batch.Delete(p.key(append([]byte{garbageTag}, id...)))
		}
		_, err = e.store.Commit(ctx, &batch)
		return true, err
	})
}
