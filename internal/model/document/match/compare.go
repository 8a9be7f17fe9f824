package match

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
)

func init() {
	for _, op := range []Op{Eq, Lt, Lte, Gt, Gte} {
		pathOperators[op.String()] = func(p parser, o operand) (*Node, error) { return p.compared(op, o) }
	}
	pathOperators["$ne"] = parser.notEqual
	pathOperators["$in"] = parser.in
	pathOperators["$nin"] = func(p parser, o operand) (*Node, error) { return p.negate(p.in(o)) }
}

func (p parser) compared(op Op, o operand) (*Node, error) {
	switch {
	case o.value.Type == bson.TypeUndefined:
		return nil, badValue("cannot compare to undefined")
	case o.value.Type == bson.TypeRegex && op != Eq:
		return nil, badValue("%s on field '%s' cannot take a regex", o.name, o.path)
	}
	return p.node(op, o, nil), nil
}

func (p parser) notEqual(o operand) (*Node, error) {
	if o.value.Type == bson.TypeRegex {
		return nil, badValue("Can't have regex as arg to $ne.")
	}
	return p.negate(p.compared(Eq, o))
}

// compare decides Eq, Lt, Lte, Gt and Gte. Only values of one rank compare, except that
// a missing value equals null and that MinKey and MaxKey bound every rank.
func (n *Node) compare(v bson.Value) bool {
	var order int
	switch {
	case v.Type.Rank() == n.Value.Type.Rank():
		order = bson.Compare(v, n.Value, n.env.Collator)
		if order != 0 && (v.IsNaN() || n.Value.IsNaN()) {
			return false
		}
	case n.Value.Type == bson.TypeNull && v.IsMissing():
		order = 0
	case n.Value.Type == bson.TypeMinKey:
		order = 1
	case n.Value.Type == bson.TypeMaxKey:
		order = -1
	default:
		return false
	}
	switch {
	case order < 0:
		return n.Op == Lt || n.Op == Lte
	case order > 0:
		return n.Op == Gt || n.Op == Gte
	}
	return n.Op != Lt && n.Op != Gt
}

func (p parser) in(o operand) (*Node, error) {
	if o.value.Type != bson.TypeArray {
		return nil, badValue("%s needs an array", o.name)
	}
	n := p.node(In, o, nil)
	n.Values = make([]bson.Value, 0, o.value.Doc().Len())
	var patterns []*Node
	for _, v := range o.value.Doc().All() {
		switch {
		case isOperators(v):
			return nil, badValue("cannot nest $ under %s", o.name)
		case v.Type == bson.TypeUndefined:
			return nil, badValue("%s cannot hold undefined", o.name)
		case v.Type == bson.TypeRegex:
			pattern, err := p.regexNode(o.path, v)
			if err != nil {
				return nil, err
			}
			patterns = append(patterns, pattern)
		}
		n.Values = append(n.Values, v)
	}
	slices.SortStableFunc(n.Values, n.order)
	n.Values = slices.CompactFunc(n.Values, func(a, b bson.Value) bool { return n.order(a, b) == 0 })
	if patterns != nil {
		n.Detail = testFunc(p.logical(Or, patterns...).MatchesValue)
	}
	return n, nil
}

func (n *Node) order(a, b bson.Value) int { return bson.Compare(a, b, n.env.Collator) }

// contains decides In.
func (n *Node) contains(v bson.Value) (bool, error) {
	if v.IsMissing() {
		v = bson.Null
	}
	if _, found := slices.BinarySearchFunc(n.Values, v, n.order); found || n.Detail == nil {
		return found, nil
	}
	return n.Detail.Test(v)
}
