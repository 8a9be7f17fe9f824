package project

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxScannedChildren is how many children a node may have before it keeps a map of them.
const maxScannedChildren = 16

type action uint8

const (
	descend action = iota
	include
	exclude
	compute
	slice
)

// node is one part of the paths that a projection names.
type node struct {
	name   string
	action action
	value  expr.Expr // for compute
	window window    // for slice

	// computes and positional are set in a leaf of that kind, and in every node above it.
	computes, positional bool

	children []*node
	byName   map[string]int
}

// find returns the index of the child called name, or -1.
func (n *node) find(name string) int {
	if n.byName == nil {
		return slices.IndexFunc(n.children, func(child *node) bool { return child.name == name })
	}
	return n.byName[name] - 1
}

func (n *node) add(child *node) {
	if n.children = append(n.children, child); len(n.children) <= maxScannedChildren {
		return
	}
	if n.byName == nil {
		n.byName = map[string]int{}
	}
	for i := len(n.byName); i < len(n.children); i++ {
		n.byName[n.children[i].name] = i + 1
	}
}

// visit calls f with each node below n and its path.
func (n *node) visit(prefix string, f func(path string, n *node)) {
	for _, child := range n.children {
		f(prefix+child.name, child)
		if child.action == descend {
			child.visit(prefix+child.name+".", f)
		}
	}
}

// window is the elements that $slice keeps. A negative skip counts from the end.
type window struct{ skip, limit int }

func (w window) of(array bson.Doc) bson.Value {
	if w.skip < 0 {
		w.skip = max(array.Len()+w.skip, 0)
	}
	b := bson.NewBuilder(nil)
	i := -w.skip
	for _, v := range array.All() {
		if i >= w.limit {
			break
		}
		if i >= 0 {
			b.Push(i, v)
		}
		i++
	}
	return bson.Array(b.Doc())
}

// elemMatch computes an array of the first element that passes a filter on one field.
type elemMatch struct {
	name   string
	filter *match.Filter
}

func (e elemMatch) Eval(doc bson.Doc) (bson.Value, error) {
	position, ok, err := e.filter.Position(doc)
	if !ok {
		return bson.Missing, err
	}
	return window{skip: position, limit: 1}.of(doc.Get(e.name).Doc()), nil
}
