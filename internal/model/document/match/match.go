// Package match decides whether a document passes a query filter.
//   - A filter is compiled once into a tree of [Node], which the planner also reads.
//   - The tree points into the filter's bytes, and belongs to the [eval.Env] it was compiled with.
//   - Matching reads a document in place, and allocates only to set up a long $or.
package match

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Allow is a set of the operators that only some places accept.
type Allow uint8

// The operators that [CompileWith] can forbid.
const (
	AllowExpr Allow = 1 << iota
	AllowText
	AllowNear
	AllowWhere
	AllowSchema

	AllowAll = AllowExpr | AllowText | AllowNear | AllowWhere | AllowSchema
)

// Filter is a compiled query filter.
type Filter struct {
	Source bson.Doc
	// Root is never nil: an empty filter is [AlwaysTrue].
	Root *Node
}

// Compile prepares a filter. A nil or empty one matches every document.
func Compile(filter bson.Doc, env *eval.Env) (*Filter, error) {
	return CompileWith(filter, env, AllowAll)
}

// CompileWith is [Compile] for a place that accepts only some operators.
func CompileWith(filter bson.Doc, env *eval.Env, allow Allow) (*Filter, error) {
	root, err := parser{env: env, allow: allow}.filter(filter)
	if err != nil {
		return nil, err
	}
	return &Filter{Source: filter, Root: root}, nil
}

// Matches reports whether doc passes the filter.
func (f *Filter) Matches(doc bson.Doc) (bool, error) { return f.Root.match(doc, nil) }

// Position is Matches that also returns the index of the array element that made the match,
// which is what the positional operator $ stands for. It is -1 if no array took part.
func (f *Filter) Position(doc bson.Doc) (position int, ok bool, err error) {
	position = noPosition
	if ok, err = f.Root.match(doc, &position); !ok {
		position = noPosition
	}
	return position, ok, err
}

// Fields returns the paths that the filter reads, unless it may read the whole document.
func (f *Filter) Fields() (paths []string, wholeDoc bool) { return f.Root.Fields() }
