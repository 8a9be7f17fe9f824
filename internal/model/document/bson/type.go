// Package bson works on BSON in place.
//   - A [Doc] is checked once, by [Validate], where it enters the server. Everything else
//     trusts it and may panic on bytes that are not BSON.
//   - A [Value], a field name and a string taken from a Doc all point into that Doc. They
//     last as long as its bytes do; clone them to keep them longer.
//   - Nothing here changes a Doc that it is given.
package bson

// Type is the byte that precedes a field's name.
type Type byte

// The BSON types. Missing is the type of the zero Value: a field that is not there.
const (
	TypeMissing       Type = 0x00
	TypeDouble        Type = 0x01
	TypeString        Type = 0x02
	TypeDoc           Type = 0x03
	TypeArray         Type = 0x04
	TypeBinary        Type = 0x05
	TypeUndefined     Type = 0x06
	TypeObjectID      Type = 0x07
	TypeBool          Type = 0x08
	TypeDate          Type = 0x09
	TypeNull          Type = 0x0A
	TypeRegex         Type = 0x0B
	TypeDBPointer     Type = 0x0C
	TypeCode          Type = 0x0D
	TypeSymbol        Type = 0x0E
	TypeCodeWithScope Type = 0x0F
	TypeInt32         Type = 0x10
	TypeTimestamp     Type = 0x11
	TypeInt64         Type = 0x12
	TypeDecimal       Type = 0x13
	TypeMaxKey        Type = 0x7F
	TypeMinKey        Type = 0xFF
)

// Limits that MongoDB sets on a document.
const (
	// MaxDocBytes is the largest document that can be stored.
	MaxDocBytes = 16 << 20
	// MaxInternalDocBytes leaves room for a command or a reply around a largest document.
	MaxInternalDocBytes = MaxDocBytes + 16<<10
	// MaxDepth is the deepest nesting of a command, counting the command as level one.
	MaxDepth = 200
	// MaxStoredDepth is the deepest nesting of a stored document.
	MaxStoredDepth = 180
)

// types holds each type's alias, as $type spells it, and its rank in MongoDB's order.
var types = [256]struct {
	name string
	rank uint8
}{
	TypeMinKey:        {"minKey", 1},
	TypeMissing:       {"missing", 2},
	TypeUndefined:     {"undefined", 2},
	TypeNull:          {"null", 3},
	TypeDouble:        {"double", 4},
	TypeInt32:         {"int", 4},
	TypeInt64:         {"long", 4},
	TypeDecimal:       {"decimal", 4},
	TypeString:        {"string", 5},
	TypeSymbol:        {"symbol", 5},
	TypeDoc:           {"object", 6},
	TypeArray:         {"array", 7},
	TypeBinary:        {"binData", 8},
	TypeObjectID:      {"objectId", 9},
	TypeBool:          {"bool", 10},
	TypeDate:          {"date", 11},
	TypeTimestamp:     {"timestamp", 12},
	TypeRegex:         {"regex", 13},
	TypeDBPointer:     {"dbPointer", 14},
	TypeCode:          {"javascript", 15},
	TypeCodeWithScope: {"javascriptWithScope", 16},
	TypeMaxKey:        {"maxKey", 17},
}

// String returns the type's alias, such as "objectId".
func (t Type) String() string { return types[t].name }

// Rank orders the types. Values of different types can be equal only if their ranks are.
// It is 0 for a byte that is no type.
func (t Type) Rank() int { return int(types[t].rank) }

// TypeByName is the inverse of [Type.String]. It does not know "missing".
func TypeByName(name string) (Type, bool) {
	for t := 1; t < len(types); t++ {
		if name != "" && types[t].name == name {
			return Type(t), true
		}
	}
	return TypeMissing, false
}
