package pebblekv

import (
	"bytes"
	"context"
	"hash/maphash"
	"iter"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
)

// glance is a snapshot that is only an open iterator. Unlike one of Pebble's, it takes no lock that
// commits wait for, and its reads share the work of making the iterator.
type glance struct {
	store *Store
	first *pebble.Iterator // nil until the first read; the others are its clones
	gaps  gapList
	idle  []*pebble.Iterator
	key   []byte
}

var glances = sync.Pool{New: func() any { return new(glance) }}

// Glance implements [kv.Glancer].
func (s *Store) Glance(context.Context) (kv.Snapshot, error) { return s.newGlance(), nil }

func (s *Store) newGlance() *glance {
	g := glances.Get().(*glance)
	g.store = s
	return g
}

func (g *glance) Global() bool { return true }

func (g *glance) Close() {
	for _, it := range g.idle {
		_ = it.Close() // it only repeats an error that a read has returned
	}
	clear(g.idle)
	*g = glance{idle: g.idle[:0], key: g.key}
	glances.Put(g)
}

// take returns an iterator for the caller alone, until it gives it back.
func (g *glance) take() (it *pebble.Iterator, err error) {
	if last := len(g.idle) - 1; last >= 0 {
		it, g.idle = g.idle[last], g.idle[:last]
		return it, nil
	}
	if g.first != nil {
		return g.first.Clone(pebble.CloneOptions{})
	}
	g.gaps = g.store.gaps.with(func() { g.first, err = g.store.db.NewIter(&pebble.IterOptions{UseL6Filters: true}) })
	return g.first, err
}

func (g *glance) giveBack(it *pebble.Iterator) { g.idle = append(g.idle, it) }

func (g *glance) Get(_ context.Context, key kv.Key) (kv.Item, error) {
	it, err := g.take()
	if err != nil {
		return kv.Item{}, err
	}
	defer g.giveBack(it)
	g.key = appendKey(g.key[:0], key)
	it.SetBounds(nil, nil)
	if !it.SeekPrefixGE(g.key) {
		return kv.Item{}, g.store.named(it.Error())
	}
	item, err := itemAt(it)
	item.Value = bytes.Clone(item.Value)
	return item, g.store.named(err)
}

// maxHotKeys is the most keys that a glance's first read asks the hot values for.
const maxHotKeys = 4

// MultiGet can use the hot values before the glance has its moment: they are that moment's if no
// commit takes the keys' latches from before they are read until the iterator is made.
func (g *glance) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if g.first != nil || len(keys) > maxHotKeys {
		return getEach(ctx, g, keys, dst)
	}
	var latches [maxHotKeys]*latch
	var turns [maxHotKeys]uint64
	for i, key := range keys {
		g.key = appendKey(g.key[:0], key)
		latches[i] = &g.store.latches[latchOf(maphash.Bytes(g.store.seed, g.key))]
		turns[i] = latches[i].turns.Load()
	}
	items, err := g.store.MultiGet(ctx, keys, dst)
	if err != nil {
		return dst, err
	}
	it, err := g.take()
	if err != nil {
		return dst, err
	}
	g.giveBack(it)
	for i := range keys {
		if turns[i]%2 != 0 || latches[i].turns.Load() != turns[i] {
			return getEach(ctx, g, keys, dst)
		}
	}
	return items, nil
}

func (g *glance) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		it, err := g.take()
		if err == nil {
			defer g.giveBack(it)
			err = g.store.walk(ctx, it, g.gaps, span, yield)
		}
		if err != nil {
			yield(kv.Pair{}, g.store.named(err))
		}
	}
}
