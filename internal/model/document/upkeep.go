package document

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/upkeep"
)

// upkeepPeriod is how often documents, transactions and sessions are checked for expiry.
const upkeepPeriod = time.Second

// lead runs the jobs that one node does for all, until ctx ends.
func (e *Engine) lead(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	jobs.Go(func() { e.every(ctx, upkeepPeriod, "expire documents", e.expireDocuments) })
	jobs.Go(func() { e.every(ctx, upkeepPeriod, "sweep for retention", e.sweepExpired) })
	jobs.Go(func() { e.every(ctx, SessionTimeout/2, "expire retry records", e.expireRetryRecords) })
	if e.isShared() { // another node may die at any time
		jobs.Go(func() { e.every(ctx, upkeepPeriod, "clear up after dead nodes", e.clearAbandoned) })
		jobs.Go(func() { e.every(ctx, upkeepPeriod, "resume index builds", e.resumeBuilds) })
	} else {
		_ = e.job("resume index builds").Run(ctx, e.resumeBuilds) // which logs it
	}
}

func (e *Engine) every(ctx context.Context, period time.Duration, name string, round func(context.Context) error) {
	e.job(name).Every(ctx, period, round)
}

func (e *Engine) job(name string) *upkeep.Job {
	return upkeep.NewJob(e.log.With("job", name).Warn, "background job failed")
}

// ifAbandoned runs work under a lock, unless an operation on a live node has it.
func (op *Op) ifAbandoned(lock string, work func() error) error {
	if err := op.whileLocked(op.tryLock, lock, work); !errors.Is(err, cluster.ErrLocked) {
		return err
	}
	return nil
}

// resumeBuilds finishes the builds that a process has left.
func (e *Engine) resumeBuilds(ctx context.Context) (failures error) {
	for c := range e.allCollections() {
		if !c.isBuilding() {
			continue
		}
		op := e.NewOp(ctx)
		op.background = true
		if err := op.ifAbandoned(buildLock(c.ns), func() error { return op.build(c) }); errcode.Of(err) != 0 {
			failures = errors.Join(failures, fmt.Errorf("%s: %s", c.ns, errcode.Of(err).Name())) // its message may quote a document
		} else {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// clearAbandoned lifts the pauses, and drops the temporary collections, that a process has left.
func (e *Engine) clearAbandoned(ctx context.Context) (failures error) {
	for c := range e.allCollections() {
		op := e.NewOp(ctx)
		for _, pause := range c.pausedBy {
			failures = errors.Join(failures, op.ifAbandoned(pause, func() error { return op.resume(pause, []*collection{c}) }))
		}
		if temporaryName.MatchString(c.ns.Collection) {
			failures = errors.Join(failures, op.ifAbandoned(c.ns.Collection, func() error {
				_, err := op.Drop(c.ns)
				return err
			}))
		}
	}
	return failures
}

func (e *Engine) allCollections() iter.Seq[*collection] {
	return func(yield func(*collection) bool) {
		for _, db := range e.Databases() {
			for _, entry := range e.catalog.List(db) {
				if !yield(entry.Value) {
					return
				}
			}
		}
	}
}
