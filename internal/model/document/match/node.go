package match

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Op is the kind of a [Node].
type Op uint8

// The kinds of node, in the order in which MongoDB tries the clauses of a conjunction.
// $ne, $nin and {$exists: false} are Not around their opposites, and $all is And.
const (
	And Op = iota
	Or
	ElemMatchObject
	ElemMatchValue
	Size
	Not
	Nor
	Eq
	Lte
	Lt
	Gt
	Gte
	Regex
	Mod
	Exists
	In
	BitsAllSet
	BitsAllClear
	BitsAnySet
	BitsAnyClear
	Type
	GeoWithin
	GeoIntersects
	Where
	AlwaysFalse
	AlwaysTrue
	Near
	Text
	Expr
	SampleRate
	Schema
)

// subject is what a kind of node is tested against.
type subject uint8

const (
	onChildren subject = iota
	onDocument
	onValues     // each value at the path, and each element if it is an array
	onWholeValue // each value at the path, but not an array's elements
)

var ops = [...]struct {
	name    string
	subject subject
}{
	And:             {"$and", onChildren},
	Or:              {"$or", onChildren},
	Nor:             {"$nor", onChildren},
	Not:             {"$not", onChildren},
	AlwaysTrue:      {"$alwaysTrue", onChildren},
	AlwaysFalse:     {"$alwaysFalse", onChildren},
	ElemMatchObject: {"$elemMatch", onWholeValue},
	ElemMatchValue:  {"$elemMatch", onWholeValue},
	Size:            {"$size", onWholeValue},
	Eq:              {"$eq", onValues},
	Lte:             {"$lte", onValues},
	Lt:              {"$lt", onValues},
	Gt:              {"$gt", onValues},
	Gte:             {"$gte", onValues},
	Regex:           {"$regex", onValues},
	Mod:             {"$mod", onValues},
	Exists:          {"$exists", onValues},
	In:              {"$in", onValues},
	BitsAllSet:      {"$bitsAllSet", onValues},
	BitsAllClear:    {"$bitsAllClear", onValues},
	BitsAnySet:      {"$bitsAnySet", onValues},
	BitsAnyClear:    {"$bitsAnyClear", onValues},
	Type:            {"$type", onValues},
	GeoWithin:       {"$geoWithin", onValues},
	GeoIntersects:   {"$geoIntersects", onValues},
	Near:            {"$near", onValues},
	Where:           {"$where", onDocument},
	Text:            {"$text", onDocument},
	Expr:            {"$expr", onDocument},
	SampleRate:      {"$sampleRate", onDocument},
	Schema:          {"$jsonSchema", onDocument},
}

// String returns the operator's name, such as "$gte".
func (op Op) String() string { return ops[op].name }

// HasPath reports whether a node of this kind tests the values at its Path.
func (op Op) HasPath() bool { return ops[op].subject >= onValues }

// Node is one test in a filter. No And or Or has a child of its own kind, or only one child.
type Node struct {
	Op Op
	// Path is dotted. Below ElemMatchObject it starts from the array's element, and below
	// ElemMatchValue it is empty.
	Path string
	// Value is the operand. That of Regex is a regex, with any $options folded in.
	Value bson.Value
	// Values are those of In, sorted by the collator and without repeats, regexes included.
	// For Type they are the numbers of the types, as ints that convert to [bson.Type].
	Values []bson.Value
	// Children are the clauses of And, Or and Nor, the one clause of Not and ElemMatchObject,
	// and the tests that one element must all pass for ElemMatchValue.
	Children []*Node
	// Detail is the compiled operand of an operator that has more to it than Value.
	Detail Tester

	env *eval.Env
	// A long Or or Nor counts the documents that it has matched, and may then make a directory.
	matched   int
	directory *directory
}

// Tester decides an operator for one value, or for the whole document if the operator has no path.
type Tester interface {
	Test(v bson.Value) (bool, error)
}

// fieldReader is a [Tester] of whole documents that knows which fields it reads.
type fieldReader interface {
	Fields() (paths []string, wholeDoc bool)
}

type testFunc func(v bson.Value) (bool, error)

func (f testFunc) Test(v bson.Value) (bool, error) { return f(v) }

const noPosition = -1

// Matches reports whether doc passes n.
func (n *Node) Matches(doc bson.Doc) (bool, error) { return n.match(doc, nil) }

