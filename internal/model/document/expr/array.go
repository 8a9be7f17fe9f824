package expr

import (
	"cmp"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/number"
)

var arrayOperators = map[string]parser{
	"$arrayElemAt":  memoizing(0, fixed(2, func(op *operation, v []bson.Value) (bson.Value, error) { return op.elementAt(v[0], v[1]) })),
	"$concatArrays": untilNull(concatArrays),
	"$first":        fixed(1, func(op *operation, v []bson.Value) (bson.Value, error) { return op.elementAt(v[0], zero) }),
	"$in":           memoizing(1, fixed(2, in)),
	"$indexOfArray": memoizing(0, ranged(2, 4, indexOfArray)),
	"$isArray":      fixed(1, isArray),
	"$last":         memoizing(0, fixed(1, func(op *operation, v []bson.Value) (bson.Value, error) { return op.elementAt(v[0], bson.Int32(-1)) })),
	"$range":        ranged(2, 3, integerRange),
	"$reverseArray": fixed(1, reverseArray),
	"$size":         memoizing(0, fixed(1, size)),
	"$slice":        ranged(2, 3, slice),
	"$sortArray":    parseSortArray,
	"$zip":          parseZip,
}

// arrayBuilder builds an array. Its zero value is empty.
type arrayBuilder struct {
	builder bson.Builder
	count   int
	// full is set once an element has been refused for making the array too large.
	full bool
}

// push appends v, and reports whether there was room for it.
func (a *arrayBuilder) push(v bson.Value) bool {
	if a.full = a.full || isTooLarge(len(a.builder.Buf)+v.Size()); a.full {
		return false
	}
	if a.count == 0 {
		a.builder = bson.NewBuilder(nil)
	}
	a.builder.Push(a.count, v)
	a.count++
	return true
}

func (a *arrayBuilder) finish(op *operation) (bson.Value, error) {
	switch {
	case a.full:
		return op.tooLarge()
	case a.count == 0:
		return bson.Array(bson.Empty), nil
	}
	return bson.Array(a.builder.Doc()), nil
}

// nullOr answers for an operand that is not of the wanted type: null if it is nullish, and
// otherwise an error.
func (op *operation) nullOr(code errcode.Code, wanted string, found bson.Value) (bson.Value, error) {
	if found.IsNullish() {
		return bson.Null, nil
	}
	return op.wrongType(code, wanted, found)
}

// int32Of reads the operand called what. Its code for a number that no int holds is one above
// its code for another type.
func (op *operation) int32Of(v bson.Value, what string, notNumber errcode.Code) (int, error) {
	if !v.IsNumber() {
		return 0, op.errorf(notNumber, "needs a number as its %s, but found %s", what, v.Type)
	}
	n, ok := number.ExactInt32(v)
	if !ok {
		return 0, op.errorf(notNumber+1, "needs a 32-bit integer as its %s, but found %v", what, v)
	}
	return n, nil
}

func (op *operation) elementAt(array, index bson.Value) (bson.Value, error) {
	if anyNullish(array, index) {
		return bson.Null, nil
	}
	if array.Type != bson.TypeArray {
		return op.wrongType(28689, "an array", array)
	}
	i, err := op.int32Of(index, "index", 28690)
	if err != nil {
		return bson.Missing, err
	}
	if i < 0 {
		i += op.length(array.Doc())
	}
	if op.memo.holds(array.Doc()) {
		if i < 0 || i >= len(op.memo.elements) {
			return bson.Missing, nil
		}
		return op.memo.elements[i], nil
	}
	for _, element := range array.Doc().All() {
		if i == 0 {
			return element, nil
		}
		i--
	}
	return bson.Missing, nil
}

func concatArrays(op *operation, values []bson.Value) (bson.Value, error) {
	var all arrayBuilder
	for _, v := range values {
		if v.Type != bson.TypeArray {
			return op.nullOr(28664, "arrays", v)
		}
		if all.count == 0 && v.Size() <= maxValueBytes {
			// The first keeps its positions. $reduce often appends to a long array in this way.
			all.builder, all.count = bson.NewBuilder(make([]byte, 0, v.Size()+64)), v.Doc().Len()
			all.builder.AddAll(v.Doc())
			continue
		}
		for _, element := range v.Doc().All() {
			all.push(element)
		}
	}
	return all.finish(op)
}

// find returns the first position from start up to end at which the array holds v, or -1.
func (op *operation) find(array bson.Doc, v bson.Value, start, end int) int {
	if op.memo.holds(array) {
		return op.memo.find(v, start, end, op.compare)
	}
	i := 0
	for _, element := range array.All() {
		if i >= start && i < end && op.compare(element, v) == 0 {
			return i
		}
		i++
	}
	return -1
}

