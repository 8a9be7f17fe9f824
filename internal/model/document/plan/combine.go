package plan

import (
	"bytes"
	"container/heap"
	"hash/maphash"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/document/bson"
)

func describeAll[S stage](stages []S) []*description {
	list := make([]*description, len(stages))
	for i, s := range stages {
		list[i] = s.describe()
	}
	return list
}

// union yields the records of each input in turn, each once.
type union struct {
	*execution
	inputs   []stage
	current  int
	seen     recordSet
	returned int64
}

func (u *union) run(yield func(*item) bool) (bool, error) {
	more := true
	for more && u.current < len(u.inputs) {
		done, err := sift(u.inputs[u.current], &u.returned,
			func(it *item) bool { more = yield(it); return more },
			func(it *item) (bool, error) { return u.seen.add(u.execution, it.Record) })
		if !done || err != nil {
			return false, err
		}
		u.current++
	}
	return u.current == len(u.inputs), nil
}

func (u *union) describe() *description {
	return &description{name: "OR", returned: u.returned, inputs: describeAll(u.inputs)}
}

// How many items a feed reads ahead at first, and at most.
const (
	firstFeedItems = 4
	maxFeedItems   = 512
)

// feed lets a stage be read one item at a time, by reading a few ahead.
type feed struct {
	input stage
	// rank appends the bytes that an item is merged by.
	rank func(dst []byte, it *item) []byte

	// unsorted marks a short input that is not in the order of its ranks, and is read at once.
	unsorted bool

	items   []rankedItem
	next    int
	buf     []byte
	drained bool
}

type rankedItem struct {
	item
	rank []byte
}

func (f *feed) head() *rankedItem { return &f.items[f.next] }

// advance moves to the next item, which is the first one at the first call.
func (f *feed) advance() (ok bool, err error) {
	if f.next++; f.next < len(f.items) || f.drained {
		return f.next < len(f.items), nil
	}
	want := min(max(2*len(f.items), firstFeedItems), maxFeedItems)
	f.items, f.buf, f.next = f.items[:0], f.buf[:0], 0
	keep := func(b []byte) []byte {
		f.buf = append(f.buf, b...)
		return f.buf[len(f.buf)-len(b):]
	}
	f.drained, err = f.input.run(func(it *item) bool {
		start := len(f.buf)
		f.buf = f.rank(f.buf, it)
		kept := rankedItem{rank: f.buf[start:]}
		kept.index, kept.Record, kept.key, kept.detail = it.index, keep(it.Record), keep(it.key), keep(it.detail)
		f.items = append(f.items, kept)
		return len(f.items) < want || f.unsorted
	})
	if f.unsorted {
		slices.SortFunc(f.items, func(a, b rankedItem) int { return bytes.Compare(a.rank, b.rank) })
	}
	return len(f.items) > 0, err
}

// feeds merges feeds that each come in the order of their ranks.
type feeds struct {
	waiting []*feed // those that must advance before the next item can be told
	heap    []*feed
}

func (h *feeds) Len() int      { return len(h.heap) }
func (h *feeds) Swap(i, j int) { h.heap[i], h.heap[j] = h.heap[j], h.heap[i] }
func (h *feeds) Push(f any)    { h.heap = append(h.heap, f.(*feed)) }

func (h *feeds) Less(i, j int) bool {
	return bytes.Compare(h.heap[i].head().rank, h.heap[j].head().rank) < 0
}

func (h *feeds) Pop() any {
	last := h.heap[len(h.heap)-1]
	h.heap = h.heap[:len(h.heap)-1]
	return last
}

// refill advances the feeds that items were taken from, which ends the life of those items.
func (h *feeds) refill() error {
	for _, f := range h.waiting {
		if ok, err := f.advance(); err != nil {
			return err
		} else if ok {
			heap.Push(h, f)
		}
	}
	h.waiting = h.waiting[:0]
	return nil
}

// take returns the least item of the feeds that are not waiting.
func (h *feeds) take() *rankedItem {
	f := heap.Pop(h).(*feed)
	h.waiting = append(h.waiting, f)
	return f.head()
}

// merge yields, each once and in the query's order, the records of scans that are in that order.
type merge struct {
	*execution
	scans    []*indexScan
	feeds    feeds
	seen     recordSet
	pattern  bson.Doc
	returned int64
}

func (x *execution) newMerge(scans []*indexScan) *merge {
	m := &merge{execution: x, scans: scans, pattern: x.sortPattern()}
	for _, s := range scans {
		m.feeds.waiting = append(m.feeds.waiting, &feed{input: s, rank: x.sortRank(s.access)})
	}
	return m
}

