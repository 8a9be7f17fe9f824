package tables

import (
	"cmp"
	"math"
	"math/big"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

// unit is the step of a column of dates or times.
func (c *column) unit() time.Duration {
	switch c.Type {
	case types.Date:
		return day
	case types.Timestamp:
		return time.Millisecond
	}
	return time.Microsecond
}

// nearest returns a stored value with no other between it and a value, and how it compares to that value.
// It takes all kinds but JSON, and reports false if it cannot tell.
func (c *column) nearest(value source.Value) (stored []byte, order int, ok bool) {
	switch v := value.(type) {
	case string:
		if c.ordered {
			return types.TextValue(v), 0, true
		}
		// Another spelling is another text, so it equals no value.
		if stored, err := parseText(c.Type, v); err == nil && len(stored) > 0 && string(appendText(nil, c.Type, stored)) == v {
			return stored, 0, true
		}
		return nil, 1, true
	case []byte:
		return append([]byte{}, v...), 0, c.Type == types.Blob
	case bool:
		return types.BoolValue(v), 0, true
	case int64:
		stored, order = c.nearestInteger(v)
	case uint64:
		if c.Type == types.Varint {
			return types.VarintValue(new(big.Int).SetUint64(v)), 0, true
		}
		stored, order = c.nearestInteger(int64(min(v, math.MaxInt64)))
	case float64:
		stored = floatValue(c.Type, v)
		return stored, cmp.Compare(types.Float64(stored), v), !math.IsNaN(v)
	case time.Duration:
		return types.BigintValue(int64(v)), 0, v >= 0 || !c.ordered
	case time.Time:
		return c.nearestTime(v)
	case *apd.Decimal:
		return c.nearestDecimal(v)
	}
	return stored, order, stored != nil
}

func (c *column) nearestInteger(n int64) (stored []byte, order int) {
	if c.Type.Width() == 0 {
		return nil, 0
	}
	highest := int64(math.MaxInt64 >> (64 - 8*c.Type.Width()))
	held := min(max(n, -highest-1), highest)
	return c.Type.SizedValue(held), cmp.Compare(held, n)
}

func (c *column) nearestTime(t time.Time) (stored []byte, order int, ok bool) {
	whole := t.Truncate(c.unit())
	order = whole.Compare(t)
	switch c.Type {
	case types.Date:
		days := whole.Unix() / secondsPerDay
		return types.DateValue(int32(days)), order, days == int64(int32(days))
	case types.Timestamp:
		return types.BigintValue(whole.UnixMilli()), order, time.UnixMilli(whole.UnixMilli()).Equal(whole)
	}
	return types.BigintValue(whole.UnixMicro()), order, time.UnixMicro(whole.UnixMicro()).Equal(whole)
}

func (c *column) nearestDecimal(d *apd.Decimal) (stored []byte, order int, ok bool) {
	if d.Form != apd.Finite || max(d.Exponent, -d.Exponent) > apd.MaxExponent {
		return nil, 0, false
	}
	n := d.Coeff.MathBigInt()
	if d.Negative {
		n.Neg(n)
	}
	switch {
	case c.Type == types.Decimal:
		return types.DecimalValue(n, -d.Exponent), 0, true
	case d.Exponent >= 0:
		return types.VarintValue(n.Mul(n, types.Pow10(int64(d.Exponent)))), 0, true
	}
	_, fraction := n.QuoRem(n, types.Pow10(-int64(d.Exponent)), new(big.Int))
	return types.VarintValue(n), -fraction.Sign(), true
}
