package rdb

import (
	"fmt"
	"math"
	"strconv"
)

func (r *reader) value() Value {
	switch kind := r.byte(); kind {
	case typeString:
		return String(r.string())
	case typeList, typeListZiplist, typeQuicklist, typeQuicklist2:
		items := r.list(kind)
		r.require(len(items) > 0)
		return List(items)
	case typeSet, typeIntset, typeSetListpack:
		return Set(distinct(r, r.list(kind), func(member []byte) []byte { return member }))
	case typeSortedSet, typeSortedSetText, typeSortedSetZiplist, typeSortedSetPack:
		return distinct(r, r.sortedSet(kind), func(m Member) []byte { return m.Name })
	case typeHash, typeHashExpiring, typeHashZiplist, typeHashListpack, typeHashExpiringPack:
		return distinct(r, r.hash(kind), func(f Field) []byte { return f.Name })
	case typeStream, typeStream2, typeStream3, typeStream4, typeStream5:
		return r.stream(kind)
	case typeModule:
		r.fail(fmt.Errorf("%w: a module's data", ErrUnsupported))
	default:
		r.fail(fmt.Errorf("%w: RDB type %d", ErrUnsupported, kind))
	}
	return nil
}

// distinct requires that there are items, and that their names differ.
func distinct[S ~[]T, T any](r *reader, items S, name func(T) []byte) S {
	if r.require(len(items) > 0); r.err == nil {
		seen := make(map[string]struct{}, len(items))
		for _, item := range items {
			seen[string(name(item))] = struct{}{}
		}
		r.require(len(seen) == len(items))
	}
	return items
}

// list reads the encodings that are a sequence of strings.
func (r *reader) list(kind byte) (items [][]byte) {
	switch kind {
	case typeList, typeSet:
		r.each(func() { items = append(items, r.string()) })
	case typeQuicklist:
		r.each(func() { items = append(items, r.ziplist()...) })
	case typeQuicklist2:
		r.each(func() {
			const plain, packed = 1, 2
			if container := r.length(); container == plain {
				items = append(items, r.string())
			} else {
				r.require(container == packed)
				items = append(items, r.listpack()...)
			}
		})
	case typeIntset:
		return r.intset()
	case typeListZiplist, typeSortedSetZiplist, typeHashZiplist:
		return r.ziplist()
	default:
		return r.listpack()
	}
	return items
}

// tuples reads a packed collection whose members each take so many items.
func (r *reader) tuples(kind byte, width int, add func(items [][]byte)) {
	items := r.list(kind)
	r.require(len(items)%width == 0)
	for ; len(items) > 0 && r.spend(itemBytes); items = items[width:] {
		add(items[:width])
	}
}

func (r *reader) integer(text []byte) int64 {
	n, err := strconv.ParseInt(string(text), 10, 64)
	r.require(err == nil)
	return n
}

func (r *reader) score(text []byte) float64 {
	f, err := strconv.ParseFloat(string(text), 64)
	r.require(err == nil)
	return f
}

func (r *reader) textScore() float64 {
	const infinity, minusInfinity = 254, 255
	switch n := r.big(1); n {
	case infinity:
		return math.Inf(1)
	case minusInfinity:
		return math.Inf(-1)
	default:
		return r.score(r.take(n))
	}
}

func (r *reader) sortedSet(kind byte) (members SortedSet) {
	add := func(name []byte, score float64) {
		r.require(!math.IsNaN(score))
		members = append(members, Member{name, score})
	}
	switch kind {
	case typeSortedSet:
		r.each(func() { add(r.string(), math.Float64frombits(r.little(8))) })
	case typeSortedSetText:
		r.each(func() { add(r.string(), r.textScore()) })
	default:
		r.tuples(kind, 2, func(items [][]byte) { add(items[0], r.score(items[1])) })
	}
	return members
}

func (r *reader) hash(kind byte) (fields Hash) {
	const maxExpiry = 1<<48 - 1
	add := func(expiresAt uint64, name, value []byte) {
		r.require(expiresAt <= maxExpiry)
		fields = append(fields, Field{name, value, int64(expiresAt)})
	}
	switch kind {
	case typeHash:
		r.each(func() { add(0, r.string(), r.string()) })
	case typeHashExpiring:
		earliest := r.little(8)
		r.each(func() {
			expiresAt := r.length()
			if expiresAt > 0 {
				expiresAt += earliest - 1
			}
			add(expiresAt, r.string(), r.string())
		})
	case typeHashExpiringPack:
		r.take(8) // the earliest expiry
		r.tuples(kind, 3, func(items [][]byte) { add(uint64(r.integer(items[2])), items[0], items[1]) })
	default:
		r.tuples(kind, 2, func(items [][]byte) { add(0, items[0], items[1]) })
	}
	return fields
}
