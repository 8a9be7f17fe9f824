package rows

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

// rowGroupBytes bounds memory, since a group is held until it is whole.
const rowGroupBytes = 32 << 20

// orderedGroup keeps columns in their order, where a parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

type parquetWriter struct {
	out     *parquet.GenericWriter[any]
	columns []Column
	row     parquet.Row
	held    int
}

func newParquet(w io.Writer, columns []Column) (Writer, error) {
	if len(columns) == 0 {
		return nil, errors.New("there are no columns, and a Parquet file needs one")
	}
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		if root.Group[c.Name] != nil {
			return nil, fmt.Errorf("two columns are named %q, which Parquet does not allow", c.Name)
		}
		root.Group[c.Name] = parquet.Optional(parquetNode(c))
		root.fields = append(root.fields, parquet.Group{c.Name: root.Group[c.Name]}.Fields()...)
	}
	out := parquet.NewGenericWriter[any](w, parquet.NewSchema("stele", root), parquet.Compression(&parquet.Snappy))
	return &parquetWriter{out: out, columns: columns}, nil
}

func parquetNode(c Column) parquet.Node {
	switch c.Kind {
	case Bytes:
		return parquet.Leaf(parquet.ByteArrayType)
	case Bool:
		return parquet.Leaf(parquet.BooleanType)
	case Int:
		return parquet.Int(64)
	case Float:
		return parquet.Leaf(parquet.DoubleType)
	case Decimal:
		return parquet.Decimal(c.Scale, max(c.Whole+c.Scale, 1), parquet.FixedLenByteArrayType(decimalBytes(c)))
	case Date:
		return parquet.Date()
	case DateTime:
		return parquet.Timestamp(parquet.Microsecond)
	case JSON, ObjectID:
		return parquet.JSON()
	}
	return parquet.String()
}

func decimalBytes(c Column) int {
	if c.Whole+c.Scale <= 38 {
		return 16
	}
	return 32
}

func (w *parquetWriter) Write(row [][]byte) error {
	w.row = w.row[:0]
	for i, text := range row {
		if text == nil {
			w.row = append(w.row, parquet.NullValue().Level(0, 0, i))
			continue
		}
		v, ok := parquetValue(w.columns[i], text)
		if !ok {
			return fmt.Errorf("column %q: Parquet cannot hold %.60q as %v", w.columns[i].Name, text, w.columns[i].Kind)
		}
		w.row, w.held = append(w.row, v.Level(0, 1, i)), w.held+len(text)
	}
	if _, err := w.out.WriteRows([]parquet.Row{w.row}); err != nil {
		return err
	}
	if w.held += 8 * len(row); w.held < rowGroupBytes {
		return nil
	}
	w.held = 0
	return w.out.Flush()
}

func (w *parquetWriter) Close() error { return w.out.Close() }

func parquetValue(c Column, text []byte) (parquet.Value, bool) {
	switch c.Kind {
	case Bool:
		b, ok := ParseBool(text)
		return parquet.BooleanValue(b), ok
	case Int:
		n, err := strconv.ParseInt(string(text), 10, 64)
		return parquet.Int64Value(n), err == nil
	case Float:
		f, err := strconv.ParseFloat(string(text), 64)
		return parquet.DoubleValue(f), err == nil
	case Decimal:
		whole, fraction, _ := strings.Cut(string(text), ".")
		n, ok := new(big.Int).SetString(whole+fraction+strings.Repeat("0", max(c.Scale-len(fraction), 0)), 10)
		size := decimalBytes(c)
		if !ok || len(fraction) > c.Scale || n.BitLen() >= 8*size {
			return parquet.Value{}, false
		}
		n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size))) // two's complement
		return parquet.FixedLenByteArrayValue(n.FillBytes(make([]byte, size))), true
	case Date:
		m, ok := ParseTime(text, DayFirst)
		return parquet.Int32Value(int32(m.Time.Unix() / 86400)), ok
	case DateTime:
		m, ok := ParseTime(text, DayFirst)
		return parquet.Int64Value(m.Time.UnixMicro()), ok && m.Scale <= 6
	case ObjectID:
		text = fmt.Appendf(nil, `{"$oid":"%s"}`, text)
	}
	return parquet.ByteArrayValue(text), c.Kind == Bytes || utf8.Valid(text)
}
