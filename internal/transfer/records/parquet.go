package records

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// leaf reads the values of one column of a Parquet file.
type leaf struct {
	column rows.Column
	read   func(parquet.Value) (bson.Value, error)
}

func (in *Input) startParquet() (columns []rows.Column, _ Reader, err error) {
	defer survive(&err)
	file, err := parquet.OpenFile(in.file, in.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, nil, fmt.Errorf("the input is not Parquet, or is cut short: %w", err)
	}
	r := &parquetReader{in: in, groups: file.RowGroups(), total: file.NumRows(), batch: make([]parquet.Row, 0, 16)}
	// The library cannot read a group with no rows, which is how others write an empty table.
	r.groups = slices.DeleteFunc(slices.Clone(r.groups), func(group parquet.RowGroup) bool { return group.NumRows() == 0 })
	for _, f := range file.Root().Fields() {
		n, err := r.plan(f, 0, 0, 1)
		if err != nil {
			return nil, nil, err
		}
		column := rows.Column{Kind: rows.JSON}
		if f.Leaf() && !f.Repeated() {
			column = n.column
		}
		column.Name = f.Name()
		r.fields, columns = append(r.fields, n), append(columns, column)
	}
	return columns, r, nil
}

// survive turns a panic into an error, since the library trusts what a file says of itself.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Parquet file is damaged: %v", cause)
	}
}

type parquetReader struct {
	in     *Input
	groups []parquet.RowGroup
	rows   parquet.Rows
	batch  []parquet.Row
	used   int
	// err follows the batch.
	err        error
	row, total int64
	fields     []*node
	// values holds what is left of the row, by column.
	values  [][]parquet.Value
	builder bson.Builder
	noted   bool
}

func (r *parquetReader) Next() (_ bson.Doc, _ int64, err error) {
	defer survive(&err)
	for r.used == len(r.batch) {
		if err := r.refill(); err != nil {
			return nil, r.row + 1, err
		}
	}
	r.batch[r.used].Range(func(column int, values []parquet.Value) bool {
		r.values[column] = values
		return true
	})
	r.used, r.row = r.used+1, r.row+1
	r.in.read.Store(int64(float64(r.in.Size) * float64(r.row) / float64(max(r.total, r.row))))
	r.builder = bson.NewBuilder(r.builder.Buf[:0])
	for _, f := range r.fields {
		if err := r.field(f, f.name); err != nil {
			return nil, r.row, BadRecord{fmt.Errorf("column %q: %w", f.name, err)}
		}
	}
	return r.builder.Doc(), r.row, nil
}

func (r *parquetReader) refill() error {
	if r.err != nil && !errors.Is(r.err, io.EOF) {
		return fmt.Errorf("the Parquet file is damaged: %w", r.err)
	}
	if r.rows == nil || r.err != nil {
		if r.rows != nil {
			_ = r.rows.Close() // it was only read
		}
		if r.rows = nil; len(r.groups) == 0 {
			return io.EOF
		}
		r.rows, r.groups = r.groups[0].Rows(), r.groups[1:]
	}
	var n int
	n, r.err = r.rows.ReadRows(r.batch[:cap(r.batch)])
	r.batch, r.used = r.batch[:n], 0
	return nil
}

