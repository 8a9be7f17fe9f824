package tables

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

const (
	day           = 24 * time.Hour
	secondsPerDay = int64(day / time.Second)
)

// column converts between a column's stored bytes and SQL's values.
type column struct {
	*schema.Column
	shown source.Column
	// place is the column's in the definition.
	place int
	// ordered means that SQL's values sort as CQL's do.
	ordered bool
}

func newColumn(stored *schema.Column) *column {
	c := &column{Column: stored, shown: source.Column{Name: stored.Name}, ordered: true}
	shown := &c.shown
	switch t := stored.Type; t.Kind {
	case types.KindASCII, types.KindText:
		shown.Kind = source.Text
	case types.KindUUID, types.KindTimeUUID, types.KindInet, types.KindDuration:
		shown.Kind, c.ordered = source.Text, false
	case types.KindBlob:
		shown.Kind = source.Bytes
	case types.KindBoolean:
		shown.Kind = source.Bool
	case types.KindTinyint, types.KindSmallint, types.KindInt, types.KindBigint, types.KindCounter:
		shown.Kind, shown.Bits = source.Int, 8*t.Width()%64
	case types.KindFloat, types.KindDouble:
		shown.Kind, shown.Bits = source.Float, 8*t.Width()%64
	case types.KindVarint, types.KindDecimal:
		shown.Kind = source.Decimal
	case types.KindDate:
		shown.Kind = source.Date
	case types.KindTimestamp:
		shown.Kind, shown.Digits = source.DateTime, 3
	case types.KindTime:
		// SQL's own may be negative, and CQL sorts those last.
		shown.Kind, shown.Digits, c.ordered = source.Time, 9, stored.Declared == nil
	default:
		if shown.Kind, c.ordered = source.JSON, false; t.CheckJSON() != nil {
			shown.Kind = source.Bytes
		}
	}
	if d := stored.Declared; d != nil {
		shown.Bits, shown.Digits, shown.NotNull, shown.Declared = d.Bits%64, d.Digits, d.NotNull, d.Text
		if d.Form != schema.Plain {
			shown.Kind = [...]source.Kind{schema.Unsigned: source.Uint, schema.Micros: source.DateTime, schema.JSON: source.JSON}[d.Form]
		}
		c.ordered = c.ordered && d.Form != schema.JSON
	}
	return c
}

var plainTypes = map[source.Kind]*types.Type{
	source.Text: types.Text, source.Bytes: types.Blob, source.Bool: types.Boolean, source.Float: types.Double,
	source.Decimal: types.Decimal, source.Date: types.Date, source.DateTime: types.Timestamp, source.Time: types.Time,
}

// storedColumn returns a regular column that holds every value of one that SQL defines.
func storedColumn(c source.Column) *schema.Column {
	d := &schema.Declaration{Text: c.Declared, Bits: c.Bits, Digits: c.Digits, NotNull: c.NotNull}
	t := plainTypes[c.Kind]
	switch bits := cmp.Or(c.Bits, 64); {
	case c.Kind == source.Int:
		t = integerType(bits)
	case c.Kind == source.Uint:
		t, d.Form, d.Bits = integerType(bits+1), schema.Unsigned, bits
	case c.Kind == source.Float && bits == 32:
		t = types.Float
	case c.Kind == source.DateTime && c.Digits > 3:
		t, d.Form = types.Bigint, schema.Micros
	case c.Kind == source.JSON:
		t, d.Form = types.Text, schema.JSON
	}
	return &schema.Column{Name: c.Name, Type: t, Kind: schema.Regular, Declared: d}
}

func integerType(bits int) *types.Type {
	for _, t := range []*types.Type{types.Tinyint, types.Smallint, types.Int, types.Bigint} {
		if 8*t.Width() >= bits {
			return t
		}
	}
	return types.Varint
}