func in(op *operation, v []bson.Value) (bson.Value, error) {
	if v[1].Type != bson.TypeArray {
		return op.wrongType(40081, "an array as its second argument", v[1])
	}
	return bson.Bool(op.find(v[1].Doc(), v[0], 0, math.MaxInt) >= 0), nil
}

// searchBounds reads the optional start and end that follow the first two operands of a search.
func (op *operation) searchBounds(values []bson.Value) (start, end int, err error) {
	bounds := [2]int{0, math.MaxInt}
	for i, v := range values[2:] {
		var ok bool
		if bounds[i], ok = number.ExactInt32(v); !ok {
			return 0, 0, op.errorf(40096, "needs an integer as an index, but found %v", v)
		}
		if bounds[i] < 0 {
			return 0, 0, op.errorf(40097, "needs an index that is not negative, but found %v", v)
		}
	}
	return bounds[0], bounds[1], nil
}

func indexOfArray(op *operation, v []bson.Value) (bson.Value, error) {
	if v[0].Type != bson.TypeArray {
		return op.nullOr(40090, "an array as its first argument", v[0])
	}
	start, end, err := op.searchBounds(v)
	return bson.Int(op.find(v[0].Doc(), v[1], start, end)), err
}

func isArray(_ *operation, v []bson.Value) (bson.Value, error) {
	return bson.Bool(v[0].Type == bson.TypeArray), nil
}

func integerRange(op *operation, v []bson.Value) (bson.Value, error) {
	start, startErr := op.int32Of(v[0], "start", 34443)
	end, endErr := op.int32Of(v[1], "end", 34445)
	step, stepErr := 1, error(nil)
	if len(v) == 3 {
		step, stepErr = op.int32Of(v[2], "step", 34447)
	}
	if err := cmp.Or(startErr, endErr, stepErr); err != nil {
		return bson.Missing, err
	}
	if step == 0 {
		return op.fail(34449, "needs a step other than 0")
	}
	const elementBytes = 16
	if (end-start)/step*elementBytes >= maxValueBytes {
		return op.tooLarge()
	}
	var result arrayBuilder
	for n := start; step > 0 && n < end || step < 0 && n > end; n += step {
		result.push(bson.Int(n))
	}
	return result.finish(op)
}

func reverseArray(op *operation, v []bson.Value) (bson.Value, error) {
	if v[0].Type != bson.TypeArray {
		return op.nullOr(34435, "an array", v[0])
	}
	elements := v[0].Doc().Values()
	slices.Reverse(elements)
	return op.array(elements)
}

func size(op *operation, v []bson.Value) (bson.Value, error) {
	if v[0].Type != bson.TypeArray {
		return bson.Missing, errcode.New(17124, "The argument to %s must be an array, but was of type: %s", op.name, v[0].Type)
	}
	return bson.Int(op.length(v[0].Doc())), nil
}

func slice(op *operation, v []bson.Value) (bson.Value, error) {
	if anyNullish(v[:2]...) {
		return bson.Null, nil
	}
	if v[0].Type != bson.TypeArray {
		return op.wrongType(28724, "an array as its first argument", v[0])
	}
	n, err := op.int32Of(v[1], "second argument", 28725)
	if err != nil {
		return bson.Missing, err
	}
	start, count := 0, n
	if n < 0 {
		start, count = max(v[0].Doc().Len()+n, 0), -n
	}
	if len(v) == 3 {
		if v[2].IsNullish() {
			return bson.Null, nil
		}
		if count, err = op.int32Of(v[2], "third argument", 28727); err != nil {
			return bson.Missing, err
		}
		if count <= 0 {
			return op.fail(28729, "needs a positive count, but found %d", count)
		}
		start = max(start, n)
	}
	var result arrayBuilder
	for _, element := range v[0].Doc().All() {
		if result.count == count {
			break
		}
		if start--; start < 0 {
			result.push(element)
		}
	}
	return result.finish(op)
}

var sortArraySignature = signature{2942500, 2942501, []parameter{{"input", 2942502}, {"sortBy", 2942503}}}

// sortField is one key of $sortArray. An empty path means the whole element.
type sortField struct {
	path      string
	direction int
}

