package order

import (
	"bytes"
	"math/rand/v2"
	"strings"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/index"
)

// cursor is how far one field's path has been followed.
type cursor struct {
	value bson.Value
	rest  string
	done  bool // value is the field's part of the key, even if it is an array
}

// follow moves on until the path ends or meets an array.
func (c *cursor) follow() {
	for c.rest != "" && c.value.Type == bson.TypeDoc {
		var name string
		name, c.rest, _ = strings.Cut(c.rest, ".")
		c.value = c.value.Doc().Get(name)
	}
	if c.done = c.value.Type != bson.TypeArray; c.done && (c.rest != "" || c.value.IsMissing()) {
		c.value = bson.Null
	}
}

// AppendKey appends the key that doc sorts by.
func (s *Sort) AppendKey(dst []byte, doc bson.Doc) ([]byte, error) {
	s.cursors = s.cursors[:0]
	flat := true
	for _, f := range s.Fields {
		c := cursor{value: bson.Document(doc), rest: f.Path}
		if f.Meta != "" {
			c = cursor{value: s.meta(f.Meta), done: true}
		} else {
			c.follow()
		}
		flat = flat && c.done
		s.cursors = append(s.cursors, c)
	}
	if flat {
		return s.encode(dst, s.cursors), nil
	}
	s.best = s.best[:0]
	err := s.expand(s.cursors)
	return append(dst, s.best...), err
}

func (s *Sort) meta(name string) bson.Value {
	switch name {
	case TextScore:
		return s.env.Meta.TextScore
	case GeoDistance:
		return s.env.Meta.GeoDistance
	}
	return bson.Double(rand.Float64())
}

func (s *Sort) encode(dst []byte, frame []cursor) []byte {
	for i, c := range frame {
		start := len(dst)
		if dst = bson.AppendKey(dst, c.value, s.env.Collator); s.Fields[i].Descending {
			keyenc.Invert(dst[start:])
		}
	}
	return dst
}

// expand offers every key that a frame leads to. Its unfinished cursors must be at one array,
// whose elements they then visit together.
func (s *Sort) expand(frame []cursor) error {
	var array bson.Doc
	for _, c := range frame {
		if c.done {
			continue
		}
		if array != nil && &array[0] != &c.value.Doc()[0] {
			return errcode.New(errcode.BadValue, "cannot sort with keys that are parallel arrays")
		}
		array = c.value.Doc()
	}
	if array == nil {
		s.candidate = s.encode(s.candidate[:0], frame)
		if len(s.best) == 0 || bytes.Compare(s.candidate, s.best) < 0 {
			s.best, s.candidate = s.candidate, s.best
		}
		return nil
	}
	if array.IsEmpty() {
		return s.visit(frame, bson.Undefined, false)
	}
	if positional, err := byPosition(frame, array); err != nil {
		return err
	} else if positional {
		return s.visit(frame, bson.Missing, true)
	}
	for _, element := range array.All() {
		if err := s.visit(frame, element, false); err != nil {
			return err
		}
	}
	return nil
}

// byPosition reports whether some unfinished path goes on with a position that array has.
func byPosition(frame []cursor, array bson.Doc) (found bool, _ error) {
	for _, c := range frame {
		if c.done {
			continue
		}
		name, _, _ := strings.Cut(c.rest, ".")
		element, err := index.AtPosition(array, name)
		if err != nil {
			return false, err
		}
		found = found || !element.IsMissing()
	}
	return found, nil
}

func position(array bson.Doc, path string) bson.Value {
	if path == "" || path[0] < '0' || path[0] > '9' {
		return bson.Missing
	}
	name, _, _ := strings.Cut(path, ".")
	return array.Get(name)
}

// visit expands a copy of frame whose unfinished cursors have moved to element. If positional,
// only those that name a position move, each to its own element.
func (s *Sort) visit(frame []cursor, element bson.Value, positional bool) error {
	if err := s.env.Step(); err != nil {
		return err
	}
	base := len(s.cursors)
	s.cursors = append(s.cursors, frame...)
	next := s.cursors[base:]
	for i := range next {
		switch c := &next[i]; {
		case c.done:
		case positional:
			if at := position(c.value.Doc(), c.rest); !at.IsMissing() {
				_, c.rest, _ = strings.Cut(c.rest, ".")
				if c.value, c.done = at, c.rest == ""; !c.done {
					c.follow()
				}
			}
		case c.rest == "":
			c.value, c.done = element, true
		case element.Type == bson.TypeDoc:
			c.value = element
			c.follow()
		default:
			c.value, c.done = bson.Null, true
		}
	}
	err := s.expand(next)
	s.cursors = s.cursors[:base]
	return err
}