// decode returns a value that shares nothing with the stored bytes.
func (c *column) decode(stored []byte) (source.Value, error) {
	if len(stored) == 0 && c.IsNull(stored) {
		return nil, nil
	}
	switch c.shown.Kind {
	case source.Text:
		if c.ordered {
			return string(stored), nil
		}
		return string(appendText(nil, c.Type, stored)), nil
	case source.Int:
		return types.Int64(stored), nil
	case source.Uint:
		return uint64(types.Int64(stored)), nil
	case source.Float:
		return types.Float64(stored), nil
	case source.Bool:
		return stored[0] != 0, nil
	case source.Decimal:
		return c.decodeDecimal(stored)
	case source.Date:
		return time.Unix(int64(types.Days(stored))*secondsPerDay, 0).UTC(), nil
	case source.DateTime:
		if c.Type == types.Timestamp {
			return time.UnixMilli(types.Int64(stored)).UTC(), nil
		}
		return time.UnixMicro(types.Int64(stored)).UTC(), nil
	case source.Time:
		return time.Duration(types.Int64(stored)), nil
	case source.JSON:
		if c.Type == types.Text {
			return source.JSONText(stored), nil
		}
		return source.JSONText(appendJSON(nil, c.Type, stored)), nil
	}
	return bytes.Clone(stored), nil
}

// decodeDecimal refuses an exponent that no arithmetic takes, and that would be gigabytes of zeros as text.
func (c *column) decodeDecimal(stored []byte) (source.Value, error) {
	var scale int64
	if c.Type == types.Decimal {
		scale, stored = types.Int64(stored[:4]), stored[4:]
	}
	if max(scale, -scale) > apd.MaxExponent {
		return nil, c.refuse("it has a decimal whose exponent is past %d", apd.MaxExponent)
	}
	if len(stored) < 8 {
		return apd.New(types.Int64(stored), int32(-scale)), nil
	}
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(types.BigInt(stored)), int32(-scale)), nil
}

// appendText appends a native value as SQL shows it, and parseText reads that.
func appendText(dst []byte, t *types.Type, value []byte) []byte {
	if address, ok := netip.AddrFromSlice(value); ok && t == types.Inet {
		return address.AppendTo(dst)
	}
	start := len(dst)
	if dst = t.AppendText(dst, value); t == types.Duration && len(dst) == start {
		return append(dst, "0s"...)
	}
	return dst
}

func parseText(t *types.Type, text string) ([]byte, error) {
	if t == types.Inet {
		if address, err := netip.ParseAddr(text); err == nil {
			return address.AsSlice(), nil // CQL would turn a mapped address into the shorter kind
		}
	}
	return t.Parse(text)
}

func (c *column) refuse(format string, args ...any) error {
	return fmt.Errorf("%w in column %s: %s", source.ErrBadValue, c.shown.Name, fmt.Sprintf(format, args...))
}

// encode returns nil for NULL. The result may share the value's memory.
func (c *column) encode(value source.Value) (stored []byte, err error) {
	switch v := value.(type) {
	case nil:
		return nil, nil
	case string:
		stored, err = parseText(c.Type, v)
	case source.JSONText:
		if c.Type == types.Text {
			stored, err = c.Type.Parse(string(v))
		} else {
			stored, err = parseJSON(c.Type, v)
		}
	case []byte:
		if stored = v; v == nil {
			stored = types.Empty
		}
		if err = c.Type.Validate(stored); err == nil {
			stored = c.Type.Normalize(stored)
		}
	default:
		return c.encodeScalar(value)
	}
	if err != nil {
		return nil, c.refuse("%v", err)
	}
	return stored, nil
}

// encodeScalar rounds a float, and cuts a time, to what the column holds. Any other value must fit exactly.
func (c *column) encodeScalar(value source.Value) ([]byte, error) {
	stored, order, ok := c.nearest(value)
	switch v := value.(type) {
	case float64:
		if math.IsNaN(v) || c.Type == types.Float && math.Abs(v) <= math.MaxFloat32 {
			stored, order, ok = floatValue(c.Type, v), 0, true
		}
	case time.Time:
		order = 0
	case time.Duration:
		ok = ok && (c.Declared != nil || v >= 0 && v < day)
	}
	if !ok || order != 0 || c.Type.Validate(stored) != nil {
		return nil, c.refuse("%.100s is out of the range of a %s", fmt.Sprint(value), c.Type)
	}
	return stored, nil
}

func floatValue(t *types.Type, f float64) []byte {
	if t == types.Float {
		return types.FloatValue(float32(f))
	}
	return types.DoubleValue(f)
}
