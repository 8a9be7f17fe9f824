// Package syntax parses CQL, as Cassandra 5.0 defines it, into a tree.
//
//   - The parser checks only the grammar. Whether a name exists, a type fits
//     or a clause makes sense is for the packages that compile the tree.
//   - Names in the tree are final: unquoted ones are in lower case, and quoted
//     ones have lost their quotes. Strings are unescaped.
//   - Markers are numbered from 0 in the order of the text, across a whole batch.
//   - A tree is never changed once parsed, so it may be compiled many times.
//   - Parsing takes time linear in the text, and no tree is deeper than MaxDepth.
package syntax

// Parsed is a statement with what a caller needs to know of its markers.
type Parsed struct {
	Statement Statement
	// Markers has one entry for each marker, by Marker.Index.
	Markers []*Marker
}

// Statement is a pointer to one of the statement structs here or in ast_ddl.go.
type Statement interface{ statement() }

// Name is the name of a table, view, index, type or function.
type Name struct {
	Keyspace string // empty when the statement does not say
	Name     string
}

// Select is a SELECT.
type Select struct {
	JSON, Distinct    bool
	Selectors         []Selector // nil for *
	Table             Name
	Where             []Relation
	GroupBy           []Expr // any selector; usually a *Column or a *Call
	OrderBy           []Ordering
	PerPartitionLimit Expr // nil, an integer *Constant or a *Marker
	Limit             Expr // the same
	AllowFiltering    bool
}

// Selector is one item of a select list.
type Selector struct {
	Expr  Expr
	Alias string // empty without AS
}

// Ordering is one item of ORDER BY or of CLUSTERING ORDER BY.
type Ordering struct {
	Column string
	Desc   bool
	ANN    Expr // the vector of ORDER BY column ANN OF vector, or nil
}

// Operator is the comparison of a Relation or a Condition.
type Operator uint8

// The operators.
const (
	Eq Operator = iota
	NotEq
	Lt
	LtEq
	Gt
	GtEq
	In
	Contains
	ContainsKey
	Like
	IsNotNull
)

var operatorText = [...]string{"=", "!=", "<", "<=", ">", ">=", "IN", "CONTAINS", "CONTAINS KEY", "LIKE", "IS NOT"}

func (o Operator) String() string { return operatorText[o] }

// RelationKind says what stands on the left of a Relation.
type RelationKind uint8

// The kinds of relation.
const (
	OnColumn  RelationKind = iota // c = 1
	OnElement                     // c[key] = 1
	OnTuple                       // (a, b) > (1, 2), and (a) = (1)
	OnToken                       // token(a, b) > 1
	OnIndex                       // expr(index, 'text'): Columns holds the index's name
)

// Relation is one of the terms that AND joins in a WHERE clause.
type Relation struct {
	Kind    RelationKind
	Columns []string // one, unless Kind is OnTuple or OnToken
	Key     Expr     // for OnElement
	Op      Operator
	// Value is the right side. It is a *Tuple or a *Marker for OnTuple, a *Null
	// for IsNotNull, a *Marker for IN ?, and nil for IN (...).
	Value Expr
	// Values is the list of IN (...), which may be empty. For OnTuple each is a
	// *Tuple or a *Marker.
	Values []Expr
}

// Using is a USING clause. Each field is nil, an integer *Constant or a *Marker.
type Using struct{ Timestamp, TTL Expr }

// Insert is an INSERT. The parser does not compare the lengths of Columns and Values.
type Insert struct {
	Table   Name
	Columns []string
	Values  []Expr
	// JSON is the string *Constant or the *Marker of INSERT JSON, or nil.
	JSON         Expr
	DefaultUnset bool
	IfNotExists  bool
	Using        Using
}

// Target is a column or a part of one, as SET, DELETE and IF name it.
type Target struct {
	Column string
	Key    Expr   // for column[key], or nil
	Field  string // for column.field, or empty
}

// AssignOp is the form of an Assignment.
type AssignOp uint8

// The forms of assignment. The parser refuses c = d + v.
const (
	Assign   AssignOp = iota // c = v, c[k] = v, c.f = v
	Add                      // c = c + v, c += v, and c = c -1, whose value is -1
	Subtract                 // c = c - v, c -= v
	Prepend                  // c = v + c
)

// Assignment is one item of SET. The parser refuses, as a syntax error, a column
// that is both assigned whole (Assign, with no key or field) and named in another item.
type Assignment struct {
	Target
	Op    AssignOp
	Value Expr
}

// Condition is one of the terms that AND joins in an IF clause. Value and
// Values are as in Relation.
type Condition struct {
	Target
	Op     Operator
	Value  Expr
	Values []Expr
}

// Update is an UPDATE.
type Update struct {
	Table    Name
	Using    Using
	Set      []Assignment
	Where    []Relation
	IfExists bool
	If       []Condition
}

// Delete is a DELETE. Its Using has no TTL.
type Delete struct {
	Targets  []Target // nil for whole rows
	Table    Name
	Using    Using
	Where    []Relation
	IfExists bool
	If       []Condition
}

// BatchKind has the values that the native protocol gives to kinds of batch.
type BatchKind uint8

// The kinds of batch.
const (
	Logged BatchKind = iota
	Unlogged
	Counter
)

// Batch is BEGIN BATCH ... APPLY BATCH.
type Batch struct {
	Kind       BatchKind
	Using      Using
	Statements []Statement // each an *Insert, an *Update or a *Delete
}

// Use is a USE.
type Use struct{ Keyspace string }

// Truncate is a TRUNCATE.
type Truncate struct{ Table Name }

// Unsupported is a statement about functions, aggregates, triggers or
// identities, read only as far as its name.
type Unsupported struct {
	Name    string // such as "CREATE FUNCTION"
	Feature string // such as "user-defined functions"
	// IfExists is set for DROP ... IF EXISTS, which has nothing to do.
	IfExists bool
}

func (*Select) statement()      {}
func (*Insert) statement()      {}
func (*Update) statement()      {}
func (*Delete) statement()      {}
func (*Batch) statement()       {}
func (*Use) statement()         {}
func (*Truncate) statement()    {}
func (*Unsupported) statement() {}
