package pebblekv

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

func queueKey(n int) kv.Key {
	return kv.Key{Space: kv.FirstDataSpace, Bytes: binary.BigEndian.AppendUint32(nil, uint32(n))}
}

// queue is numbered keys in a store of their own.
type queue struct {
	*Store
	t *testing.T
}

func newQueue(t *testing.T) queue {
	s := must(Open(Options{}))
	t.Cleanup(func() { check(s.Close()) })
	return queue{s, t}
}

// write sets or deletes the keys from start up to end.
func (q queue) write(start, end int, remove bool) {
	var batch kv.Batch
	for n := start; n < end; n++ {
		batch.Writes = append(batch.Writes, kv.Write{Key: queueKey(n), Delete: remove})
	}
	must(q.Commit(q.t.Context(), &batch))
}

func (q queue) keys(from kv.Reader, reverse bool, limit int) (keys []int) {
	span := kv.Whole(kv.FirstDataSpace)
	span.Reverse = reverse
	for pair, err := range from.Scan(q.t.Context(), span) {
		check(err)
		if keys = append(keys, int(binary.BigEndian.Uint32(pair.Key.Bytes))); len(keys) == limit {
			break
		}
	}
	return keys
}

// head returns the first key, if any, and how many of Pebble's entries it took to find.
func (q queue) head(reverse bool) (keys []int, cost int) {
	view := q.newGlance()
	defer view.Close()
	keys = q.keys(view, reverse, 1)
	return keys, steps(view.first)
}

func TestQueueStaysFastAfterDeletes(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	const deleted, rounds = 100_000, 1000
	for name, round := range map[string]func(q queue, i int) (want []int){
		"drained": func(q queue, i int) []int {
			q.write(deleted+i-1, deleted+i, true)
			return nil
		},
		"moving": func(q queue, i int) []int {
			q.write(deleted+i, deleted+i+1, false)
			q.write(deleted+i-1, deleted+i, true)
			return []int{deleted + i}
		},
		"with a key at its start that comes and goes": func(q queue, _ int) []int {
			q.write(5, 6, false)
			q.write(5, 6, true)
			return nil
		},
	} {
		for _, reverse := range []bool{false, true} {
			q := newQueue(t)
			q.write(0, deleted, false)
			q.write(0, deleted, true)
			if _, cost := q.head(reverse); cost < deleted {
				t.Fatalf("%s: the first read took only %d steps, so this tests nothing", name, cost)
			}
			for i := range rounds {
				want := round(q, i)
				if got, cost := q.head(reverse); !slices.Equal(got, want) || cost > 2*minGapSteps {
					t.Fatalf("%s, round %d: got %v in %d steps, want %v", name, i, got, cost, want)
				}
			}
		}
	}
}

func TestGapsHideNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	const size = 2000
	q, random := newQueue(t), rand.New(rand.NewPCG(3, 4))
	var live [size]bool
	var old kv.Snapshot
	var oldKeys []int
	sawGaps := false
	for range 600 {
		start, length, remove := random.IntN(size), 1, random.IntN(3) == 0
		if random.IntN(10) == 0 {
			length, remove = random.IntN(size/2), random.IntN(4) > 0
		} else if l := q.gaps.list; len(l) > 0 && random.IntN(2) == 0 {
			if edge := decodeKey(l[random.IntN(len(l))].start).Bytes; len(edge) >= 4 {
				start = int(binary.BigEndian.Uint32(edge))
			}
		}
		q.write(start, min(start+length, size), remove)
		var want []int
		for n := range live {
			if n >= start && n < start+length {
				live[n] = !remove
			}
			if live[n] {
				want = append(want, n)
			}
		}
		backward := q.keys(q, true, 0)
		if slices.Reverse(backward); !slices.Equal(backward, want) || !slices.Equal(q.keys(q, false, 0), want) {
			t.Fatalf("a scan does not give %v", want)
		}
		if old == nil {
			old, oldKeys = must(q.Snapshot(t.Context())), want
		} else if random.IntN(10) == 0 {
			if !slices.Equal(q.keys(old, false, 0), oldKeys) {
				t.Fatalf("a snapshot does not give %v", oldKeys)
			}
			old.Close()
			old = nil
		}
		sawGaps = sawGaps || len(q.gaps.list) > 1
	}
	if old != nil {
		old.Close()
	}
	if !sawGaps {
		t.Error("no gaps were found")
	}
}

// One key hops about among the tombstones, so every read must find exactly one.
func TestGlancesUnderWrites(t *testing.T) {
	const size = 600
	q := newQueue(t)
	q.write(0, size, true)
	pointer := kv.Key{Space: kv.FirstDataSpace + 1}
	hop := func(from, to int) {
		var batch kv.Batch
		batch.Delete(queueKey(from))
		batch.Set(queueKey(to), nil)
		batch.Set(pointer, queueKey(to).Bytes)
		must(q.Commit(t.Context(), &batch))
	}
	hop(0, 0)
	var done atomic.Bool
	var readers sync.WaitGroup
	for reader := range 3 {
		readers.Go(func() {
			for !done.Load() {
				view := must(q.Glance(t.Context()))
				want := int(binary.BigEndian.Uint32(must(view.MultiGet(t.Context(), []kv.Key{pointer}, nil))[0].Value))
				if got := q.keys(view, reader == 0, 0); !slices.Equal(got, []int{want}) || !must(view.Get(t.Context(), queueKey(want))).Exists() {
					t.Errorf("got %v, want %d", got, want)
				}
				view.Close()
			}
		})
	}
	random := rand.New(rand.NewPCG(5, 6))
	for at, n := 0, 0; n < 20_000; n++ {
		next := random.IntN(size)
		hop(at, next)
		at = next
	}
	done.Store(true)
	readers.Wait()
}
