package collections

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/number"
	"github.com/steledb/stele/internal/sql/source"
)

const (
	integers = fields.Int32 | fields.Int64 | fields.HugeInt
	doubles  = fields.Double | fields.WideDouble
	numbers  = integers | doubles | fields.NonFinite | fields.Decimal | fields.WideDecimal
	binaries = fields.Binary | fields.OtherBinary | fields.UUID
	dates    = fields.Date | fields.FarDate
	// printable values have a plain form as text.
	printable = numbers | dates | fields.Bool | fields.String | fields.BadString | fields.ObjectID | fields.UUID
)

// kinds gives a column the first kind that holds all of its traits. With none, it is JSON.
var kinds = []struct {
	holds fields.Traits
	kind  source.Kind
}{
	{fields.UUID, source.Text},
	{integers, source.Int},
	{fields.Int32 | fields.Int64 | doubles, source.Float},
	{integers | fields.Double | fields.Decimal, source.Decimal},
	{fields.Bool, source.Bool},
	{fields.Date, source.DateTime},
	{binaries, source.Bytes},
	{printable, source.Text},
}

// column is a field as SQL sees it.
type column struct {
	source.Column
	field  string
	traits fields.Traits
	// required is SQL's NOT NULL, which binds only SQL's writes.
	required bool
}

func newColumn(f fields.Field) column {
	c := column{field: f.Name, traits: f.Traits&^fields.Free | fields.Null}
	c.Name, c.Kind = strings.ToValidUTF8(f.Name, "\uFFFD"), source.JSON
	if d := f.Declared; d != nil && (f.Traits&fields.Free == 0 || c.traits == fields.Null) {
		c.Kind, c.Bits, c.Digits = source.Kind(d.Get("kind").Int()), int(d.Get("bits").Int()), int(d.Get("digits").Int())
		c.Declared, c.required = d.Get("sql").Text(), d.Get("notNull").Bool()
		return c
	}
	for _, k := range kinds {
		if c.holdsOnly(k.holds) {
			c.Kind = k.kind
			break
		}
	}
	if c.Kind == source.DateTime {
		c.Digits = 3
	}
	return c
}

// declare returns the field for a column that SQL defines.
func declare(c source.Column) (fields.Field, error) {
	switch {
	case c.Kind == source.Time:
		return fields.Field{}, fmt.Errorf("the TIME column '%s' is %w: a collection has no such type", c.Name, source.ErrUnsupported)
	case len(c.Name) > fields.MaxNameBytes || strings.Contains(c.Name, "\x00"):
		return fields.Field{}, fmt.Errorf("%w: no field can be named %q", source.ErrBadValue, c.Name)
	}
	declared := bson.D("kind", int(c.Kind), "bits", c.Bits, "digits", c.Digits, "notNull", c.NotNull, "sql", c.Declared)
	return fields.Field{Name: c.Name, Declared: declared}, nil
}

func (c *column) holdsOnly(traits fields.Traits) bool { return c.traits&^(traits|fields.Null) == 0 }

// isSorted reports whether BSON orders and equates the field's values just as SQL does the column's, with no collation.
func (c *column) isSorted() bool {
	switch c.Kind {
	case source.Text:
		return c.holdsOnly(fields.String) || c.holdsOnly(fields.ObjectID) || c.holdsOnly(fields.UUID)
	case source.Decimal:
		return c.traits&doubles == 0 // 0.1 is read as that decimal, which it is not
	}
	return c.Kind != source.JSON && c.Kind != source.Bytes
}

// isFaithful reports whether values that differ in BSON also differ in SQL.
func (c *column) isFaithful() bool {
	return c.isSorted() || c.Kind == source.Bytes && c.holdsOnly(fields.Binary)
}

// value copies a value that is neither null nor missing, and has one of c's traits.
func (c *column) value(v bson.Value) (source.Value, error) {
	switch c.Kind {
	case source.Text:
		if v.Type == bson.TypeString && c.traits&fields.BadString == 0 {
			return strings.Clone(v.Text()), nil
		}
		return strings.Clone(textOf(v)), nil
	case source.Int:
		return v.Int(), nil
	case source.Float:
		return v.AsDouble(), nil
	case source.Bool:
		return v.Bool(), nil
	case source.DateTime, source.Date:
		return time.UnixMilli(v.Int()).UTC(), nil
	case source.Decimal:
		return decimalOf(v), nil
	case source.Uint:
		return strconv.ParseUint(number.Format(v), 10, 64)
	case source.Bytes:
		_, data := v.Binary()
		return bytes.Clone(data), nil
	}
	return jsonOf(v)
}

func decimalOf(v bson.Value) *apd.Decimal {
	if v.Type != bson.TypeDouble {
		return number.ToDecimal(v)
	}
	d, _ := new(apd.Decimal).SetFloat64(v.Double()) // it is finite
	return d
}

const dateLayout = "2006-01-02 15:04:05.000"

// textOf returns the plain form of a printable value, which may point into it.
func textOf(v bson.Value) string {
	switch v.Type {
	case bson.TypeString:
		return strings.ToValidUTF8(v.Text(), "\uFFFD")
	case bson.TypeObjectID:
		return v.OID().Hex()
	case bson.TypeBool:
		return strconv.FormatBool(v.Bool())
	case bson.TypeDate:
		return time.UnixMilli(v.Int()).UTC().Format(dateLayout)
	case bson.TypeBinary:
		_, id := v.Binary()
		return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	}
	return number.Format(v)
}

// readings returns the values other than strings, of the sorts that c has held, whose plain form is some text.
// Each number stands also for those that equal it.
func (c *column) readings(text string) (values []bson.Value) {
	offer := func(sorts fields.Traits, read func() (bson.Value, bool)) {
		if c.traits&sorts == 0 {
			return
		}
		if v, ok := read(); ok && textOf(v) == text {
			values = append(values, v)
		}
	}
	offer(fields.ObjectID, func() (bson.Value, bool) {
		id, err := driver.ObjectIDFromHex(text)
		return bson.OID(id), err == nil
	})
	offer(fields.UUID, func() (bson.Value, bool) {
		id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return bson.Binary(bson.SubtypeUUID, id), err == nil && len(id) == 16
	})
	offer(fields.Bool, func() (bson.Value, bool) { return bson.Bool(text == "true"), true })
	offer(dates, func() (bson.Value, bool) {
		at, err := time.Parse(dateLayout, text)
		return bson.Date(at.UnixMilli()), err == nil
	})
	offer(integers, func() (bson.Value, bool) {
		n, err := strconv.ParseInt(text, 10, 64)
		return bson.Int(n), err == nil
	})
	offer(doubles|fields.NonFinite, func() (bson.Value, bool) {
		f, err := strconv.ParseFloat(text, 64)
		return bson.Double(f), err == nil
	})
	offer(fields.Decimal|fields.WideDecimal, func() (bson.Value, bool) { return number.ParseDecimal(text) })
	return values
}

func jsonOf(v bson.Value) (source.JSONText, error) {
	text, err := v.AppendJSON(nil, false)
	return source.JSONText(text), err
}
