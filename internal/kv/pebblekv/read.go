package pebblekv

import (
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
)

const (
	// shortKeyBytes is the longest key that is looked up among the hot values with no allocation.
	shortKeyBytes = 128
	// keysPerContextCheck is how far a scan goes between looks at its context.
	keysPerContextCheck = 256
)

// Get implements [kv.Reader].
func (s *Store) Get(_ context.Context, key kv.Key) (kv.Item, error) {
	var buffer [shortKeyBytes]byte
	encoded := appendKey(buffer[:0], key)
	hash := maphash.Bytes(s.seed, encoded)
	latch := &s.latches[latchOf(hash)]
	turn := latch.turns.Load()
	settled := turn%2 == 0
	if settled {
		if item, found := s.hot.get(hash, encoded); found {
			return item, nil
		}
	}
	slot, err := load(s.db, hash, bytes.Clone(encoded))
	if err != nil || slot.data == nil {
		return kv.Item{}, err
	}
	if settled {
		s.hot.fill(slot, latch, turn)
	}
	return slot.item(), nil
}

// load copies a key and its value out of Pebble. It returns the zero slot for an absent key.
func load(from pebble.Reader, hash uint64, key []byte) (hotSlot, error) {
	record, closer, err := from.Get(key)
	if err == pebble.ErrNotFound {
		return hotSlot{}, nil
	} else if err != nil {
		return hotSlot{}, err
	}
	item, err := decodeItem(record)
	slot := newHotSlot(hash, key, item)
	return slot, errors.Join(err, closer.Close())
}

// MultiGet implements [kv.Reader].
func (s *Store) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	return getEach(ctx, s, keys, dst)
}

func getEach(ctx context.Context, from kv.Reader, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	for _, key := range keys {
		item, err := from.Get(ctx, key)
		if err != nil {
			return dst, err
		}
		dst = append(dst, item)
	}
	return dst, nil
}

// Scan implements [kv.Reader]. It reads the store as it is when the iteration starts.
func (s *Store) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return scan(ctx, s.db, span)
}

func scan(ctx context.Context, from pebble.Reader, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		if err := walk(ctx, from, span, yield); err != nil {
			yield(kv.Pair{}, err)
		}
	}
}

// walk yields the pairs of a span. It returns nil if yield stops it.
func walk(ctx context.Context, from pebble.Reader, span kv.Span, yield func(kv.Pair, error) bool) error {
	lower, upper := bounds(span)
	if bytes.Compare(lower, upper) >= 0 {
		return nil
	}
	it, err := from.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	defer func() { _ = it.Close() }() // it only repeats it.Error
	// NextPrefix seeks past the old versions of an often written key, where Next visits each.
	first, next := (*pebble.Iterator).First, (*pebble.Iterator).NextPrefix
	if span.Reverse {
		first, next = (*pebble.Iterator).Last, (*pebble.Iterator).Prev
	}
	for count, valid := 0, first(it); valid; count, valid = count+1, next(it) {
		if count%keysPerContextCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		item, err := itemAt(it)
		if err != nil {
			return err
		}
		if !yield(kv.Pair{Key: decodeKey(it.Key()), Item: item}, nil) {
			return nil
		}
	}
	return it.Error()
}

func itemAt(it *pebble.Iterator) (kv.Item, error) {
	record, err := it.ValueAndErr()
	if err != nil {
		return kv.Item{}, err
	}
	return decodeItem(record)
}

// Snapshot implements [kv.Store].
func (s *Store) Snapshot(context.Context) (kv.Snapshot, error) {
	s.gate.Lock() // a commit that has its time may not be in Pebble yet
	defer s.gate.Unlock()
	return &snapshot{s.db.NewSnapshot()}, nil
}

// snapshot never looks at the hot values, which may be newer than it.
type snapshot struct{ view *pebble.Snapshot }

func (s *snapshot) Get(_ context.Context, key kv.Key) (kv.Item, error) {
	slot, err := load(s.view, 0, appendKey(make([]byte, 0, keyHeadBytes+len(key.Bytes)), key))
	return slot.item(), err
}

func (s *snapshot) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	return getEach(ctx, s, keys, dst)
}

func (s *snapshot) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return scan(ctx, s.view, span)
}

func (s *snapshot) Global() bool { return true }

func (s *snapshot) Close() {
	if s.view != nil {
		_ = s.view.Close() // it cannot fail
		s.view = nil
	}
}
