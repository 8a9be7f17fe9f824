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
	// ahead means that the cursor has gone on by position while others still visit that array.
	ahead bool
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
	visiting, err := takePositions(frame)
	if err != nil {
		return err
	}
	if !visiting || array.IsEmpty() {
		return s.visit(frame, bson.Undefined)
	}
	for _, element := range array.All() {
		if err := s.visit(frame, element); err != nil {
			return err
		}
	}
	return nil
}

// takePositions moves on the unfinished cursors that name a position in their array, and reports
// whether that leaves any to visit its elements. An array that ends such a path counts whole.
func takePositions(frame []cursor) (visiting bool, _ error) {
	for i := range frame {
		c := &frame[i]
		if c.done {
			continue
		}
		name, rest, _ := strings.Cut(c.rest, ".")
		switch element, err := index.AtPosition(c.value.Doc(), name); {
		case err != nil:
			return false, err
		case element.IsMissing():
			visiting = true
		case rest != "":
			*c = cursor{value: element, rest: rest, ahead: true}
			c.follow()
		case element.Type == bson.TypeArray && element.Doc().IsEmpty():
			*c = cursor{value: bson.Undefined, done: true}
		default:
			*c = cursor{value: element, done: true}
		}
	}
	return visiting, nil
}

// visit expands a copy of frame whose unfinished cursors have moved to element.
func (s *Sort) visit(frame []cursor, element bson.Value) error {
	if err := s.env.Step(); err != nil {
		return err
	}
	base := len(s.cursors)
	s.cursors = append(s.cursors, frame...)
	next := s.cursors[base:]
	for i := range next {
		switch c := &next[i]; {
		case c.done:
		case c.ahead:
			c.ahead = false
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
