package collections

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/number"
	"github.com/steledb/stele/internal/sql/source"
)

// bounds takes in all the BSON values with which a column passes its filters, and perhaps more.
type bounds struct {
	// listed says that only the points can. Single says that they are one value to SQL.
	listed, single bool
	points         []bson.Value
	// low and high are missing for no bound.
	low, high         bson.Value
	withLow, withHigh bool
	notNull           bool
}

func (b *bounds) ranged() bool { return !b.low.IsMissing() || !b.high.IsMissing() }

// bounds is for an index that orders strings as their bytes, unless it is collated.
func (t *table) bounds(place int, filters []source.Filter, collated bool) (b bounds) {
	c := &t.columns[place]
	sorted := c.isSorted() && (!collated || c.traits&fields.String == 0)
	for _, f := range filters {
		if f.Column != place {
			continue
		}
		b.notNull = b.notNull || f.Op != source.IsNull
		switch {
		case f.Op == source.IsNull && c.Kind != source.JSON:
			b.listed, b.single, b.points = true, true, []bson.Value{bson.Null}
		case f.Op == source.In:
			if points, ok := c.points(f.Values); ok && (!b.listed || len(points) < len(b.points)) {
				b.listed, b.single, b.points = true, len(f.Values) == 1, points
			}
		case f.Op == source.Like && sorted && c.Kind == source.Text && c.holdsOnly(fields.String):
			prefix, _, _ := strings.Cut(splitLike(f.Values[0].(string))[0], anyCharacter)
			if prefix != "" {
				b.raise(bson.String(prefix), true)
				b.lower(bson.StringOf(keyenc.PrefixEnd([]byte(prefix))), false)
			}
		case sorted && (f.Op == source.Greater || f.Op == source.GreaterOrEqual):
			b.raise(c.limit(f.Values[0]), f.Op == source.GreaterOrEqual)
		case sorted && (f.Op == source.Less || f.Op == source.LessOrEqual):
			b.lower(c.limit(f.Values[0]), f.Op == source.LessOrEqual || c.Kind == source.DateTime || c.Kind == source.Date)
		}
	}
	return b
}

func (b *bounds) raise(low bson.Value, with bool) {
	if !low.IsMissing() && (b.low.IsMissing() || bson.Compare(low, b.low, nil) > 0) {
		b.low, b.withLow = low, with
	}
}

func (b *bounds) lower(high bson.Value, with bool) {
	if !high.IsMissing() && (b.high.IsMissing() || bson.Compare(high, b.high, nil) < 0) {
		b.high, b.withHigh = high, with
	}
}

// points returns every BSON value that reads as one of some SQL values, if those can be listed.
func (c *column) points(values []source.Value) (points []bson.Value, ok bool) {
	points = make([]bson.Value, 0, len(values))
	for _, value := range values {
		text, isText := value.(string)
		switch {
		case isText && c.traits&(fields.BadString|fields.FarDate) != 0:
			return nil, false
		case isText:
			if !c.holdsOnly(fields.String) {
				points = append(points, c.readings(text)...)
			}
			if c.traits&fields.String != 0 || c.traits == fields.Null {
				points = append(points, bson.String(text))
			}
		case c.Kind == source.Bytes && c.holdsOnly(fields.Binary):
			points = append(points, bson.Binary(0, value.([]byte)))
		case !c.isSorted():
			return nil, false
		default:
			if v := c.limit(value); !v.IsMissing() {
				points = append(points, v)
			}
		}
	}
	return points, true
}

// limit returns the BSON value that sorts as an SQL value does in a column that [column.isSorted], or a
// missing one if there is none. A time is rounded down to its millisecond.
func (c *column) limit(value source.Value) bson.Value {
	switch value := value.(type) {
	case string:
		if c.holdsOnly(fields.String) {
			return bson.String(value)
		}
		if readings := c.readings(value); len(readings) > 0 {
			return readings[0]
		}
	case uint64:
		if value <= math.MaxInt64 {
			return bson.Int64(int64(value))
		}
		v, _ := number.ParseDecimal(strconv.FormatUint(value, 10))
		return v
	case time.Time:
		return bson.Date(value.UnixMilli())
	case *apd.Decimal:
		if v := number.FromDecimal(value); number.ToDecimal(v).Cmp(value) == 0 {
			return v
		}
	case int64, float64, bool:
		return bson.Of(value)
	}
	return bson.Missing
}

// addTo adds the bounds to a MongoDB filter, unless they take in every value or the field's name would be misread.
func (b *bounds) addTo(filter *bson.Builder, field string) {
	if !b.listed && !b.ranged() || !isPlain(field) {
		return
	}
	mark := filter.OpenDoc(field)
	switch {
	case b.listed && len(b.points) == 1:
		filter.Add("$eq", b.points[0])
	case b.listed:
		filter.Add("$in", bson.ArrayOf(b.points...))
	default:
		filter.Add(operator("$gt", b.withLow), b.low)
		filter.Add(operator("$lt", b.withHigh), b.high)
	}
	filter.Close(mark)
}

func operator(strict string, orEqual bool) string {
	if orEqual {
		return strict + "e"
	}
	return strict
}

// isPlain reports whether MongoDB's queries read a name as that of a top-level field.
func isPlain(field string) bool {
	return field != "" && field[0] != '$' && !strings.Contains(field, ".")
}
