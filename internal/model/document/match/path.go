package match

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
)

// walker visits the values at a dotted path until one passes its node.
//   - A path that ends early, at a field that is absent or holds a scalar, yields one missing value.
//   - At an array the path goes on in each element that is an object, and also in the element
//     that its next part numbers. Other elements yield nothing, not even a missing value.
//   - An array at the end of the path yields its elements and then itself, unless it was
//     reached by number.
//
// Each method also returns the index of the matching element in the outermost array that was
// searched, or noPosition.
type walker struct {
	node *Node
	// seen, if set, collects the values, an array only if it gave no elements, and lets none pass.
	seen *[]bson.Value
}

func (w walker) field(doc bson.Doc, path string) (position int, ok bool, err error) {
	for {
		name, rest, more := strings.Cut(path, ".")
		switch v := doc.Get(name); {
		case v.Type == bson.TypeArray && rest == "":
			return w.finalArray(v)
		case !more:
			return w.test(v)
		case v.Type == bson.TypeArray:
			return w.array(v.Doc(), rest)
		case v.Type == bson.TypeDoc:
			doc, path = v.Doc(), rest
		default:
			return w.test(bson.Missing)
		}
	}
}

func (w walker) test(v bson.Value) (position int, ok bool, err error) {
	switch {
	case w.seen != nil:
		if !v.IsMissing() {
			*w.seen = append(*w.seen, v)
		}
	case w.node.Op == ElemMatchObject || w.node.Op == ElemMatchValue:
		return w.node.findElement(v)
	default:
		ok, err = w.node.MatchesValue(v)
	}
	return noPosition, ok, err
}

func (w walker) finalArray(array bson.Value) (position int, ok bool, err error) {
	if ops[w.node.Op].subject == onValues {
		for _, element := range array.Doc().All() {
			if err := w.node.env.Step(); err != nil {
				return noPosition, false, err
			}
			if _, ok, err := w.test(element); ok || err != nil {
				return position, ok, err
			}
			position++
		}
		if w.seen != nil && position > 0 {
			return noPosition, false, nil
		}
	}
	return w.test(array)
}

func (w walker) array(array bson.Doc, path string) (position int, ok bool, err error) {
	part, rest, more := strings.Cut(path, ".")
	for index, element := range array.All() {
		if err := w.node.env.Step(); err != nil {
			return noPosition, false, err
		}
		if element.Type == bson.TypeDoc {
			if _, ok, err := w.field(element.Doc(), path); ok || err != nil {
				return position, ok, err
			}
		}
		if index == part {
			inner := noPosition
			switch {
			case !more:
				inner, ok, err = w.test(element)
			case element.Type == bson.TypeDoc:
				inner, ok, err = w.field(element.Doc(), rest)
			case element.Type == bson.TypeArray:
				inner, ok, err = w.array(element.Doc(), rest)
			}
			if ok || err != nil {
				return inner, ok, err
			}
		}
		position++
	}
	return noPosition, false, nil
}
