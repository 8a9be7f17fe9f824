package match

import (
	"math/rand/v2"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func init() {
	for _, op := range []Op{And, Or, Nor} {
		documentOperators[op.String()] = func(p parser, o operand) (*Node, error) { return p.clauses(op, o) }
	}
	for _, op := range []Op{AlwaysTrue, AlwaysFalse} {
		documentOperators[op.String()] = func(p parser, o operand) (*Node, error) { return p.constant(op, o) }
	}
	documentOperators["$comment"] = func(parser, operand) (*Node, error) { return nil, nil }
	documentOperators["$sampleRate"] = parser.sampleRate
	pathOperators["$not"] = parser.not
}

func (p parser) clauses(op Op, o operand) (*Node, error) {
	if o.value.Type != bson.TypeArray || o.value.Doc().IsEmpty() {
		return nil, badValue("%s argument must be a non-empty array", o.name)
	}
	var joined *Node
	if op == Nor {
		joined = p.logical(Nor)
	}
	for _, v := range o.value.Doc().All() {
		if v.Type != bson.TypeDoc {
			return nil, badValue("each entry of %s must be an object", o.name)
		}
		clause, err := p.filter(v.Doc())
		if err != nil {
			return nil, err
		}
		if op == Nor {
			joined.Children = append(joined.Children, clause)
		} else {
			joined = p.join(op, joined, clause)
		}
	}
	return joined, nil
}

func (p parser) constant(op Op, o operand) (*Node, error) {
	if n, ok := o.value.ExactInt(); !ok || n != 1 {
		return nil, errcode.New(errcode.FailedToParse, "%s must be an integer value of 1", o.name)
	}
	return p.logical(op), nil
}

func (p parser) not(o operand) (*Node, error) {
	switch {
	case o.value.Type == bson.TypeRegex:
		return p.negate(p.regexNode(o.path, o.value))
	case o.value.Type != bson.TypeDoc || o.value.Doc().IsEmpty():
		return nil, badValue("$not needs a regex or a non-empty object")
	}
	return p.negate(p.operators(o.path, o.value.Doc()))
}

func (p parser) negate(n *Node, err error) (*Node, error) {
	if err != nil {
		return nil, err
	}
	return p.logical(Not, n), nil
}

// sample passes a share of all documents, at random.
type sample float64

func (rate sample) Test(bson.Value) (bool, error) { return rand.Float64() < float64(rate), nil }

func (sample) Fields() (paths []string, wholeDoc bool) { return nil, false }

func (p parser) sampleRate(o operand) (*Node, error) {
	if err := p.permit(o, AllowExpr, errcode.QueryFeatureNotAllowed); err != nil {
		return nil, err
	}
	if !o.value.IsNumber() || o.value.IsNaN() || o.value.AsDouble() < 0 || o.value.AsDouble() > 1 {
		return nil, badValue("$sampleRate needs a number from 0 to 1")
	}
	return p.node(SampleRate, o, sample(o.value.AsDouble())), nil
}
