package term

import (
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// Compile compiles a term for a receiver. A marker without a name of its own takes the receiver's.
func Compile(scope *Scope, e syntax.Expr, receiver Receiver) (Term, error) {
	return nil, cqlerr.Invalid("terms are not supported yet")
}

// CompileSelector compiles an item of a select list, whose type it infers, and names its column as Cassandra does.
func CompileSelector(scope *Scope, selection Selection, e syntax.Expr) (t Term, name string, err error) {
	return nil, "", cqlerr.Invalid("terms are not supported yet")
}

// IsMonotonic reports whether a selector never decreases as its one leaf grows, as GROUP BY requires of a call.
func IsMonotonic(t Term) bool { return false }

// ResolveType returns the type that e spells, and refuses those that can never be valid, such as a collection
// that holds a counter or one that is not frozen.
func ResolveType(scope *Scope, e *syntax.Type) (*types.Type, error) {
	return nil, cqlerr.Invalid("terms are not supported yet")
}
