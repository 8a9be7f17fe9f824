package kv

import (
	"iter"
	"math"
	"slices"

	"github.com/RaduBerinde/btreemap"
)

// Buffered is the version of a value in a [Buffer]. No store gives it to a key.
const Buffered Version = math.MaxUint64

const bufferDegree = 16

// Buffer holds writes in order until they are committed, so that their writer can read them.
// The zero value is empty. It is not safe for concurrent use.
type Buffer struct {
	items *btreemap.BTreeMap[Key, Item] // the zero Item is a deletion
	size  int
	puts  int // tells a scan that the buffer changed under it
}

// Put replaces any earlier write to the same key. It keeps the write's bytes.
func (b *Buffer) Put(write Write) {
	if b.items == nil {
		b.items = btreemap.New[Key, Item](bufferDegree, Key.Compare)
	}
	var item Item
	if !write.Delete {
		item = Item{write.Value, Buffered}
	}
	b.size += write.size()
	if key, old, replaced := b.items.ReplaceOrInsert(write.Key, item); replaced {
		b.size -= (&Write{Key: key, Value: old.Value}).size()
	}
	b.puts++
}

// Get returns what a key holds, if it has been set or deleted here.
func (b *Buffer) Get(key Key) (item Item, staged bool) {
	if b.size > 0 {
		_, item, staged = b.items.Get(key)
	}
	return item, staged
}

// Has reports whether a key has been set or deleted here.
func (b *Buffer) Has(key Key) bool { return b.size > 0 && b.items.Has(key) }

// Size returns the [Batch.Size] of the writes.
func (b *Buffer) Size() int { return b.size }

// AppendWrites appends the writes to dst, in the order of their keys.
func (b *Buffer) AppendWrites(dst []Write) []Write {
	if b.size == 0 {
		return dst
	}
	dst = slices.Grow(dst, b.items.Len())
	for key, item := range b.items.Ascend(btreemap.Min[Key](), btreemap.Max[Key]()) {
		dst = append(dst, Write{Key: key, Value: item.Value, Delete: !item.Exists()})
	}
	return dst
}

// Clone returns a buffer with the same writes, in constant time.
func (b *Buffer) Clone() Buffer {
	clone := *b
	if b.items != nil {
		clone.items = b.items.Clone()
	}
	return clone
}

// Reset empties the buffer and keeps some of its memory.
func (b *Buffer) Reset() {
	if b.size > 0 {
		b.items.Clear(true)
		b.size = 0
	}
}

// Overlay lays the buffer over a scan of span, and sees what is put ahead of it while it runs.
// It tells seen, if that is set, of each stored pair that it yields.
func (b *Buffer) Overlay(span Span, stored iter.Seq2[Pair, error], seen func(Pair)) iter.Seq2[Pair, error] {
	direction := 1
	if span.Reverse {
		direction = -1
	}
	return func(yield func(Pair, error) bool) {
		own, more := b.first(span)
		emit := func(pair Pair) bool {
			puts := b.puts
			if pair.Exists() && !yield(pair, nil) {
				return false
			}
			if puts != b.puts || more && own.Key.Compare(pair.Key) == 0 {
				own, more = b.first(span.After(pair.Key))
			}
			return true
		}
		for pair, err := range stored {
			if err != nil {
				yield(Pair{}, err)
				return
			}
			for more && own.Key.Compare(pair.Key)*direction < 0 {
				if !emit(own) {
					return
				}
			}
			if more && own.Key.Compare(pair.Key) == 0 {
				pair = own
			} else if seen != nil {
				seen(pair)
			}
			if !emit(pair) {
				return
			}
		}
		for more {
			if !emit(own) {
				return
			}
		}
	}
}

// first returns the write, or deletion, that a scan of span meets first.
func (b *Buffer) first(span Span) (Pair, bool) {
	var staged iter.Seq2[Key, Item]
	switch {
	case b.size == 0:
		return Pair{}, false
	case !span.Reverse:
		staged = b.items.Ascend(btreemap.GE(Key{span.Space, span.First, span.Start}), btreemap.Max[Key]())
	case span.End != nil:
		staged = b.items.Descend(btreemap.LT(Key{span.Space, span.Last, span.End}), btreemap.Min[Key]())
	case span.Last < math.MaxUint64:
		staged = b.items.Descend(btreemap.LT(Key{Space: span.Space, Token: span.Last + 1}), btreemap.Min[Key]())
	default:
		staged = b.items.Descend(btreemap.LT(Key{Space: span.Space + 1}), btreemap.Min[Key]())
	}
	for key, item := range staged {
		return Pair{key, item}, span.Contains(key)
	}
	return Pair{}, false
}
