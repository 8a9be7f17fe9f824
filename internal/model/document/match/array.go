package match

import (
	"math"

	"github.com/steledb/stele/internal/model/document/bson"
)

func init() {
	pathOperators["$all"] = parser.all
	pathOperators["$elemMatch"] = parser.elemMatch
	pathOperators["$size"] = parser.size
}

func (p parser) all(o operand) (*Node, error) {
	if o.value.Type != bson.TypeArray {
		return nil, badValue("$all needs an array")
	}
	_, first := o.value.Doc().First()
	if first.IsMissing() {
		return p.logical(AlwaysFalse), nil
	}
	elemMatches := firstName(first) == "$elemMatch"
	var all *Node
	for _, v := range o.value.Doc().All() {
		var clause *Node
		var err error
		switch {
		case elemMatches && firstName(v) == "$elemMatch":
			_, condition := v.Doc().First()
			clause, err = p.elemMatch(operand{path: o.path, value: condition})
		case elemMatches:
			err = badValue("$all must hold either only $elemMatch or none")
		case StartsWithOperator(v):
			err = badValue("no $ expressions in $all")
		default:
			clause, err = p.literal(o.path, v)
		}
		if err != nil {
			return nil, err
		}
		all = p.join(And, all, clause)
	}
	return all, nil
}

func (p parser) elemMatch(o operand) (*Node, error) {
	if o.value.Type != bson.TypeDoc {
		return nil, badValue("$elemMatch needs an Object")
	}
	p.nested = true
	n := p.node(ElemMatchObject, o, nil)
	var child *Node
	var err error
	if first := firstName(o.value); isOperators(o.value) && !isDBRefField(first) && documentOperators[first] == nil {
		n.Op = ElemMatchValue
		child, err = p.operators("", o.value.Doc())
	} else {
		child, err = p.filter(o.value.Doc())
	}
	if err != nil {
		return nil, err
	}
	if n.Op == ElemMatchValue && child.Op == And {
		n.Children = child.Children
	} else {
		n.Children = []*Node{child}
	}
	return n, nil
}

// findElement returns the index of the first element of array that passes an $elemMatch.
func (n *Node) findElement(array bson.Value) (index int, ok bool, err error) {
	if array.Type != bson.TypeArray {
		return noPosition, false, nil
	}
	for _, element := range array.Doc().All() {
		switch err = n.env.Step(); {
		case err != nil:
		case n.Op == ElemMatchValue:
			ok, err = n.combine(func(child *Node) (bool, error) { return child.MatchesValue(element) })
		case element.IsContainer():
			ok, err = n.Children[0].match(element.Doc(), nil)
		}
		if ok || err != nil {
			return index, ok, err
		}
		index++
	}
	return noPosition, false, nil
}

// count returns v if it is a whole number from zero to the largest int.
func count(v bson.Value) (int, bool) {
	n, ok := v.ExactInt()
	return int(n), ok && 0 <= n && n <= math.MaxInt32
}

func (p parser) size(o operand) (*Node, error) {
	size, ok := count(o.value)
	if !ok {
		return nil, badValue("$size needs a non-negative 32-bit integer, not %v", o.value)
	}
	return p.node(Size, o, testFunc(func(v bson.Value) (bool, error) {
		return v.Type == bson.TypeArray && v.Doc().Len() == size, nil
	})), nil
}
