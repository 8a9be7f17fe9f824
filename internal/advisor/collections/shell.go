package collections

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
)

// quote writes text as a string of both JavaScript and JSON, on one line.
func quote(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case strconv.IsPrint(r):
			out.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	return `"` + out.String() + `"`
}

// sibling returns the expression for a collection of the same database.
func (c *collection) sibling(name string) string {
	return fmt.Sprintf("db.getSiblingDB(%s).getCollection(%s)", quote(c.Namespace().DB), quote(name))
}

func (c *collection) self() string { return c.sibling(c.Namespace().Collection) }

// literal writes a value so that mongosh sends an equal one.
func literal(v bson.Value) string {
	const exact, uuidBytes = 1 << 53, 16
	switch v.Type {
	case bson.TypeString:
		return quote(v.Text())
	case bson.TypeObjectID:
		return fmt.Sprintf(`ObjectId("%s")`, v.OID().Hex())
	case bson.TypeDoc:
		return object(v.Doc())
	case bson.TypeBool, bson.TypeNull, bson.TypeInt32:
		return v.String()
	case bson.TypeInt64:
		if -exact < v.Int() && v.Int() < exact {
			return v.String()
		}
		return fmt.Sprintf(`Long("%d")`, v.Int())
	case bson.TypeDouble:
		if math.Abs(v.Double()) < exact {
			return strconv.FormatFloat(v.Double(), 'g', -1, 64)
		}
	case bson.TypeBinary:
		if subtype, b := v.Binary(); subtype == bson.SubtypeUUID && len(b) == uuidBytes {
			return fmt.Sprintf(`UUID("%x-%x-%x-%x-%x")`, b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		}
	}
	json, _ := v.AppendJSON(nil, true) // what was stored is valid
	return fmt.Sprintf("EJSON.parse(%s, {relaxed: false})", quote(string(json)))
}

// needsMap reports whether an object of JavaScript's might reorder a document's fields, or lose one.
func needsMap(d bson.Doc) bool {
	several := d.Len() > 1
	for name := range d.All() {
		if name == "__proto__" || several && strings.Trim(name, "0123456789") == "" {
			return true
		}
	}
	return false
}

// object writes a document with its fields in their order.
func object(d bson.Doc) string {
	whole, each := "{%s}", "%s: %s"
	if needsMap(d) {
		whole, each = "new Map([%s])", "[%s, %s]"
	}
	var fields []string
	for name, v := range d.All() {
		fields = append(fields, fmt.Sprintf(each, quote(name), literal(v)))
	}
	return fmt.Sprintf(whole, strings.Join(fields, ", "))
}

func keyText(key []byte) string {
	const stringHead = 5 // its type and its length
	if v := document.ParseUsageKey(key); !v.IsMissing() {
		return literal(v)
	} else if len(key) > stringHead && bson.Type(key[0]) == bson.TypeString {
		return quote(string(key[stringHead:]))
	}
	return fmt.Sprintf("%x", key)
}
