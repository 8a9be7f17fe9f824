package tables

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

// text returns a value of the column as MySQL writes it.
func (c *column) text(value source.Value) string {
	fraction := ""
	if c.shown.Digits > 0 {
		fraction = "." + strings.Repeat("0", c.shown.Digits)
	}
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []byte:
		return string(v)
	case bool:
		return map[bool]string{false: "0", true: "1"}[v]
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 8*c.Type.Width())
	case *apd.Decimal:
		return v.Text('f')
	case time.Time:
		if c.shown.Kind == source.Date {
			return v.Format(time.DateOnly)
		}
		return v.Format(time.DateTime + fraction)
	case time.Duration:
		sign := ""
		if v < 0 {
			sign = "-"
		}
		return fmt.Sprintf("%s%02d%s", sign, v.Abs()/time.Hour, time.Time{}.Add(v.Abs()).Format(":04:05"+fraction))
	}
	return fmt.Sprint(value)
}

// convert returns what a stored value of another column becomes in this one. As in MySQL's strict mode,
// fractions are rounded, and whatever else does not fit is refused.
func (c *column) convert(from *column, stored []byte) ([]byte, error) {
	value, err := from.decode(stored)
	if value == nil || err != nil {
		return nil, err
	}
	text := from.text(value)
	if value, err = c.parse(text); err == nil {
		stored, err = c.encode(value)
	}
	if err != nil || !c.Admits(stored) {
		return nil, c.refuse("%.100q does not fit its new type", text)
	}
	return stored, nil
}

func (c *column) parse(text string) (source.Value, error) {
	switch c.shown.Kind {
	case source.Text:
		return text, nil
	case source.Bytes:
		return []byte(text), nil
	case source.JSON:
		return source.JSONText(text), json.Unmarshal([]byte(text), new(json.RawMessage))
	}
	switch text = strings.TrimSpace(text); c.shown.Kind {
	case source.Float:
		return strconv.ParseFloat(text, 64)
	case source.Date, source.DateTime:
		layout := time.DateTime
		if len(text) == len(time.DateOnly) {
			layout = time.DateOnly
		}
		t, err := time.Parse(layout, strings.Replace(text, "T", " ", 1))
		if c.shown.Kind == source.DateTime {
			t = t.Round(c.step())
		}
		return t, err
	case source.Time:
		hours, rest, _ := strings.Cut(text[strings.LastIndex(text, " ")+1:], ":")
		d, err := time.ParseDuration(hours + "h" + strings.Replace(rest, ":", "m", 1) + "s")
		return d.Round(c.step()), err
	}
	number, _, err := apd.NewFromString(text)
	if err != nil || c.shown.Kind == source.Decimal {
		return number, err
	}
	rounding := apd.Context{Precision: 30, Rounding: apd.RoundHalfUp, MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent, Traps: apd.DefaultTraps}
	if _, err := rounding.Quantize(number, number, 0); err != nil {
		return nil, err
	}
	if text = number.Text('f'); number.IsZero() {
		text = "0"
	}
	switch c.shown.Kind {
	case source.Bool:
		return strconv.ParseBool(text)
	case source.Uint:
		return strconv.ParseUint(text, 10, 64)
	}
	return strconv.ParseInt(text, 10, bitsOf(c.shown))
}

// step is the last digit of a second that the column shows.
func (c *column) step() time.Duration {
	return time.Duration(types.Pow10(int64(9 - c.shown.Digits)).Int64())
}

func bitsOf(c source.Column) int {
	if c.Bits == 0 {
		return 64
	}
	return c.Bits
}
