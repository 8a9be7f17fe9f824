package update

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/match"
)

// checkCanRemove accepts an array, and a field that is absent but could be there.
func checkCanRemove(leaf *node, old bson.Value, at place, notArray errcode.Code) error {
	switch {
	case at.blocker != bson.TypeMissing:
		return errcode.New(errcode.PathNotViable, "Cannot use the path '%s' to traverse an element of type %v", leaf.path, at.blocker)
	case !old.IsMissing() && old.Type != bson.TypeArray:
		return errcode.New(notArray, "Cannot remove elements from '%s', which is a non-array value of type %v", leaf.path, old.Type)
	}
	return nil
}

func compilePop(_ *eval.Env, operand bson.Value) (modifier, error) {
	if n, ok := operand.ExactInt(); !ok || n != 1 && n != -1 {
		return nil, failedToParse("$pop expects 1 or -1, found: %v", operand)
	}
	return pop, nil
}

func pop(_ *writer, leaf *node, old bson.Value, at place) (bson.Value, error) {
	if err := checkCanRemove(leaf, old, at, errcode.TypeMismatch); err != nil || old.Doc().IsEmpty() {
		return old, err
	}
	values := old.Doc().Values()
	if leaf.operand.AsInt() < 0 {
		return bson.ArrayOf(values[1:]...), nil
	}
	return bson.ArrayOf(values[:len(values)-1]...), nil
}

// removing returns the modifier that drops an array's unwanted elements.
func removing(unwanted func(w *writer, element bson.Value) (bool, error)) modifier {
	return func(w *writer, leaf *node, old bson.Value, at place) (bson.Value, error) {
		if err := checkCanRemove(leaf, old, at, errcode.BadValue); err != nil || old.IsMissing() {
			return old, err
		}
		b := bson.NewBuilder(make([]byte, 0, old.Size()))
		length := 0
		for _, element := range old.Doc().All() {
			if err := w.env.Step(); err != nil {
				return old, err
			}
			drop, err := unwanted(w, element)
			if err != nil {
				return old, err
			}
			if !drop {
				b.Push(length, element)
				length++
			}
		}
		return bson.Array(b.Doc()), nil
	}
}

func removingEqual(env *eval.Env, values ...bson.Value) modifier {
	set := newValueSet(values, env.Collator)
	return removing(func(_ *writer, element bson.Value) (bool, error) { return set.find(element) >= 0, nil })
}

func compilePullAll(env *eval.Env, operand bson.Value) (modifier, error) {
	if operand.Type != bson.TypeArray {
		return nil, badValue("$pullAll requires an array argument but was given a %v", operand.Type)
	}
	return removingEqual(env, operand.Doc().Values()...), nil
}

// compilePull takes a condition on each element, a filter for those that are objects, or a value.
func compilePull(env *eval.Env, operand bson.Value) (modifier, error) {
	switch {
	case operand.Type == bson.TypeRegex || match.StartsWithOperator(operand):
		const name = "element"
		filter, err := match.CompileWith(bson.D(name, operand), env, 0)
		return removing(func(w *writer, element bson.Value) (bool, error) { return w.passes(filter, name, element) }), err
	case operand.Type == bson.TypeDoc:
		filter, err := match.CompileWith(operand.Doc(), env, 0)
		return removing(func(_ *writer, element bson.Value) (bool, error) {
			if element.Type != bson.TypeDoc {
				return false, nil
			}
			return filter.Matches(element.Doc())
		}), err
	}
	return removingEqual(env, operand), nil
}
