package selector

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// cellInfoTerm is writetime, maxwritetime or ttl of a column, or of a part of one.
type cellInfoTerm struct {
	kind   syntax.CellInfoKind
	column *schema.Column
	of     term.Term
	// several means that of is a collection or user type whose parts are cells of their own.
	several bool
	returns *types.Type
}

func (c *compiler) cellInfo(e *syntax.CellInfo) (term.Term, string, error) {
	of, name, err := term.CompileSelector(c.scope, c, e.Of)
	if err != nil {
		return nil, "", err
	}
	t := &cellInfoTerm{kind: e.Kind, column: c.table.Column(e.Column), of: of, several: isSeveralCells(of), returns: types.Bigint}
	if t.column.InPrimaryKey() {
		return nil, "", cqlerr.Invalid("Cannot use selection function %s on PRIMARY KEY part %s", e.Kind, e.Column)
	}
	if e.Kind == syntax.TTL {
		t.returns = types.Int
	}
	if t.several && e.Kind != syntax.MaxWriteTime {
		t.returns = types.ListOf(t.returns).Freeze()
	}
	c.list.readsCells = true
	return t, e.Kind.String() + "(" + name + ")", nil
}

func isSeveralCells(t term.Term) bool {
	switch t := t.(type) {
	case *columnTerm:
		return t.column.Type.MultiCell()
	case *sliceTerm:
		return isSeveralCells(t.of)
	}
	return false
}

func (t *cellInfoTerm) Type() *types.Type { return t.returns }

func (t *cellInfoTerm) Eval(env *term.Env) ([]byte, error) {
	value, err := t.of.Eval(env)
	if _, isSlice := t.of.(*sliceTerm); value == nil || isSlice && types.Count(value) == 0 {
		return nil, err
	}
	cells, err := cellsOf(env, t.of)
	if len(cells) == 0 {
		return nil, err
	}
	now := env.Row.(*Output).now
	switch {
	case t.kind == syntax.MaxWriteTime || !t.several:
		return t.info(slices.MaxFunc(cells, func(a, b rows.Cell) int { return cmp.Compare(a.Timestamp, b.Timestamp) }), now), nil
	case t.column.Type.Kind == types.KindUser:
		fields := make([][]byte, len(t.column.Type.Elems))
		for _, cell := range cells {
			fields[fieldIndex(cell)] = t.info(cell, now)
		}
		return t.returns.Join(fields), nil
	}
	elements := make([][]byte, len(cells))
	for i, cell := range cells {
		elements[i] = t.info(cell, now)
	}
	return t.returns.Join(elements), nil
}

func (t *cellInfoTerm) info(cell rows.Cell, now int64) []byte {
	switch {
	case t.kind != syntax.TTL:
		return types.BigintValue(cell.Timestamp)
	case cell.Expires <= now:
		return nil
	}
	return types.IntValue(int32(cell.Expires - now))
}

func fieldIndex(cell rows.Cell) int { return int(binary.BigEndian.Uint16(cell.Path)) }

// cellsOf returns the cells that hold the value of t, which is a column or a part of one.
func cellsOf(env *term.Env, t term.Term) ([]rows.Cell, error) {
	var (
		of    term.Term
		keeps func(rows.Cell) bool
		keys  keyRange
		err   error
	)
	inRange := func(cell rows.Cell) bool { return keys.holds(cell.Path) }
	switch t := t.(type) {
	case *columnTerm:
		return env.Row.(*Output).row.Cells(t.column), nil
	case *fieldTerm:
		of, keeps = t.of, func(cell rows.Cell) bool { return fieldIndex(cell) == t.index }
	case *elementTerm:
		of, keeps = t.of, inRange
		keys, err = (&sliceTerm{t.of, t.key, t.key}).bind(env)
	case *sliceTerm:
		of, keeps = t.of, inRange
		keys, err = t.bind(env)
	}
	if err != nil {
		return nil, err
	}
	cells, err := cellsOf(env, of)
	if isSeveralCells(of) {
		cells = slices.DeleteFunc(slices.Clone(cells), func(cell rows.Cell) bool { return !keeps(cell) })
	}
	return cells, err
}
