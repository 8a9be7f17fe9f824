package syntax

// Expr is a term or a selector: a pointer to one of the structs in this file.
// *Column, *Field, *Element, *Slice, *CellInfo and Call.Star appear only in
// select lists and GROUP BY. String gives CQL text, as Cassandra prints it in
// error messages.
type Expr interface {
	String() string
	expr()
}

// ConstantKind is the lexical class of a Constant.
type ConstantKind uint8

// The classes of constant.
const (
	String   ConstantKind = iota // Text is unescaped, with no quotes
	Integer                      // digits, perhaps after "-"
	Float                        // also exactly "NaN", "-NaN", "Infinity" or "-Infinity"
	Boolean                      // as written, in any case
	Duration                     // 1h30m, -2d, P1Y2M, P2W, P0001-02-03T04:05:06
	UUID
	Hex // with its 0x or 0X; the number of digits may be odd
)

var constantKindText = [...]string{"STRING", "INTEGER", "FLOAT", "BOOLEAN", "DURATION", "UUID", "HEX"}

func (k ConstantKind) String() string { return constantKindText[k] }

// Constant is a literal that is one token.
type Constant struct {
	Kind ConstantKind
	Text string
}

// Null is NULL.
type Null struct{}

// Marker is ? or :name. Two markers with one name have different indexes.
type Marker struct {
	Index int
	Name  string // empty for ?
}

// List is [a, b]: a list or a vector.
type List struct{ Elems []Expr }

// Set is {a, b}. {} is an empty Set, though it also stands for an empty map.
type Set struct{ Elems []Expr }

// Map is {k: v, ...}, with at least one entry. In a select list {name: v} is a
// Map whose key is a *Column, since only types can tell it from a user type.
type Map struct{ Keys, Values []Expr }

// Tuple is (a, b). (a) is a Tuple too: only the receiving type can tell a tuple
// of one from mere parentheses.
type Tuple struct{ Elems []Expr }

// UserValue is {field: v, ...} in a term. A field may be named twice.
type UserValue struct {
	Fields []string
	Values []Expr
}

// Call is a call of a function or an aggregate, token(...) included.
type Call struct {
	Func Name
	Args []Expr
	Star bool // count(*), which has no Args; count(1) is an ordinary call
}

// Hint is (type) value.
type Hint struct {
	Type  *Type
	Value Expr
}

// Cast is CAST(value AS type), where the type is a native one.
type Cast struct {
	Value Expr
	Type  *Type
}

// Binary is arithmetic. Op is one of + - * / %.
type Binary struct {
	Op          byte
	Left, Right Expr
}

// Negate is -value. A negative number is a Constant instead.
type Negate struct{ Value Expr }

// Column is a column's name as a selector.
type Column struct{ Name string }

// Field is value.name.
type Field struct {
	Of   Expr
	Name string
}

// Element is value[key]. Key is a term.
type Element struct{ Of, Key Expr }

// Slice is value[from..to]. The bounds are terms, and one of them may be nil.
type Slice struct{ Of, From, To Expr }

// CellInfoKind names the function of a CellInfo.
type CellInfoKind uint8

// What can be asked about a cell.
const (
	WriteTime CellInfoKind = iota
	MaxWriteTime
	TTL
)

var cellInfoText = [...]string{"writetime", "maxwritetime", "ttl"}

func (k CellInfoKind) String() string { return cellInfoText[k] }

// CellInfo is writetime(...), maxwritetime(...) or ttl(...).
type CellInfo struct {
	Kind   CellInfoKind
	Column string
	// Of is that *Column, or a chain of *Field, *Element and *Slice that starts at it.
	Of Expr
}

// TypeKind is the form of a Type.
type TypeKind uint8

// The forms of type.
const (
	NativeType TypeKind = iota // Name.Name is its keyword in lower case, "varchar" included
	ListType                   // Args[0]
	SetType                    // Args[0]
	MapType                    // Args[0] and Args[1]
	TupleType                  // Args
	VectorType                 // Args[0] and Size, which may be zero or negative
	FrozenType                 // Args[0], whatever it is
	UserType                   // Name
	CustomType                 // Name.Name is the class name that was given as a string
)

// Type is a type as written.
type Type struct {
	Kind TypeKind
	Name Name
	Args []*Type
	Size int
}

func (*Constant) expr()  {}
func (*Null) expr()      {}
func (*Marker) expr()    {}
func (*List) expr()      {}
func (*Set) expr()       {}
func (*Map) expr()       {}
func (*Tuple) expr()     {}
func (*UserValue) expr() {}
func (*Call) expr()      {}
func (*Hint) expr()      {}
func (*Cast) expr()      {}
func (*Binary) expr()    {}
func (*Negate) expr()    {}
func (*Column) expr()    {}
func (*Field) expr()     {}
func (*Element) expr()   {}
func (*Slice) expr()     {}
func (*CellInfo) expr()  {}
