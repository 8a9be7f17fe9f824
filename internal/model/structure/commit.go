package structure

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure/pubsub"
)

// Commit ends the transaction and applies it, unsynced. It fails as [kv.Store.Commit] does, or with
// what was given to Fail. The caller then calls [Tx.ServeWaiters], as [Tx.Run] does.
func (t *Tx) Commit() error {
	defer t.Rollback()
	if err := t.apply(); err != nil {
		return err
	}
	e := t.engine
	e.interest.committed(t)
	if t.expired > 0 {
		e.Expired.Add(t.expired)
	}
	t.deliver(t.messages)
	t.release()
	t.sample()
	t.reset()
	return nil
}

func (t *Tx) deliver(messages []pubsub.Message) {
	if len(messages) > 0 {
		t.engine.Hub.Listeners.Await()
	}
	for _, message := range messages {
		if t.engine.Hub.Publish(message); t.engine.mail != nil {
			t.engine.mail.Send(message.Append(t.scratch[:0]))
		}
	}
}

func (t *Tx) apply() error {
	e, batch := t.engine, &t.batch
	if t.err == nil {
		batch.Writes = t.buffer.AppendWrites(batch.Writes)
		t.writeRoots(func(write kv.Write) { batch.Writes = append(batch.Writes, write) })
		t.writeCounts()
		batch.Frees = t.onlyShrinks()
	}
	if t.err != nil {
		return t.explain()
	}
	if t.dropped != nil {
		batch.Writes = slices.DeleteFunc(batch.Writes, func(w kv.Write) bool { return slices.Contains(t.dropped, w.Key.Space) })
	}
	if e.node != nil && t.lease != nil && len(batch.Writes) > 0 {
		if err := t.lease.AwaitKnown(t.ctx); err != nil {
			return err
		}
	}
	if e.node != nil && (len(batch.Writes) > 0 || t.reads > 1) {
		t.requireRoots()
	}
	if t.defined != t.leased {
		return t.commitDefinition()
	}
	if batch.Empty() {
		return nil
	}
	_, err := e.store.Commit(t.ctx, batch)
	if errors.Is(err, kv.ErrUnknownOutcome) && t.lease != nil {
		t.lease.OutlastCommit()
	}
	return err
}

func (t *Tx) onlyShrinks() bool { return !slices.ContainsFunc(t.objects, (*object).grew) }

// explain tells damage from having read one value on both sides of another node's commit.
func (t *Tx) explain() error {
	if t.engine.node == nil || !errors.Is(t.err, ErrDamaged) {
		return t.err
	}
	t.batch.Reset()
	t.requireRoots()
	if _, err := t.engine.store.Commit(t.ctx, &t.batch); err != nil {
		return err
	}
	return t.err
}

func (t *Tx) requireRoots() {
	for _, o := range t.objects {
		if o.view.Space != 0 && !o.view.dropped {
			t.batch.Require(o.view.key(o.key), o.version)
		}
	}
}

func (t *Tx) commitDefinition() error {
	e := t.engine
	_, err := e.catalog.Change(t.ctx, func(edit *catalog.Edit[*definition]) error {
		if valueOf(e.catalog.Get(definitionName)) != t.leased {
			return kv.ErrConflict
		}
		edit.Put(definitionName, t.defined)
		edit.Batch.Writes, edit.Batch.Conditions = slices.Clone(t.batch.Writes), slices.Clone(t.batch.Conditions)
		edit.Batch.Frees, edit.Published = t.batch.Frees, e.followCatalog
		return nil
	})
	return err
}

// writeRoots emits the changed roots, with what their changes mean for the expiry queue and the counts.
func (t *Tx) writeRoots(emit func(kv.Write)) {
	if t.weight == 0 {
		return
	}
	for _, o := range t.objects {
		if o.weight == 0 {
			continue
		}
		v, before := o.view, o.written
		o.due = t.nextDue(o)
		o.weight, o.written = 0, o.summary()
		if before.due != o.due && before.due != 0 {
			emit(kv.Write{Key: t.dueKey(o, before.due), Delete: true})
		}
		if before.due != o.due && o.due != 0 {
			emit(kv.Write{Key: t.dueKey(o, o.due)})
		}
		if o.kind != NoKind {
			emit(kv.Write{Key: v.key(o.key), Value: o.append(t.alloc(maxRootBytes + len(o.body)))})
		} else if before.Keys > 0 {
			emit(kv.Write{Key: v.key(o.key), Delete: true})
		}
		v.Counts, v.stripe = v.plus(o.written.Counts, 1).plus(before.Counts, -1), stripeOf(o.position)
	}
	t.weight = 0
}

// stageRoots lets a scan of the roots see the transaction's changes.
func (t *Tx) stageRoots() { t.writeRoots(t.buffer.Put) }

// nextDue leaves a key's entry in the expiry queue where it is, if that is soon enough and still to come.
func (t *Tx) nextDue(o *object) int64 {
	wanted := earlier(o.expireAt, o.fieldsDue)
	if queued := o.written.due; queued != 0 && queued <= wanted && queued >= t.Now() {
		return queued
	}
	return wanted
}

// earlier takes 0 for never.
func earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

func (t *Tx) dueKey(o *object, due int64) kv.Key {
	return o.view.key(appendDueKey(t.alloc(1+timeBytes+len(o.name())), due, o.name()))
}

// Counts is how many keys a database has, and how many of them expire.
type Counts struct{ Keys, Expiring int64 }

func (c Counts) plus(other Counts, times int64) Counts {
	return Counts{c.Keys + times*other.Keys, c.Expiring + times*other.Expiring}
}

func (c Counts) append(dst []byte) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, c.Keys), c.Expiring)
}

func decodeCounts(record []byte) (c Counts) {
	var width int
	if c.Keys, width = binary.Varint(record); width > 0 {
		c.Expiring, _ = binary.Varint(record[width:])
	}
	return c
}

// writeCounts adds to the record of a stripe whose lock is held, so that writers share no counter.
func (t *Tx) writeCounts() {
	for _, v := range t.views {
		if v == nil || v.Counts == (Counts{}) {
			continue
		}
		key := v.key(binary.BigEndian.AppendUint16(append(t.alloc(3), countTag), v.stripe))
		item := t.read(key)
		sum := decodeCounts(item.Value).plus(v.Counts, 1)
		t.batch.Set(key, sum.append(t.alloc(2*binary.MaxVarintLen64)))
		if t.engine.node != nil {
			t.batch.Require(key, item.Version)
		}
	}
}