// sortRank returns the function that makes the query's sort key out of an entry's key.
func (x *execution) sortRank(a *access) func([]byte, *item) []byte {
	parts := make([][]byte, len(a.columns))
	return func(dst []byte, it *item) []byte {
		key := it.key
		for i, c := range a.columns {
			parts[i] = key[:bson.KeyLen(key, c.Flip())]
			key = key[len(parts[i]):]
		}
		for _, f := range x.query.Sort.Fields {
			start, at := len(dst), a.columnAt(f.Path)
			if dst = append(dst, parts[at]...); f.Descending != a.columns[at].Descending {
				keyenc.Invert(dst[start:])
			}
		}
		return append(dst, it.Record...)
	}
}

func (m *merge) run(yield func(*item) bool) (bool, error) {
	for {
		if err := m.feeds.refill(); err != nil || m.feeds.Len() == 0 {
			return err == nil, err
		}
		it := &m.feeds.take().item
		if isNew, err := m.seen.add(m.execution, it.Record); err != nil {
			return false, err
		} else if isNew {
			if m.returned++; !yield(it) {
				return false, nil
			}
		}
	}
}

func (m *merge) describe() *description {
	return &description{name: "SORT_MERGE", fields: []any{"sortPattern", m.pattern}, returned: m.returned, inputs: describeAll(m.scans)}
}

const (
	// maxIntersectedKeys bounds the hashes that an intersection keeps, at eight bytes each.
	maxIntersectedKeys = 4 << 20
	// maxSieveRatio is how many times longer than the shortest input another can be before
	// reading it costs more than the fetches that it could save.
	maxSieveRatio = fetchCost / 2
)

// intersection yields the records that all its inputs have. It reads the inputs side by side,
// keeping only hashes, until it knows the shortest. It then reads that one again, and sieves it
// by those of the others that were not much longer. A record that slips through fails the filter.
type intersection struct {
	*execution
	inputs   []*sieve
	driver   *indexScan
	shortest *sieve
	seed     maphash.Seed
	returned int64
}

type sieve struct {
	scan     *indexScan
	hashes   []uint64
	complete bool
}

func (x *execution) newIntersection(accesses []*access) *intersection {
	n := &intersection{execution: x, seed: maphash.MakeSeed()}
	for _, a := range accesses {
		scan := x.scanIndex(a, false)
		scan.repeats = false
		n.inputs = append(n.inputs, &sieve{scan: scan})
	}
	return n
}

func (n *intersection) gather() error {
	most := maxIntersectedKeys / len(n.inputs)
	for goal := 32; ; goal = min(goal+goal/2, most) {
		for _, s := range n.inputs {
			if s.complete || len(s.hashes) >= goal {
				continue
			}
			var err error
			if s.complete, err = s.scan.run(func(it *item) bool {
				s.hashes = append(s.hashes, maphash.Bytes(n.seed, it.Record))
				return len(s.hashes) < goal
			}); err != nil {
				return err
			}
			if s.complete && (n.shortest == nil || len(s.hashes) < len(n.shortest.hashes)) {
				n.shortest, most = s, min(most, maxSieveRatio*len(s.hashes))
			}
		}
		if goal >= most {
			break
		}
	}
	if n.shortest == nil {
		n.shortest = n.inputs[0]
	}
	for _, s := range n.inputs {
		if s.complete = s.complete && s != n.shortest; !s.complete {
			s.hashes = nil
		}
		slices.Sort(s.hashes)
	}
	n.driver = n.scanIndex(n.shortest.scan.access, false)
	n.driver.examined, n.driver.seeks = n.shortest.scan.examined, n.shortest.scan.seeks
	n.shortest.scan = n.driver
	return nil
}

func (n *intersection) run(yield func(*item) bool) (bool, error) {
	if n.driver == nil {
		if err := n.gather(); err != nil {
			return false, err
		}
	}
	return sift(n.driver, &n.returned, yield, func(it *item) (bool, error) {
		hash := maphash.Bytes(n.seed, it.Record)
		for _, s := range n.inputs {
			if _, found := slices.BinarySearch(s.hashes, hash); s.complete && !found {
				return false, nil
			}
		}
		return true, nil
	})
}

func (n *intersection) describe() *description {
	d := &description{name: "AND_HASH", returned: n.returned}
	for _, s := range n.inputs {
		d.inputs = append(d.inputs, s.scan.describe())
	}
	return d
}
