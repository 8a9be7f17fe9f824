package modify

import (
	"math"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// operation is one item of SET or of a DELETE's list, or one value of an INSERT.
type operation struct {
	column *schema.Column
	kind   rows.OpKind
	// key is a map's key, a set's element or a list's index. Either term may be nil.
	key, value term.Term
	field      int
	negated    bool
	// formula is nil, or gives the new value from two markers: the old value, and value.
	formula term.Term
}

func isCounter(column *schema.Column) bool { return column.Type == types.Counter }

func receiverOf(column *schema.Column) term.Receiver {
	return term.Receiver{Name: column.Name, Type: column.Type}
}

// keyReceiver is for what stands in the brackets after a collection.
func keyReceiver(column *schema.Column) term.Receiver {
	if column.Type.Kind == types.KindList {
		return term.Receiver{Name: "idx(" + column.Name + ")", Type: types.Int}
	}
	return receiverOf(column).Part(0)
}

// valueReceiver is for a map's value, or the element of a list or set.
func valueReceiver(column *schema.Column) term.Receiver { return receiverOf(column).Part(1) }

func fieldOf(column *schema.Column, name string) (int, error) {
	if i := column.Type.FieldIndex(name); i >= 0 {
		return i, nil
	}
	return 0, cqlerr.Invalid("UDT column %s does not have a field named %s", column.Name, name)
}

// misfit names the kind of column that t is, if it cannot take the assignment.
func misfit(t *types.Type, a syntax.Assignment) string {
	var accepts bool
	var wanted string
	switch {
	case a.Field != "":
		accepts, wanted = t.Kind == types.KindUser, "UDT"
	case a.Key != nil:
		accepts, wanted = t.IsCollection(), "collection"
	case a.Op == syntax.Prepend:
		accepts, wanted = t.Kind == types.KindList, "list"
	case a.Op == syntax.Assign, t == types.Counter:
		return ""
	case t.IsCollection():
		accepts, wanted = true, "collection"
	case a.Op == syntax.Add && (t.Kind == types.KindTuple || t.Kind == types.KindUser):
		return "tuple"
	default:
		wanted = "counter"
	}
	switch {
	case !accepts && a.Field != "":
		return "non-" + wanted
	case !accepts:
		return "non " + wanted
	case t.Frozen:
		return "frozen " + wanted
	case a.Key != nil && t.Kind == types.KindSet:
		return "set"
	}
	return ""
}

func assignmentText(a syntax.Assignment) string {
	name, value := a.Column, a.Value.String()
	switch {
	case a.Field != "":
		name += "." + a.Field
	case a.Key != nil:
		name += "[" + a.Key.String() + "]"
	case a.Op == syntax.Add:
		value = name + " + " + value
	case a.Op == syntax.Subtract:
		value = name + " - " + value
	case a.Op == syntax.Prepend:
		value += " + " + name
	}
	return name + " = " + value
}

var wholeKinds = [...]rows.OpKind{syntax.Assign: rows.Set, syntax.Add: rows.Add, syntax.Subtract: rows.Remove, syntax.Prepend: rows.Prepend}

func compileAssignment(scope *term.Scope, column *schema.Column, a syntax.Assignment) (op operation, err error) {
	t := column.Type
	if column.InPrimaryKey() {
		return op, cqlerr.Invalid("PRIMARY KEY part %s found in SET part", column.Name)
	}
	if kind := misfit(t, a); kind != "" {
		return op, cqlerr.Invalid("Invalid operation (%s) for %s column %s", assignmentText(a), kind, column.Name)
	}
	op = operation{column: column, kind: wholeKinds[a.Op]}
	receiver := receiverOf(column)
	switch {
	case a.Field != "":
		op.field, err = fieldOf(column, a.Field)
		op.kind, receiver = rows.SetField, receiver.Part(op.field)
	case a.Key != nil:
		if op.kind, receiver = rows.SetKey, valueReceiver(column); t.Kind == types.KindList {
			op.kind = rows.SetIndex
		}
		op.key, err = term.Compile(scope, a.Key, keyReceiver(column))
	case isCounter(column) && a.Op == syntax.Assign:
		err = cqlerr.Invalid("Cannot set the value of counter column %s (counters can only be incremented/decremented, not set)", column.Name)
	case isCounter(column):
		op.kind, op.negated = rows.Increment, a.Op == syntax.Subtract
	case t.Kind == types.KindMap && a.Op == syntax.Subtract:
		if _, isMap := a.Value.(*syntax.Map); isMap {
			err = cqlerr.Invalid("Value for a map subtraction has to be a set, but was: '%s'", a.Value)
		}
		receiver.Type = types.SetOf(t.Elems[0])
	}
	if err == nil {
		op.value, err = term.Compile(scope, a.Value, receiver)
	}
	return op, err
}

func compileDeletion(scope *term.Scope, column *schema.Column, target syntax.Target) (op operation, err error) {
	t := column.Type
	op = operation{column: column, kind: rows.Delete}
	switch {
	case column.InPrimaryKey():
		err = cqlerr.Invalid("Invalid identifier %s for deletion (should not be a PRIMARY KEY part)", column.Name)
	case target.Field != "" && t.Kind != types.KindUser:
		err = cqlerr.Invalid("Invalid field deletion operation for non-UDT column %s", column.Name)
	case target.Field != "" && t.Frozen:
		err = cqlerr.Invalid("Frozen UDT column %s does not support field deletions", column.Name)
	case target.Field != "":
		op.kind = rows.SetField
		op.field, err = fieldOf(column, target.Field)
	case target.Key == nil:
	case !t.IsCollection():
		err = cqlerr.Invalid("Invalid deletion operation for non collection column %s", column.Name)
	case t.Frozen:
		err = cqlerr.Invalid("Invalid deletion operation for frozen collection column %s", column.Name)
	default:
		if op.kind = rows.SetKey; t.Kind == types.KindList {
			op.kind = rows.DeleteIndex
		}
		op.key, err = term.Compile(scope, target.Key, keyReceiver(column))
	}
	return op, err
}

// bind reports false if an unset value leaves nothing to do.
func (o *operation) bind(env *term.Env) (op rows.Op, ok bool, err error) {
	op = rows.Op{Column: o.column, Kind: o.kind, Number: int64(o.field)}
	if o.key != nil {
		if ok, err = o.bindKey(env, &op); !ok {
			return op, false, err
		}
	}
	if o.value == nil {
		return op, true, nil
	}
	if term.IsUnset(o.value, env) {
		return op, false, nil
	}
	if op.Value, err = o.value.Eval(env); err != nil || o.kind != rows.Increment {
		return op, err == nil, err
	}
	switch op.Number = types.Int64(op.Value); {
	case len(op.Value) == 0:
		return op, false, cqlerr.Invalid("Invalid null value for counter increment/decrement")
	case o.negated && op.Number == math.MinInt64:
		return op, false, cqlerr.Invalid("The negation of %d overflows supported counter precision (signed 8 bytes integer)", op.Number)
	case o.negated:
		op.Number = -op.Number
	}
	return op, true, nil
}

func (o *operation) bindKey(env *term.Env, op *rows.Op) (ok bool, err error) {
	kind := o.column.Type.Kind
	if term.IsUnset(o.key, env) {
		switch {
		case kind == types.KindMap:
			err = cqlerr.Invalid("Invalid unset map key")
		case o.kind == rows.SetIndex:
			err = cqlerr.Invalid("Invalid unset value for list index")
		}
		return false, err
	}
	switch op.Key, err = o.key.Eval(env); {
	case err != nil:
		return false, err
	case kind == types.KindList && len(op.Key) == 0:
		return false, cqlerr.Invalid("Invalid null value for list index")
	case kind == types.KindList:
		op.Key, op.Number = nil, types.Int64(op.Key)
	case op.Key == nil && kind == types.KindMap:
		return false, cqlerr.Invalid("Invalid null map key")
	case op.Key == nil:
		return false, cqlerr.Invalid("Invalid null set element")
	}
	return true, nil
}
