package item

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// write commits as many of the operations as can share a commit.
func (e *Engine) write(ctx context.Context, r *run, ops []Op) (done int, err error) {
	if err := e.evictor.awaitRoom(ctx); err != nil {
		return 0, err
	}
	ops = ops[:r.plan(ops)]
	for i, key := range r.locked {
		if err := e.locks.Lock(ctx, key); err != nil {
			e.unlock(r.locked[:i])
			return 0, err
		}
	}
	defer e.unlock(r.locked)
	for {
		switch err = e.attempt(ctx, r, ops); {
		case err == nil:
			return len(ops), nil
		case err == errNotAdmitted:
			err = e.admit(ctx, r.soonest)
		case errors.Is(err, kv.ErrConflict):
			err = ctx.Err()
		}
		if err != nil {
			return 0, err
		}
	}
}

func (e *Engine) unlock(keys []kv.Key) {
	for _, key := range keys {
		e.locks.Unlock(key)
	}
}

// plan gives operations their slots, and returns how many it took. A commit gives a key one new CAS,
// so it ends before an operation that would need to tell two apart.
func (r *run) plan(ops []Op) int {
	clear(r.slots)
	r.slots, r.slotOf, r.locked = r.slots[:0], r.slotOf[:0], r.locked[:0]
	for i := range ops {
		op := &ops[i]
		key := kv.Key{Token: kv.TokenOf(op.Key), Bytes: op.Key}
		at := 0
		for at < len(r.slots) && (r.slots[at].key.Token != key.Token || !bytes.Equal(r.slots[at].key.Bytes, key.Bytes)) {
			at++
		}
		if at == len(r.slots) {
			if r.slots = append(r.slots, slot{key: key, reads: !op.blind()}); !op.blind() {
				r.locked = append(r.locked, key)
			}
		} else if r.slots[at].told || op.Compare {
			break
		}
		r.slots[at].told = op.WantCAS
		r.slotOf = append(r.slotOf, at)
	}
	slices.SortFunc(r.locked, kv.Key.Compare) // one order for all, so that none deadlock
	return len(r.slotOf)
}

// errNotAdmitted means that there is no generation, or that it expects no expiry so soon.
var errNotAdmitted = errors.New("the generation must change before this commit")

func (e *Engine) attempt(ctx context.Context, r *run, ops []Op) error {
	now := e.now()
	if _, err := e.current(ctx, now); err != nil {
		return err
	}
	var g generation
	lease := e.catalog.Lease(Name)
	if lease != nil {
		defer lease.Release()
		if err := lease.AwaitKnown(ctx); err != nil {
			return err
		}
		g = lease.Value
	}
	if err := e.load(ctx, r, g.Space); err != nil {
		return err
	}
	r.operate(ops, now)
	if r.fillBatch(now); len(r.batch.Writes) == 0 {
		e.finish(r, ops, 0)
		return nil
	}
	if g.Space == 0 || r.soonest < g.CalmUntil {
		return errNotAdmitted
	}
	at, err := e.store.Commit(ctx, &r.batch)
	if errors.Is(err, kv.ErrUnknownOutcome) {
		lease.OutlastCommit()
	} else if err == nil {
		e.evictor.noteWritten(r.size)
		e.finish(r, ops, at)
	}
	return err
}

// admit makes the generation one that takes an item with that expiry.
func (e *Engine) admit(ctx context.Context, expiresAt Instant) error {
	return e.change(ctx, func(g *generation) error {
		err := e.begin(ctx, g)
		if expiresAt < g.CalmUntil {
			g.CalmUntil, g.Checked = 0, false
		}
		return err
	})
}

func (e *Engine) load(ctx context.Context, r *run, space kv.Space) error {
	r.keys = r.keys[:0]
	for i := range r.slots {
		s := &r.slots[i]
		if s.key.Space, s.exists, s.changed = space, false, false; s.reads {
			r.keys = append(r.keys, s.key)
		}
	}
	if err := e.fetch(ctx, r); err != nil {
		return err
	}
	stored := r.stored
	for i := range r.slots {
		s := &r.slots[i]
		if !s.reads {
			continue
		}
		if s.version, s.exists = stored[0].Version, stored[0].Exists(); s.exists {
			if err := s.item.decode(stored[0]); err != nil {
				return err
			}
			e.reads.recall(s.key.Token, &s.item)
		}
		stored = stored[1:]
	}
	return nil
}

func (r *run) operate(ops []Op, now Instant) {
	for i := range ops {
		op, s := &ops[i], &r.slots[r.slotOf[i]]
		var found *Item
		if s.exists {
			found = &s.item
		}
		effect := op.Run(found, now)
		if op.Unsynced = true; op.Status == OK {
			s.item, s.exists, s.changed = op.After, effect != Remove, s.changed || effect != Keep
		}
	}
}

func (r *run) fillBatch(now Instant) {
	r.batch.Reset()
	r.records, r.soonest, r.size = r.records[:0], endOfTime, 0
	for i := range r.slots {
		s := &r.slots[i]
		if s.reads {
			r.batch.Require(s.key, s.version)
		}
		switch {
		case !s.changed:
		case !s.exists || s.item.expired(now):
			r.batch.Delete(s.key)
		default:
			start := len(r.records)
			r.records = s.item.appendRecord(r.records)
			r.batch.Set(s.key, r.records[start:])
			if r.size += s.item.Size(s.key.Bytes); s.item.ExpiresAt != 0 {
				r.soonest = min(r.soonest, s.item.ExpiresAt)
			}
		}
	}
}

func (e *Engine) finish(r *run, ops []Op, at kv.Time) {
	for i := range ops {
		if op := &ops[i]; op.Status == OK && op.After.CAS == 0 && op.WantCAS {
			op.After.CAS = uint64(at)
		}
	}
	for i := range r.slots {
		if s := &r.slots[i]; s.changed {
			e.reads.forget(s.key.Token)
		} else if s.exists && s.item.Fetched {
			e.reads.note(s.key.Token, s.item.UsedAt)
		}
	}
}
