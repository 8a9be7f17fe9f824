package syntax

// Property is one name = value of a WITH clause. The parser refuses a name that
// is given twice, and a map that holds anything but constants.
type Property struct {
	Name  string
	IsMap bool
	Value string            // the text of a constant or of an unreserved keyword
	Map   map[string]string // the texts of the keys and values; not nil when IsMap
}

// CreateKeyspace is CREATE KEYSPACE.
type CreateKeyspace struct {
	Keyspace    string
	IfNotExists bool
	Properties  []Property
}

// AlterKeyspace is ALTER KEYSPACE.
type AlterKeyspace struct {
	Keyspace   string
	IfExists   bool
	Properties []Property
}

// ColumnDef declares a column, or a field of a user type.
type ColumnDef struct {
	Name   string
	Type   *Type
	Static bool
	Mask   *Mask // nil without MASKED WITH
}

// Mask is MASKED WITH function(args). DEFAULT is system.mask_default().
type Mask struct {
	Func Name
	Args []Expr
}

// PrimaryKey is one PRIMARY KEY clause, or the words after one column.
type PrimaryKey struct{ Partition, Clustering []string }

// TableOptions is the WITH clause of a new table or view.
type TableOptions struct {
	Properties     []Property
	Order          []Ordering // CLUSTERING ORDER BY
	CompactStorage bool
}

// CreateTable is CREATE TABLE. A valid one has exactly one of Keys.
type CreateTable struct {
	Table       Name
	IfNotExists bool
	Columns     []ColumnDef
	Keys        []PrimaryKey
	TableOptions
}

// AlterOp says what an ALTER TABLE or an ALTER TYPE does.
type AlterOp uint8

// The alterations. A type has only the first three.
const (
	AlterColumnType    AlterOp = iota // Columns[0], with its new Type
	AddColumns                        // Columns
	RenameColumns                     // Renames
	DropColumns                       // Columns, with names only, and Timestamp
	MaskColumn                        // Columns[0], whose Mask is nil for DROP MASKED
	SetProperties                     // Properties
	DropCompactStorage                // nothing more
)

// Rename is one from TO to.
type Rename struct{ From, To string }

// AlterTable is ALTER TABLE.
type AlterTable struct {
	Table    Name
	IfExists bool
	Op       AlterOp
	// Lenient is the IF EXISTS or IF NOT EXISTS that is about the columns.
	Lenient    bool
	Columns    []ColumnDef
	Renames    []Rename
	Properties []Property
	Timestamp  *int64 // DROP ... USING TIMESTAMP
}

// CreateType is CREATE TYPE.
type CreateType struct {
	Type        Name
	IfNotExists bool
	Fields      []ColumnDef
}

// AlterType is ALTER TYPE. Its fields are as in AlterTable.
type AlterType struct {
	Type     Name
	IfExists bool
	Op       AlterOp
	Lenient  bool
	Field    ColumnDef
	Renames  []Rename
}

// IndexPart says what of a column an index covers.
type IndexPart uint8

// The parts: c, values(c), keys(c), entries(c) and full(c).
const (
	IndexSimple IndexPart = iota
	IndexValues
	IndexKeys
	IndexEntries
	IndexFull
)

// IndexTarget is one item in the parentheses of CREATE INDEX.
type IndexTarget struct {
	Column string
	Part   IndexPart
}

// CreateIndex is CREATE [CUSTOM] INDEX.
type CreateIndex struct {
	Index       Name // empty when the statement gives none
	IfNotExists bool
	Custom      bool
	Table       Name
	Targets     []IndexTarget // any number, even none
	Using       string        // the class, or empty
	Properties  []Property
}

// CreateView is CREATE MATERIALIZED VIEW.
type CreateView struct {
	View        Name
	IfNotExists bool
	Selectors   []Selector // nil for *
	Base        Name
	Where       []Relation // FormatWhere and ParseWhere turn it to text and back
	Key         PrimaryKey
	TableOptions
}

// AlterView is ALTER MATERIALIZED VIEW.
type AlterView struct {
	View       Name
	IfExists   bool
	Properties []Property
}

// Object is a kind of thing that DROP or DESCRIBE names.
type Object uint8

// The kinds of object. DROP has only the first five.
const (
	KeyspaceObject Object = iota
	TableObject
	TypeObject
	IndexObject
	ViewObject
	FunctionObject
	AggregateObject
	ClusterObject // DESCRIBE CLUSTER
	SchemaObject  // DESCRIBE [FULL] SCHEMA
	AnyObject     // DESCRIBE name
)

// Drop is DROP KEYSPACE, TABLE, TYPE, INDEX or MATERIALIZED VIEW.
type Drop struct {
	Object   Object
	Name     Name // a keyspace's name is in Name.Keyspace
	IfExists bool
}

// Describe is DESCRIBE.
type Describe struct {
	Object Object
	List   bool // KEYSPACES, TABLES, TYPES, FUNCTIONS or AGGREGATES
	// Name is what to describe. For KeyspaceObject it is in Name.Keyspace, which
	// is empty for the current keyspace. For AnyObject a lone name is in Name.Name.
	Name      Name
	Full      bool // FULL SCHEMA
	Only      bool // ONLY KEYSPACE
	Internals bool // WITH INTERNALS
}

func (*CreateKeyspace) statement() {}
func (*AlterKeyspace) statement()  {}
func (*CreateTable) statement()    {}
func (*AlterTable) statement()     {}
func (*CreateType) statement()     {}
func (*AlterType) statement()      {}
func (*CreateIndex) statement()    {}
func (*CreateView) statement()     {}
func (*AlterView) statement()      {}
func (*Drop) statement()           {}
func (*Describe) statement()       {}
