package structure

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

// streamRig runs transactions on one stream.
type streamRig struct {
	t      *testing.T
	engine *Engine
}

func newStreamRig(t *testing.T, store kv.Store) streamRig {
	t.Helper()
	engine, err := Open(t.Context(), store, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return streamRig{t, engine}
}

func (r streamRig) do(use func(s *Stream)) {
	r.t.Helper()
	tx, name := r.engine.NewTx(), []byte("s")
	err := tx.Run(Scope{Keys: [][]byte{name}}, func() {
		s, err := tx.Stream(name)
		if tx.Fail(err); err == nil {
			use(s)
		}
	})
	if err != nil {
		r.t.Error(err)
	}
}

// storedParts counts the stream's parts, once the background has done its work.
func (r streamRig) storedParts() (n int) {
	r.t.Helper()
	if err := r.engine.reclaimGarbage(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	r.do(func(s *Stream) {
		s.tx.scan(s.view.prefixed([]byte{partTag}), false, func(_, _ []byte) bool { n++; return true })
	})
	return n
}

func appendEntries(s *Stream, n int) (ids []StreamID) {
	for range n {
		id := StreamID{Time: s.Marks().LastID.Time + 1}
		s.Add(id, [][]byte{[]byte("id"), id.Format(nil)}, DefaultBlockEntries)
		ids = append(ids, id)
	}
	return ids
}

func readNew(s *Stream, consumer string, count int64) (ids []StreamID) {
	g := s.Group([]byte("g"))
	c := g.Consumer([]byte(consumer))
	if c == nil {
		c = g.CreateConsumer([]byte(consumer))
	}
	g.ReadNew(c, count, true, func(e Entry) bool { ids = append(ids, e.ID); return true })
	return ids
}

func TestAStreamKeepsWhatTrimsAndDeletionsLeave(t *testing.T) {
	r, random := newStreamRig(t, storetest.Open(t)), rand.New(rand.NewPCG(1, 1))
	var want []StreamID
	for step := range 30 {
		r.do(func(s *Stream) {
			want = append(want, appendEntries(s, 1+random.IntN(2000))...)
			for range min(random.IntN(4)*50, len(want)-1) {
				at := random.IntN(min(len(want), 150))
				s.Delete(want[at])
				want = slices.Delete(want, at, at+1)
			}
		})
		kept := random.IntN(len(want)) * min(step%5, 1)
		r.do(func(s *Stream) {
			trim := Trim{MaxLen: int64(kept), Approximate: step%3 == 1}
			if step%2 == 0 && kept > 0 {
				trim.ByID, trim.MinID = true, want[len(want)-kept]
			}
			want = want[s.Trim(trim):]
			if over := len(want) - kept; over < 0 || over >= DefaultBlockEntries || over > 0 && !trim.Approximate {
				t.Fatalf("step %d: %+v left %d", step, trim, len(want))
			}
		})
		var got []StreamID
		parts := 0
		r.do(func(s *Stream) {
			for e := range s.After(StreamID{}) {
				if got = append(got, e.ID); string(e.AppendFields(nil)[1]) != string(e.ID.Format(nil)) {
					t.Fatalf("step %d: entry %v has %q", step, e.ID, e.AppendFields(nil))
				}
			}
			parts = int(s.Len() + s.Blocks() - min(s.tail.live, 1))
		})
		if stored := r.storedParts(); !slices.Equal(got, want) || stored != parts {
			t.Fatalf("step %d: %d entries in %d parts, want %d in %d", step, len(got), stored, len(want), parts)
		}
	}
}

func TestGroupsLeaveNothingBehind(t *testing.T) {
	r := newStreamRig(t, storetest.Open(t))
	r.do(func(s *Stream) {
		s.CreateGroup([]byte("g"), StreamID{}, 0)
		appendEntries(s, 50)
		readNew(s, "a", 20)
		readNew(s, "ab", 0)
	})
	r.do(func(s *Stream) {
		g := s.Group([]byte("g"))
		g.DeleteConsumer(g.Consumer([]byte("a")))
	})
	if got, want := r.storedParts(), 50+1+1+2*30; got != want {
		t.Errorf("%d parts after a consumer has gone, want %d", got, want)
	}
	r.do(func(s *Stream) { s.Group([]byte("g")).Destroy() })
	if got := r.storedParts(); got != 50 {
		t.Errorf("%d parts after the group has gone, want 50", got)
	}
}

func TestACopyLeavesOutWhatWasAbandoned(t *testing.T) {
	r := newStreamRig(t, storetest.Open(t))
	tx, name, original := r.engine.NewTx(), []byte("s"), []byte("original")
	err := tx.Run(Scope{Keys: [][]byte{name, original}}, func() {
		s, _ := tx.Stream(original)
		appendEntries(s, 2*minAbandonedEntries)
		s.CreateGroup([]byte("g"), StreamID{}, 0)
		readNew(s, "a", 20)
		s.Group([]byte("g")).Destroy()
		s.Trim(Trim{MaxLen: 10})
		s.CreateGroup([]byte("g"), StreamID{}, 0)
		readNew(s, "a", 3)
		tx.Key(original).CopyTo(tx.Key(name))
		tx.Key(original).Delete()
	})
	if got, want := r.storedParts(), 10+1+1+2*3; got != want || err != nil {
		t.Errorf("%d parts, want %d: %v", got, want, err)
	}
}

// streamMeter counts the parts that are read and written. A scan also pays for each deleted key that it passes.
type streamMeter struct {
	kv.Store
	mu      sync.Mutex
	deleted []kv.Key
	cost    int
}

func isPart(key kv.Key) bool {
	return key.Space >= kv.FirstDataSpace && len(key.Bytes) > 0 && key.Bytes[0] == partTag
}

func (m *streamMeter) charge(n int) (total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cost += n
	return m.cost
}

func (m *streamMeter) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	if isPart(key) {
		m.charge(1)
	}
	return m.Store.Get(ctx, key)
}

func (m *streamMeter) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	for _, w := range batch.Writes {
		if !isPart(w.Key) {
			continue
		}
		if m.charge(1); w.Delete {
			m.deleted = append(m.deleted, kv.Key{Space: w.Key.Space, Token: w.Key.Token, Bytes: slices.Clone(w.Key.Bytes)})
		}
	}
	return m.Store.Commit(ctx, batch)
}

