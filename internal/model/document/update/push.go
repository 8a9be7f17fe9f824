package update

import (
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// push is $push with its clauses, which apply in the order of these fields.
type push struct {
	each     []bson.Value
	position int64
	order    func(a, b bson.Value) int
	slice    int64
}

func compilePush(env *eval.Env, operand bson.Value) (modifier, error) {
	p := &push{each: []bson.Value{operand}, position: math.MaxInt64, slice: math.MaxInt64}
	if operand.Type != bson.TypeDoc || operand.Doc().Get("$each").IsMissing() {
		return p.modify, nil
	}
	var seen []string
	for name, v := range operand.Doc().All() {
		ok := false
		switch name {
		case "$each":
			if ok = v.Type == bson.TypeArray; ok {
				p.each = v.Doc().Values()
			}
		case "$position":
			p.position, ok = v.ExactInt()
		case "$slice":
			p.slice, ok = v.ExactInt()
		case "$sort":
			p.order, ok = compileOrder(v, env.Collator)
		default:
			return nil, badValue("Unrecognized clause in $push: %s", name)
		}
		if !ok {
			return nil, badValue("%v is not valid for %s in $push", v, name)
		}
		if slices.Contains(seen, name) {
			return nil, badValue("$push takes only one %s", name)
		}
		seen = append(seen, name)
	}
	return p.modify, nil
}

func isDirection(v bson.Value) bool { return v.IsNumber() && math.Abs(v.AsDouble()) == 1 }

// compileOrder reads a direction for whole elements, or an object of paths and directions.
func compileOrder(spec bson.Value, c bson.Collator) (order func(a, b bson.Value) int, ok bool) {
	if spec.Type != bson.TypeDoc {
		return func(a, b bson.Value) int { return int(spec.AsDouble()) * bson.Compare(a, b, c) }, isDirection(spec)
	}
	for path, direction := range spec.Doc().All() {
		if checkParts(path) != nil || !isDirection(direction) {
			return nil, false
		}
	}
	return func(a, b bson.Value) int {
		for path, direction := range spec.Doc().All() {
			if order := bson.Compare(sortValue(a, path), sortValue(b, path), c); order != 0 {
				return int(direction.AsDouble()) * order
			}
		}
		return 0
	}, !spec.Doc().IsEmpty()
}

func sortValue(element bson.Value, path string) bson.Value {
	if element.Type == bson.TypeDoc {
		if v := element.Doc().Lookup(path); !v.IsMissing() {
			return v
		}
	}
	return bson.Null
}

func (p *push) modify(w *writer, leaf *node, old bson.Value, _ place) (bson.Value, error) {
	if !old.IsMissing() && old.Type != bson.TypeArray {
		return old, badValue("The field '%s' must be an array but is of type %v", leaf.path, old.Type)
	}
	if err := w.env.Check(); err != nil {
		return old, err
	}
	values := make([]bson.Value, 0, old.Doc().Len()+len(p.each))
	for _, v := range old.Doc().All() {
		values = append(values, v)
	}
	values = slices.Insert(values, offset(p.position, len(values)), p.each...)
	if p.order != nil {
		slices.SortStableFunc(values, p.order)
	}
	if cut := offset(p.slice, len(values)); p.slice < 0 {
		values = values[cut:]
	} else {
		values = values[:cut]
	}
	return bson.ArrayOf(values...), nil
}

// offset holds n within an array, counting from the end if it is negative.
func offset(n int64, length int) int {
	if n < 0 {
		return int(max(n+int64(length), 0))
	}
	return int(min(n, int64(length)))
}

// valueSet finds a value among others by binary search.
type valueSet struct {
	values   []bson.Value
	collator bson.Collator
	// sorted holds the index of the first of each group of equal values, in their order.
	sorted []int
}

func newValueSet(values []bson.Value, c bson.Collator) valueSet {
	sorted := make([]int, len(values))
	for i := range sorted {
		sorted[i] = i
	}
	order := func(i, j int) int { return bson.Compare(values[i], values[j], c) }
	slices.SortStableFunc(sorted, order)
	return valueSet{values, c, slices.CompactFunc(sorted, func(i, j int) bool { return order(i, j) == 0 })}
}

// find returns the index of the first value that equals v, or -1.
func (s valueSet) find(v bson.Value) int {
	at, found := slices.BinarySearchFunc(s.sorted, v, func(i int, v bson.Value) int {
		return bson.Compare(s.values[i], v, s.collator)
	})
	if !found {
		return -1
	}
	return s.sorted[at]
}

func compileAddToSet(env *eval.Env, operand bson.Value) (modifier, error) {
	values := []bson.Value{operand}
	if operand.Type == bson.TypeDoc {
		switch name, each := operand.Doc().First(); {
		case name != "$each":
		case each.Type != bson.TypeArray:
			return nil, errcode.New(errcode.TypeMismatch, "The argument to $each in $addToSet must be an array, not %v", each.Type)
		case operand.Doc().Len() > 1:
			return nil, badValue("Found unexpected fields after $each in $addToSet: %v", operand)
		default:
			values = each.Doc().Values()
		}
	}
	return newValueSet(values, env.Collator).addTo, nil
}

func (s valueSet) addTo(w *writer, leaf *node, old bson.Value, _ place) (bson.Value, error) {
	if !old.IsMissing() && old.Type != bson.TypeArray {
		return old, badValue("Cannot apply $addToSet to non-array field. The field '%s' is of type %v", leaf.path, old.Type)
	}
	wanted := make([]bool, len(s.values))
	for _, i := range s.sorted {
		wanted[i] = true
	}
	length := 0
	for _, v := range old.Doc().All() {
		if i := s.find(v); i >= 0 {
			wanted[i] = false
		}
		length++
	}
	b := bson.NewBuilder(make([]byte, 0, old.Size()+leaf.operand.Size()+16))
	b.AddAll(old.Doc())
	for i, v := range s.values {
		if wanted[i] {
			b.Push(length, v)
			length++
		}
	}
	return bson.Array(b.Doc()), w.env.Check()
}
