package mongo

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document/bson"
)

// maxShapedElements bounds the work on an array whose elements all have one shape.
const maxShapedElements = 100

// describe implements [meter.Describe].
func (r *request) describe() (shape string, tables []auth.Name) {
	if r.command == nil {
		return meter.Unknown, nil
	}
	body, sequences, prefix := r.body, r.sequences, ""
	if r.origin != nil {
		body, prefix = r.origin, "getMore of "
	} else if name, inner := body.First(); name == "explain" && inner.Type == bson.TypeDoc {
		body, prefix = inner.Doc(), "explain "
	}
	s := shaper(prefix + "{")
	name, value := body.First()
	// The value of a command such as createUser is a value like any other.
	if c := r.server.commands[name]; c != nil && (c.is(onCollection) || c.is(reads)) && value.IsText() {
		tables = []auth.Name{auth.Collection(r.db, value.Text())}
		s.field(name)
		s = fmt.Appendf(s, "%.300q", value.Text())
	}
	for field, v := range body.All() {
		if _, generic := genericFields[field]; !generic && (field != name || tables == nil) && s.field(field) {
			s.argument(field, v)
		}
	}
	for _, sequence := range sequences {
		if name := string(sequence.name); s.field(name) && name == "documents" {
			s = fmt.Appendf(s, "(%d)", len(sequence.docs))
		} else {
			s.list(func(yield func(string, bson.Value) bool) {
				for i := 0; i < len(sequence.docs) && yield("", bson.Document(sequence.docs[i])); i++ {
				}
			})
		}
	}
	return string(s) + "}", tables
}

// shaper writes documents with the names of their fields, and none of their values. It stops once it is full.
type shaper []byte

func (s *shaper) full() bool { return len(*s) > meter.MaxShapeBytes }

func (s *shaper) separate() {
	if last := (*s)[len(*s)-1]; last != '{' && last != '[' {
		*s = append(*s, ", "...)
	}
}

// field writes a name, and reports whether there was room.
func (s *shaper) field(name string) bool {
	if s.full() {
		return false
	}
	s.separate()
	*s = fmt.Appendf(*s, "%.100s: ", name)
	return true
}

// argument gives only the number of the documents to insert, and keeps the directions of a sort.
func (s *shaper) argument(name string, v bson.Value) {
	if name == "documents" && v.Type == bson.TypeArray {
		*s = fmt.Appendf(*s, "(%d)", v.Doc().Len())
	} else {
		s.value(v, name == "sort")
	}
}

func (s *shaper) value(v bson.Value, sorts bool) {
	switch v.Type {
	case bson.TypeDoc:
		*s = append(*s, '{')
		first, _ := v.Doc().First()
		for name, inner := range v.Doc().All() {
			if !s.field(name) {
				break
			}
			if direction, whole := inner.ExactInt(); sorts && whole && (direction == 1 || direction == -1) {
				*s = strconv.AppendInt(*s, direction, 10)
			} else if first == "insert" && name == "document" { // an operation of bulkWrite
				*s = append(*s, meter.Value...)
			} else {
				s.value(inner, name == "$sort")
			}
		}
		*s = append(*s, '}')
	case bson.TypeArray:
		s.list(v.Doc().All())
	default:
		*s = append(*s, meter.Value...)
	}
}

// list writes a run of elements that have the same shape once.
func (s *shaper) list(elements func(yield func(string, bson.Value) bool)) {
	*s = append(*s, '[')
	var last []byte
	count, marked := 0, false
	for _, v := range elements {
		end := len(*s)
		if count++; count > maxShapedElements || s.full() {
			break
		}
		s.separate()
		start := len(*s)
		if s.value(v, false); !bytes.Equal((*s)[start:], last) {
			last, marked = (*s)[start:], false
		} else if *s = (*s)[:end]; !marked {
			*s, marked = append(*s, ", "+meter.More...), true
		}
	}
	*s = append(*s, ']')
}