func (m *streamMeter) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	if !isPart(kv.Key{Space: span.Space, Bytes: span.Start}) {
		return m.Store.Scan(ctx, span)
	}
	return func(yield func(kv.Pair, error) bool) {
		passed := span
		for pair, err := range m.Store.Scan(ctx, span) {
			if m.charge(1); !yield(pair, err) {
				passed.End = slices.Clone(pair.Key.Bytes)
				break
			}
		}
		for _, key := range m.deleted {
			if passed.Contains(key) {
				m.charge(1)
			}
		}
	}
}

func TestAQueueCostsNoMoreAsItGrowsAndAges(t *testing.T) {
	meter := new(streamMeter)
	r := newStreamRig(t, storetest.Wrapped(t, func(store kv.Store) kv.Store { meter.Store = store; return meter }))
	r.do(func(s *Stream) { s.CreateGroup([]byte("g"), StreamID{}, 0) })
	var held []StreamID
	// Each step adds, delivers and trims five entries, acknowledges the five oldest, and looks at the next.
	costWith := func(backlog int) int {
		r.do(func(s *Stream) {
			appendEntries(s, backlog)
			held = append(held, readNew(s, "c", 0)...)
		})
		before := meter.charge(0)
		for range 200 {
			r.do(func(s *Stream) {
				appendEntries(s, 5)
				s.Trim(Trim{MaxLen: s.Len() - 5})
				held = append(held, readNew(s, "c", 0)...)
				g := s.Group([]byte("g"))
				for _, id := range held[:5] {
					g.Acknowledge(id)
				}
				held = held[5:]
				for _, owner := range []*Consumer{nil, g.Consumer([]byte("c"))} {
					for p := range g.PendingRange(owner, StreamID{}, MaxStreamID) {
						if p.ID != held[0] {
							t.Fatalf("the oldest pending entry is %v, want %v", p.ID, held[0])
						}
						break
					}
				}
			})
		}
		return meter.charge(0) - before
	}
	if young, old := costWith(200), costWith(5000); old > young*11/10 {
		t.Errorf("the same work cost %d at first, and %d later", young, old)
	}
	before := meter.charge(0)
	r.do(func(s *Stream) { s.Trim(Trim{MaxLen: 10}) })
	if cost := meter.charge(0) - before; cost > 1000 {
		t.Errorf("a trim that kept 10 entries of 5,200 cost %d", cost)
	}
}

func TestNodesDeliverEachEntryOnce(t *testing.T) {
	const nodes, steps = 2, 30
	connect := storetest.Shared(t)
	first := newStreamRig(t, clustertest.Join(t, connect()).Node)
	first.do(func(s *Stream) { s.CreateGroup([]byte("g"), StreamID{}, 0) })
	var running sync.WaitGroup
	var delivered [nodes][]StreamID
	for node, r := range [nodes]streamRig{first, newStreamRig(t, clustertest.Join(t, connect()).Node)} {
		running.Go(func() {
			for range steps {
				var ids []StreamID
				r.do(func(s *Stream) { appendEntries(s, 2) })
				r.do(func(s *Stream) { ids = readNew(s, fmt.Sprint(node), 0) })
				delivered[node] = append(delivered[node], ids...)
			}
		})
	}
	running.Wait()
	all := slices.Concat(delivered[:]...)
	slices.SortFunc(all, StreamID.Compare)
	if want := nodes * steps * 2; len(all) != want || len(slices.Compact(all)) != want {
		t.Errorf("%d deliveries, want one of each of %d entries", len(all), want)
	}
	first.do(func(s *Stream) {
		if g := s.Group([]byte("g")); g.PendingCount() != s.Len() {
			t.Errorf("%d of %d entries are pending", g.PendingCount(), s.Len())
		}
	})
}

// The example of docs/format/structures.md.
func TestStreamLayout(t *testing.T) {
	newStreamRig(t, storetest.Open(t)).do(func(s *Stream) {
		s.Add(StreamID{5, 1}, [][]byte{[]byte("f"), []byte("v")}, DefaultBlockEntries)
		got := fmt.Sprintf("% x", s.body)
		s.tx.scan(s.view.prefixed([]byte{partTag}), false, func(key, value []byte) bool {
			got += fmt.Sprintf("\n%x\n% x", key[partKeyHead:], value)
			return true
		})
		const want = "05 01 00 00 05 01 05 01 02 02 02 02 01 01 01 00 00\n" +
			"73" + "00000000" + "65" + "0000000000000005" + "0000000000000001\n01 01 66 01 76"
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}
