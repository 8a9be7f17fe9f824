package source

// Value is nil for NULL, or else of the Go type that its column's [Kind] names.
type Value = any

// Row is the values of some columns.
type Row = []Value

// Kind is what a column holds.
type Kind uint8

// The kinds, and the Go types of their values.
const (
	Text     Kind = iota // string, of valid UTF-8
	Bytes                // []byte
	Bool                 // bool
	Int                  // int64
	Uint                 // uint64
	Float                // float64
	Decimal              // *apd.Decimal
	Date                 // time.Time, at midnight in UTC
	DateTime             // time.Time, in UTC
	Time                 // time.Duration
	JSON                 // [JSONText]
)

// JSONText is one valid JSON value.
type JSONText string

// Column describes a column.
type Column struct {
	Name string
	Kind Kind
	// Bits is the width of an Int, a Uint or a Float, or 0 for 64.
	Bits int
	// Digits is how many digits of a second a DateTime or a Time has.
	Digits  int
	NotNull bool
	// AnyBytes says that a Text column's strings need not be UTF-8. They still compare as their bytes.
	AnyBytes bool
	// Hidden columns identify a row to its [Writer], and SQL does not show them. They come last.
	Hidden bool
	// Derived columns are made from the rest of the row, and SQL cannot set them.
	Derived bool
	// Declared is the engine's own account of a column that SQL defined: its exact type, its default and so on.
	// A source stores it unread. It is empty for other columns.
	Declared string
}

// PrimaryIndex is the name of the index on a table's key.
const PrimaryIndex = "PRIMARY"

// IndexKind is what an index can find.
type IndexKind uint8

// The kinds of index.
const (
	// Ordered finds equal values in some first columns, and a range in the next.
	Ordered IndexKind = iota
	// Hashed finds equal values in all its columns.
	Hashed
	// FullText serves [Match].
	FullText
	// NGram serves [Like] with any pattern that has enough fixed text.
	NGram
)

// Index describes a way to find rows.
type Index struct {
	Name    string
	Kind    IndexKind
	Columns []string
	// Descending is empty, or has an entry for each column.
	Descending []bool
	Unique     bool
	// Hashed is how many first columns of an Ordered index must be given exactly, as a partition key must.
	Hashed int
}

// Definition describes a table.
type Definition struct {
	// Columns have names that differ in more than letter case.
	Columns   []Column
	Indexes   []Index
	Retention Retention
	// Declared is to a table what [Column.Declared] is to a column.
	Declared string
}
