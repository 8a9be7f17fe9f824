package mongosh

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
)

var plainName = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_$]*$`)

// Append appends a value on one line, in a form that tells its type.
func Append(dst []byte, v bson.Value) []byte {
	switch v.Type {
	case bson.TypeString:
		return appendString(dst, v.Text())
	case bson.TypeDoc, bson.TypeArray:
		return appendContainer(dst, v)
	case bson.TypeInt32:
		return strconv.AppendInt(dst, v.Int(), 10)
	case bson.TypeInt64:
		return fmt.Appendf(dst, `Long("%d")`, v.Int())
	case bson.TypeDouble:
		return appendDouble(dst, v.Double())
	case bson.TypeDecimal:
		return fmt.Appendf(dst, `Decimal128("%s")`, v.Decimal())
	case bson.TypeBool:
		return strconv.AppendBool(dst, v.Bool())
	case bson.TypeObjectID:
		return fmt.Appendf(dst, `ObjectId("%s")`, v.OID().Hex())
	case bson.TypeDate:
		if t := time.UnixMilli(v.Int()).UTC(); 0 <= t.Year() && t.Year() <= 9999 {
			return append(t.AppendFormat(append(dst, `ISODate("`...), "2006-01-02T15:04:05.999Z"), `")`...)
		}
		return fmt.Appendf(dst, "new Date(%d)", v.Int())
	case bson.TypeTimestamp:
		return fmt.Appendf(dst, "Timestamp(%d, %d)", v.Timestamp()>>32, uint32(v.Timestamp()))
	case bson.TypeBinary:
		subtype, data := v.Binary()
		if subtype == bson.SubtypeUUID && len(data) == uuidBytes {
			return fmt.Appendf(dst, `UUID("%x-%x-%x-%x-%x")`, data[:4], data[4:6], data[6:8], data[8:10], data[10:])
		}
		return fmt.Appendf(dst, `BinData(%d, "%s")`, subtype, base64.StdEncoding.EncodeToString(data))
	case bson.TypeRegex:
		pattern, options := v.Regex()
		return appendCall(dst, "RegExp", bson.String(pattern), bson.String(options))
	case bson.TypeCode:
		return appendCall(dst, "Code", bson.String(v.Text()))
	case bson.TypeSymbol:
		return appendCall(dst, "BSONSymbol", bson.String(v.Text()))
	case bson.TypeCodeWithScope:
		code, scope := v.CodeWithScope()
		return appendCall(dst, "Code", bson.String(code), bson.Document(scope))
	case bson.TypeDBPointer:
		namespace, id := v.DBPointer()
		return appendCall(dst, "DBPointer", bson.String(namespace), bson.OID(id))
	case bson.TypeMinKey:
		return append(dst, "MinKey()"...)
	case bson.TypeMaxKey:
		return append(dst, "MaxKey()"...)
	case bson.TypeNull:
		return append(dst, "null"...)
	}
	return append(dst, "undefined"...)
}

func appendCall(dst []byte, name string, args ...bson.Value) []byte {
	dst = append(dst, name+"("...)
	for _, arg := range args {
		dst = append(Append(dst, arg), ", "...)
	}
	return append(dst[:len(dst)-len(", ")], ')')
}

func appendContainer(dst []byte, v bson.Value) []byte {
	brackets, separator := "[]", ""
	if v.Type == bson.TypeDoc {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for name, field := range v.Doc().All() {
		dst, separator = append(dst, separator...), ", "
		if v.Type == bson.TypeDoc && plainName.MatchString(name) {
			dst = append(dst, name+": "...)
		} else if v.Type == bson.TypeDoc {
			dst = append(appendString(dst, name), ": "...)
		}
		dst = Append(dst, field)
	}
	return append(dst, brackets[1])
}

func appendDouble(dst []byte, f float64) []byte {
	format := byte('e')
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || 1e-6 <= size && size < 1e21:
		format = 'f'
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, format, -1, 64); !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendString writes a byte that is not UTF-8 as \xNN, and no character in that way.
func appendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for text != "" {
		r, width := utf8.DecodeRuneInString(text)
		switch i := strings.IndexRune(escapedBytes, r); {
		case r == utf8.RuneError && width == 1:
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case i >= 0 && r != 0:
			dst = append(dst, '\\', escapeLetters[i])
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:width]...)
		}
		text = text[width:]
	}
	return append(dst, '"')
}
