package mongosh

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/model/document/bson"
)

// constructor returns a missing value for arguments that it does not take.
type constructor func(s *scanner, args []bson.Value) bson.Value

var constructors = map[string]constructor{
	"ObjectId": objectID, "ISODate": date, "Date": date, "UUID": uuid, "Timestamp": timestamp,
	"NumberInt": whole(32), "Int32": whole(32), "NumberLong": whole(64), "Long": whole(64),
	"Double": double, "NumberDecimal": decimal, "Decimal128": decimal,
	"BinData": binary(base64.StdEncoding.DecodeString, 1, 0), "Binary.createFromBase64": binary(base64.StdEncoding.DecodeString, 0, 1),
	"HexData": binary(hex.DecodeString, 1, 0), "Binary.createFromHexString": binary(hex.DecodeString, 0, 1),
	"EJSON.parse": extendedJSON, "Map": orderedFields,
	"RegExp": pattern, "BSONRegExp": pattern,
	"Code": func(_ *scanner, args []bson.Value) bson.Value {
		return when(len(args) == 1 && args[0].IsText(), bson.Code(textAt(args, 0)))
	},
	"MinKey": func(_ *scanner, args []bson.Value) bson.Value { return when(len(args) == 0, bson.MinKey) },
	"MaxKey": func(_ *scanner, args []bson.Value) bson.Value { return when(len(args) == 0, bson.MaxKey) },
	"Date.now": func(_ *scanner, args []bson.Value) bson.Value {
		return when(len(args) == 0, number(float64(time.Now().UnixMilli())))
	},
}

func when(sound bool, v bson.Value) bson.Value {
	if !sound {
		return bson.Missing
	}
	return v
}

// textAt returns an argument that is a string, or the digits of one that is a number.
func textAt(args []bson.Value, i int) string {
	switch {
	case i >= len(args):
		return ""
	case args[i].IsText():
		return args[i].Text()
	case args[i].Type == bson.TypeDouble:
		return strconv.FormatFloat(args[i].Double(), 'f', -1, 64)
	case args[i].Type == bson.TypeInt32 || args[i].Type == bson.TypeInt64:
		return strconv.FormatInt(args[i].Int(), 10)
	}
	return ""
}

func objectID(_ *scanner, args []bson.Value) bson.Value {
	if len(args) == 0 {
		return bson.NewOID()
	}
	id, err := driver.ObjectIDFromHex(textAt(args, 0))
	return when(err == nil && len(args) == 1, bson.OID(id))
}

// dateLayouts are read in UTC where they have no zone. Each also takes a fraction after its seconds.
var dateLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly}

func date(_ *scanner, args []bson.Value) bson.Value {
	switch {
	case len(args) == 0:
		return bson.Date(time.Now().UnixMilli())
	case len(args) > 1:
		return bson.Missing
	case args[0].IsNumber():
		millis, exact := args[0].ExactInt()
		return when(exact, bson.Date(millis))
	}
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, strings.Replace(textAt(args, 0), " ", "T", 1)); err == nil {
			return bson.Date(t.UnixMilli())
		}
	}
	return bson.Missing
}

const uuidBytes = 16

func uuid(_ *scanner, args []bson.Value) bson.Value {
	data, err := hex.DecodeString(strings.ReplaceAll(textAt(args, 0), "-", ""))
	return when(err == nil && len(args) == 1 && len(data) == uuidBytes, bson.Binary(bson.SubtypeUUID, data))
}

func timestamp(_ *scanner, args []bson.Value) bson.Value {
	if len(args) == 1 && args[0].Type == bson.TypeDoc {
		args = []bson.Value{args[0].Doc().Get("t"), args[0].Doc().Get("i")}
	}
	seconds, err1 := strconv.ParseUint(textAt(args, 0), 10, 32)
	count, err2 := strconv.ParseUint(textAt(args, 1), 10, 32)
	return when(err1 == nil && err2 == nil && len(args) == 2, bson.Timestamp(seconds<<32|count))
}

func whole(bits int) constructor {
	return func(_ *scanner, args []bson.Value) bson.Value {
		n, err := strconv.ParseInt(textAt(args, 0), 10, bits)
		if bits == 32 {
			return when(err == nil && len(args) == 1, bson.Int32(int32(n)))
		}
		return when(err == nil && len(args) == 1, bson.Int64(n))
	}
}

func double(_ *scanner, args []bson.Value) bson.Value {
	f, err := strconv.ParseFloat(textAt(args, 0), 64)
	return when(err == nil && len(args) == 1, bson.Double(f))
}

func decimal(_ *scanner, args []bson.Value) bson.Value {
	d, err := driver.ParseDecimal128(textAt(args, 0))
	return when(err == nil && len(args) == 1, bson.Decimal(d))
}

func binary(decode func(string) ([]byte, error), dataAt, subtypeAt int) constructor {
	return func(_ *scanner, args []bson.Value) bson.Value {
		data, err := decode(textAt(args, dataAt))
		subtype, exact := int64(0), true
		if subtypeAt < len(args) {
			subtype, exact = args[subtypeAt].ExactInt()
		}
		sound := err == nil && dataAt < len(args) && len(args) <= 2 && exact && 0 <= subtype && subtype <= math.MaxUint8
		return when(sound, bson.Binary(byte(subtype), data))
	}
}

func pattern(s *scanner, args []bson.Value) bson.Value {
	return when((len(args) == 1 || len(args) == 2) && args[0].IsText(), s.regex(textAt(args, 0), textAt(args, 1)))
}

// extendedJSON keeps each type whatever its options say.
func extendedJSON(_ *scanner, args []bson.Value) bson.Value {
	text := textAt(args, 0)
	if len(args) > 2 || !json.Valid([]byte(text)) {
		return bson.Missing
	}
	holder, _ := bson.FromJSON(`{"v":` + text + "}") // which has no field after an error
	return holder.Get("v")
}

// orderedFields reads pairs of a name and a value, which is how the shell keeps the order of names that are numbers.
func orderedFields(_ *scanner, args []bson.Value) bson.Value {
	if len(args) != 1 || !isArray(args[0]) {
		return bson.Missing
	}
	var fields []bson.Doc
	for _, entry := range args[0].Doc().Values() {
		pair := docOf(entry).Values()
		if len(pair) != 2 || !pair[0].IsText() || strings.ContainsRune(pair[0].Text(), 0) {
			return bson.Missing
		}
		fields = append(fields, bson.D(pair[0].Text(), pair[1]))
	}
	return bson.Document(merged(fields...))
}
