package pebblekv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"iter"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/courtesy"
	"github.com/steledb/stele/internal/kv"
)

const (
	// shortKeyBytes is the longest key that is looked up among the hot values with no allocation.
	shortKeyBytes = 128
	// keysPerContextCheck is how far a scan goes between looks at its context.
	keysPerContextCheck = 256
	// usualStepsPerKey allows a scan some old versions and tombstones before it looks for gaps.
	usualStepsPerKey = 4
)

// Get implements [kv.Reader].
func (s *Store) Get(_ context.Context, key kv.Key) (kv.Item, error) {
	var buffer [shortKeyBytes]byte
	encoded := appendKey(buffer[:0], key)
	hash := maphash.Bytes(s.seed, encoded)
	latch := &s.latches[latchOf(hash)]
	item, turn, found := s.hot.get(hash, encoded, latch)
	settled := turn%2 == 0
	if found && settled {
		return item, nil
	}
	if s.rosters.rulesOut(key.Space, hash) {
		return kv.Item{}, nil
	}
	// The store writes to its own spaces without telling the hot values or the marks.
	tracked := settled && key.Space >= kv.FirstSpace
	slot, err := s.loadCold(hash, bytes.Clone(encoded), tracked && !s.unflushed.mayHave(hash))
	if err != nil {
		return kv.Item{}, s.named(err)
	}
	if slot.version == kv.Absent {
		s.rosters.noteMiss(key.Space, hash)
	}
	if tracked {
		s.hot.fill(slot, latch, turn)
	}
	return slot.item(), nil
}

// loadCold expects a key to be absent if the last one was. Pebble's Get suits a key that is there, but
// ignores the last level's filters, and so reads a block for each one that is not.
func (s *Store) loadCold(hash uint64, key []byte, flushed bool) (slot hotSlot, err error) {
	expected := s.lastAbsent.Load()
	if expected {
		slot, err = s.loadFiltered(hash, key, flushed)
	} else {
		slot, err = load(s.db, hash, key)
	}
	if absent := slot.version == kv.Absent; absent != expected {
		s.lastAbsent.Store(absent)
	}
	return slot, err
}

func (s *Store) loadFiltered(hash uint64, key []byte, skipMemtables bool) (hotSlot, error) {
	it, err := s.db.NewIter(&pebble.IterOptions{UseL6Filters: true, OnlyReadGuaranteedDurable: skipMemtables})
	if err != nil {
		return hotSlot{}, err
	}
	if !it.SeekPrefixGE(key) {
		return absentSlot(hash, key), it.Close()
	}
	item, err := itemAt(it)
	slot := newHotSlot(hash, key, item)
	return slot, errors.Join(err, it.Close())
}

func absentSlot(hash uint64, key []byte) hotSlot {
	return hotSlot{data: key, hash: hash, keyLen: int32(len(key))}
}

// load copies a key and its value out of Pebble. It keeps key as the slot of an absent one.
func load(from pebble.Reader, hash uint64, key []byte) (hotSlot, error) {
	record, closer, err := from.Get(key)
	if err == pebble.ErrNotFound {
		return absentSlot(hash, key), nil
	} else if err != nil {
		return hotSlot{}, err
	}
	item, err := decodeItem(record)
	slot := newHotSlot(hash, key, item)
	return slot, cmp.Or(closer.Close(), err) // only Close says why a blob could not be read
}

// MultiGet implements [kv.Reader].
func (s *Store) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) (_ []kv.Item, err error) {
	if len(keys) <= maxHotKeys {
		return getEach(ctx, s, keys, dst)
	}
	for some := range slices.Chunk(keys, maxExpected) {
		s.Expect(some)
		if dst, err = getEach(ctx, s, some, dst); err != nil {
			break
		}
	}
	return dst, err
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
	return func(yield func(kv.Pair, error) bool) {
		view := s.newGlance()
		defer view.Close()
		view.Scan(ctx, span)(yield)
	}
}

// walk yields the pairs of a span, given the gaps that are true of the iterator. It returns nil if
// yield stops it.
func (s *Store) walk(ctx context.Context, it *pebble.Iterator, gaps gapList, span kv.Span, yield func(kv.Pair, error) bool) error {
	lower, upper := bounds(span)
	// NextPrefix seeks past the old versions of an often written key, where Next visits each.
	first, next := (*pebble.Iterator).First, (*pebble.Iterator).NextPrefix
	if span.Reverse {
		first, next = (*pebble.Iterator).Last, (*pebble.Iterator).Prev
	}
	count, before, stopped := 0, steps(it), false
	var pace courtesy.Scan
	defer pace.End()
	for from, to := range gaps.parts(lower, upper, span.Reverse) {
		it.SetBounds(from, to)
		for valid := first(it); valid; valid = !stopped && next(it) {
			if count%keysPerContextCheck == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			item, err := itemAt(it)
			if err != nil {
				return err
			}
			count++
			pace.Step(ctx)
			stopped = !yield(kv.Pair{Key: decodeKey(it.Key()), Item: item}, nil)
		}
		if stopped {
			break
		} else if err := it.Error(); err != nil {
			return err
		}
	}
	// The store writes to its own spaces without telling the gaps.
	if steps(it)-before < minGapSteps+usualStepsPerKey*count || span.Space < kv.FirstSpace {
		return nil
	}
	if stopped && span.Reverse {
		lower = bytes.Clone(it.Key())
	} else if stopped {
		upper = bytes.Clone(it.Key())
	}
	s.findGaps(lower, upper)
	return nil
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
	taken := &snapshot{store: s}
	taken.gaps = s.gaps.with(func() { taken.view = s.db.NewSnapshot() })
	return taken, nil
}

// snapshot never looks at the hot values, which may be newer than it.
type snapshot struct {
	store *Store
	view  *pebble.Snapshot
	gaps  gapList
}

func (s *snapshot) Get(_ context.Context, key kv.Key) (kv.Item, error) {
	slot, err := load(s.view, 0, appendKey(make([]byte, 0, keyHeadBytes+len(key.Bytes)), key))
	return slot.item(), s.store.named(err)
}

func (s *snapshot) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	return getEach(ctx, s, keys, dst)
}

func (s *snapshot) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		it, err := s.view.NewIter(nil)
		if err == nil {
			defer func() { _ = it.Close() }() // it only repeats it.Error
			err = s.store.walk(ctx, it, s.gaps, span, yield)
		}
		if err != nil {
			yield(kv.Pair{}, s.store.named(err))
		}
	}
}

func (s *snapshot) Global() bool { return true }

func (s *snapshot) Close() {
	if s.view != nil {
		_ = s.view.Close() // it cannot fail
		s.view = nil
	}
}

// NextSpace returns the first space from one on that holds a key, or else the highest there can be.
func (s *Store) NextSpace(from kv.Space) (kv.Space, error) {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: appendKey(nil, kv.Key{Space: from})})
	if err != nil {
		return 0, err
	}
	if from = math.MaxUint64; it.First() {
		from = decodeKey(it.Key()).Space
	}
	return from, s.named(it.Close())
}
