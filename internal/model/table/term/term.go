// Package term compiles CQL's expressions (literals, markers, collections, calls and operators) against the type
// that receives them, and holds the built-in functions and aggregates.
//   - Compiling decides every type and overload, and computes whatever is constant.
//   - A Term never changes, and may be evaluated on many goroutines at once.
//   - What Eval returns is valid for the term's type, with its sets and maps sorted. It may share memory with the
//     term or the Env, so callers do not change it.
package term

import (
	"time"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/types"
)

// Bound is the value that a client gave for a marker. Nil Bytes is null.
type Bound struct {
	Bytes []byte
	Unset bool
}

// Env is what one execution gives its terms.
type Env struct {
	Values []Bound
	Now    time.Time
	// Row is for the terms that a Selection makes; this package does not look at it.
	Row any
}

// Term is a compiled expression.
type Term interface {
	// Eval returns the value, or nil for null. An unset marker is an error: where it is allowed, ask IsUnset first.
	Eval(env *Env) ([]byte, error)
	Type() *types.Type
}

// Receiver is what a term is compiled for: a column, or something like one, such as "[limit]" or "in(c)".
type Receiver struct {
	Name string
	Type *types.Type
}

// IsUnset reports whether t is a marker that the client left unset.
func IsUnset(t Term, env *Env) bool {
	m, ok := t.(*marker)
	return ok && env.Values[m.index].Unset
}

// MarkerIndex returns the index of t if it is just a marker, and otherwise -1.
func MarkerIndex(t Term) int {
	if m, ok := t.(*marker); ok {
		return m.index
	}
	return -1
}

// Constant returns a term that always has the value v.
func Constant(t *types.Type, v []byte) Term { return &constant{t, v} }

// ConstantValue returns the value of t, if compiling settled it.
func ConstantValue(t Term) (v []byte, ok bool) {
	if c, ok := t.(*constant); ok {
		return c.value, true
	}
	return nil, false
}

type constant struct {
	typ   *types.Type
	value []byte
}

func (c *constant) Type() *types.Type         { return c.typ }
func (c *constant) Eval(*Env) ([]byte, error) { return c.value, nil }

type marker struct {
	index    int
	receiver Receiver
}

func (m *marker) Type() *types.Type { return m.receiver.Type }

func (m *marker) Eval(env *Env) ([]byte, error) {
	bound, t := env.Values[m.index], m.receiver.Type
	if bound.Unset {
		return nil, cqlerr.Invalid("Invalid unset value for column %s", m.receiver.Name)
	}
	if len(bound.Bytes) == 0 && t.MultiCell() {
		return nil, nil
	}
	return accept(t, bound.Bytes)
}

// accept makes bytes from elsewhere a value of t.
func accept(t *types.Type, v []byte) ([]byte, error) {
	if err := t.Validate(v); err != nil {
		return nil, err
	}
	return t.Normalize(v), nil
}
