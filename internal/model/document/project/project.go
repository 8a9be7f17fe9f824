// Package project reshapes documents: a find's projection, $project and $addFields.
//   - Fields that a document already has keep its order. New ones follow in the order of the
//     specification, and so do computed ones in an inclusion.
//   - Expressions see the document as it was given, never a part of the result.
//   - A [Projection] points into the bytes it was compiled from, and belongs to its [eval.Env].
package project

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxResultBytes bounds a result, which within a pipeline may be larger than a stored document.
const maxResultBytes = 4 * bson.MaxDocBytes

// Projection is a compiled projection.
type Projection struct {
	env  *eval.Env
	root node
	// inclusion is set if fields that the specification does not name are dropped.
	inclusion bool

	// positional is the path before .$, if there is one, and filter finds the position for it.
	positional string
	filter     *match.Filter
}

// Apply appends the projection of doc to dst, and returns that projection alone.
func (p *Projection) Apply(dst []byte, doc bson.Doc) (bson.Doc, error) {
	w := writer{Builder: bson.NewBuilder(dst), Projection: p, original: doc}
	if err := w.object(&p.root, doc, scope{positional: p.positional != ""}); err != nil {
		return nil, err
	}
	return w.Doc(), nil
}

// NeedsPosition reports whether the projection uses the positional operator $.
func (p *Projection) NeedsPosition() bool { return p.positional != "" }

// Fields returns the paths that the result depends on, unless it may depend on any.
func (p *Projection) Fields() (paths []string, wholeDoc bool) {
	if !p.inclusion {
		return nil, true
	}
	if p.positional != "" {
		paths, wholeDoc = p.filter.Fields()
	}
	p.root.visit("", func(path string, n *node) {
		// What is computed below a field is repeated for each of its elements, so all of it counts.
		if n.action == include || n.action == slice || n.action == descend && (n.computes || n.positional) {
			paths = append(paths, path)
		}
		if e, ok := n.value.(elemMatch); ok {
			paths = append(paths, e.name)
		} else if n.value != nil {
			more, whole := expr.Fields(n.value)
			paths, wholeDoc = append(paths, more...), wholeDoc || whole
		}
	})
	if wholeDoc {
		return nil, true
	}
	slices.Sort(paths)
	return slices.Compact(paths), false
}

// Metadata returns the kinds of metadata that the projection reads, such as "textScore".
func (p *Projection) Metadata() (kinds []string) {
	p.root.visit("", func(_ string, n *node) {
		if n.value != nil {
			kinds = append(kinds, expr.Metadata(n.value)...)
		}
	})
	return kinds
}

type writer struct {
	bson.Builder
	*Projection
	original bson.Doc
}

// scope is what the arrays on the way to a field mean for it.
type scope struct {
	// positional is set until the first array on the positional path has been met.
	positional bool
	// nested is set below an array that lies directly in another, which $slice does not reach.
	nested bool
}

func (w *writer) object(n *node, doc bson.Doc, in scope) error {
	var few [maxScannedChildren]bool
	met := few[:]
	if len(n.children) > len(few) {
		met = make([]bool, len(n.children))
	}
	unmet := len(n.children)
	for name, v := range doc.All() {
		i := n.find(name)
		if i < 0 && !w.inclusion {
			w.Add(name, v)
		}
		if i < 0 || met[i] && n.children[i].action != exclude || w.inclusion && n.children[i].action == compute {
			continue
		}
		if err := w.field(n.children[i], v, in); err != nil {
			return err
		}
		met[i] = true
		if unmet--; unmet == 0 && w.inclusion {
			return nil
		}
	}
	for i, child := range n.children {
		if child.computes && !met[i] {
			if err := w.field(child, bson.Missing, in); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) field(n *node, v bson.Value, in scope) (err error) {
	if in.positional = in.positional && n.positional; in.positional && v.Type == bson.TypeArray {
		return w.positionedElement(n, v)
	}
	switch {
	case n.action == exclude:
		return nil
	case n.action == compute:
		if v, err = n.value.Eval(w.original); err != nil {
			return err
		}
	case n.action == slice && v.Type == bson.TypeArray && !in.nested:
		v = n.window.of(v.Doc())
	case n.action == descend && (v.IsContainer() || n.computes):
		return w.below(n, w.Open(n.name, containerType(v)), v, in)
	case n.action == descend && w.inclusion:
		return nil
	}
	if w.Len()+v.Size() > maxResultBytes {
		return tooLarge()
	}
	w.Add(n.name, v)
	return nil
}

func tooLarge() error {
	return errcode.New(errcode.BSONObjectTooLarge, "a projected document is larger than %d bytes", maxResultBytes)
}

func containerType(v bson.Value) bson.Type {
	if v.Type == bson.TypeArray {
		return bson.TypeArray
	}
	return bson.TypeDoc
}

// below fills and closes the container opened at mark, applying n's children to v.
// A scalar gives way to an object of computed fields.
func (w *writer) below(n *node, mark int, v bson.Value, in scope) (err error) {
	switch err = w.env.Step(); {
	case err != nil:
	case w.Len() > maxResultBytes:
		err = tooLarge()
	case v.Type == bson.TypeArray:
		err = w.array(n, v.Doc(), in)
	case v.Type == bson.TypeDoc:
		err = w.object(n, v.Doc(), in)
	default:
		err = w.object(n, nil, in)
	}
	w.Close(mark)
	return err
}

func (w *writer) array(n *node, array bson.Doc, in scope) error {
	length := 0
	for _, v := range array.All() {
		switch {
		case v.IsContainer() || n.computes:
			inner := scope{nested: in.nested || v.Type == bson.TypeArray}
			if err := w.below(n, w.OpenElement(length, containerType(v)), v, inner); err != nil {
				return err
			}
		case w.inclusion:
			continue
		default:
			w.Push(length, v)
		}
		length++
	}
	return nil
}

// positionedElement writes an array cut down to the element that the filter matched.
func (w *writer) positionedElement(n *node, array bson.Value) error {
	position, _, err := w.filter.Position(w.original)
	if err != nil {
		return err
	}
	if position < 0 {
		return errcode.New(51246, "positional operator '.$' couldn't find a matching element in the array")
	}
	// The position counts the elements that are left after the rest of the projection.
	rest := writer{Builder: bson.NewBuilder(nil), Projection: w.Projection, original: w.original}
	if err := rest.field(n, array, scope{}); err != nil {
		return err
	}
	element := window{skip: position, limit: 1}.of(rest.Doc().Get(n.name).Doc())
	if element.Doc().IsEmpty() {
		return errcode.New(51247, "positional operator '.$' element mismatch")
	}
	w.Add(n.name, element)
	return nil
}
