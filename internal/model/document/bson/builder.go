package bson

import (
	"encoding/binary"
	"fmt"
	"strconv"
)

// Builder appends documents to a buffer.
//
//	b := bson.NewBuilder(nil)
//	b.Add("n", bson.Int32(1))
//	tags := b.OpenArray("tags")
//	b.Push(0, bson.String("new"))
//	b.Close(tags)
//	doc := b.Doc()
type Builder struct {
	Buf   []byte
	start int
}

// NewBuilder starts a document after whatever buf holds.
func NewBuilder(buf []byte) Builder {
	if buf == nil {
		buf = make([]byte, 0, 64)
	}
	return Builder{Buf: append(buf, 0, 0, 0, 0), start: len(buf)}
}

// Add appends a field, unless v is missing. The name may not hold a zero byte.
func (b *Builder) Add(name string, v Value) {
	if v.Type != TypeMissing {
		b.Buf = v.AppendTo(append(append(append(b.Buf, byte(v.Type)), name...), 0))
	}
}

// Push appends element i of an array. A missing value becomes null.
func (b *Builder) Push(i int, v Value) {
	if v.Type == TypeMissing {
		v = Null
	}
	b.pushName(v.Type, i)
	b.Buf = v.AppendTo(b.Buf)
}

func (b *Builder) pushName(t Type, i int) {
	b.Buf = append(strconv.AppendInt(append(b.Buf, byte(t)), int64(i), 10), 0)
}

// AddAll appends every field of d.
func (b *Builder) AddAll(d Doc) { b.Buf = append(b.Buf, d.Fields().rest...) }

// Open starts a field that is an object or an array, and returns the mark to Close it with.
func (b *Builder) Open(name string, t Type) int {
	b.Buf = append(append(append(b.Buf, byte(t)), name...), 0, 0, 0, 0, 0)
	return len(b.Buf) - 4
}

// OpenDoc is Open for an object.
func (b *Builder) OpenDoc(name string) int { return b.Open(name, TypeDoc) }

// OpenArray is Open for an array.
func (b *Builder) OpenArray(name string) int { return b.Open(name, TypeArray) }

// OpenElement is Open for element i of an array.
func (b *Builder) OpenElement(i int, t Type) int {
	b.pushName(t, i)
	b.Buf = append(b.Buf, 0, 0, 0, 0)
	return len(b.Buf) - 4
}

// Close ends the object or array that was opened at mark.
func (b *Builder) Close(mark int) {
	b.Buf = append(b.Buf, 0)
	binary.LittleEndian.PutUint32(b.Buf[mark:], uint32(len(b.Buf)-mark))
}

// Len returns the size of the document so far.
func (b *Builder) Len() int { return len(b.Buf) - b.start }

// Doc ends the document and returns it. Buf then holds it, after what came before.
func (b *Builder) Doc() Doc {
	b.Close(b.start)
	return b.Buf[b.start:]
}

// ArrayOf makes an array.
func ArrayOf(values ...Value) Value {
	size := 5
	for _, v := range values {
		size += 4 + v.Size()
	}
	b := NewBuilder(make([]byte, 0, size))
	for i, v := range values {
		b.Push(i, v)
	}
	return Array(b.Doc())
}

// D makes a document from names and values in turn, for replies off the hot path.
// The values are those that [Of] takes; a missing one is left out.
func D(pairs ...any) Doc {
	b := NewBuilder(nil)
	for i := 0; i < len(pairs); i += 2 {
		b.Add(pairs[i].(string), Of(pairs[i+1]))
	}
	return b.Doc()
}

// Of converts a Go value. An int becomes an int if it fits and a nil Doc is missing.
// It panics on a type that it does not list.
func Of(x any) Value {
	switch x := x.(type) {
	case Value:
		return x
	case Doc:
		if x == nil {
			return Missing
		}
		return Document(x)
	case nil:
		return Null
	case string:
		return String(x)
	case bool:
		return Bool(x)
	case int:
		return Int(x)
	case int32:
		return Int32(x)
	case int64:
		return Int64(x)
	case float64:
		return Double(x)
	case []Value:
		return ArrayOf(x...)
	case []Doc:
		return arrayOf(x)
	case []string:
		return arrayOf(x)
	case []any:
		return arrayOf(x)
	}
	panic(fmt.Sprintf("bson: no BSON type for %T", x))
}

func arrayOf[T any](items []T) Value {
	b := NewBuilder(nil)
	for i, item := range items {
		b.Push(i, Of(item))
	}
	return Array(b.Doc())
}
