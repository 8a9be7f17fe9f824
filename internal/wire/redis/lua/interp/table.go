package interp

import (
	"iter"
	"slices"
)

// Table is a Lua table. Its methods are raw: they ignore the metatable and ReadOnly.
//
// The keys 1 to len(array) are in array, which may have holes. The others are in entries, in the
// order of their insertion. The key len(array)+1 is never there.
type Table struct {
	Meta *Table
	// ReadOnly makes every change by a script an error.
	ReadOnly bool

	array   []Value
	entries []entry
	index   *index // nil while entries is short enough to search
	removed int    // entries with a nil value, which stay so that a traversal can go on from them
}

type entry struct{ key, value Value }

type index struct {
	strings map[string]int
	others  map[Value]int
}

const maxUnindexed = 8

// NewArray returns a table that owns values.
func NewArray(values []Value) *Table { return &Table{array: values} }

// NewRecord returns a table of one field.
func NewRecord(key, value Value) *Table { return &Table{entries: []entry{{key, value}}} }

func (t *Table) findString(key string) int {
	if t.index != nil {
		return t.index.strings[key] - 1
	}
	for i := range t.entries {
		if s, ok := t.entries[i].key.(string); ok && s == key {
			return i
		}
	}
	return -1
}

// find returns the place of a key in entries, or -1.
func (t *Table) find(key Value) int {
	if s, ok := key.(string); ok {
		return t.findString(s)
	}
	if t.index != nil {
		return t.index.others[key] - 1
	}
	return slices.IndexFunc(t.entries, func(e entry) bool { return e.key == key })
}

// position returns the place that a key would have in an endless array, or -1.
func position(key Value) int {
	if f, ok := key.(float64); ok && f >= 1 && f < 1<<31 && float64(int(f)) == f {
		return int(f) - 1
	}
	return -1
}

// Get returns the value of a key, or nil.
func (t *Table) Get(key Value) Value {
	if i := position(key); uint(i) < uint(len(t.array)) {
		return t.array[i]
	}
	if i := t.find(key); i >= 0 {
		return t.entries[i].value
	}
	return nil
}

// Field is [Table.Get] for a string. A nil table has no fields.
func (t *Table) Field(key string) Value {
	if t != nil {
		if i := t.findString(key); i >= 0 {
			return t.entries[i].value
		}
	}
	return nil
}

// At is [Table.Get] for an integer.
func (t *Table) At(n int) Value {
	if uint(n-1) < uint(len(t.array)) {
		return t.array[n-1]
	}
	if len(t.entries) == 0 {
		return nil
	}
	return t.Get(Int(n))
}

// Set stores a value under a key, which must be neither nil nor NaN.
func (t *Table) Set(key, value Value) {
	if i := position(key); i >= 0 && (i < len(t.array) || i == len(t.array) && value != nil) {
		t.place(i, value)
		return
	}
	i := t.find(key)
	if i < 0 {
		if value != nil {
			t.insert(key, value)
		}
		return
	}
	if t.entries[i].value == nil {
		t.removed--
	}
	if t.entries[i].value = value; value == nil {
		t.removed++
	}
}

// SetAt is [Table.Set] for an integer.
func (t *Table) SetAt(n int, value Value) {
	if n >= 1 && (n <= len(t.array) || n == len(t.array)+1 && value != nil) {
		t.place(n-1, value)
	} else {
		t.Set(Int(n), value)
	}
}

// place stores a value in the array, or just past its end.
func (t *Table) place(i int, value Value) {
	if i < len(t.array) {
		t.array[i] = value
		return
	}
	if t.array == nil {
		t.array = make([]Value, 0, 4)
	}
	t.array = append(t.array, value)
	for len(t.entries) > t.removed {
		next := t.find(Int(len(t.array) + 1))
		if next < 0 || t.entries[next].value == nil {
			break
		}
		t.array = append(t.array, t.entries[next].value)
		t.entries[next].value = nil
		t.removed++
	}
}

func (t *Table) insert(key, value Value) {
	if t.removed > len(t.entries)/2 {
		t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return e.value == nil })
		t.index, t.removed = nil, 0
	}
	if t.entries == nil {
		t.entries = make([]entry, 0, 4)
	}
	t.entries = append(t.entries, entry{key, value})
	if len(t.entries) <= maxUnindexed {
		return
	}
	from := len(t.entries) - 1
	if t.index == nil {
		t.index, from = &index{map[string]int{}, map[Value]int{}}, 0
	}
	for i := from; i < len(t.entries); i++ {
		if s, ok := t.entries[i].key.(string); ok {
			t.index.strings[s] = i + 1
		} else {
			t.index.others[t.entries[i].key] = i + 1
		}
	}
}

// Len is the operator #: a position that has a value and is followed by none.
func (t *Table) Len() int {
	low, high := 0, len(t.array)
	if high == 0 || t.array[high-1] != nil {
		return high
	}
	for high-low > 1 {
		if middle := (low + high) / 2; t.array[middle-1] == nil {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// from returns the first pair at or after a cursor, which counts through array and then entries,
// and the cursor past it. The key is nil at the end.
func (t *Table) from(cursor int) (key, value Value, next int) {
	for ; cursor < len(t.array); cursor++ {
		if value := t.array[cursor]; value != nil {
			return Int(cursor + 1), value, cursor + 1
		}
	}
	for ; cursor-len(t.array) < len(t.entries); cursor++ {
		if e := t.entries[cursor-len(t.array)]; e.value != nil {
			return e.key, e.value, cursor + 1
		}
	}
	return nil, nil, cursor
}

// after returns the cursor past a key, and whether the table has held that key.
func (t *Table) after(key Value) (int, bool) {
	if i := position(key); key == nil || uint(i) < uint(len(t.array)) {
		return i + 1, true
	}
	i := t.find(key)
	return len(t.array) + i + 1, i >= 0
}

// All yields the pairs in the order of pairs().
func (t *Table) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for key, value, cursor := t.from(0); key != nil && yield(key, value); {
			key, value, cursor = t.from(cursor)
		}
	}
}

// Freeze makes a table read-only, with every table that it leads to.
func (t *Table) Freeze() {
	if t == nil || t.ReadOnly {
		return
	}
	t.ReadOnly = true
	t.Meta.Freeze()
	for _, value := range t.All() {
		if inner, ok := value.(*Table); ok {
			inner.Freeze()
		}
	}
}
