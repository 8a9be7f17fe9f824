package expr

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var objectOperators = map[string]parser{
	"$arrayToObject": fixed(1, arrayToObject),
	"$getField":      parseGetField,
	"$objectToArray": fixed(1, objectToArray),
	"$setField":      fieldSetter(parameter{"field", 4161102}, parameter{"value", 4161103}, parameter{"input", 4161109}),
	"$unsetField":    fieldSetter(parameter{"field", 4161102}, parameter{"input", 4161109}),
}

func objectToArray(op *operation, v []bson.Value) (bson.Value, error) {
	if v[0].Type != bson.TypeDoc {
		return op.nullOr(40390, "an object", v[0])
	}
	var pairs arrayBuilder
	var scratch []byte
	for name, field := range v[0].Doc().All() {
		pair := bson.NewBuilder(scratch[:0])
		pair.Add("k", bson.String(name))
		pair.Add("v", field)
		scratch = pair.Doc()
		pairs.push(bson.Document(scratch))
	}
	return pairs.finish(op)
}

func arrayToObject(op *operation, v []bson.Value) (bson.Value, error) {
	if notArray(v[0]) {
		return op.nullOr(40386, "an array", v[0])
	}
	_, first := v[0].Doc().First()
	read := op.readObjectPair
	if first.Type == bson.TypeArray {
		read = op.readArrayPair
	} else if first.Type != bson.TypeDoc && !first.IsMissing() {
		return op.wrongType(40398, "arrays or objects as its elements", first)
	}
	fields := bson.NewBuilder(nil)
	for _, element := range v[0].Doc().All() {
		name, field, err := read(element)
		if err != nil {
			return bson.Missing, err
		}
		fields.Add(name, field)
	}
	// Merging keeps the last value of a name that came twice.
	merger, _ := accum.New("$mergeObjects", nil)
	return summarize(merger)(op, []bson.Value{bson.Document(fields.Doc())})
}

func (op *operation) readArrayPair(pair bson.Value) (string, bson.Value, error) {
	if notArray(pair) {
		return "", pair, op.errorf(40396, "found %s among arrays", pair.Type)
	}
	parts := pair.Doc().Values()
	if len(parts) != 2 {
		return "", pair, op.errorf(40397, "needs arrays of 2 elements, but found one of %d", len(parts))
	}
	name, err := op.fieldName(parts[0], 40395, 4940400)
	return name, parts[1], err
}

func (op *operation) readObjectPair(pair bson.Value) (string, bson.Value, error) {
	if pair.Type != bson.TypeDoc {
		return "", pair, op.errorf(40391, "found %s among objects", pair.Type)
	}
	if n := pair.Doc().Len(); n != 2 {
		return "", pair, op.errorf(40392, "needs objects of 2 fields, but found one of %d", n)
	}
	k, v := pair.Doc().Get("k"), pair.Doc().Get("v")
	if k.IsMissing() || v.IsMissing() {
		return "", pair, op.errorf(40393, "needs objects with the fields 'k' and 'v', but found %v", pair)
	}
	name, err := op.fieldName(k, 40394, 4940401)
	return name, v, err
}

func (op *operation) fieldName(v bson.Value, notString, nullByte errcode.Code) (string, error) {
	if v.Type != bson.TypeString {
		return "", op.errorf(notString, "needs a string as a field's name, but found %s", v.Type)
	}
	if strings.Contains(v.Text(), "\x00") {
		return "", op.errorf(nullByte, "cannot put a null byte in a field's name")
	}
	return v.Text(), nil
}

var getFieldSignature = signature{unknown: 3041701, parameters: []parameter{{"field", 3041702}, {"input", 3041703}}}

func parseGetField(c *compiler, name string, spec bson.Value) (Expr, error) {
	if spec.Type != bson.TypeDoc || isOperator(spec) {
		spec = bson.Document(bson.D("field", spec, "input", "$$CURRENT"))
	}
	return named(getFieldSignature, getField)(c, name, spec)
}

// isOperator reports whether spec is an object that applies an operator.
func isOperator(spec bson.Value) bool {
	if spec.Type != bson.TypeDoc {
		return false
	}
	name, _ := spec.Doc().First()
	return strings.HasPrefix(name, "$")
}

// isLiteral reports whether spec is a constant as written, before any folding.
func isLiteral(spec bson.Value) bool {
	if spec.Type != bson.TypeDoc {
		return spec.Type != bson.TypeArray
	}
	name, first := spec.Doc().First()
	return name == "$literal" || name == "$const" || first.IsMissing()
}

func getField(op *operation, v []bson.Value) (bson.Value, error) {
	field, input := v[0], v[1]
	switch {
	case field.Type != bson.TypeString:
		return op.wrongType(3041704, "a string as 'field'", field)
	case input.Type == bson.TypeDoc:
		return input.Doc().Get(field.Text()), nil
	case input.IsNullish() && !input.IsMissing():
		return bson.Null, nil
	}
	return bson.Missing, nil
}

// fieldSetter is $setField, or $unsetField if there is no parameter between field and input.
func fieldSetter(parameters ...parameter) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		operands, err := c.fields(name, spec, signature{4161100, 4161101, parameters})
		if err != nil {
			return nil, err
		}
		if _, ok := operands[0].(*reference); ok {
			return nil, errcode.New(4161108, "%s cannot take a path as 'field': wrap a name that starts with '$' in $literal", name)
		}
		field, ok := Constant(operands[0])
		if !ok || !isLiteral(spec.Doc().Get("field")) {
			return nil, errcode.New(4161106, "%s needs a constant as 'field'", name)
		}
		op := c.operation(name, operands, setField)
		if _, err := op.fieldName(field, 4161107, 9534700); err != nil {
			return nil, err
		}
		return c.fold(op), nil
	}
}

func setField(op *operation, v []bson.Value) (bson.Value, error) {
	target, input, value := v[0].Text(), v[len(v)-1], bson.Missing
	if len(v) == 3 {
		value = v[1]
	}
	if input.Type != bson.TypeDoc {
		return op.nullOr(4161105, "an object as 'input'", input)
	}
	size := input.Size() + len(target) + 2 + value.Size()
	if isTooLarge(size) {
		return op.tooLarge()
	}
	b := bson.NewBuilder(make([]byte, 0, size))
	for name, field := range input.Doc().All() {
		if name == target {
			field, value = value, bson.Missing
		}
		b.Add(name, field)
	}
	b.Add(target, value)
	return bson.Document(b.Doc()), nil
}
