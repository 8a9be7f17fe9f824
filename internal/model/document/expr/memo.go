package expr

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
)

const (
	// An array is laid out once an operator has been given it memoUses times running, unless it is short.
	memoUses     = 8
	minMemoBytes = 256
	// maxMemoElements bounds what all the memos of one loop hold.
	maxMemoElements = 2 << 20
)

// memo spares an operator from walking the same array over and over. It knows the array by its
// address, which stands for the same bytes only in a constant, or during one run of a loop.
type memo struct {
	scope    *memoScope
	array    bson.Doc
	uses     int
	elements []bson.Value
	// order holds the positions of the elements by value, and equal ones by position.
	order []int32
}

// memoScope is the memos within an outermost loop, or the one memo of a constant.
type memoScope struct {
	memos    []*memo
	elements int
}

func (s *memoScope) forget() {
	for _, m := range s.memos {
		m.reset(nil)
	}
}

// memoizing gives an operator a memo for the array that is the given operand, where one is safe.
func memoizing(operand int, parse parser) parser {
	return func(c *compiler, name string, spec bson.Value) (Expr, error) {
		e, err := parse(c, name, spec)
		if op, ok := e.(*operation); ok {
			scope := c.memos
			if _, ok := Constant(op.operands[operand]); ok {
				scope = &memoScope{}
			}
			if scope != nil {
				op.memo = &memo{scope: scope}
				scope.memos = append(scope.memos, op.memo)
			}
		}
		return e, err
	}
}

func (m *memo) reset(array bson.Doc) {
	m.scope.elements -= len(m.elements)
	*m = memo{scope: m.scope, array: array}
}

// holds counts a use of array, and reports whether m has its elements. A nil memo never has.
func (m *memo) holds(array bson.Doc) bool {
	if m == nil || len(array) < minMemoBytes {
		return false
	}
	if m.array == nil || &m.array[0] != &array[0] {
		m.reset(array)
	}
	if m.uses++; m.uses == memoUses && m.scope.elements+array.Len() <= maxMemoElements {
		m.elements = array.Values()
		m.scope.elements += len(m.elements)
	}
	return m.elements != nil
}

// find returns the first position from start up to end that holds v, or -1.
func (m *memo) find(v bson.Value, start, end int, compare func(a, b bson.Value) int) int {
	if m.order == nil {
		m.order = make([]int32, len(m.elements))
		for i := range m.order {
			m.order[i] = int32(i)
		}
		slices.SortFunc(m.order, func(a, b int32) int { return cmp.Or(compare(m.elements[a], m.elements[b]), cmp.Compare(a, b)) })
	}
	at, _ := slices.BinarySearchFunc(m.order, v, func(i int32, v bson.Value) int {
		return cmp.Or(compare(m.elements[i], v), cmp.Compare(int(i), start))
	})
	if at == len(m.order) || int(m.order[at]) >= end || compare(m.elements[m.order[at]], v) != 0 {
		return -1
	}
	return int(m.order[at])
}

func (op *operation) length(array bson.Doc) int {
	if op.memo.holds(array) {
		return len(op.memo.elements)
	}
	return array.Len()
}
