package update

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxPadding is MongoDB's limit on the nulls that setting one far element may add to an array.
const maxPadding = 1_500_000

// writer copies a document, applying a tree of nodes on the way.
type writer struct {
	bson.Builder
	env       *eval.Env
	original  bson.Doc
	position  int
	inserting bool

	wroteDollarField bool
	// wrapped is a buffer for the document in which a filter sees an array's element.
	wrapped []byte
}

// place describes the object or array that holds a field.
type place struct {
	// depth is 0 for the document itself.
	depth int
	// inArray is set if the path so far passes through an array.
	inArray bool
	// blocker is the type of the value, if any, that keeps the path from being created.
	blocker bson.Type
}

// firstError keeps the failure that MongoDB would meet first. It applies a node's children
// in their order, while a writer meets them in the document's.
type firstError struct {
	err   error
	child int
}

func (f *firstError) precedes(child int) bool { return f.err != nil && f.child <= child }

func (f *firstError) note(child int, err error) {
	if err != nil {
		f.err, f.child = err, child
	}
}

// field writes the new version of one field, or nothing if there is to be none.
func (w *writer) field(n *node, name string, old bson.Value, at place) error {
	if err := w.env.Step(); err != nil {
		return err
	}
	start := len(w.Buf)
	var err error
	if n.modify != nil {
		err = w.leaf(n, name, old, at)
	} else {
		err = w.branch(n, name, old, at)
	}
	if err == nil && at.depth == 0 {
		err = w.checkTopLevel(n, old, w.Buf[start:])
	}
	if err == nil && w.Len() > bson.MaxInternalDocBytes {
		err = tooLarge()
	}
	if err != nil {
		w.Buf = w.Buf[:start]
	}
	return err
}

func (w *writer) checkTopLevel(n *node, old bson.Value, written []byte) error {
	if n.name != "_id" && !strings.HasPrefix(n.name, "$") {
		return nil
	}
	v := bson.Missing
	if len(written) > 0 {
		v, _ = bson.ReadValue(bson.Type(written[0]), written[len(n.name)+2:])
	}
	switch {
	case bson.Identical(old, v):
	case n.name == "_id" && !old.IsMissing():
		return changedID(n.anyPath())
	case n.name != "_id" && !w.inserting && !v.IsMissing() && (n.modify != nil || old.IsMissing()):
		w.wroteDollarField = true
	}
	return nil
}

func (w *writer) leaf(n *node, name string, old bson.Value, at place) error {
	v, err := n.modify(w, n, old, at)
	switch {
	case err != nil || v.IsMissing():
		return err
	case at.blocker != bson.TypeMissing:
		return errcode.New(errcode.PathNotViable, "Cannot create field '%s' in element of type %v", n.path, at.blocker)
	case at.depth >= bson.MaxStoredDepth || v.IsContainer() && at.depth+v.Doc().Depth() >= bson.MaxStoredDepth:
		return tooDeep()
	}
	w.Add(name, v)
	return nil
}

func (w *writer) branch(n *node, name string, old bson.Value, at place) error {
	at.depth++
	if n.selectsElements() && old.Type != bson.TypeArray {
		if old.IsMissing() {
			return badValue("The path '%s' must exist in the document in order to apply array updates.", n.anyPath())
		}
		return badValue("Cannot apply array updates to non-array element %s: %v", name, old)
	}
	n, err := w.resolvePosition(n)
	if err != nil {
		return err
	}
	if !old.IsContainer() && !old.IsMissing() {
		// Nothing can be written below a scalar. The children only get to say if they mind.
		at.blocker = old.Type
		w.Add(name, old)
		return w.object(n, nil, at)
	}
	start := len(w.Buf)
	mark := w.Open(name, cmp.Or(old.Type, bson.TypeDoc))
	switch {
	case n.selectsElements():
		at.inArray = true
		err = w.selectedElements(n, old.Doc(), at)
	case old.Type == bson.TypeArray:
		at.inArray = true
		err = w.numberedElements(n, old.Doc(), at)
	default:
		err = w.object(n, old.Doc(), at)
	}
	if w.Close(mark); old.IsMissing() && bson.Doc(w.Buf[mark:]).IsEmpty() {
		w.Buf = w.Buf[:start]
	}
	return err
}

// resolvePosition returns n with its $ child, if it has one, named by number.
func (w *writer) resolvePosition(n *node) (*node, error) {
	i := n.find("$")
	if i < 0 || n.children[i].kind != positional {
		return n, nil
	}
	if w.position < 0 {
		return nil, badValue("The positional operator did not find the match needed from the query.")
	}
	numbered := *n.children[i]
	numbered.name, numbered.kind = strconv.Itoa(w.position), named
	others := &node{children: slices.Delete(slices.Clone(n.children), i, i+1)}
	return merge(others, &node{children: []*node{&numbered}})
}

