package records

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/transfer/extjson"
	"github.com/steledb/stele/internal/transfer/rows"
)

// Converter gives values the kinds of their columns. What it returns lasts until its next call.
type Converter struct {
	// The decimal marks and the orders that the input may use. A value that two of them read differently is refused.
	marks  string
	orders []rows.Order
	// inferred says that the kinds are not the user's choice, so that no zero may be dropped and no digit rounded.
	inferred bool
	// forTable says that values come from, and are made by, [extjson.ParseCell].
	forTable bool
	buffer   []byte
}

// Converter returns a converter for the values of the records that [Input.Start] has given.
func (in *Input) Converter() *Converter {
	c := &Converter{marks: ".", orders: in.orders(), forTable: in.forTable}
	if in.DecimalMark != 0 {
		c.marks = string(in.DecimalMark)
	}
	return c
}

func (o *Options) orders() []rows.Order {
	switch o.DateOrder {
	case "dmy":
		return []rows.Order{rows.DayFirst}
	case "mdy":
		return []rows.Order{rows.MonthFirst}
	}
	return []rows.Order{rows.DayFirst, rows.MonthFirst}
}

var (
	errUnclearNumber = errors.New("could have a decimal mark or a mark between thousands: give --decimal-mark point or --decimal-mark comma")
	errUnclearDate   = errors.New("could have the day or the month first: give --date-order dmy or --date-order mdy")
	errOtherKind     = errors.New("is of another kind")
)

// quote shows a value in a message.
func quote(text []byte) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(string(text[:most]), "")) + "…"
	}
	return strconv.Quote(string(text))
}

func misfit(column rows.Column, shown string, err error) error {
	if errors.Is(err, errOtherKind) {
		return fmt.Errorf("column %q holds %v, which %s is not", column.Name, column.Kind, shown)
	}
	return fmt.Errorf("column %q: %s %w", column.Name, shown, err)
}

// FromText reads a field as the kind of its column. A whole number stays whole in a column of floats.
func (c *Converter) FromText(field []byte, column rows.Column) (bson.Value, error) {
	v, err := c.fromText(field, column.Kind)
	if err != nil {
		return v, misfit(column, quote(field), err)
	}
	return v, nil
}

func (c *Converter) fromText(field []byte, kind rows.Kind) (v bson.Value, err error) {
	if kind == rows.Text || kind == rows.Unknown {
		if v, ok := c.binary(field); ok && !c.inferred {
			if _, data := v.Binary(); !utf8.Valid(data) {
				return v, nil
			}
		}
		return bson.StringOf(field), nil
	}
	switch bare := bytes.TrimSpace(field); kind {
	case rows.Bytes:
		if v, ok := c.binary(field); ok {
			return v, nil
		}
		return bson.Binary(0, field), nil
	case rows.Bool:
		if b, ok := rows.ParseBool(bare); ok {
			return bson.Bool(b), nil
		} else if s := string(bare); !c.inferred && (s == "0" || s == "1") {
			return bson.Bool(s == "1"), nil
		}
	case rows.Int, rows.Float, rows.Decimal:
		return c.number(bare, kind)
	case rows.Date, rows.DateTime:
		return c.moment(bare, kind)
	case rows.ObjectID:
		if id, ok := rows.ParseObjectID(bare); ok {
			return bson.OID(id), nil
		} else if id, err := driver.ObjectIDFromHex(string(bare)); err == nil && !c.inferred {
			return bson.OID(id), nil
		}
	case rows.JSON:
		if v, c.buffer, err = cellParser(c.forTable)(c.buffer, bare); err == nil {
			return v, nil
		}
	}
	return bson.Missing, errOtherKind
}

func cellParser(forTable bool) func(buffer, text []byte) (bson.Value, []byte, error) {
	if forTable {
		return extjson.ParseCell
	}
	return extjson.Parse
}

func (c *Converter) binary(field []byte) (v bson.Value, ok bool) {
	if rows.IsBinary(field) {
		v, c.buffer, _ = extjson.Parse(c.buffer, field)
		kind, _, _ := KindOf(v)
		return v, kind == rows.Bytes
	}
	return v, false
}

// unpad drops the plus sign and the leading zeros of what is known to be a number.
func unpad(text []byte) []byte {
	digits, negative := bytes.CutPrefix(bytes.TrimPrefix(text, []byte("+")), []byte("-"))
	for len(digits) > 1 && digits[0] == '0' && digits[1]-'0' < 10 {
		digits = digits[1:]
	}
	if negative {
		return append([]byte("-"), digits...)
	}
	return digits
}

func (c *Converter) number(text []byte, kind rows.Kind) (bson.Value, error) {
	if !c.inferred {
		text = unpad(text)
	}
	var buffer [40]byte
	n, ok := rows.ParseNumber(buffer[:], text, c.marks[0])
	if len(c.marks) > 1 && (!ok || n.Marked) {
		if other, otherOK := rows.ParseNumber(nil, text, c.marks[1]); otherOK && ok {
			return bson.Missing, errUnclearNumber
		} else if otherOK {
			n, ok = other, true
		}
	}
	switch {
	case !ok && c.inferred:
		return bson.Missing, errOtherKind
	case !ok:
		return looseNumber(text, kind)
	case c.inferred && (kind == rows.Int && n.Kind != rows.Int || kind == rows.Float && n.Kind == rows.Decimal):
		return bson.Missing, errOtherKind
	case n.Kind == rows.Int && (kind == rows.Int || kind == rows.Float && c.inferred):
		whole, err := strconv.ParseInt(string(n.Plain), 10, 64)
		return bson.Int(whole), err
	}
	return numberAs(string(n.Plain), kind)
}

