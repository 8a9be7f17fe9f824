package update

import (
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/number"
)

func anyOperand(modify modifier) operator {
	return func(*eval.Env, bson.Value) (modifier, error) { return modify, nil }
}

func set(_ *writer, leaf *node, _ bson.Value, _ place) (bson.Value, error) { return leaf.operand, nil }

func unset(*writer, *node, bson.Value, place) (bson.Value, error) { return bson.Missing, nil }

func setOnInsert(w *writer, leaf *node, old bson.Value, _ place) (bson.Value, error) {
	if w.inserting {
		return leaf.operand, nil
	}
	return old, nil
}

func keepLesser(w *writer, leaf *node, old bson.Value, _ place) (bson.Value, error) {
	if old.IsMissing() || bson.Compare(leaf.operand, old, w.env.Collator) < 0 {
		return leaf.operand, nil
	}
	return old, nil
}

func keepGreater(w *writer, leaf *node, old bson.Value, _ place) (bson.Value, error) {
	if old.IsMissing() || bson.Compare(leaf.operand, old, w.env.Collator) > 0 {
		return leaf.operand, nil
	}
	return old, nil
}

func numericOperand(name string, modify modifier) operator {
	return func(_ *eval.Env, operand bson.Value) (modifier, error) {
		if !operand.IsNumber() {
			return nil, errcode.New(errcode.TypeMismatch, "Cannot apply %s with non-numeric argument: %v", name, operand)
		}
		return modify, nil
	}
}

func increment(_ *writer, leaf *node, old bson.Value, _ place) (bson.Value, error) {
	if old.IsMissing() {
		return leaf.operand, nil
	}
	return calculate("$inc", number.Add, leaf, old)
}

func multiply(_ *writer, leaf *node, old bson.Value, _ place) (bson.Value, error) {
	if old.IsMissing() {
		old = bson.Int32(0)
	}
	return calculate("$mul", number.Multiply, leaf, old)
}

func calculate(name string, op func(a, b bson.Value) (bson.Value, bool), leaf *node, old bson.Value) (bson.Value, error) {
	if !old.IsNumber() {
		return old, errcode.New(errcode.TypeMismatch,
			"Cannot apply %s to a value of non-numeric type. The field '%s' is of type %v", name, leaf.path, old.Type)
	}
	result, overflowed := op(old, leaf.operand)
	switch {
	case overflowed:
		return old, badValue("Failed to apply %s to '%s': %v and %v overflow a long", name, leaf.path, old, leaf.operand)
	case result.Type == old.Type && bson.Compare(result, old, nil) == 0:
		return old, nil // an equal number keeps its sign of zero and its trailing zeros
	}
	return result, nil
}

var bitwise = map[string]func(a, b int64) int64{
	"and": func(a, b int64) int64 { return a & b },
	"or":  func(a, b int64) int64 { return a | b },
	"xor": func(a, b int64) int64 { return a ^ b },
}

func compileBit(_ *eval.Env, operand bson.Value) (modifier, error) {
	if operand.Type != bson.TypeDoc || operand.Doc().IsEmpty() {
		return nil, badValue("$bit needs an object such as {and: 5}, not %v", operand)
	}
	for name, mask := range operand.Doc().All() {
		if bitwise[name] == nil || !number.IsInteger(mask) {
			return nil, badValue("$bit takes 'and', 'or' and 'xor', each with an int or a long, not %v", operand)
		}
	}
	return applyBits, nil
}

func applyBits(w *writer, leaf *node, v bson.Value, _ place) (bson.Value, error) {
	if v.IsMissing() {
		v = bson.Int32(0)
	}
	if !number.IsInteger(v) {
		return v, badValue("Cannot apply $bit to a value of non-integral type. The field '%s' is of type %v", leaf.path, v.Type)
	}
	for name, mask := range leaf.operand.Doc().All() {
		if err := w.env.Step(); err != nil {
			return v, err
		}
		v = number.Integer(max(v.Type, mask.Type), bitwise[name](v.Int(), mask.Int()))
	}
	return v, nil
}

func compileCurrentDate(env *eval.Env, operand bson.Value) (modifier, error) {
	kind := bson.String("date")
	if operand.Type == bson.TypeDoc && operand.Doc().Len() == 1 {
		kind = operand.Doc().Get("$type")
	} else if operand.Type != bson.TypeBool {
		kind = bson.Missing
	}
	switch {
	case bson.Identical(kind, bson.String("date")):
		return func(*writer, *node, bson.Value, place) (bson.Value, error) { return bson.Date(env.Now), nil }, nil
	case bson.Identical(kind, bson.String("timestamp")):
		return func(*writer, *node, bson.Value, place) (bson.Value, error) { return timestampNow(env), nil }, nil
	}
	return nil, badValue("$currentDate takes a boolean, {$type: 'date'} or {$type: 'timestamp'}, not %v", operand)
}

// rename compiles to two leaves: one removes the source, and one sets the target from the
// original document, in which nothing else can have changed the source.
func (c *compiler) rename(source string, operand bson.Value) error {
	if err := c.checkPath(source); err != nil {
		return err
	}
	if err := c.addLeaf(source, unset, bson.Missing); err != nil {
		return err
	}
	if operand.Type != bson.TypeString {
		return badValue("The 'to' field for $rename must be a string, not %v", operand)
	}
	target := operand.Text()
	if strings.Contains(target, "\x00") {
		return errcode.New(9867600, "the target of $rename cannot hold a null byte")
	}
	if err := checkParts(target); err != nil {
		return err
	}
	if strings.HasPrefix(source+".", target+".") || strings.HasPrefix(target+".", source+".") {
		return badValue("The source and target field for $rename must not be on the same path: '%s' and '%s'", source, target)
	}
	for part := range strings.SplitSeq(source+"."+target, ".") {
		if kindOf(part) != named {
			return badValue("The source and target field for $rename may not be dynamic: '%s' and '%s'", source, target)
		}
	}
	return c.addLeaf(target, moveFromSource, bson.String(source))
}

func moveFromSource(w *writer, leaf *node, old bson.Value, at place) (bson.Value, error) {
	source := leaf.operand.Text()
	v, inArray := bson.Document(w.original), at.inArray
	for part := range strings.SplitSeq(source, ".") {
		if v.Type == bson.TypeArray && isDigits(part) {
			inArray = true
		} else if v.Type != bson.TypeDoc {
			return old, errcode.New(errcode.PathNotViable, "cannot use the part (%s of %s) to traverse the element (%v)", part, source, v)
		}
		if v = v.Doc().Get(part); v.IsMissing() {
			return old, nil
		}
	}
	if leaf.path == "_id" && !old.IsMissing() {
		return old, changedID(leaf.path)
	}
	if inArray {
		return old, badValue("$rename cannot move '%s' to '%s', since one of them is within an array", source, leaf.path)
	}
	return v, nil
}
