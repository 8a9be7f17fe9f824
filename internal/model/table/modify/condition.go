package modify

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// condition is one comparison of an IF clause.
type condition struct {
	column *schema.Column
	// key is nil, and field is -1, unless the condition is on that part of the column.
	key   term.Term
	field int
	op    syntax.Operator
	// operand is the type of the values.
	operand *types.Type
	// values has one term, unless the operator is IN. For IN ?, that one is a list and inList is set.
	values []term.Term
	inList bool
}

func isSlice(op syntax.Operator) bool { return op >= syntax.Lt && op <= syntax.GtEq }

func compileCondition(scope *term.Scope, column *schema.Column, tree syntax.Condition) (*condition, error) {
	c := &condition{column: column, field: -1, op: tree.Op}
	receiver, err := c.compileTarget(scope, tree)
	if err != nil {
		return nil, err
	}
	if c.operand = receiver.Type; isSlice(c.op) && c.operand.HasDuration() {
		if c.operand.IsNative() {
			return nil, cqlerr.Invalid("Slice conditions ( %s ) are not supported on durations", c.op)
		}
		holders := map[types.Kind]string{types.KindTuple: "tuples", types.KindUser: "UDTs"}[c.operand.Kind]
		if holders == "" {
			holders = "collections"
		}
		return nil, cqlerr.Invalid("Slice conditions are not supported on %s containing durations", holders)
	}
	values := tree.Values
	if tree.Value != nil {
		if values, c.inList = []syntax.Expr{tree.Value}, c.op == syntax.In; c.inList {
			receiver = term.Receiver{Name: "in(" + receiver.Name + ")", Type: types.ListOf(receiver.Type)}
		}
	}
	for _, value := range values {
		t, err := term.Compile(scope, value, receiver)
		if err != nil {
			return nil, err
		}
		c.values = append(c.values, t)
	}
	return c, nil
}

// compileTarget returns the receiver of what the target is compared with.
func (c *condition) compileTarget(scope *term.Scope, tree syntax.Condition) (r term.Receiver, err error) {
	t, name := c.column.Type, c.column.Name
	switch {
	case c.column.InPrimaryKey():
		return r, cqlerr.Invalid("PRIMARY KEY column '%s' cannot have IF conditions", name)
	case isCounter(c.column):
		return r, cqlerr.Invalid("Conditions on counters are not supported")
	case tree.Key != nil && !t.IsCollection():
		return r, cqlerr.Invalid("Invalid element access syntax for non-collection column %s", name)
	case tree.Key != nil && t.Kind == types.KindSet:
		return r, cqlerr.Invalid("Invalid element access syntax for set column %s", name)
	case tree.Key != nil:
		c.key, err = term.Compile(scope, tree.Key, keyReceiver(c.column))
		return valueReceiver(c.column), err
	case tree.Field != "":
		if c.field = t.FieldIndex(tree.Field); c.field < 0 {
			return r, cqlerr.Invalid("Unknown field %s for column %s", tree.Field, name)
		}
		return receiverOf(c.column).Part(c.field), nil
	case c.op == syntax.Contains && !t.IsCollection():
		return r, cqlerr.Invalid("Cannot use CONTAINS on non-collection column %s", name)
	case c.op == syntax.Contains:
		return valueReceiver(c.column), nil
	case c.op == syntax.ContainsKey && t.Kind != types.KindMap:
		return r, cqlerr.Invalid("Cannot use CONTAINS KEY on non-map column %s", name)
	case c.op == syntax.ContainsKey:
		return keyReceiver(c.column), nil
	}
	return receiverOf(c.column), nil
}

// test is a condition with its values.
type test struct {
	*condition
	boundKey []byte
	operands [][]byte
}

func (c *condition) bind(env *term.Env) (t test, err error) {
	t.condition = c
	if c.key != nil {
		isList := c.column.Type.Kind == types.KindList
		switch t.boundKey, err = c.key.Eval(env); {
		case err != nil:
			return t, err
		case t.boundKey == nil, isList && len(t.boundKey) == 0:
			return t, cqlerr.Invalid("Invalid null value for %s element access", c.column.Type.Kind)
		case isList && types.Int64(t.boundKey) < 0:
			return t, cqlerr.Invalid("Invalid negative list index %d", types.Int64(t.boundKey))
		}
	}
	for _, value := range c.values {
		if term.IsUnset(value, env) {
			if c.op == syntax.In && !c.inList {
				continue
			}
			return t, cqlerr.Invalid("Invalid 'unset' value in condition")
		}
		v, err := value.Eval(env)
		switch {
		case err != nil:
			return t, err
		case !c.inList:
			t.operands = append(t.operands, v)
		case v == nil:
			return t, cqlerr.Invalid("Invalid null list in IN condition")
		default:
			t.operands = value.Type().Split(v)
		}
	}
	return t, t.checkOperands()
}

// checkOperands makes an empty collection null, as it is when it is stored as cells. Null is only equal or not.
func (t *test) checkOperands() error {
	for i, v := range t.operands {
		what := "null"
		if v != nil && t.operand.MultiCell() && t.operand.IsCollection() && types.Count(v) == 0 {
			t.operands[i], what = nil, "an empty "+t.operand.Kind.String()
		}
		if t.operands[i] == nil && t.op != syntax.Eq && t.op != syntax.NotEq && t.op != syntax.In {
			return cqlerr.Invalid(`Invalid comparison with %s for operator "%s"`, what, t.op)
		}
	}
	return nil
}

// target returns the column of a row, or the part of it that is tested.
func (t *test) target(row *rows.Row) []byte {
	switch whole := t.column.Type; {
	case row == nil:
		return nil
	case t.field >= 0:
		return whole.Part(row.Value(t.column), t.field)
	case t.key == nil:
		return row.Value(t.column)
	case whole.Kind == types.KindMap:
		return row.Element(t.column, t.boundKey)
	case !whole.MultiCell():
		return whole.Part(row.Value(t.column), int(types.Int64(t.boundKey)))
	}
	if cells, index := row.Cells(t.column), types.Int64(t.boundKey); index < int64(len(cells)) {
		return cells[index].Value
	}
	return nil
}

// contains is CONTAINS or CONTAINS KEY.
func (t *test) contains(row *rows.Row) bool {
	switch whole := t.column.Type; {
	case whole.Kind == types.KindList:
		return whole.Lookup(row.Value(t.column), t.operands[0]) != nil
	case whole.Kind == types.KindSet || t.op == syntax.ContainsKey:
		return row.Element(t.column, t.operands[0]) != nil
	}
	for entry := range slices.Chunk(t.column.Type.Split(row.Value(t.column)), 2) {
		if t.operand.Compare(entry[1], t.operands[0]) == 0 {
			return true
		}
	}
	return false
}

// holds tests a row, which is nil if there is none.
func (t *test) holds(row *rows.Row) bool {
	if t.key == nil && t.field < 0 && (t.op == syntax.Contains || t.op == syntax.ContainsKey) {
		return row != nil && t.contains(row)
	}
	v := t.target(row)
	equal := func(operand []byte) bool { return (v == nil) == (operand == nil) && t.operand.Compare(v, operand) == 0 }
	if !isSlice(t.op) {
		return slices.ContainsFunc(t.operands, equal) != (t.op == syntax.NotEq)
	}
	switch order := t.operand.Compare(v, t.operands[0]); {
	case v == nil:
		return false
	case order == 0:
		return t.op == syntax.LtEq || t.op == syntax.GtEq
	default:
		return (order < 0) == (t.op == syntax.Lt || t.op == syntax.LtEq)
	}
}
