package rdb

import (
	"encoding/binary"
	"math"
)

func appendLength(dst []byte, n uint64) []byte {
	switch {
	case n < 1<<6:
		return append(dst, byte(n))
	case n < 1<<14:
		return append(dst, length14|byte(n>>8), byte(n))
	case n < 1<<32:
		return binary.BigEndian.AppendUint32(append(dst, length32), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, length64), n)
}

func appendCount[T any](dst []byte, items []T) []byte { return appendLength(dst, uint64(len(items))) }

func appendString(dst, s []byte) []byte { return append(appendCount(dst, s), s...) }

func appendStrings(dst []byte, items [][]byte) []byte {
	dst = appendCount(dst, items)
	for _, item := range items {
		dst = appendString(dst, item)
	}
	return dst
}

func appendTime(dst []byte, milliseconds int64) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(milliseconds))
}

func (s String) appendTo(dst []byte) ([]byte, uint16) {
	return appendString(append(dst, typeString), s), redis5
}

func (l List) appendTo(dst []byte) ([]byte, uint16) {
	return appendStrings(append(dst, typeList), l), redis5
}

func (s Set) appendTo(dst []byte) ([]byte, uint16) {
	return appendStrings(append(dst, typeSet), s), redis5
}

func (s SortedSet) appendTo(dst []byte) ([]byte, uint16) {
	dst = appendCount(append(dst, typeSortedSet), s)
	for _, m := range s {
		dst = binary.LittleEndian.AppendUint64(appendString(dst, m.Name), math.Float64bits(m.Score))
	}
	return dst, redis5
}

func (h Hash) appendTo(dst []byte) (_ []byte, version uint16) {
	var earliest int64
	for _, f := range h {
		if f.ExpiresAt > 0 && (earliest == 0 || f.ExpiresAt < earliest) {
			earliest = f.ExpiresAt
		}
	}
	if earliest == 0 {
		dst, version = append(dst, typeHash), redis5
	} else {
		dst, version = appendTime(append(dst, typeHashExpiring), earliest), redis74
	}
	dst = appendCount(dst, h)
	for _, f := range h {
		if earliest > 0 {
			dst = appendLength(dst, uint64(max(f.ExpiresAt-earliest+1, 0)))
		}
		dst = appendString(appendString(dst, f.Name), f.Value)
	}
	return dst, version
}
