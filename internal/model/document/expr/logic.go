package expr

import (
	"cmp"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var logicOperators = map[string]parser{
	"$and":    connective(false),
	"$cmp":    fixed(2, threeWay),
	"$cond":   parseCond,
	"$eq":     comparison(func(order int) bool { return order == 0 }),
	"$gt":     comparison(func(order int) bool { return order > 0 }),
	"$gte":    comparison(func(order int) bool { return order >= 0 }),
	"$ifNull": parseIfNull,
	"$lt":     comparison(func(order int) bool { return order < 0 }),
	"$lte":    comparison(func(order int) bool { return order <= 0 }),
	"$ne":     comparison(func(order int) bool { return order != 0 }),
	"$not":    fixed(1, not),
	"$or":     connective(true),
	"$switch": parseSwitch,
}

func (op *operation) compare(a, b bson.Value) int { return bson.Compare(a, b, op.env.Collator) }

func comparison(holds func(order int) bool) parser {
	return fixed(2, func(op *operation, v []bson.Value) (bson.Value, error) {
		return bson.Bool(holds(op.compare(v[0], v[1]))), nil
	})
}

func threeWay(op *operation, v []bson.Value) (bson.Value, error) {
	return bson.Int(cmp.Compare(op.compare(v[0], v[1]), 0)), nil
}

func not(_ *operation, v []bson.Value) (bson.Value, error) { return bson.Bool(!v[0].Truthy()), nil }

// connective is $and or $or: the first operand whose truth is decisive settles the result.
func connective(decisive bool) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		operands, err := c.list(name, spec, 0, unbounded)
		if err != nil {
			return nil, err
		}
		for _, operand := range operands {
			if v, ok := Constant(operand); ok && v.Truthy() == decisive {
				return constant{bson.Bool(decisive)}, nil
			}
		}
		return c.fold(c.controlled(name, operands, func(_ *operation, root bson.Doc) (bson.Value, error) {
			for _, operand := range operands {
				if v, err := operand.Eval(root); err != nil || v.Truthy() == decisive {
					return bson.Bool(decisive), err
				}
			}
			return bson.Bool(!decisive), nil
		})), nil
	}
}

var condSignature = signature{unknown: 17083, parameters: []parameter{{"if", 17080}, {"then", 17081}, {"else", 17082}}}

func parseCond(c *compiler, name string, spec bson.Value) (Expr, error) {
	var operands []Expr
	var err error
	if spec.Type == bson.TypeDoc {
		operands, err = c.fields(name, spec, condSignature)
	} else {
		operands, err = c.list(name, spec, 3, 3)
	}
	if err != nil {
		return nil, err
	}
	return c.fold(c.controlled(name, operands, choose)), nil
}

// choose takes operands that are conditions and results in turn, and then perhaps a default.
func choose(op *operation, root bson.Doc) (bson.Value, error) {
	rest := op.operands
	for ; len(rest) >= 2; rest = rest[2:] {
		condition, err := rest[0].Eval(root)
		if err != nil {
			return bson.Missing, err
		}
		if condition.Truthy() {
			return rest[1].Eval(root)
		}
	}
	if len(rest) == 0 {
		return op.fail(40066, "could not find a matching branch for an input, and no default was specified.")
	}
	return rest[0].Eval(root)
}

var (
	switchSignature = signature{40060, 40067, []parameter{{"branches", 40068}, {"default", optional}}}
	branchSignature = signature{40062, 40063, []parameter{{"case", 40064}, {"then", 40065}}}
)

func parseSwitch(c *compiler, name string, spec bson.Value) (Expr, error) {
	arguments, err := switchSignature.arguments(name, spec)
	if err != nil {
		return nil, err
	}
	branches, fallback := arguments[0], arguments[1]
	if branches.Type != bson.TypeArray {
		return nil, errcode.New(40061, "$switch needs an array as 'branches', but found %s", branches.Type)
	}
	if branches.Doc().IsEmpty() {
		return nil, errcode.New(40068, "$switch needs at least one branch")
	}
	var operands []Expr
	// What can never be chosen is checked for syntax, but its constants may fail unnoticed.
	settled := false
	for _, branch := range branches.Doc().All() {
		failure := c.foldError
		pair, err := c.fields("a branch of $switch", branch, branchSignature)
		if err != nil {
			return nil, err
		}
		condition, isConstant := Constant(pair[0])
		if settled || isConstant && !condition.Truthy() {
			c.foldError = failure
			continue
		}
		operands, settled = append(operands, pair...), isConstant
	}
	if !fallback.IsMissing() {
		e, err := c.compile(fallback)
		if err != nil {
			return nil, err
		}
		operands = append(operands, e)
	}
	if len(operands) == 0 {
		c.foldError = cmp.Or(c.foldError, errcode.New(40069, "every case of $switch is false, and it has no default"))
	}
	return c.fold(c.controlled(name, operands, choose)), nil
}

func parseIfNull(c *compiler, name string, spec bson.Value) (Expr, error) {
	operands, err := c.list(name, spec, 0, unbounded)
	if err != nil {
		return nil, err
	}
	if len(operands) < 2 {
		return nil, errcode.New(1257300, "$ifNull needs at least two arguments, but had %d", len(operands))
	}
	return c.fold(c.controlled(name, operands, func(_ *operation, root bson.Doc) (v bson.Value, err error) {
		for _, operand := range operands {
			if v, err = operand.Eval(root); err != nil || !v.IsNullish() {
				break
			}
		}
		return v, err
	})), nil
}
