package modify

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
)

// isArithmetic reports whether an assignment adds to a number or a text. That needs the old value, so only
// an UPDATE with conditions may do it. Cassandra does not let it subtract.
func isArithmetic(column *schema.Column, a syntax.Assignment) bool {
	t := column.Type
	return !column.InPrimaryKey() && !isCounter(column) && a.Op == syntax.Add && (t.IsNumber() || t.IsString())
}

func compileArithmetic(scope *term.Scope, column *schema.Column, a syntax.Assignment) (op operation, err error) {
	operand := func(index int) syntax.Expr {
		return &syntax.Hint{Type: &syntax.Type{Name: syntax.Name{Name: column.Type.String()}}, Value: &syntax.Marker{Index: index}}
	}
	formula := &syntax.Binary{Op: '+', Left: operand(0), Right: operand(1)}
	op = operation{column: column, kind: rows.Set}
	if op.formula, err = term.Compile(&term.Scope{}, formula, receiverOf(column)); err == nil {
		op.value, err = term.Compile(scope, a.Value, receiverOf(column))
	}
	return op, err
}

// computation is a mutation with arithmetic, which is done once its transaction has read the row.
type computation struct {
	mutation int
	// ops are the mutation's as they were bound. Where one has a formula, its value is the second operand.
	ops      []rows.Op
	formulas []term.Term
}

func (c *computation) resolve(guard *rows.Guard, write *rows.Write) error {
	m := &write.Mutations[c.mutation]
	clustering := m.Clustering
	if !slices.ContainsFunc(c.ops, func(op rows.Op) bool { return op.Column.Kind == schema.Regular }) {
		clustering = nil
	}
	row, err := guard.Row(m.Table, m.Partition, clustering)
	if err != nil {
		return err
	}
	m.Ops = nil
	computedAt := map[*schema.Column]int{}
	for i, op := range c.ops {
		if c.formulas[i] == nil {
			m.Ops = append(m.Ops, op)
			continue
		}
		if op.Value == nil {
			return cqlerr.Invalid("Invalid null value to add to column %s", op.Column.Name)
		}
		at, again := computedAt[op.Column]
		if !again {
			if row == nil || row.Value(op.Column) == nil {
				continue // a null stays null
			}
			at, computedAt[op.Column] = len(m.Ops), len(m.Ops)
			m.Ops = append(m.Ops, rows.Op{Column: op.Column, Kind: rows.Set, Value: row.Value(op.Column)})
		}
		value, err := c.formulas[i].Eval(&term.Env{Values: []term.Bound{{Bytes: m.Ops[at].Value}, {Bytes: op.Value}}})
		switch {
		case err != nil:
			return err
		case value == nil:
			return cqlerr.Invalid("Cannot do arithmetic on an empty value of column %s", op.Column.Name)
		}
		m.Ops[at].Value = slices.Clone(value)
	}
	return nil
}
