package structure

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

const startMillis = 1_800_000_000_000

// meter counts the keys of the databases that are read and written.
type meter struct {
	kv.Store
	keys atomic.Int64
}

func (m *meter) count(space kv.Space) {
	if space >= kv.FirstDataSpace {
		m.keys.Add(1)
	}
}

func (m *meter) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	m.count(key.Space)
	return m.Store.Get(ctx, key)
}

func (m *meter) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		for pair, err := range m.Store.Scan(ctx, span) {
			if m.count(span.Space); !yield(pair, err) {
				return
			}
		}
	}
}

func (m *meter) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	for _, write := range batch.Writes {
		m.count(write.Key.Space)
	}
	return m.Store.Commit(ctx, batch)
}

// bed is an engine with a clock that a test moves, and no background work until the test asks for it.
type bed struct {
	*Engine
	t     *testing.T
	meter *meter
	clock atomic.Int64
}

// newBed checks the data after the test.
func newBed(t *testing.T) *bed {
	b := &bed{t: t}
	b.clock.Store(startMillis)
	store := storetest.Wrapped(t, func(store kv.Store) kv.Store {
		b.meter = &meter{Store: store}
		return b.meter
	})
	var err error
	b.Engine, err = Open(t.Context(), store, Options{Now: func() time.Time { return time.UnixMilli(b.clock.Load()) }})
	b.must(err)
	b.stop()
	b.background.Wait()
	b.ctx = context.Background()
	t.Cleanup(func() {
		b.verify()
		b.Close()
	})
	return b
}

func (b *bed) must(err error) {
	if b.t.Helper(); err != nil {
		b.t.Fatal(err)
	}
}

// do commits a transaction, and returns how many keys it read and wrote.
func (b *bed) do(change func(*Tx)) int64 {
	b.t.Helper()
	before, tx := b.meter.keys.Load(), b.NewTx()
	b.must(tx.Run(Scope{Alone: true}, func() { change(tx) }))
	return b.meter.keys.Load() - before
}

func (b *bed) tidy() {
	b.must(b.expireDue(b.ctx))
	b.must(b.reclaimGarbage(b.ctx))
}

// verify checks that the counts, the expiry queue and the parts agree with the roots.
func (b *bed) verify() {
	b.tidy()
	for db, p := range b.current.Load().Databases {
		if p.Space == 0 {
			continue
		}
		var counted, recorded Counts
		parts, queue := map[string]map[byte]int64{}, map[string]int64{}
		roots := map[string]root{}
		for pair, err := range b.store.Scan(b.ctx, kv.Whole(p.Space)) {
			b.must(err)
			switch key := pair.Key.Bytes; key[0] {
			case countTag:
				recorded = recorded.plus(decodeCounts(pair.Value), 1)
			case dueTag:
				if name := string(key[1+timeBytes:]); queue[name] == 0 {
					queue[name] = keyenc.Int64(key[1:])
				} else {
					b.t.Errorf("%q is queued twice", name)
				}
			case partTag:
				id := string(key[1:partKeyHead])
				if parts[id] == nil {
					parts[id] = map[byte]int64{}
				}
				parts[id][key[partKeyHead]]++
			case rootTag:
				var r root
				if !r.decode(pair.Value) {
					b.t.Errorf("%q has a damaged root", key)
				}
				roots[string(key[rootKeyHead:])], counted = r, counted.plus(r.summary().Counts, 1)
			default:
				b.t.Errorf("database %d has the key %q", db, key)
			}
		}
		for name, r := range roots {
			if wanted := earlier(r.expireAt, r.fieldsDue); queue[name] != r.due || r.due > wanted || r.due == 0 && wanted != 0 {
				b.t.Errorf("%q is queued at %d, says %d, and expires at %d", name, queue[name], r.due, wanted)
			}
			has := parts[string(r.id[:])]
			members := map[Kind]int64{ListKind: has[elementTag], SetKind: has[memberTag], HashKind: has[memberTag], SortedSetKind: has[entryTag]}
			if n, counts := members[r.kind]; r.large && counts && (n != r.count || r.kind == SortedSetKind && has[memberTag] != n) {
				b.t.Errorf("%q counts %d members and has the parts %v", name, r.count, has)
			}
			delete(queue, name)
			delete(parts, string(r.id[:]))
		}
		if counted != recorded || len(queue) > 0 || len(parts) > 0 {
			b.t.Errorf("database %d has %v, counts %v, and has the stray entries %v and parts %v", db, counted, recorded, queue, parts)
		}
	}
}