func parseSortBy(spec bson.Value) ([]sortField, error) {
	isDirection := func(v bson.Value) bool { return v.IsNumber() && math.Abs(v.AsDouble()) == 1 }
	switch {
	case isDirection(spec):
		return []sortField{{"", sign(spec)}}, nil
	case spec.IsNumber():
		return nil, errcode.New(2942506, "$sortArray sorts in the direction 1 or -1, not %v", spec)
	case spec.Type != bson.TypeDoc:
		return nil, errcode.New(2942507, "$sortArray needs 1, -1 or an object as 'sortBy', but found %s", spec.Type)
	case spec.Doc().IsEmpty():
		return nil, errcode.New(2942505, "$sortArray needs at least one field to sort by")
	}
	var fields []sortField
	for path, direction := range spec.Doc().All() {
		if code := errcode.Of(CheckPath(path)); !isDirection(direction) || code != 0 && code != 16410 {
			return nil, errcode.New(2942505, "$sortArray needs paths with the direction 1 or -1, but found %v", spec)
		}
		fields = append(fields, sortField{path, sign(direction)})
	}
	return fields, nil
}

func (f sortField) key(element bson.Value) bson.Value {
	if f.path == "" {
		return element
	}
	if element.Type == bson.TypeDoc {
		if v := element.Doc().Lookup(f.path); !v.IsMissing() {
			return v
		}
	}
	return bson.Null
}

func parseSortArray(c *compiler, name string, spec bson.Value) (Expr, error) {
	arguments, err := sortArraySignature.arguments(name, spec)
	if err != nil {
		return nil, err
	}
	operands, inputErr := c.each(arguments[0])
	fields, sortErr := parseSortBy(arguments[1])
	if err := cmp.Or(inputErr, sortErr); err != nil {
		return nil, err
	}
	return c.call(name, operands, func(op *operation, v []bson.Value) (bson.Value, error) {
		if v[0].Type != bson.TypeArray {
			return op.nullOr(2942504, "an array as its input", v[0])
		}
		elements := v[0].Doc().Values()
		var stopped error
		slices.SortStableFunc(elements, func(a, b bson.Value) int {
			for _, f := range fields {
				if stopped = cmp.Or(stopped, op.env.Step()); stopped != nil {
					break
				}
				if order := op.compare(f.key(a), f.key(b)); order != 0 {
					return order * f.direction
				}
			}
			return 0
		})
		if stopped != nil {
			return bson.Missing, stopped
		}
		return op.array(elements)
	}), nil
}

var zipSignature = signature{34460, 34464, []parameter{{"inputs", 34465}, {"defaults", optional}, {"useLongestLength", optional}}}

func parseZip(c *compiler, name string, spec bson.Value) (Expr, error) {
	arguments, err := zipSignature.arguments(name, spec)
	if err != nil {
		return nil, err
	}
	inputs, defaults, longest := arguments[0], arguments[1], arguments[2]
	if defaults.IsMissing() {
		defaults = bson.Array(bson.Empty)
	}
	switch {
	case inputs.Type != bson.TypeArray:
		return nil, errcode.New(34461, "$zip needs an array as 'inputs', but found %s", inputs.Type)
	case defaults.Type != bson.TypeArray:
		return nil, errcode.New(34462, "$zip needs an array as 'defaults', but found %s", defaults.Type)
	case !longest.IsMissing() && longest.Type != bson.TypeBool:
		return nil, errcode.New(34463, "$zip needs a bool as 'useLongestLength', but found %s", longest.Type)
	case inputs.Doc().IsEmpty():
		return nil, errcode.New(34465, "$zip needs at least one input")
	case !defaults.Doc().IsEmpty() && !longest.Truthy():
		return nil, errcode.New(34466, "$zip takes 'defaults' only with 'useLongestLength'")
	case !defaults.Doc().IsEmpty() && defaults.Doc().Len() != inputs.Doc().Len():
		return nil, errcode.New(34467, "$zip needs as many defaults as inputs")
	}
	operands, err := c.each(append(inputs.Doc().Values(), defaults.Doc().Values()...)...)
	if err != nil {
		return nil, err
	}
	width := inputs.Doc().Len()
	return c.call(name, operands, func(op *operation, v []bson.Value) (bson.Value, error) {
		return op.zip(v[:width], v[width:], longest.Truthy())
	}), nil
}

func (op *operation) zip(inputs, defaults []bson.Value, longest bool) (bson.Value, error) {
	walks := make([]bson.Fields, len(inputs))
	for i, input := range inputs {
		if input.Type != bson.TypeArray {
			return op.nullOr(34468, "arrays as its inputs", input)
		}
		walks[i] = input.Doc().Fields()
	}
	var rows arrayBuilder
	for row := make([]bson.Value, len(inputs)); ; {
		ended := 0
		for i := range walks {
			if _, row[i] = walks[i].Next(); row[i].IsMissing() {
				ended++
				if len(defaults) > 0 {
					row[i] = defaults[i]
				}
			}
		}
		if ended == len(inputs) || ended > 0 && !longest || !rows.push(bson.ArrayOf(row...)) {
			return rows.finish(op)
		}
	}
}