// object writes the fields of doc, and then the new ones.
func (w *writer) object(n *node, doc bson.Doc, at place) error {
	var few [maxScannedChildren]bool
	met := few[:]
	if len(n.children) > len(few) {
		met = make([]bool, len(n.children))
	}
	var first firstError
	for name, v := range doc.All() {
		if i := n.find(name); i < 0 || met[i] {
			w.Add(name, v)
		} else if met[i] = true; !first.precedes(i) {
			first.note(i, w.field(n.children[i], name, v, at))
		}
	}
	for i, child := range n.children {
		if !met[i] && !first.precedes(i) {
			first.note(i, w.field(child, child.name, bson.Missing, at))
		}
	}
	return first.err
}

// element is field for an existing element of an array, which leaves a null when it is removed.
func (w *writer) element(n *node, name string, old bson.Value, at place) error {
	start := len(w.Buf)
	err := w.field(n, name, old, at)
	if len(w.Buf) == start {
		w.Add(name, bson.Null)
	}
	return err
}

// numberedElements writes an array whose elements are named by number.
func (w *writer) numberedElements(n *node, array bson.Doc, at place) error {
	type target struct{ index, child int }
	targets := make([]target, 0, maxScannedChildren)
	var first firstError
	for i, child := range n.children {
		if index, err := strconv.Atoi(child.name); err == nil && isDigits(child.name) {
			targets = append(targets, target{index, i})
		} else if !first.precedes(i) {
			first.note(i, w.field(child, child.name, bson.Missing, place{at.depth, true, bson.TypeArray}))
		}
	}
	slices.SortStableFunc(targets, func(a, b target) int { return cmp.Compare(a.index, b.index) })

	rest, length := array.Fields(), 0
	copyBefore := func(index int) {
		for ; length < index; length++ {
			name, v := rest.Next()
			if v.IsMissing() {
				return
			}
			w.Add(name, v)
		}
	}
	for _, t := range targets {
		if first.precedes(t.child) {
			continue
		}
		child := n.children[t.child]
		if t.index < length { // one index in two spellings, such as 1 and 01
			return errcode.New(errcode.ConflictingUpdateOperators, "Update created a conflict at '%s'", child.anyPath())
		}
		copyBefore(t.index)
		if name, old := rest.Next(); !old.IsMissing() {
			first.note(t.child, w.element(child, name, old, at))
			length++
		} else {
			first.note(t.child, w.extend(child, &length, t.index, at))
		}
	}
	copyBefore(len(array))
	return first.err
}

// extend writes element index past the end of an array, after nulls, if n creates one.
func (w *writer) extend(n *node, length *int, index int, at place) error {
	start := len(w.Buf)
	if err := w.field(n, strconv.Itoa(index), bson.Missing, at); err != nil || len(w.Buf) == start {
		return err
	}
	if index-*length > maxPadding {
		return errcode.New(errcode.CannotBackfillArray, "can't backfill more than %d elements", maxPadding)
	}
	element := slices.Clone(w.Buf[start:])
	for w.Buf = w.Buf[:start]; *length < index; *length++ {
		if w.Push(*length, bson.Null); w.Len() > bson.MaxInternalDocBytes {
			return tooLarge()
		}
	}
	w.Buf = append(w.Buf, element...)
	*length++
	return nil
}

// selectedElements writes an array, applying to each element the $[] parts that select it.
func (w *writer) selectedElements(n *node, array bson.Doc, at place) error {
	for name, v := range array.All() {
		selected, err := w.selection(n, v)
		if err != nil {
			return err
		}
		if selected == nil {
			w.Add(name, v)
		} else if err := w.element(selected, name, v, at); err != nil {
			return err
		}
	}
	return nil
}

// selection merges the children of n that select an element. It is nil if none does.
func (w *writer) selection(n *node, element bson.Value) (selected *node, err error) {
	for _, child := range n.children {
		ok := child.filter == nil
		if !ok {
			if ok, err = w.passes(child.filter, identifier(child.name), element); err != nil {
				return nil, err
			}
		}
		if ok && selected == nil {
			selected = child
		} else if ok {
			if selected, err = merge(selected, child); err != nil {
				return nil, err
			}
		}
	}
	return selected, nil
}

// passes reports whether the document {name: v} passes a filter.
func (w *writer) passes(filter *match.Filter, name string, v bson.Value) (bool, error) {
	if err := w.env.Step(); err != nil {
		return false, err
	}
	b := bson.NewBuilder(w.wrapped[:0])
	b.Add(name, v)
	w.wrapped = b.Doc()
	return filter.Matches(w.wrapped)
}
