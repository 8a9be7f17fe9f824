package bson

import (
	"bytes"
	"iter"
	"strings"
)

// Doc is the bytes of a valid document or array. A nil Doc reads as an empty one.
type Doc []byte

// Empty is the document with no fields.
var Empty = Doc{5, 0, 0, 0, 0}

// Fields walks a Doc. Its zero value is at the end.
type Fields struct{ rest []byte }

// Fields starts a walk of d. Prefer [Doc.All] unless the walk must be paused or paired.
func (d Doc) Fields() Fields {
	if len(d) <= 5 {
		return Fields{}
	}
	return Fields{d[4 : len(d)-1]}
}

// Next returns the next field, or a missing value after the last.
func (f *Fields) Next() (string, Value) {
	b := f.rest
	if len(b) == 0 {
		return "", Missing
	}
	end := nameEnd(b)
	v, n := ReadValue(Type(b[0]), b[end+1:])
	f.rest = b[end+1+n:]
	return text(b[1:end]), v
}

// nameEnd finds the zero after an element's name. Names are short, so a loop beats IndexByte.
func nameEnd(element []byte) int {
	i := 1
	for element[i] != 0 {
		i++
	}
	return i
}

// All yields each field in order.
func (d Doc) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for f := d.Fields(); len(f.rest) > 0; {
			if !yield(f.Next()) {
				return
			}
		}
	}
}

// Get returns the first field called name, or Missing. A dot in name is an ordinary letter.
func (d Doc) Get(name string) Value {
	for b := d.Fields().rest; len(b) > 0; {
		t, end := Type(b[0]), nameEnd(b)
		if text(b[1:end]) == name {
			v, _ := ReadValue(t, b[end+1:])
			return v
		}
		b = b[end+1+valueSize(t, b[end+1:]):]
	}
	return Missing
}

// Lookup follows a dotted path through objects, and through arrays by position only.
func (d Doc) Lookup(path string) Value {
	for {
		name, rest, more := strings.Cut(path, ".")
		v := d.Get(name)
		if !more {
			return v
		}
		if !v.IsContainer() {
			return Missing
		}
		d, path = v.Doc(), rest
	}
}

// First returns the first field, or a missing value if there is none.
func (d Doc) First() (string, Value) {
	f := d.Fields()
	return f.Next()
}

// IsEmpty reports whether d has no fields.
func (d Doc) IsEmpty() bool { return len(d) <= 5 }

// Len counts the fields by walking them.
func (d Doc) Len() int {
	n := 0
	for range d.All() {
		n++
	}
	return n
}

// Values returns the values of d's fields in a new slice.
func (d Doc) Values() []Value {
	var values []Value
	for _, v := range d.All() {
		values = append(values, v)
	}
	return values
}

// Clone returns a copy of d.
func (d Doc) Clone() Doc { return bytes.Clone(d) }

// Depth returns how deeply d nests: 1 if it holds no object or array.
func (d Doc) Depth() int {
	below := 0
	for _, v := range d.All() {
		if v.IsContainer() {
			below = max(below, v.Doc().Depth())
		}
	}
	return 1 + below
}
