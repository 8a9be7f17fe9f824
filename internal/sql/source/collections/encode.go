package collections

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/number"
	"github.com/steledb/stele/internal/sql/source"
)

func (c *column) refuse(format string, args ...any) error {
	return fmt.Errorf("%w: column '%s' %s", source.ErrBadValue, c.Name, fmt.Sprintf(format, args...))
}

// encode returns the BSON for a value that takes the place of old, which may be missing. It keeps old's type where that
// loses nothing, and otherwise picks the type that the field has had.
func (c *column) encode(value source.Value, old bson.Value) (bson.Value, error) {
	switch value := value.(type) {
	case nil:
		return bson.Null, nil
	case string:
		return c.encodeText(value, old), nil
	case bool:
		return bson.Bool(value), nil
	case int64:
		return c.encodeInt(value, old), nil
	case uint64:
		if value <= math.MaxInt64 {
			return c.encodeInt(int64(value), old), nil
		}
		return c.limit(value), nil
	case float64:
		if n, whole := bson.Double(value).ExactInt(); whole && number.IsInteger(old) && math.Abs(value) <= 1<<53 {
			return c.encodeInt(n, old), nil
		}
		return bson.Double(value), nil
	case *apd.Decimal:
		return c.encodeDecimal(value, old)
	case time.Time:
		return bson.Date(value.UnixMilli()), nil
	case []byte:
		var subtype byte
		if old.Type == bson.TypeBinary {
			subtype, _ = old.Binary()
		}
		if subtype == bson.SubtypeUUID && len(value) != 16 {
			subtype = 0
		}
		return bson.Binary(subtype, value), nil
	case source.JSONText:
		v, err := parseJSON(value)
		if err != nil {
			return v, c.refuse("takes Extended JSON: %v", err)
		}
		return reconcile(old, v), nil
	}
	return bson.Missing, c.refuse("cannot hold a %T", value)
}

func (c *column) encodeText(text string, old bson.Value) bson.Value {
	if c.holdsOnly(fields.String) {
		return bson.String(text)
	}
	readings := c.readings(text)
	if at := slices.IndexFunc(readings, func(v bson.Value) bool { return v.Type == old.Type }); at >= 0 {
		return readings[at]
	}
	if at := slices.IndexFunc(readings, func(v bson.Value) bool { return v.Type.Rank() == old.Type.Rank() }); at >= 0 {
		if n, whole := readings[at].ExactInt(); whole && old.Type == bson.TypeInt64 {
			return bson.Int64(n)
		}
		return readings[at]
	}
	// Where a field has had strings, only an ObjectId is so unlikely a string that it is taken for what it looks like.
	if len(readings) > 0 && (c.traits&fields.String == 0 || isNull(old) && readings[0].Type == bson.TypeObjectID) {
		return readings[0]
	}
	return bson.String(text)
}

func (c *column) encodeInt(n int64, old bson.Value) bson.Value {
	long := old.Type == bson.TypeInt64
	if old.Type != bson.TypeInt32 && !long {
		long = c.traits&fields.Int32 == 0 && (c.traits&integers != 0 || c.Bits == 0 || c.Bits == 64)
	}
	if long {
		return bson.Int64(n)
	}
	return bson.Int(n)
}

func (c *column) encodeDecimal(d *apd.Decimal, old bson.Value) (bson.Value, error) {
	if c.Declared == "" { // the engine has padded it to a scale that is not the field's
		exponent := int32(0)
		if old.Type == bson.TypeDecimal {
			exponent = number.ToDecimal(old).Exponent
		}
		d = number.Trim(new(apd.Decimal).Set(d), exponent)
	}
	if n, err := d.Int64(); err == nil && number.IsInteger(old) {
		return c.encodeInt(n, old), nil
	}
	if f, err := d.Float64(); err == nil && old.Type == bson.TypeDouble && decimalOf(bson.Double(f)).Cmp(d) == 0 {
		return bson.Double(f), nil
	}
	if c.Declared != "" {
		if v := c.limit(d); !v.IsMissing() {
			return v, nil
		}
		return bson.Missing, c.refuse("holds 34 digits, and %s has more", d)
	}
	return number.FromDecimal(d), nil
}

func parseJSON(text source.JSONText) (bson.Value, error) {
	if !json.Valid([]byte(text)) { // or text could close the document around it
		return bson.Missing, fmt.Errorf("%.40q is not one JSON value", text)
	}
	doc, err := bson.FromJSON(`{"v":` + string(text) + "}")
	return doc.Get("v"), err
}

// reconcile returns a value that came through JSON with what JSON forgets put back from the old one: the types of the
// values that did not change, and the order of the fields.
func reconcile(old, fresh bson.Value) bson.Value {
	switch {
	case old.IsNumber() && fresh.IsNumber():
		return reconcileNumber(old, fresh)
	case old.Type != fresh.Type:
		return fresh
	case old.Type == bson.TypeString && textOf(old) == fresh.Text():
		return old
	case !old.IsContainer():
		return fresh
	}
	b := bson.NewBuilder(nil)
	if old.Type == bson.TypeArray {
		was, i := old.Doc().Fields(), 0
		for _, element := range fresh.Doc().All() {
			_, before := was.Next()
			b.Add(strconv.Itoa(i), reconcile(before, element))
			i++
		}
		return bson.Array(b.Doc())
	}
	left := map[string]bson.Value{}
	for name, v := range fresh.Doc().All() {
		left[name] = v
	}
	for name, before := range old.Doc().All() {
		b.Add(name, reconcile(before, left[name]))
		delete(left, name)
	}
	for name := range fresh.Doc().All() {
		b.Add(name, left[name])
		delete(left, name)
	}
	return bson.Document(b.Doc())
}

// reconcileNumber allows for an engine that holds JSON's numbers as doubles.
func reconcileNumber(old, fresh bson.Value) bson.Value {
	if old.Type == bson.TypeDecimal || fresh.Type == bson.TypeDecimal {
		return fresh
	}
	if bson.Compare(old, fresh, nil) == 0 || fresh.Type == bson.TypeDouble && old.AsDouble() == fresh.Double() {
		return old
	}
	n, whole := fresh.ExactInt()
	switch {
	case whole && old.Type == bson.TypeInt64:
		return bson.Int64(n)
	case whole && old.Type == bson.TypeInt32:
		return bson.Int(n)
	case old.Type == bson.TypeDouble && fields.Of(fresh) != fields.HugeInt:
		return bson.Double(fresh.AsDouble())
	}
	return fresh
}
