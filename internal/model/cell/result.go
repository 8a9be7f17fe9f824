package cell

import (
	"iter"
	"slices"
	"sync"
)

const (
	// MaxResultBytes bounds what one call reads into memory, with cellRefBytes counted for each cell.
	MaxResultBytes = 256 << 20
	// fullResultBytes is where a scanner returns what it has, if it is at a place to stop.
	fullResultBytes = 32 << 20
	cellRefBytes    = 24
)

// Cell is one version of a column.
type Cell struct {
	// Name is "family:qualifier".
	Name, Value []byte
	Timestamp   int64
	familyLen   int
}

// Family returns the first part of the name.
func (c Cell) Family() []byte { return c.Name[:c.familyLen] }

// Qualifier returns the second part of the name.
func (c Cell) Qualifier() []byte { return c.Name[c.familyLen+1:] }

// Row is a row's key and some of its cells, in the order of columns and then newest first.
type Row struct {
	Key   []byte
	cells []cellRef
	data  []byte
}

// Len returns the number of cells.
func (r Row) Len() int { return len(r.cells) }

// Cell returns the cell at a place.
func (r Row) Cell(i int) Cell { return r.cells[i].in(r.data) }

// Result holds rows in a few slices with no pointers, so that a million cells cost the collector
// nothing. Reads add to it. The bytes that it hands out last until it is read into, reset or released.
type Result struct {
	data  []byte
	cells []cellRef
	rows  []rowRef
	// repeated counts the bytes of keys that several rows share, and a reply does not.
	repeated int
}

type cellRef struct {
	timestamp                        int64
	at, familyLen, nameLen, valueLen uint32
}

func (c *cellRef) in(data []byte) Cell {
	value := c.at + c.nameLen
	return Cell{data[c.at:value], data[value : value+c.valueLen], c.timestamp, int(c.familyLen)}
}

type rowRef struct{ at, keyLen, first, end int }

var results = sync.Pool{New: func() any { return new(Result) }}

// NewResult returns an empty result that may have room from before.
func NewResult() *Result { return results.Get().(*Result) }

// Release gives the result's memory back. It must not be used again.
func (r *Result) Release() {
	if r.Reset(); cap(r.data)+cellRefBytes*cap(r.cells) <= maxKeptBytes {
		results.Put(r)
	}
}

// Reset empties the result.
func (r *Result) Reset() { *r = Result{data: r.data[:0], cells: r.cells[:0], rows: r.rows[:0]} }

// Len returns the number of rows. None of them is empty.
func (r *Result) Len() int { return len(r.rows) }

// Row returns the row at a place.
func (r *Result) Row(i int) Row {
	ref := r.rows[i]
	return Row{r.data[ref.at : ref.at+ref.keyLen], r.cells[ref.first:ref.end], r.data}
}

// All yields every cell with its row's key.
func (r *Result) All() iter.Seq2[[]byte, Cell] {
	return func(yield func([]byte, Cell) bool) {
		for i := range r.rows {
			row := r.Row(i)
			for j := range row.cells {
				if !yield(row.Key, row.Cell(j)) {
					return
				}
			}
		}
	}
}

// Size returns about how many bytes the result takes, in memory or in a reply.
func (r *Result) Size() int { return len(r.data) + r.repeated + cellRefBytes*len(r.cells) }

func (r *Result) add(family, qualifier, value []byte, timestamp int64) {
	r.cells, r.data = roomFor(r.cells, 1), roomFor(r.data, len(family)+1+len(qualifier)+len(value))
	r.cells = append(r.cells, cellRef{
		timestamp, uint32(len(r.data)), uint32(len(family)), uint32(len(family) + 1 + len(qualifier)), uint32(len(value)),
	})
	r.data = append(append(append(append(r.data, family...), ':'), qualifier...), value...)
}

// roomFor doubles a full slice. Append grows a large one by a quarter, and so copies a wide row five times.
func roomFor[T any](s []T, more int) []T {
	if len(s)+more <= cap(s) {
		return s
	}
	return slices.Grow(s, max(more, len(s)))
}

// closeRow makes the cells from first on into a row, or into several of at most batch cells.
func (r *Result) closeRow(key []byte, first, batch int) {
	at := len(r.data)
	if first < len(r.cells) {
		r.data = append(r.data, key...)
	}
	for first < len(r.cells) {
		end := len(r.cells)
		if batch > 0 {
			end = min(end, first+batch)
		}
		r.rows, first = append(r.rows, rowRef{at, len(key), first, end}), end
		if first < len(r.cells) {
			r.repeated += len(key)
		}
	}
}
