package item

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

var errFlushed = fmt.Errorf("%w: memcached's items were flushed", kv.ErrConflict)

// Lookup visits those of some keys that hold items, in the order given, until visit returns false. It reads through
// any reader of the store, and does not count as a use.
func (e *Engine) Lookup(ctx context.Context, from kv.Reader, keys []string, visit func(Entry) bool) error {
	now := e.now()
	g, err := e.current(ctx, now)
	if err != nil || g.Space == 0 {
		return err
	}
	for names := range slices.Chunk(keys, MaxRun) {
		keys := make([]kv.Key, len(names))
		for i, name := range names {
			keys[i] = g.key([]byte(name))
		}
		stored, err := from.MultiGet(ctx, keys, nil)
		if err != nil {
			return err
		}
		for i := range stored {
			it, err := alive(stored[i], now)
			if err != nil || it != nil && !visit(Entry{keys[i].Bytes, *it}) {
				return err
			}
		}
	}
	return nil
}

func (g generation) key(name []byte) kv.Key {
	return kv.Key{Space: g.Space, Token: kv.TokenOf(name), Bytes: name}
}

// alive returns nil for an item that is absent or has expired.
func alive(stored kv.Item, now Instant) (*Item, error) {
	if !stored.Exists() {
		return nil, nil
	}
	it := new(Item)
	if err := it.decode(stored); err != nil || it.expired(now) {
		return nil, err
	}
	return it, nil
}

// member is this model's share of a [kv.Joint]. It needs no locks, since every writer that reads an item
// requires it to be unchanged.
type member struct {
	engine *Engine
	staged
	lease *catalog.Entry[generation]
}

// staged is what a member must remember of its writes.
type staged struct {
	space   kv.Space
	tokens  []kv.Token
	size    int64
	soonest Instant
}

// Stage leaves in a Joint what change makes of a key's item. Nil stands for no item, before and after. The item
// gets a new CAS at the commit, unless it is returned with the one that it had.
func (e *Engine) Stage(ctx context.Context, joint *kv.Joint, key []byte, change func(*Item) (*Item, error)) error {
	if err := check(key, nil); err != nil {
		return err
	}
	now := e.now()
	g, err := e.current(ctx, now)
	for err == nil && g.Space == 0 {
		if err = e.admit(ctx, endOfTime); err == nil {
			g, err = e.current(ctx, now)
		}
	}
	if err != nil {
		return err
	}
	m := joint.Member("item", func() kv.Member { return &member{engine: e, staged: staged{soonest: endOfTime}} }).(*member)
	if m.space != 0 && m.space != g.Space {
		return errFlushed
	}
	stored, err := joint.Get(ctx, g.key(key))
	if err != nil {
		return err
	}
	it, err := alive(stored, now)
	if err == nil {
		it, err = change(it)
	}
	if err != nil {
		return err
	}
	var batch kv.Batch
	next := m.staged
	next.space, next.tokens = g.Space, append(next.tokens, kv.TokenOf(key))
	if batch.Require(g.key(key), stored.Version); it == nil || it.expired(now) {
		batch.Delete(g.key(key))
	} else if err := check(key, it.Value); err != nil {
		return err
	} else {
		if it.UsedAt = now; it.CAS == uint64(kv.Buffered) {
			it.CAS = 0 // the value is this transaction's own
		}
		batch.Set(g.key(key), it.appendRecord(nil))
		if next.size += it.Size(key); it.ExpiresAt != 0 {
			next.soonest = min(next.soonest, it.ExpiresAt)
		}
	}
	if err = joint.Stage(ctx, &batch); err == nil {
		m.staged = next
	}
	return err
}

func (m *member) Mark() (undo func()) {
	before := m.staged
	return func() { m.staged = before }
}

func (m *member) Prepare(ctx context.Context) error {
	e := m.engine
	if m.space == 0 {
		return nil
	} else if err := e.evictor.awaitRoom(ctx); err != nil {
		return err
	}
	for {
		if _, err := e.current(ctx, e.now()); err != nil {
			return err
		}
		if m.lease = e.catalog.Lease(Name); m.lease == nil || m.lease.Value.Space != m.space {
			return errFlushed
		} else if m.soonest >= m.lease.Value.CalmUntil {
			return m.lease.AwaitKnown(ctx)
		}
		m.lease.Release()
		m.lease = nil
		if err := e.admit(ctx, m.soonest); err != nil {
			return err
		}
	}
}

func (m *member) Finish(_ kv.Time, err error) {
	if m.lease == nil {
		return
	}
	defer m.lease.Release()
	if errors.Is(err, kv.ErrUnknownOutcome) {
		m.lease.OutlastCommit()
	} else if err == nil {
		m.engine.evictor.noteWritten(m.size)
		m.engine.options.Usage.Target(UsageID).Touch()
		for _, token := range m.tokens {
			m.engine.reads.forget(token)
		}
	}
}
