package index

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// cursor is how far the path of one field has been followed into a document.
type cursor struct {
	value bson.Value
	rest  string // what is left of the path
	open  bool   // value is an array whose elements are still to be visited
	// ahead means that the cursor has gone on by position while others still visit that array.
	ahead bool
}

// walk adds the entries of a document. Fields that pass through one array take their values
// from each element together, as a unique index and $elemMatch need.
func (e *Entries) walk(doc bson.Doc) error {
	e.cursors = e.cursors[:0]
	for i, f := range e.index.Fields {
		var c cursor
		if f.Kind == Ordered {
			c = cursor{value: bson.Document(doc), rest: f.Path}
			e.follow(&c, i)
		}
		e.cursors = append(e.cursors, c)
	}
	return e.expand(e.cursors)
}

// follow moves a cursor on until its path ends or meets an array.
func (e *Entries) follow(c *cursor, field int) {
	for {
		name, rest, _ := strings.Cut(c.rest, ".")
		switch {
		case c.value.Type == bson.TypeArray:
			path := e.index.Fields[field].Path
			e.sawArray(strings.TrimSuffix(path[:len(path)-len(c.rest)], "."))
			c.open = true
			return
		case c.rest == "":
			return
		case c.value.Type == bson.TypeDoc:
			c.value, c.rest = c.value.Doc().Get(name), rest
		default:
			*c = cursor{}
			return
		}
	}
}

// takePositions moves on the open cursors that name a position in their array, and reports
// whether that leaves any to visit its elements.
func (e *Entries) takePositions(frame []cursor) (visiting bool, err error) {
	for i := range frame {
		c := &frame[i]
		if !c.open {
			continue
		}
		name, rest, _ := strings.Cut(c.rest, ".")
		element, err := AtPosition(c.value.Doc(), name)
		if err != nil {
			return false, err
		}
		if element.IsMissing() {
			visiting = true
			continue
		}
		*c = cursor{value: element, rest: rest, ahead: true}
		e.follow(c, i)
	}
	return visiting, nil
}

// AtPosition returns the element of an array that a name in a path stands for, if any.
// It fails if the name is also that of a field in an element.
func AtPosition(array bson.Doc, name string) (bson.Value, error) {
	if name == "" || name[0] < '0' || name[0] > '9' {
		return bson.Missing, nil
	}
	found := array.Get(name)
	if found.IsMissing() {
		return found, nil
	}
	for _, element := range array.All() {
		if element.Type == bson.TypeDoc && !element.Doc().Get(name).IsMissing() {
			return found, errcode.New(16746,
				"Ambiguous field name found in array: '%s' is both a position and a field of an element", name)
		}
	}
	return found, nil
}

// expand adds every entry that a frame of cursors leads to.
func (e *Entries) expand(frame []cursor) error {
	first := slices.IndexFunc(frame, func(c cursor) bool { return c.open })
	if first < 0 {
		if e.index.Sparse && e.index.deriver == nil && !slices.ContainsFunc(frame, isPresent) {
			return nil
		}
		e.key = e.key[:0]
		return e.combine(frame, 0, nil)
	}
	array := frame[first].value.Doc()
	for i, c := range frame {
		if c.open && &c.value.Doc()[0] != &array[0] {
			return errcode.New(errcode.CannotIndexParallelArrays,
				"cannot index parallel arrays [%s] [%s]", e.index.Fields[i].Path, e.index.Fields[first].Path)
		}
	}
	visiting, err := e.takePositions(frame)
	if err != nil {
		return err
	}
	if !visiting || array.IsEmpty() {
		return e.visit(frame, bson.Undefined)
	}
	for _, element := range array.All() {
		if err := e.visit(frame, element); err != nil {
			return err
		}
	}
	return nil
}

func isPresent(c cursor) bool { return !c.value.IsMissing() }

// visit expands a copy of frame whose open cursors have moved into one element of their array.
func (e *Entries) visit(frame []cursor, element bson.Value) error {
	base := len(e.cursors)
	e.cursors = append(e.cursors, frame...)
	next := e.cursors[base:]
	for i := range next {
		switch c := &next[i]; {
		case c.ahead:
			c.ahead = false
		case !c.open:
		case c.rest == "":
			*c = cursor{value: element}
		case element.Type == bson.TypeDoc:
			*c = cursor{value: element, rest: c.rest}
			e.follow(c, i)
		default:
			*c = cursor{}
		}
	}
	err := e.expand(next)
	e.cursors = e.cursors[:base]
	return err
}

// scalarAt returns the value at path, or false if there is an array at it or on the way.
func scalarAt(doc bson.Doc, path string) (v bson.Value, flat bool) {
	v = bson.Document(doc)
	for name := range strings.SplitSeq(path, ".") {
		if v.Type != bson.TypeDoc {
			return bson.Missing, true
		}
		if v = v.Doc().Get(name); v.Type == bson.TypeArray {
			return v, false
		}
	}
	return v, true
}
