package plan

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

// clause is a test on one path that every document in the result passes.
type clause struct {
	path string
	node *match.Node
	// element is the innermost $elemMatch that the test stands in, if any.
	element *element
	// typeBlind marks a comparison that was taken out of $expr.
	typeBlind bool
}

// element is one $elemMatch: the clauses within it hold for a single element of its array.
type element struct {
	path  string
	outer *element
	// byValue marks tests on the element itself, and not on its fields.
	byValue bool
}

// conjunction is what a filter, or one branch of an $or within it, asks of every document.
type conjunction struct {
	nodes   []*match.Node
	clauses []clause
}

func conjuncts(n *match.Node) []*match.Node {
	switch n.Op {
	case match.And:
		return n.Children
	case match.AlwaysTrue:
		return nil
	}
	return []*match.Node{n}
}

func analyze(n *match.Node) conjunction {
	c := conjunction{nodes: conjuncts(n)}
	for _, n := range c.nodes {
		c.clauses = appendClauses(c.clauses, n, nil)
	}
	return c
}

func appendClauses(list []clause, n *match.Node, within *element) []clause {
	test := n
	if n.Op == match.Not {
		test = n.Children[0]
	}
	path, ok := test.Path, test.Op.HasPath()
	if within != nil && path != "" {
		// Below $elemMatch a number is a position only in an element that is itself an array.
		path, ok = within.path+"."+path, ok && !hasNumber("."+path)
	} else if within != nil {
		path = within.path
	}
	switch {
	case n.Op == match.And:
		for _, child := range n.Children {
			list = appendClauses(list, child, within)
		}
	case n.Op == match.Expr:
		list = appendComparisons(list, n.Detail.(match.Expression).Expr)
	case n.Op == match.Or && within == nil:
		if in := asIn(n); in != nil {
			list = append(list, clause{path: in.Path, node: in})
		}
	case !ok, within != nil && test.Path == "" && !within.byValue:
	case n.Op == match.ElemMatchObject || n.Op == match.ElemMatchValue:
		if n.Path == "" {
			break // an array within an array has no keys of its own
		}
		inner := &element{path: path, outer: within, byValue: n.Op == match.ElemMatchValue}
		for _, child := range n.Children {
			list = appendClauses(list, child, inner)
		}
	default:
		list = append(list, clause{path: path, node: n, element: within})
	}
	return list
}

// asIn reads an $or of equalities on one path as the $in that gives the same bounds.
func asIn(or *match.Node) *match.Node {
	in := &match.Node{Op: match.In, Path: or.Children[0].Path}
	for _, child := range or.Children {
		if child.Op != match.Eq || child.Path != in.Path || child.Value.Type == bson.TypeRegex {
			return nil
		}
		in.Values = append(in.Values, child.Value)
	}
	return in
}

// comparisons holds what each operator of $expr asks of its left operand, and of its right.
var comparisons = map[string][2]match.Op{
	"$eq": {match.Eq, match.Eq}, "$lt": {match.Lt, match.Gt}, "$lte": {match.Lte, match.Gte},
	"$gt": {match.Gt, match.Lt}, "$gte": {match.Gte, match.Lte},
}

// appendComparisons finds where $expr compares a field with a value that is known now.
// What fails here is left for the filter to report.
func appendComparisons(list []clause, whole expr.Expr) []clause {
	for _, e := range expr.Conjuncts(whole) {
		name, left, right, _ := expr.Comparison(e)
		ops, ok := comparisons[name]
		if !ok {
			continue
		}
		path, ok := expr.FieldPath(left)
		op, other := ops[0], right
		if !ok {
			path, ok = expr.FieldPath(right)
			op, other = ops[1], left
		}
		if fields, wholeDoc := expr.Fields(other); !ok || len(fields) > 0 || wholeDoc || expr.Volatile(other) {
			continue
		}
		if v, err := other.Eval(bson.Empty); err == nil {
			list = append(list, clause{path: path, node: &match.Node{Op: op, Value: v.Clone()}, typeBlind: true})
		}
	}
	return list
}

// shareKey reports whether a document that passes two clauses has one key that shows both.
// It may not if they reach into the same array, since each can hold for a different element.
func shareKey(ix *index.Index, a, b *clause) bool {
	depth := ix.ArrayDepth(commonPath(a.path, b.path))
	if depth == 0 {
		return true
	}
	for e := a.element; e != nil && len(e.path) >= depth; e = e.outer {
		for f := b.element; f != nil; f = f.outer {
			if e == f {
				return true
			}
		}
	}
	return false
}

func commonPath(a, b string) string {
	for !index.Within(b, a) && a != "" {
		a = a[:max(strings.LastIndexByte(a, '.'), 0)]
	}
	return a
}

// needsValue reports whether a clause with these bounds fails for a document that lacks its path.
func (c *clause) needsValue(b bounds) bool {
	return c.node.Op == match.Exists || c.node.Op == match.Type || !b.keys.meets(null)
}

// implies reports whether every document that passes c also passes a partial index's filter.
func (c conjunction) implies(filter *match.Node, b bounder) bool {
	switch filter.Op {
	case match.AlwaysTrue:
		return true
	case match.And:
		return !slices.ContainsFunc(filter.Children, func(n *match.Node) bool { return !c.implies(n, b) })
	case match.Or:
		if slices.ContainsFunc(filter.Children, func(n *match.Node) bool { return c.implies(n, b) }) {
			return true
		}
		if in := asIn(filter); in != nil {
			filter = in
		}
	}
	return filter.Op.HasPath() && slices.ContainsFunc(c.clauses, func(have clause) bool {
		return have.path == filter.Path && have.implies(filter, b)
	})
}

func (c *clause) implies(filter *match.Node, b bounder) bool {
	n := c.node
	if c.typeBlind {
		return false
	}
	if c.element == nil && n.Op == filter.Op && !n.Value.IsMissing() && bson.Identical(n.Value, filter.Value) && !b.cannotCompare(n.Value) {
		return true
	}
	if filter.Op == match.Exists {
		b.foreign = false // what a collation makes equal to a string still exists
		return c.needsValue(b.of(n)) && (n.Op != match.Not || c.element == nil && !b.arrays)
	}
	have := b.of(n)
	if n.Op == match.Not || !have.exact || c.element != nil && have.keys.meets(null) {
		return false
	}
	if filter.Op == match.Type {
		return !have.keys.meets(null) && len(have.keys.and(wholeRanks(filter.Values).complement())) == 0
	}
	b.foreign = false
	want := b.of(filter)
	return want.exact && len(have.keys.and(want.keys.complement())) == 0
}

// wholeRanks returns the ranks that have no type outside a list.
func wholeRanks(types []bson.Value) intervals {
	var all, lacking []interval
	for t := range bson.TypeMaxKey {
		if t == bson.TypeMissing || t.Rank() == 0 {
			continue
		}
		if slices.ContainsFunc(types, func(v bson.Value) bool { return bson.Type(v.Int()) == t }) {
			all = append(all, rankOf(t))
		} else {
			lacking = append(lacking, rankOf(t))
		}
	}
	return unite(all).and(unite(lacking).complement())
}