// match also sets *position, if that is asked for and an array's element decides the match.
func (n *Node) match(doc bson.Doc, position *int) (bool, error) {
	switch ops[n.Op].subject {
	case onDocument:
		return n.Detail.Test(bson.Document(doc))
	case onValues, onWholeValue:
		at, ok, err := walker{node: n}.field(doc, n.Path)
		if ok && position != nil && at != noPosition {
			*position = at
		}
		return ok, err
	}
	if position != nil && n.Op == And {
		return n.matchInOrder(doc, position)
	}
	if position != nil && n.Op == Or {
		return n.matchAlternatives(doc, position)
	}
	if len(n.Children) >= minDirectoryClauses && n.Op != And {
		if ok, decided, err := n.matchMany(doc); decided {
			return ok, err
		}
	}
	return n.combine(func(child *Node) (bool, error) { return child.match(doc, nil) })
}

// combine decides a logical node from its children.
func (n *Node) combine(test func(*Node) (bool, error)) (bool, error) {
	all := n.Op == And || n.Op == ElemMatchValue
	for _, child := range n.Children {
		if err := n.env.Step(); err != nil {
			return false, err
		}
		ok, err := test(child)
		if err != nil {
			return false, err
		}
		if ok != all {
			return n.Op == Or, nil
		}
	}
	return n.Op != Or && n.Op != AlwaysFalse, nil
}

// matchInOrder tries a conjunction in MongoDB's order, since the last clause that matches
// within an array gives the position.
func (n *Node) matchInOrder(doc bson.Doc, position *int) (bool, error) {
	ordered := *n
	if !slices.IsSortedFunc(n.Children, compareClauses) {
		ordered.Children = slices.SortedStableFunc(slices.Values(n.Children), compareClauses)
	}
	return ordered.combine(func(child *Node) (bool, error) { return child.match(doc, position) })
}

func compareClauses(a, b *Node) int {
	opA, pathA := a.simplified()
	opB, pathB := b.simplified()
	return cmp.Or(cmp.Compare(opA, opB), strings.Compare(pathA, pathB))
}

// simplified returns what MongoDB makes of n: $in of one value is an equality, and $or of
// equalities on one path is $in.
func (n *Node) simplified() (Op, string) {
	switch {
	case n.Op == In && len(n.Values) == 1 && n.Detail == nil:
		return Eq, n.Path
	case n.Op == Or:
		for _, child := range n.Children {
			if op, _ := child.simplified(); op != Eq && op != Regex || child.Path != n.Children[0].Path {
				return Or, ""
			}
		}
		return In, n.Children[0].Path
	}
	return n.Op, n.Path
}

// matchAlternatives gives a position only if the alternatives amount to $in.
func (n *Node) matchAlternatives(doc bson.Doc, position *int) (bool, error) {
	op, path := n.simplified()
	if op != In {
		return n.match(doc, nil)
	}
	in := Node{Op: In, Path: path, env: n.env, Detail: testFunc(n.MatchesValue)}
	return in.match(doc, position)
}

// MatchesValue tests v itself, ignoring paths, as $elemMatch tests an element.
func (n *Node) MatchesValue(v bson.Value) (bool, error) {
	switch n.Op {
	case Eq, Lt, Lte, Gt, Gte:
		return n.compare(v), nil
	case In:
		return n.contains(v)
	case Exists:
		return !v.IsMissing(), nil
	case ElemMatchObject, ElemMatchValue:
		_, ok, err := n.findElement(v)
		return ok, err
	}
	if n.Detail != nil {
		return n.Detail.Test(v)
	}
	return n.combine(func(child *Node) (bool, error) { return child.MatchesValue(v) })
}

// Fields returns the paths that n reads, unless it may read the whole document.
func (n *Node) Fields() (paths []string, wholeDoc bool) {
	switch ops[n.Op].subject {
	case onValues, onWholeValue:
		return []string{n.Path}, false
	case onDocument:
		if reader, ok := n.Detail.(fieldReader); ok {
			return reader.Fields()
		}
		return nil, true
	}
	for _, child := range n.Children {
		more, wholeDoc := child.Fields()
		if wholeDoc {
			return nil, true
		}
		paths = append(paths, more...)
	}
	return paths, false
}