func (r *parquetReader) leafOf(name string, t parquet.Type, topLevel bool) leaf {
	simple := func(kind rows.Kind, read func(parquet.Value) bson.Value) leaf {
		return leaf{rows.Column{Kind: kind, Scale: 6}, func(v parquet.Value) (bson.Value, error) { return read(v), nil }}
	}
	moment := func(t time.Time) bson.Value {
		v := timeValue(t)
		if v.Type == bson.TypeString && !r.noted && !r.in.forTable {
			r.noted = true
			r.in.note("column %q has times finer than a millisecond, which a document holds as text", name)
		}
		return v
	}
	var logical any
	if t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	switch l := logical.(type) {
	case *format.StringType, *format.EnumType:
		return leaf{rows.Column{Kind: rows.Text}, func(v parquet.Value) (bson.Value, error) {
			if !utf8.Valid(v.ByteArray()) {
				return bson.Missing, errors.New("the text is not UTF-8")
			}
			return bson.StringOf(v.ByteArray()), nil
		}}
	case *format.JsonType:
		return leaf{rows.Column{Kind: rows.JSON}, func(v parquet.Value) (bson.Value, error) {
			parsed, _, err := cellParser(topLevel && r.in.forTable)(nil, v.ByteArray())
			return parsed, err
		}}
	case *format.UUIDType:
		return simple(rows.Text, func(v parquet.Value) bson.Value {
			b := v.ByteArray()
			return bson.String(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
		})
	case *format.DecimalType:
		column := rows.Column{Kind: rows.Decimal, Whole: int(l.Precision - l.Scale), Scale: int(l.Scale)}
		return leaf{column, func(v parquet.Value) (bson.Value, error) { return parquetDecimal(v, l.Scale) }}
	case *format.DateType:
		return simple(rows.Date, func(v parquet.Value) bson.Value { return bson.Date(int64(v.Int32()) * 24 * time.Hour.Milliseconds()) })
	case *format.TimestampType:
		unit := l.Unit.Value.Duration()
		perSecond := int64(time.Second / unit)
		return simple(rows.DateTime, func(v parquet.Value) bson.Value {
			return moment(time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*int64(unit)))
		})
	case *format.TimeType:
		return simple(rows.Text, func(v parquet.Value) bson.Value {
			return bson.String(time.Time{}.Add(time.Duration(integer(v)) * l.Unit.Value.Duration()).Format("15:04:05.999999999"))
		})
	case *format.IntType:
		if !l.IsSigned && l.BitWidth == 64 {
			return leaf{rows.Column{Kind: rows.Decimal, Whole: 20}, func(v parquet.Value) (bson.Value, error) {
				if v.Uint64() > math.MaxInt64 {
					return decimalValue(strconv.FormatUint(v.Uint64(), 10)), nil
				}
				return bson.Int(v.Int64()), nil
			}}
		} else if !l.IsSigned {
			return simple(rows.Int, func(v parquet.Value) bson.Value { return bson.Int(int64(v.Uint32())) })
		}
	}
	switch t.Kind() {
	case parquet.Boolean:
		return simple(rows.Bool, func(v parquet.Value) bson.Value { return bson.Bool(v.Boolean()) })
	case parquet.Int32, parquet.Int64:
		return simple(rows.Int, func(v parquet.Value) bson.Value { return bson.Int(integer(v)) })
	case parquet.Float:
		return simple(rows.Float, func(v parquet.Value) bson.Value { return bson.Double(float64(v.Float())) })
	case parquet.Double:
		return simple(rows.Float, func(v parquet.Value) bson.Value { return bson.Double(v.Double()) })
	case parquet.Int96: // nanoseconds of a Julian day, as Spark writes a time
		return simple(rows.DateTime, func(v parquet.Value) bson.Value {
			const epochDay = 2440588
			words := v.Int96()
			return moment(time.Unix((int64(words[2])-epochDay)*86400, int64(words[1])<<32|int64(words[0])))
		})
	}
	return simple(rows.Bytes, func(v parquet.Value) bson.Value { return bson.Binary(0, v.ByteArray()) })
}

func integer(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func parquetDecimal(v parquet.Value, scale int32) (bson.Value, error) {
	const maxBytes, maxScale = 64, 160
	var n big.Int
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		n.SetInt64(integer(v))
	} else if b := v.ByteArray(); len(b) > maxBytes {
		scale = -1
	} else if n.SetBytes(b); len(b) > 0 && b[0] >= 0x80 {
		n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	if scale < 0 || scale > maxScale {
		return bson.Missing, errors.New("the decimal has too many digits")
	}
	return decimalValue(apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(&n), -scale).Text('f')), nil
}
