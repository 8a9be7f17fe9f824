package expr

import (
	"maps"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var setOperators = map[string]parser{
	"$allElementsTrue": elementsTrue(17040, false),
	"$anyElementTrue":  elementsTrue(17041, true),
	"$setDifference":   fixed(2, setDifference),
	"$setEquals":       parseSetEquals,
	"$setIntersection": commutative(setIntersection),
	"$setIsSubset":     parseSetIsSubset,
	"$setUnion":        commutative(setUnion),
}

// valueSet holds the first of each group of equal values, under the key that they share.
type valueSet map[string]bson.Value

func (op *operation) key(v bson.Value) string { return string(bson.AppendKey(nil, v, op.env.Collator)) }

func (op *operation) setOf(arrays ...bson.Value) valueSet {
	set := valueSet{}
	for _, array := range arrays {
		for _, element := range array.Doc().All() {
			if key := op.key(element); !set.has(key) {
				set[key] = element
			}
		}
	}
	return set
}

func (s valueSet) has(key string) bool { return !s[key].IsMissing() }

func (s valueSet) within(other valueSet) bool {
	for key := range s {
		if !other.has(key) {
			return false
		}
	}
	return true
}

func (s valueSet) sorted(op *operation) (bson.Value, error) {
	var result arrayBuilder
	for _, key := range slices.Sorted(maps.Keys(s)) {
		result.push(s[key])
	}
	return result.finish(op)
}

func notArray(v bson.Value) bool { return v.Type != bson.TypeArray }

// elementsTrue looks for an element whose truth is decisive.
func elementsTrue(code errcode.Code, decisive bool) parser {
	return fixed(1, func(op *operation, v []bson.Value) (bson.Value, error) {
		if notArray(v[0]) {
			return op.wrongType(code, "an array", v[0])
		}
		for _, element := range v[0].Doc().All() {
			if element.Truthy() == decisive {
				return bson.Bool(decisive), nil
			}
		}
		return bson.Bool(!decisive), nil
	})
}

// commutative is untilNull with the constant operands moved last, as MongoDB moves them. That
// decides which of two equal values is kept, and whether a null or an error is met first.
func commutative(f function) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		e, err := untilNull(f)(c, name, spec)
		if op, ok := e.(*operation); ok {
			var variable, constants []Expr
			for _, operand := range op.operands {
				if _, ok := Constant(operand); ok {
					constants = append(constants, operand)
				} else {
					variable = append(variable, operand)
				}
			}
			op.operands = append(variable, constants...)
		}
		return e, err
	}
}

func setUnion(op *operation, v []bson.Value) (bson.Value, error) {
	if i := slices.IndexFunc(v, notArray); i >= 0 {
		return op.nullOr(17043, "arrays", v[i])
	}
	return op.setOf(v...).sorted(op)
}

func setIntersection(op *operation, v []bson.Value) (bson.Value, error) {
	if i := slices.IndexFunc(v, notArray); i >= 0 {
		return op.nullOr(17047, "arrays", v[i])
	}
	var common valueSet
	for i, array := range v {
		if set := op.setOf(array); i == 0 {
			common = set
		} else {
			maps.DeleteFunc(common, func(key string, _ bson.Value) bool { return !set.has(key) })
		}
	}
	return common.sorted(op)
}

func setDifference(op *operation, v []bson.Value) (bson.Value, error) {
	if anyNullish(v...) {
		return bson.Null, nil
	}
	if i := slices.IndexFunc(v, notArray); i >= 0 {
		return op.wrongType([]errcode.Code{17048, 17049}[i], "two arrays", v[i])
	}
	var result arrayBuilder
	taken := op.setOf(v[1])
	for _, element := range v[0].Doc().All() {
		if key := op.key(element); !taken.has(key) {
			taken[key] = element
			result.push(element)
		}
	}
	return result.finish(op)
}

func parseSetEquals(c *compiler, name string, spec bson.Value) (Expr, error) {
	operands, err := c.list(name, spec, 0, unbounded)
	if err != nil {
		return nil, err
	}
	if len(operands) < 2 {
		return nil, errcode.New(17045, "$setEquals needs at least two arguments, but had %d", len(operands))
	}
	for _, operand := range operands {
		if v, ok := Constant(operand); ok && notArray(v) {
			return nil, errcode.New(5887502, "$setEquals needs arrays, but found %s", v.Type)
		}
	}
	return c.call(name, operands, func(op *operation, v []bson.Value) (bson.Value, error) {
		var first valueSet
		for i, array := range v {
			if notArray(array) {
				return op.wrongType(17044, "arrays", array)
			}
			if set := op.setOf(array); i == 0 {
				first = set
			} else if len(set) != len(first) || !set.within(first) {
				return bson.Bool(false), nil
			}
		}
		return bson.Bool(true), nil
	}), nil
}

func parseSetIsSubset(c *compiler, name string, spec bson.Value) (Expr, error) {
	operands, err := c.list(name, spec, 2, 2)
	if err != nil {
		return nil, err
	}
	codes := []errcode.Code{17046, 17042}
	superset, fixedSuperset := Constant(operands[1])
	if fixedSuperset && !allConstant(operands) {
		if codes[0] = 17310; notArray(superset) {
			return nil, errcode.New(17311, "$setIsSubset needs two arrays, but found %s", superset.Type)
		}
	}
	var set valueSet
	return c.call(name, operands, func(op *operation, v []bson.Value) (bson.Value, error) {
		if i := slices.IndexFunc(v, notArray); i >= 0 {
			return op.wrongType(codes[i], "two arrays", v[i])
		}
		if set == nil || !fixedSuperset {
			set = op.setOf(v[1])
		}
		return bson.Bool(op.setOf(v[0]).within(set)), nil
	}), nil
}
