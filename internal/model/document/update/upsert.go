package update

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/match"
)

// Upsert returns the document to insert when nothing passes filter: the update applied to
// the fields that the filter fixes, with a new _id if neither gives one.
func (u *Update) Upsert(filter *match.Filter) (bson.Doc, error) {
	seed := Update{env: u.env, growth: len(filter.Source)}
	if !neverMatches(filter.Root) { // MongoDB simplifies such a filter to one that fixes nothing
		if err := u.collectEqualities(&seed.root, filter.Root); err != nil {
			return nil, err
		}
	}
	seed.root.sortAll()
	doc, err := seed.apply(nil, nil, -1, true)
	if err != nil {
		return nil, err
	}
	if doc, err = u.apply(nil, doc, -1, true); err != nil {
		return nil, err
	}
	id := doc.Get("_id")
	if id.IsMissing() {
		id = bson.NewOID()
	}
	if err := checkID(id); err != nil {
		return nil, err
	}
	if first, _ := doc.First(); first != "_id" {
		b := bson.NewBuilder(make([]byte, 0, len(doc)+len("._id.")+id.Size()))
		b.Add("_id", id)
		for name, v := range doc.All() {
			if name != "_id" {
				b.Add(name, v)
			}
		}
		doc = b.Doc()
	}
	return doc, checkSize(len(doc), 17420, "Document to upsert")
}

func neverMatches(n *match.Node) bool {
	switch n.Op {
	case match.And, match.ElemMatchObject, match.ElemMatchValue:
		return slices.ContainsFunc(n.Children, neverMatches)
	case match.Or:
		return !slices.ContainsFunc(n.Children, func(child *match.Node) bool { return !neverMatches(child) })
	}
	return n.Op == match.AlwaysFalse || n.Op == match.In && len(n.Values) == 0
}

// collectEqualities adds to root a leaf that sets each field that n fixes. A replacement
// takes only the _id.
func (u *Update) collectEqualities(root *node, n *match.Node) error {
	switch n.Op {
	case match.Expr:
		return errcode.New(errcode.QueryFeatureNotAllowed, "$expr is not allowed in the query predicate for an upsert")
	case match.And:
		for _, child := range n.Children {
			if err := u.collectEqualities(root, child); err != nil {
				return err
			}
		}
		return nil
	}
	path, v := u.equality(n)
	switch {
	case v.IsMissing():
		return nil
	case u.IsReplacement() && strings.HasPrefix(path, "_id."):
		return errcode.New(errcode.NotExactValueField, "a replacement's upsert needs the whole _id, not '%s'", path)
	case u.IsReplacement() && path != "_id":
		return nil
	case path == "":
		return errcode.New(errcode.IllegalOperation, "an upsert cannot set a field with no name")
	}
	leaf := root.insert(path, func(name string) node { return node{name: name} })
	if leaf == nil {
		return errcode.New(errcode.NotSingleValueField, "cannot infer query fields to set, path '%s' is matched twice", path)
	}
	leaf.modify, leaf.operand, leaf.path = set, v, path
	return nil
}

// equality returns the one value that n allows at a path, or a missing value.
func (u *Update) equality(n *match.Node) (string, bson.Value) {
	switch {
	case n.Op == match.Eq:
		return n.Path, n.Value
	case n.Op == match.In && len(n.Values) == 1 && n.Values[0].Type != bson.TypeRegex:
		return n.Path, n.Values[0]
	case n.Op == match.Or:
		path, v := u.equality(n.Children[0])
		differs := func(child *match.Node) bool {
			otherPath, other := u.equality(child)
			return otherPath != path || bson.Compare(v, other, u.env.Collator) != 0
		}
		if !slices.ContainsFunc(n.Children[1:], differs) {
			return path, v
		}
	}
	return "", bson.Missing
}
