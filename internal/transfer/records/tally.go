package records

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// MaxColumns is the most columns that a file can have, if it is not JSON that goes to or comes from a collection.
const MaxColumns = 16384

// The most digits that a column of decimals can have, and how many of them after the point.
const (
	maxPrecision = 65
	maxScale     = 30
)

// tally finds the one kind that holds all of a column's values.
type tally struct {
	kinds        uint16
	whole, scale int
	// wide says that a double would round one of the whole numbers.
	wide bool
}

func (t *tally) add(kind rows.Kind, whole, scale int) {
	t.kinds |= 1 << kind
	t.whole, t.scale = max(t.whole, whole), max(t.scale, scale)
	t.wide = t.wide || kind == rows.Int && whole > 15
}

// column gives the kind mixed to values that no other holds.
func (t *tally) column(name string, mixed rows.Kind) rows.Column {
	const numbers, times, texts = 1<<rows.Int | 1<<rows.Float | 1<<rows.Decimal, 1<<rows.Date | 1<<rows.DateTime, 1<<rows.Text | 1<<rows.Bytes
	c := rows.Column{Name: name, Kind: mixed, Whole: t.whole, Scale: t.scale}
	switch {
	case t.kinds == 0:
		c.Kind = rows.Unknown
	case bits.OnesCount16(t.kinds) == 1 && t.kinds != 1<<rows.Decimal:
		c.Kind = rows.Kind(bits.TrailingZeros16(t.kinds))
	case t.kinds == 1<<rows.Int|1<<rows.Float && !t.wide:
		c.Kind = rows.Float
	case t.kinds&^numbers == 0 && t.whole+t.scale <= maxPrecision && t.scale <= maxScale:
		c.Kind = rows.Decimal
	case t.kinds == times:
		c.Kind = rows.DateTime
	case t.kinds == texts && mixed == rows.Text:
		c.Kind = rows.Bytes
	}
	return c
}

// Fields finds the columns that hold some documents: one for each top-level field, of kind JSON if its values are nested or mixed.
type Fields struct {
	// FoldCase makes one column of names that differ in letter case alone.
	FoldCase bool

	places  map[string]int
	names   []string
	tallies []tally
}

// Add looks at a document.
func (f *Fields) Add(record bson.Doc) error {
	if f.places == nil {
		f.places = map[string]int{}
	}
	for name, v := range record.All() {
		key := name
		if f.FoldCase {
			key = strings.ToLower(name)
		}
		at, seen := f.places[key]
		if !seen {
			if at = len(f.names); at == MaxColumns {
				return fmt.Errorf("the records have more than %d different fields, which is too many for columns", MaxColumns)
			}
			f.places[strings.Clone(key)] = at
			f.names, f.tallies = append(f.names, strings.Clone(name)), append(f.tallies, tally{})
		}
		if v.Type != bson.TypeNull {
			f.tallies[at].add(KindOf(v))
		}
	}
	return nil
}

// Columns returns the columns in the order in which they were first seen.
func (f *Fields) Columns() []rows.Column {
	columns := make([]rows.Column, len(f.names))
	for i, name := range f.names {
		columns[i] = f.tallies[i].column(name, rows.JSON)
	}
	return columns
}

// KindOf returns the kind of column that holds a value, and the digits that it needs.
func KindOf(v bson.Value) (kind rows.Kind, whole, scale int) {
	switch v.Type {
	case bson.TypeString:
		return rows.Text, 0, 0
	case bson.TypeBool:
		return rows.Bool, 0, 0
	case bson.TypeInt32, bson.TypeInt64:
		return rows.Int, len(strings.TrimPrefix(strconv.FormatInt(v.AsInt(), 10), "-")), 0
	case bson.TypeDouble:
		return rows.Float, maxPrecision, maxPrecision
	case bson.TypeDecimal:
		if digits, exponent, err := v.Decimal().BigInt(); err == nil {
			return rows.Decimal, max(len(digits.Abs(digits).String())+exponent, 0), max(-exponent, 0)
		}
	case bson.TypeDate:
		if year := timeOf(v).Year(); year > 0 && year <= 9999 {
			return rows.DateTime, 0, 3
		}
	case bson.TypeObjectID:
		return rows.ObjectID, 0, 0
	case bson.TypeBinary:
		if subtype, _ := v.Binary(); subtype == 0 {
			return rows.Bytes, 0, 0
		}
	}
	return rows.JSON, 0, 0
}
