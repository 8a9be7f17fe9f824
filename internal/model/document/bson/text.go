package bson

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	driver "go.mongodb.org/mongo-driver/v2/bson"
)

// maxShownBytes bounds what String prints, since it ends up in error messages.
const maxShownBytes = 2048

// FromJSON reads a document in Extended JSON, canonical or relaxed.
func FromJSON(json string) (Doc, error) {
	var raw driver.Raw
	if err := driver.UnmarshalExtJSON([]byte(json), false, &raw); err != nil {
		return nil, err
	}
	return Validate(raw)
}

// MustJSON is FromJSON for text that is part of the program. It panics on an error.
func MustJSON(json string) Doc {
	d, err := FromJSON(json)
	if err != nil {
		panic(fmt.Sprintf("bson: %v in %s", err, json))
	}
	return d
}

// AppendJSON appends a value as Extended JSON. The canonical form also tells a small long from an int.
func (v Value) AppendJSON(dst []byte, canonical bool) ([]byte, error) {
	if v.Type == TypeDoc {
		text, err := driver.MarshalExtJSON(driver.Raw(v.Doc()), canonical, false)
		return append(dst, text...), err
	}
	text, err := driver.MarshalExtJSON(driver.Raw(D("v", v)), canonical, false) // the driver writes only whole documents
	if err != nil {
		return dst, err
	}
	return append(dst, text[len(`{"v":`):len(text)-1]...), nil
}

// JSON returns d in canonical Extended JSON, which keeps every type.
func (d Doc) JSON() string {
	json, err := driver.MarshalExtJSON(driver.Raw(d), true, false)
	if err != nil {
		return d.String() // only a nil Doc, or bytes that the driver takes for invalid
	}
	return string(json)
}

// String shows d as MongoDB's messages do.
func (d Doc) String() string { return Document(d).String() }

// String shows v as MongoDB's messages do, cut short if it is long.
// For the characters of a string value, use [Value.Text].
func (v Value) String() string {
	var s strings.Builder
	v.show(&s)
	return s.String()
}

func (v Value) show(s *strings.Builder) {
	switch v.Type {
	case TypeDouble:
		s.WriteString(showDouble(v.Double()))
	case TypeInt32, TypeInt64:
		fmt.Fprint(s, v.Int())
	case TypeDecimal:
		s.WriteString(v.Decimal().String())
	case TypeString, TypeSymbol:
		fmt.Fprintf(s, `"%.*s"`, maxShownBytes, v.Text())
	case TypeCode:
		fmt.Fprintf(s, "%.*s", maxShownBytes, v.Text())
	case TypeDoc, TypeArray:
		v.showFields(s)
	case TypeBinary:
		subtype, data := v.Binary()
		fmt.Fprintf(s, "BinData(%d, %.*X)", subtype, maxShownBytes, data)
	case TypeObjectID:
		fmt.Fprintf(s, "ObjectId('%s')", v.OID().Hex())
	case TypeBool:
		fmt.Fprint(s, v.Bool())
	case TypeDate:
		fmt.Fprintf(s, "new Date(%d)", v.Int())
	case TypeTimestamp:
		fmt.Fprintf(s, "Timestamp(%d, %d)", v.bits>>32, uint32(v.bits))
	case TypeRegex:
		pattern, options := v.Regex()
		fmt.Fprintf(s, "/%.*s/%.8s", maxShownBytes, pattern, options)
	case TypeDBPointer:
		namespace, id := v.DBPointer()
		fmt.Fprintf(s, "DBRef('%.*s', %s)", maxShownBytes, namespace, id.Hex())
	case TypeCodeWithScope:
		code, scope := v.CodeWithScope()
		fmt.Fprintf(s, "CodeWScope( %.*s, %s)", maxShownBytes, code, scope)
	case TypeMinKey:
		s.WriteString("MinKey")
	case TypeMaxKey:
		s.WriteString("MaxKey")
	default:
		s.WriteString(v.Type.String())
	}
}

func (v Value) showFields(s *strings.Builder) {
	brackets := "{}"
	if v.Type == TypeArray {
		brackets = "[]"
	}
	s.WriteByte(brackets[0])
	separator := " "
	for name, field := range v.Doc().All() {
		s.WriteString(separator)
		separator = ", "
		if s.Len() > maxShownBytes {
			s.WriteString("...")
			break
		}
		if v.Type == TypeDoc {
			fmt.Fprintf(s, "%.*s: ", maxShownBytes, name)
		}
		field.show(s)
	}
	if !v.Doc().IsEmpty() {
		s.WriteByte(' ')
	}
	s.WriteByte(brackets[1])
}

func showDouble(f float64) string {
	switch {
	case math.IsNaN(f):
		return "nan.0"
	case math.IsInf(f, 1):
		return "inf.0"
	case math.IsInf(f, -1):
		return "-inf.0"
	}
	s := strconv.FormatFloat(f, 'g', 16, 64)
	if !strings.ContainsAny(s, ".e") {
		s += ".0"
	}
	return s
}
