package plan

import (
	"bytes"
	"container/heap"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/shard"
)

const (
	// A merger reads each bucket a page at a time. Pages from a remote store start full.
	firstPagePairs = 4
	maxPagePairs   = 64
	// mergerBytes is shared by the pages. A value that is over a page's share is read again in its turn.
	mergerBytes = 4 << 20
	// maxParallelPages bounds the requests that one merger has under way.
	maxParallelPages = 8
)

// keyOf returns the key of a document, or of an entry of a collection that is not sharded.
func (x *execution) keyOf(space kv.Space, record []byte) kv.Key {
	key := kv.Key{Space: space, Token: x.collection.Token, Bytes: record}
	if sharding := x.collection.Sharding; sharding != nil {
		key.Token = sharding.Token(shard.OfRecord(record))
	}
	return key
}

// knowsBucket reports whether the keys that the walker looks up are values of the shard key.
func (w *walker) knowsBucket() bool {
	c := w.collection
	return c.Sharding != nil && c.Sharding.IsID() && w.span.Space == c.Space && c.Collation.Collator() == nil
}

// places returns how many keys appendPlaces appends.
func (w *walker) places() int {
	if w.buckets == nil || w.knowsBucket() {
		return 1
	}
	return len(w.buckets)
}

// appendPlaces appends each key at which the walker may find an _id, or a key of a unique index.
func (w *walker) appendPlaces(keys []kv.Key, sought []byte) []kv.Key {
	space, buckets := w.span.Space, w.buckets
	if buckets == nil {
		return append(keys, w.keyOf(space, sought))
	}
	if w.knowsBucket() {
		buckets = []shard.Bucket{w.collection.Sharding.BucketOfValue(sought)}
	}
	for _, bucket := range buckets {
		key := kv.Key{Space: space, Token: w.collection.Sharding.Token(bucket), Bytes: sought}
		if space == w.collection.Space {
			key.Bytes = bucket.Append(slices.Clip(sought))
		}
		keys = append(keys, key)
	}
	return keys
}

// cover sets the walker's span. Over several buckets, its tokens mean nothing.
func (w *walker) cover(space kv.Space, start, end []byte) {
	token := w.collection.Token
	if len(w.buckets) == 1 {
		token = w.collection.Sharding.Token(w.buckets[0])
	} else if w.buckets != nil {
		w.merger = &merger{execution: w.execution}
	}
	w.span = kv.Range(space, token, start, end)
}

func (w *walker) pairs() iter.Seq2[kv.Pair, error] {
	if w.merger != nil {
		return w.merger.scan(w.span)
	}
	return w.reader.Scan(w.env.Context, w.span)
}

// merger scans several buckets in the order of their keys' bytes, which no two share.
type merger struct {
	*execution
	// sources is a heap of the buckets that may have more.
	sources []*source
	started bool
	reverse bool
}

// source is one bucket of a merger: the pairs read from it, and the span after them.
type source struct {
	page      []kv.Pair
	rest      kv.Span
	pagePairs int
	drained   bool
}

// scan yields the pairs within a span, which must lie within what is left of the one before.
func (m *merger) scan(span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		err := m.seek(span)
		for err == nil && len(m.sources) > 0 {
			s := m.sources[0]
			pair := s.page[0]
			if s.page = s.page[1:]; pair.Value == nil {
				pair.Item, err = m.reader.Get(m.env.Context, pair.Key)
			}
			if err != nil {
				break
			}
			if pair.Exists() && !yield(pair, nil) {
				return
			}
			if err = m.fill(s); len(s.page) == 0 {
				heap.Pop(m) // it swaps the empty source away before it compares any
			} else {
				heap.Fix(m, 0)
			}
		}
		if err != nil {
			yield(kv.Pair{}, err)
		}
	}
}

// fillApart is fill on a goroutine of its own, where no request would recover from a panic.
func (m *merger) fillApart(s *source) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading a bucket panicked: %v", cause)
		}
	}()
	return m.fill(s)
}

// seek brings the first pair within span of each bucket to hand.
func (m *merger) seek(span kv.Span) error {
	if !m.started {
		m.start(span)
	}
	var reads errgroup.Group
	reads.SetLimit(maxParallelPages)
	_, inTransaction := m.reader.(*kv.Txn) // which one goroutine at a time may read
	for _, s := range m.sources {
		switch s.narrow(span); {
		case len(s.page) > 0 || s.drained:
		case m.query.Remote && !inTransaction:
			reads.Go(func() error { return m.fillApart(s) })
		default:
			if err := m.fill(s); err != nil {
				return err
			}
		}
	}
	err := reads.Wait()
	m.sources = slices.DeleteFunc(m.sources, func(s *source) bool { return len(s.page) == 0 })
	heap.Init(m)
	return err
}

func (m *merger) start(span kv.Span) {
	m.started, m.reverse = true, span.Reverse
	pagePairs := firstPagePairs
	if m.query.Remote {
		pagePairs = maxPagePairs
	}
	for _, bucket := range m.buckets {
		span.First = m.collection.Sharding.Token(bucket)
		span.Last = span.First
		m.sources = append(m.sources, &source{rest: span, pagePairs: pagePairs})
	}
}

func (s *source) narrow(span kv.Span) {
	if bytes.Compare(span.Start, s.rest.Start) > 0 {
		s.rest.Start = span.Start
	}
	if span.End != nil && (s.rest.End == nil || bytes.Compare(span.End, s.rest.End) < 0) {
		s.rest.End = span.End
	}
	s.drained = s.drained || s.rest.End != nil && bytes.Compare(s.rest.Start, s.rest.End) >= 0
	span.First, span.Last = s.rest.First, s.rest.Last
	s.page = slices.DeleteFunc(s.page, func(pair kv.Pair) bool { return !span.Contains(pair.Key) })
}

// fill reads a source's next page, if it has none.
func (m *merger) fill(s *source) error {
	if len(s.page) > 0 || s.drained {
		return nil
	}
	size, share := 0, mergerBytes/len(m.buckets)
	for pair, err := range m.reader.Scan(m.env.Context, s.rest) {
		if err != nil {
			return err
		}
		kept := kv.Pair{Key: pair.Key.Clone(), Item: kv.Item{Version: pair.Version}}
		if size += len(pair.Key.Bytes) + len(pair.Value); len(pair.Value) <= share {
			kept.Value = bytes.Clone(pair.Value)
		}
		if s.page = append(s.page, kept); len(s.page) == s.pagePairs || size > share {
			s.rest, s.pagePairs = s.rest.After(pair.Key), min(4*s.pagePairs, maxPagePairs)
			return nil
		}
	}
	s.drained = true
	return nil
}

func (m *merger) Len() int      { return len(m.sources) }
func (m *merger) Swap(i, j int) { m.sources[i], m.sources[j] = m.sources[j], m.sources[i] }
func (m *merger) Push(s any)    { m.sources = append(m.sources, s.(*source)) }

func (m *merger) Less(i, j int) bool {
	return bytes.Compare(m.sources[i].page[0].Key.Bytes, m.sources[j].page[0].Key.Bytes) < 0 != m.reverse
}

func (m *merger) Pop() any {
	last := m.sources[len(m.sources)-1]
	m.sources = m.sources[:len(m.sources)-1]
	return last
}
