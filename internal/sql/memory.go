//go:build gms_pure_go

package sql

import (
	"io"
	"math"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/sql/source"
)

// smallShare is how many statements can each hold so little of the engine's memory that none is refused it.
const smallShare = 256

// charge counts memory that cannot go to disk against the statement's limit, and the engine's.
func (st *statement) charge(bytes int, what string) error {
	own, all, shared := st.held.Add(int64(bytes)), st.engine.held.Add(int64(bytes)), st.engine.options.SharedBytes
	switch {
	case own > st.memoryLimit:
		return st.outOfMemory(what)
	case all > max(shared, st.memoryLimit) && own > shared/smallShare:
		return failf(codeOutOfMemory, "Out of memory: %s needs more than is left of the %d bytes that running statements share; try again",
			what, shared)
	case headroom.Short(int(own)):
		return numbered(headroom.ErrShort)
	}
	return nil
}

func (st *statement) refund(bytes int) {
	st.held.Add(-int64(bytes))
	st.engine.held.Add(-int64(bytes))
}

func (st *statement) outOfMemory(what string) error {
	return failf(codeOutOfMemory, "Out of memory: %s needs more than the %d bytes of %s", what, st.memoryLimit, varQueryMemory)
}

// checkRow refuses to copy a row that has one large value many times over.
func (st *statement) checkRow(row gms.Row) error {
	if size := sizeOf(row...); size > MaxStatementBytes && int64(size) > st.memoryLimit {
		return st.outOfMemory("a row")
	}
	return nil
}

// metered is a node whose rows go-mysql-server keeps in memory. They count against the statement's limit.
type metered struct {
	plan.UnaryNode
	what string
}

func newMetered(node gms.Node, what string) *metered {
	return &metered{plan.UnaryNode{Child: node}, what}
}

func (m *metered) String() string   { return m.Child.String() }
func (m *metered) IsReadOnly() bool { return m.Child.IsReadOnly() }

func (m *metered) WithChildren(_ *gms.Context, children ...gms.Node) (gms.Node, error) {
	return newMetered(children[0], m.what), nil
}

// buildMetered builds the nodes that hold rows and cannot spill.
func (st *statement) buildMetered(ctx *gms.Context, node gms.Node, row gms.Row) (_ gms.RowIter, err error) {
	var rows gms.RowIter
	what, kept, keptBefore := "a join", true, st.keptBytes
	switch n := node.(type) {
	case *metered:
		what, kept = n.what, false
		rows, err = st.build(ctx, n.Child, row)
	case *plan.HashLookup:
		if n.Lookup == nil {
			rows, err = st.buildAsIs(ctx, n, row)
		}
	case *plan.CachedResults:
		if !n.IsFinalized() {
			rows, err = st.buildAsIs(ctx, n, row)
		}
	case *plan.Window:
		if node, err = n.WithChildren(ctx, newMetered(n.Child, "a window function")); err != nil {
			return nil, err
		}
		return st.buildAsIs(ctx, node, row)
	}
	if rows == nil || err != nil {
		return nil, err
	}
	held := 0
	counted := st.iterator(func(ctx *gms.Context) (gms.Row, error) {
		row, err := rows.Next(ctx)
		if err != nil {
			if kept && err == io.EOF {
				st.keptBytes, held = st.keptBytes+held, 0
			}
			return nil, err
		}
		size := sizeOf(row...) + rowBytes
		held += size
		return row, st.charge(size, what)
	}, func() {
		if !kept && st.keptBytes > keptBefore { // each run of a subquery makes its joins afresh
			st.keptBytes, held = keptBefore, held+st.keptBytes-keptBefore
		}
		st.refund(held)
	})
	counted.below = rows
	return counted, nil
}

// rowBytes is what keeping a row costs besides its values.
const rowBytes = 64

// slotBytes is what any value costs, besides what it points to.
const slotBytes = 32

// sizeOfJSON counts a part as often as the document has it. One that is too deep to be read back is too large for any use.
func sizeOfJSON(value any, depth int) (size int) {
	const deepest, memberBytes = 10_000, 8
	if depth > deepest {
		return math.MaxInt32
	}
	switch v := value.(type) {
	case string:
		size = len(v)
	case []any:
		for _, element := range v {
			size += sizeOfJSON(element, depth+1)
		}
	case map[string]any:
		for name, member := range v {
			size += len(name) + sizeOfJSON(member, depth+1)
		}
	case types.JSONDocument:
		return sizeOfJSON(v.Val, depth)
	}
	return size + memberBytes
}

// sizeOf estimates the memory of some values.
func sizeOf(values ...any) (size int) {
	const unknownBytes = 256
	for _, value := range values {
		switch v := value.(type) {
		case string:
			size += len(v)
		case source.JSONText:
			size += len(v)
		case []byte:
			size += len(v)
		case jsonText:
			size += len(v)
		case *origin:
			size += sizeOf(v.row...)
		case types.JSONDocument:
			size += sizeOfJSON(v.Val, 0)
		case gms.JSONWrapper:
			size += unknownBytes
		}
	}
	return size + slotBytes*len(values)
}
