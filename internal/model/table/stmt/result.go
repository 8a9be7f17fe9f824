package stmt

import (
	"encoding/binary"
	"iter"
)

// Kind says what a [Result] holds.
type Kind uint8

// The kinds of result.
const (
	Void Kind = iota
	Rows
	SetKeyspace
	SchemaChange
)

// maxKeptBytes is the largest buffer that [Result.Reset] keeps.
const maxKeptBytes = 1 << 20

const lengthBytes = 4

// Result is the outcome of one execution. The zero value is an empty result of the kind Void.
type Result struct {
	Kind Kind
	// MustSync means that the reply, even an error, waits for the store's next sync.
	MustSync bool
	Warnings []string

	// Columns describes the rows. It belongs to the statement, and must not be changed.
	Columns  []ColumnSpec
	RowCount int
	// Data has the values row by row, each as the native protocol's [bytes]: a big-endian
	// 32-bit length, which is -1 for null, and then the value.
	Data []byte
	// PagingState is nil on the last page.
	PagingState []byte

	// Keyspace is the one that USE chose.
	Keyspace string
	// Change is what a schema statement did.
	Change Change
}

// Change is a change to the schema, in the native protocol's words.
type Change struct {
	Action   Action
	Target   Target
	Keyspace string
	// Name is empty if the target is a keyspace.
	Name string
}

// Action is what a [Change] did.
type Action string

// The actions.
const (
	Created Action = "CREATED"
	Updated Action = "UPDATED"
	Dropped Action = "DROPPED"
)

// Target is the kind of object that a [Change] was made to. A view counts as a table, and a change
// to an index as an update of its table.
type Target string

// The targets.
const (
	KeyspaceTarget Target = "KEYSPACE"
	TableTarget    Target = "TABLE"
	TypeTarget     Target = "TYPE"
)

// Reset empties r and keeps its buffer, unless that has grown large.
func (r *Result) Reset() {
	data := r.Data[:0]
	if cap(data) > maxKeptBytes {
		data = nil
	}
	*r = Result{Data: data}
}

// StartRows makes r a result of no rows yet.
func (r *Result) StartRows(columns []ColumnSpec) {
	r.Kind, r.Columns, r.RowCount, r.Data = Rows, columns, 0, r.Data[:0]
}

// AppendValue adds a value, or null for nil, to the row under way.
func (r *Result) AppendValue(value []byte) {
	length := int32(len(value))
	if value == nil {
		length = -1
	}
	r.Data = append(binary.BigEndian.AppendUint32(r.Data, uint32(length)), value...)
}

// EndRow counts the values since the last row as one more.
func (r *Result) EndRow() { r.RowCount++ }

// AppendRow adds a whole row.
func (r *Result) AppendRow(values ...[]byte) {
	for _, value := range values {
		r.AppendValue(value)
	}
	r.EndRow()
}

// All yields the rows. It reuses the slice, and the values point into Data.
func (r *Result) All() iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		data, row := r.Data, make([][]byte, len(r.Columns))
		for range r.RowCount {
			for i := range row {
				length := int32(binary.BigEndian.Uint32(data))
				row[i], data = nil, data[lengthBytes:]
				if length >= 0 {
					row[i], data = data[:length:length], data[length:]
				}
			}
			if !yield(row) {
				return
			}
		}
	}
}
