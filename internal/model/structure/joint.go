package structure

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure/pubsub"
)

// errMoved means that a database was flushed or swapped under a transaction.
var errMoved = fmt.Errorf("%w: a Redis database was flushed or swapped", kv.ErrConflict)

// member is this model's share of a [kv.Joint]. The commit requires each root that it read to be unchanged, and
// holds their locks, so that it cannot come between a [Tx]'s reads and its writes, which have no preconditions.
type member struct {
	engine *Engine
	joint  *kv.Joint
	staged

	// Prepare sets these.
	locks *Tx
	lease *catalog.Entry[*definition]
}

// staged is what a member must remember of its writes. Its slices only grow.
type staged struct {
	// databases has the place of each that was written to, and what that adds to its counts.
	databases [Databases]view
	stripes   stripeSet
	touched   []keyRef
	messages  []pubsub.Message
	expired   int64
}

// Stage runs change in a transaction on one database, and leaves its writes in a Joint, or none after an error.
// The transaction takes no locks, and may use any key. It must not flush, swap, watch or wait.
func (e *Engine) Stage(ctx context.Context, joint *kv.Joint, db int, change func(*Tx) error) error {
	if !e.Used(db) {
		// A Joint cannot change the catalog.
		t := e.NewTx()
		if err := t.Run(Scope{}, func() { t.settle(t.view(db)) }); err != nil {
			return err
		}
	}
	m := joint.Member(model, func() kv.Member { return &member{engine: e, joint: joint} }).(*member)
	t, release := e.detach(ctx, joint, db)
	defer release()
	v, total := t.view(db), &m.databases[db]
	if v.Space == 0 || total.Space != 0 && total.place != v.place {
		return errMoved
	}
	if err := change(t); t.err != nil || err != nil {
		return cmp.Or(t.err, err)
	}
	t.stageRoots()
	t.batch.Writes, t.batch.Frees = t.buffer.AppendWrites(nil), t.onlyShrinks()
	t.requireRoots()
	if err := joint.Stage(ctx, &t.batch); err != nil {
		return err
	}
	total.place, total.Counts = v.place, total.plus(v.Counts, 1)
	for _, o := range t.objects {
		total.stripe = stripeOf(o.position)
		m.stripes.add(total.stripe)
		if last := len(m.touched) - 1; o.touched && (last < 0 || m.touched[last] != keyRef{db, string(o.name())}) {
			m.touched = append(m.touched, keyRef{db, string(o.name())})
		}
	}
	m.messages, m.expired = append(m.messages, t.messages...), m.expired+t.expired
	return nil
}

func (m *member) Mark() (undo func()) {
	before := m.staged
	return func() { m.staged = before }
}

func (m *member) Prepare(ctx context.Context) error {
	e := m.engine
	if err := e.node.AwaitLease(ctx); err != nil {
		return err
	}
	m.locks = e.NewTx()
	m.locks.held = m.stripes
	m.locks.lockHeld()
	if m.lease = e.catalog.Lease(definitionName); m.lease == nil {
		return errMoved
	}
	for db := range m.databases {
		v := &m.databases[db]
		if v.Space != 0 && v.place != m.lease.Value.Databases[db] {
			return errMoved
		} else if err := m.stageCounts(ctx, v); err != nil {
			return err
		}
	}
	return m.lease.AwaitKnown(ctx)
}

// stageCounts reads the store as it is now. The snapshot's record would conflict with the writers of other keys.
func (m *member) stageCounts(ctx context.Context, v *view) error {
	if v.Counts == (Counts{}) {
		return nil
	}
	key := v.key(binary.BigEndian.AppendUint16([]byte{countTag}, v.stripe))
	item, err := m.engine.store.Get(ctx, key)
	if err != nil {
		return err
	}
	batch := kv.Batch{Frees: true} // whether the transaction needs room is for its other writes to say
	batch.Set(key, decodeCounts(item.Value).plus(v.Counts, 1).append(nil))
	m.joint.Require(key, item.Version)
	return m.joint.Stage(ctx, &batch)
}

func (m *member) Finish(_ kv.Time, err error) {
	t := m.locks
	if t == nil {
		return
	}
	if err == nil {
		t.ready = m.engine.interest.changed(m.touched)
		m.engine.Expired.Add(m.expired)
		t.deliver(m.messages)
	}
	if m.lease != nil {
		if errors.Is(err, kv.ErrUnknownOutcome) {
			m.lease.OutlastCommit()
		}
		m.lease.Release()
	}
	if t.unlock(); err == nil {
		m.sample()
	}
	t.ServeWaiters()
}

// changed tells the watches of some keys, and returns those that have waiters.
func (in *interest) changed(keys []keyRef) (ready []keyRef) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, ref := range keys {
		for w := range in.watches[ref] {
			w.touched.Store(true)
		}
		if in.queues[ref] != nil {
			ready = append(ready, ref)
		}
	}
	return ready
}
