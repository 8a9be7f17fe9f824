package update

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxScannedChildren is how many children a node may have before it keeps a map of them.
const maxScannedChildren = 8

// node is one part of the paths that an update names. A leaf changes the field there.
type node struct {
	name string
	kind partKind
	// filter picks the elements that a $[name] part stands for.
	filter *match.Filter

	// children are in the order in which MongoDB applies them, which is that of new fields.
	children []*node
	index    map[string]int

	// modify is set in a leaf alone.
	modify  modifier
	operand bson.Value
	path    string
}

type partKind uint8

const (
	named      partKind = iota
	positional          // $
	elements            // $[] or $[name]
)

// modifier returns a field's new value, given its old one. Either is missing if the field
// is not there.
type modifier func(w *writer, leaf *node, old bson.Value, at place) (bson.Value, error)

// find returns the index of the child called name, or -1.
func (n *node) find(name string) int {
	if n.index != nil {
		if i, ok := n.index[name]; ok {
			return i
		}
		return -1
	}
	for i, child := range n.children {
		if child.name == name {
			return i
		}
	}
	return -1
}

func (n *node) add(child *node) {
	n.children = append(n.children, child)
	if n.index != nil {
		n.index[child.name] = len(n.children) - 1
	} else {
		n.reindex()
	}
}

func (n *node) reindex() {
	if len(n.children) > maxScannedChildren {
		n.index = make(map[string]int, len(n.children))
		for i, child := range n.children {
			n.index[child.name] = i
		}
	}
}

// selectsElements reports whether n's children are $[] parts. Either all are or none is.
func (n *node) selectsElements() bool { return len(n.children) > 0 && n.children[0].kind == elements }

// insert returns a new leaf at a dotted path below n, or nil if another path is in its way.
// Part makes the node for one part of the path.
func (n *node) insert(path string, part func(name string) node) *node {
	for more := true; more; {
		var name string
		name, path, more = strings.Cut(path, ".")
		if n.modify != nil {
			return nil
		}
		if i := n.find(name); i >= 0 {
			if n = n.children[i]; !more {
				return nil
			}
			continue
		}
		child := part(name)
		if len(n.children) > 0 && n.selectsElements() != (child.kind == elements) {
			return nil
		}
		n.add(&child)
		n = &child
	}
	return n
}

func (n *node) sortChildren() {
	slices.SortFunc(n.children, func(a, b *node) int { return compareNames(a.name, b.name) })
	n.reindex()
}

func (n *node) sortAll() {
	n.sortChildren()
	for _, child := range n.children {
		child.sortAll()
	}
}

// compareNames orders two numbers by value, and any other names as bytes.
func compareNames(a, b string) int {
	if len(a) != len(b) && isDigits(a) && isDigits(b) && a[0] != '0' && b[0] != '0' {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}

func isDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool { return c < '0' || c > '9' })
}

// merge joins two nodes that turned out to stand for one field. It changes neither.
func merge(a, b *node) (*node, error) {
	if a.modify != nil || b.modify != nil || a.selectsElements() != b.selectsElements() {
		return nil, errcode.New(errcode.ConflictingUpdateOperators, "Update created a conflict at '%s'", a.anyPath())
	}
	merged := &node{name: a.name, kind: a.kind, filter: a.filter, children: slices.Clone(a.children)}
	for _, child := range b.children {
		var err error
		if i := a.find(child.name); i < 0 {
			merged.children = append(merged.children, child)
		} else if merged.children[i], err = merge(a.children[i], child); err != nil {
			return nil, err
		}
	}
	merged.sortChildren()
	return merged, nil
}

// anyPath returns one of the paths that pass through n, for an error message.
func (n *node) anyPath() string {
	for len(n.children) > 0 {
		n = n.children[0]
	}
	return n.path
}
