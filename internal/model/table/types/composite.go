package types

import (
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// AppendValue appends v after its 4-byte length, which is -1 for null. Collections, tuples, user types and
// result rows all hold values in this way.
func AppendValue(dst, v []byte) []byte {
	if v == nil {
		return append(dst, 0xFF, 0xFF, 0xFF, 0xFF)
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(v))), v...)
}

// CutValue reads what AppendValue wrote. It reports false if b is too short.
func CutValue(b []byte) (v, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	n, b := int(int32(binary.BigEndian.Uint32(b))), b[4:]
	if n < 0 {
		return nil, b, true
	}
	if n > len(b) {
		return nil, nil, false
	}
	return b[:n:n], b[n:], true
}

// Parts reads the parts of a value in turn, without copying them.
type Parts struct {
	rest  []byte
	width int // of a vector's elements; -1 if each follows a vint
}

// Parts returns a reader of the elements of a list, set or vector; of a map's keys and values, alternately; or
// of the fields that a tuple or user type has, which may be fewer than its type's.
func (t *Type) Parts(v []byte) Parts {
	switch {
	case t.Kind == KindVector:
		return Parts{v, t.Elems[0].vectorWidth()}
	case t.IsCollection() && len(v) >= 4:
		return Parts{rest: v[4:]}
	}
	return Parts{rest: v}
}

// More reports whether any part is left.
func (p *Parts) More() bool { return len(p.rest) > 0 }

// Next returns the next part. At the end it returns nil and false.
func (p *Parts) Next() (v []byte, ok bool) {
	if p.width == 0 {
		v, p.rest, ok = CutValue(p.rest)
		return v, ok
	}
	n, rest, ok := uint64(p.width), p.rest, true
	if p.width < 0 {
		n, rest, ok = cutVint(rest)
	}
	if !ok || n > uint64(len(rest)) {
		p.rest = nil
		return nil, false
	}
	v, p.rest = rest[:n:n], rest[n:]
	return v, true
}

// vectorWidth returns the width of t as an element of a vector, or -1 if its length is written. Cassandra
// writes the length of some types whose width is in fact fixed.
func (t *Type) vectorWidth() int {
	switch t.Kind {
	case KindVector:
		if w := t.Elems[0].vectorWidth(); w > 0 {
			return min(w*t.Size, 1<<31)
		}
	case KindTinyint, KindSmallint, KindDate, KindTime, KindCounter:
	default:
		if w := t.Width(); w > 0 {
			return w
		}
	}
	return -1
}

// PartType returns the type of the part at position i.
func (t *Type) PartType(i int) *Type { return t.Elems[i%len(t.Elems)] }

// Split returns all that Parts would.
func (t *Type) Split(v []byte) [][]byte {
	var parts [][]byte
	for p := t.Parts(v); p.More(); {
		part, _ := p.Next()
		parts = append(parts, part)
	}
	return parts
}

// Join is the inverse of Split. It keeps the order of the parts: see Sort.
func (t *Type) Join(parts [][]byte) []byte {
	size := 4
	for _, part := range parts {
		size += 4 + len(part)
	}
	v := make([]byte, 0, size)
	if t.IsCollection() {
		v = binary.BigEndian.AppendUint32(v, uint32(len(parts)/len(t.Elems)))
	}
	for _, part := range parts {
		switch {
		case t.Kind != KindVector:
			v = AppendValue(v, part)
		case t.Elems[0].vectorWidth() < 0:
			v = append(appendVint(v, uint64(len(part))), part...)
		default:
			v = append(v, part...)
		}
	}
	return v
}

// Sort puts the parts of a set or map in order and drops repeats: a map keeps the last value of a key. It may
// reuse parts, and returns those of other kinds as they are.
func (t *Type) Sort(parts [][]byte) [][]byte {
	if t.Kind != KindSet && t.Kind != KindMap {
		return parts
	}
	key, step := t.Elems[0], len(t.Elems)
	entries := slices.Collect(slices.Chunk(parts, step))
	slices.SortStableFunc(entries, func(a, b [][]byte) int { return key.Compare(a[0], b[0]) })
	out := make([][]byte, 0, len(parts))
	for _, e := range entries {
		if n := len(out); n == 0 || key.Compare(out[n-step], e[0]) != 0 {
			out = append(out, e...)
		} else if step == 2 {
			out[n-1] = e[1]
		}
	}
	return out
}

// Count returns the number of elements or entries in a collection.
func Count(v []byte) int {
	if len(v) < 4 {
		return 0
	}
	return int(int32(binary.BigEndian.Uint32(v)))
}

// Part returns the part at position i, such as a field or a list's element, or nil if there is none.
func (t *Type) Part(v []byte, i int) []byte {
	for p := t.Parts(v); p.More(); i-- {
		if part, _ := p.Next(); i == 0 {
			return part
		}
	}
	return nil
}

// Lookup returns a map's value for key, or the element of a set or list that equals key, or nil.
func (t *Type) Lookup(v, key []byte) []byte {
	for p := t.Parts(v); p.More(); {
		k, _ := p.Next()
		found := k
		if t.Kind == KindMap {
			found, _ = p.Next()
		}
		if t.Elems[0].Compare(k, key) == 0 {
			return found
		}
	}
	return nil
}

// Normalize returns v with every set and map within it sorted, as drivers need not send them so. It returns v
// itself if they are.
func (t *Type) Normalize(v []byte) []byte {
	if t.isNormal(v) {
		return v
	}
	parts := t.Split(v)
	for i, part := range parts {
		parts[i] = t.PartType(i).Normalize(part)
	}
	return t.Join(t.Sort(parts))
}

func (t *Type) isNormal(v []byte) bool {
	sorted := t.Kind == KindSet || t.Kind == KindMap
	if t.IsNative() || !sorted && len(t.Elems) == 1 && t.Elems[0].IsNative() {
		return true
	}
	var last []byte
	for i, p := 0, t.Parts(v); p.More(); i++ {
		part, _ := p.Next()
		if !t.PartType(i).isNormal(part) {
			return false
		}
		if sorted && i%len(t.Elems) == 0 {
			if i > 0 && t.Elems[0].Compare(last, part) >= 0 {
				return false
			}
			last = part
		}
	}
	return true
}

// Build sorts and joins valid parts, and refuses those that t cannot hold.
func (t *Type) Build(parts [][]byte) ([]byte, error) {
	if t.Kind == KindTuple || t.Kind == KindUser {
		return t.Join(parts), nil
	}
	for _, part := range parts {
		if part == nil {
			return nil, cqlerr.Invalid("null is not supported inside collections")
		}
		if t.Kind == KindVector && len(part) == 0 && t.Elems[0].vectorWidth() > 0 {
			return nil, cqlerr.Invalid("Invalid empty element in %s", t)
		}
	}
	return t.Join(t.Sort(parts)), nil
}