// looseNumber reads what would not be taken for a number unasked, such as one of fifty digits.
func looseNumber(text []byte, kind rows.Kind) (bson.Value, error) {
	if b, ok := rows.ParseBool(text); ok && kind == rows.Int {
		return bson.Int(map[bool]int{true: 1}[b]), nil
	}
	return numberAs(string(text), kind)
}

func numberAs(plain string, kind rows.Kind) (bson.Value, error) {
	if kind == rows.Float {
		f, err := strconv.ParseFloat(plain, 64)
		if err != nil || strings.ContainsAny(plain, "xX_") {
			return bson.Missing, errOtherKind
		}
		return bson.Double(f), nil
	}
	const maxText = 200 // so that the arithmetic is quick
	if len(plain) > maxText {
		return bson.Missing, errOtherKind
	}
	d, _, err := apd.NewFromString(plain)
	if err != nil || d.Form != apd.Finite || max(d.Exponent, -d.Exponent) > maxText {
		return bson.Missing, errOtherKind
	}
	if kind == rows.Int {
		n, err := d.Int64()
		if err != nil {
			return bson.Missing, errOtherKind
		}
		return bson.Int(n), nil
	}
	return decimalValue(d.Text('f')), nil
}

func decimalValue(plain string) bson.Value {
	if d, err := driver.ParseDecimal128(plain); err == nil {
		return bson.Decimal(d)
	}
	return bson.String(plain)
}

func (c *Converter) moment(text []byte, kind rows.Kind) (bson.Value, error) {
	m, ok := rows.ParseTime(text, c.orders[0])
	if len(c.orders) > 1 && !yearFirst(text) {
		if other, otherOK := rows.ParseTime(text, c.orders[1]); otherOK && ok && !other.Time.Equal(m.Time) {
			return bson.Missing, errUnclearDate
		} else if otherOK {
			m, ok = other, true
		}
	}
	if !ok || kind == rows.Date && !isMidnight(m.Time) {
		return bson.Missing, errOtherKind
	}
	return timeValue(m.Time), nil
}

func yearFirst(text []byte) bool { return len(text) > 4 && text[1]-'0' < 10 && text[2]-'0' < 10 }

func isMidnight(t time.Time) bool { return t.Truncate(24 * time.Hour).Equal(t) }

func timeOf(v bson.Value) time.Time { return time.UnixMilli(v.Int()).UTC() }

func timeValue(t time.Time) bson.Value {
	if t.Nanosecond()%int(time.Millisecond) != 0 {
		return bson.String(t.UTC().Format(time.RFC3339Nano))
	}
	return bson.Date(t.UnixMilli())
}

// Convert gives a value the kind of a column, if that loses nothing.
func (c *Converter) Convert(v bson.Value, column rows.Column) (bson.Value, error) {
	kind, _, _ := KindOf(v)
	switch {
	case v.Type == bson.TypeNull || column.Kind == rows.JSON || kind == column.Kind:
		return v, nil
	case kind == rows.Bytes && column.Kind == rows.Text:
		return v, nil // some models' text is any bytes
	}
	text, err := AppendText(nil, v)
	if err != nil {
		return v, err
	}
	if c.forTable && v.Type == extjson.Verbatim {
		text = []byte(v.Text())
	}
	plain := *c
	if kind != rows.Text {
		plain.marks = "."
	}
	return plain.FromText(text, column)
}

// AppendText appends a value as a row holds it in a column of the value's own kind.
func AppendText(dst []byte, v bson.Value) ([]byte, error) {
	switch kind, _, _ := KindOf(v); kind {
	case rows.Text:
		return append(dst, v.Text()...), nil
	case rows.Bytes:
		_, data := v.Binary()
		return append(dst, data...), nil
	case rows.Bool:
		return strconv.AppendBool(dst, v.Bool()), nil
	case rows.Int:
		return strconv.AppendInt(dst, v.AsInt(), 10), nil
	case rows.Float:
		return appendFloat(dst, v.Double()), nil
	case rows.Decimal:
		d, _, err := apd.NewFromString(v.Decimal().String())
		if err != nil {
			return dst, err
		}
		return d.Append(dst, 'f'), nil
	case rows.DateTime:
		return timeOf(v).AppendFormat(dst, time.RFC3339Nano), nil
	case rows.ObjectID:
		id := v.OID()
		return hex.AppendEncode(dst, id[:]), nil
	}
	return v.AppendJSON(dst, false)
}

func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-6 && size < 1e15:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, 64)
}

// retyped gives some fields of records the kinds that the user chose.
type retyped struct {
	Reader
	types     []rows.Column
	converter *Converter
	buffer    []byte
}

func (r *retyped) Next() (bson.Doc, int64, error) {
	record, line, err := r.Reader.Next()
	if err != nil {
		return nil, line, err
	}
	b := bson.NewBuilder(r.buffer[:0])
	for name, v := range record.All() {
		if at := rows.Find(r.types, name); at >= 0 {
			if v, err = r.converter.Convert(v, r.types[at]); err != nil {
				return nil, line, BadRecord{err}
			}
		}
		b.Add(name, v)
	}
	r.buffer = b.Doc()
	return r.buffer, line, nil
}
