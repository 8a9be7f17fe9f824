package bson

import (
	"bytes"
	"encoding/binary"
	"math"
	"unsafe"

	driver "go.mongodb.org/mongo-driver/v2/bson"
)

// Value is one BSON value, or Missing when it is the zero Value. It is three words, so it
// travels in registers, and making a number, date or string allocates nothing.
//
// Each accessor names the types it is for and returns nonsense for others: test Type first.
type Value struct {
	_    [0]func() // == would compare addresses: use Identical or Compare
	data *byte     // the bytes of a type that does not fit in bits
	bits uint64    // the value itself, or the length of data
	Type Type
}

// Decimal128 is the IEEE 754 decimal of BSON. It parses and prints, but has no arithmetic.
type Decimal128 = driver.Decimal128

// ObjectID is the 12 bytes of an objectId.
type ObjectID = driver.ObjectID

// The values of the types that have only one.
var (
	Missing   = Value{}
	Null      = Value{Type: TypeNull}
	Undefined = Value{Type: TypeUndefined}
	MinKey    = Value{Type: TypeMinKey}
	MaxKey    = Value{Type: TypeMaxKey}
)

// SubtypeUUID is the binary subtype of a UUID.
const SubtypeUUID = 4

func withBytes(t Type, b []byte) Value {
	return Value{Type: t, data: unsafe.SliceData(b), bits: uint64(len(b))}
}

func withText(t Type, s string) Value {
	return Value{Type: t, data: unsafe.StringData(s), bits: uint64(len(s))}
}

func (v Value) bytes() []byte { return unsafe.Slice(v.data, v.bits) }

func text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Double makes a double.
func Double(f float64) Value { return Value{Type: TypeDouble, bits: math.Float64bits(f)} }

// Int32 makes an int.
func Int32(n int32) Value { return Value{Type: TypeInt32, bits: uint64(n)} }

// Int64 makes a long.
func Int64(n int64) Value { return Value{Type: TypeInt64, bits: uint64(n)} }

// Int makes an int if n fits in one, and a long otherwise.
func Int[N int | int64](n N) Value {
	if N(int32(n)) == n {
		return Int32(int32(n))
	}
	return Int64(int64(n))
}

// Bool makes a bool.
func Bool(b bool) Value {
	if b {
		return Value{Type: TypeBool, bits: 1}
	}
	return Value{Type: TypeBool}
}

// Date makes a date from milliseconds since 1970.
func Date(millis int64) Value { return Value{Type: TypeDate, bits: uint64(millis)} }

// Timestamp makes a timestamp from seconds (the high 32 bits) and an increment.
func Timestamp(bits uint64) Value { return Value{Type: TypeTimestamp, bits: bits} }

// String makes a string.
func String(s string) Value { return withText(TypeString, s) }

// StringOf makes a string that points to b.
func StringOf(b []byte) Value { return withBytes(TypeString, b) }

// Symbol makes a symbol.
func Symbol(s string) Value { return withText(TypeSymbol, s) }

// Code makes a javascript value.
func Code(s string) Value { return withText(TypeCode, s) }

// Document makes an object.
func Document(d Doc) Value { return withBytes(TypeDoc, d) }

// Array makes an array from a Doc whose fields are named 0, 1, 2 and so on.
func Array(d Doc) Value { return withBytes(TypeArray, d) }

// OID makes an objectId.
func OID(id ObjectID) Value { return withBytes(TypeObjectID, id[:]) }

// NewOID makes an objectId that no other has.
func NewOID() Value { return OID(driver.NewObjectID()) }

// Decimal makes a decimal.
func Decimal(d Decimal128) Value {
	high, low := d.GetBytes()
	b := binary.LittleEndian.AppendUint64(make([]byte, 0, 16), low)
	return withBytes(TypeDecimal, binary.LittleEndian.AppendUint64(b, high))
}

// Binary makes a binData.
func Binary(subtype byte, data []byte) Value {
	b := binary.LittleEndian.AppendUint32(make([]byte, 0, 5+len(data)), uint32(len(data)))
	return withBytes(TypeBinary, append(append(b, subtype), data...))
}

// Regex makes a regex. Neither part may hold a zero byte.
func Regex(pattern, options string) Value {
	return withText(TypeRegex, pattern+"\x00"+options+"\x00")
}

// IsMissing reports whether there is no value.
func (v Value) IsMissing() bool { return v.Type == TypeMissing }

// IsNullish reports whether v is missing, undefined or null.
func (v Value) IsNullish() bool {
	return v.Type == TypeMissing || v.Type == TypeNull || v.Type == TypeUndefined
}

// IsNumber reports whether v is an int, long, double or decimal.
func (v Value) IsNumber() bool { return types[v.Type].rank == types[TypeDouble].rank }

// IsText reports whether v is a string or a symbol.
func (v Value) IsText() bool { return v.Type == TypeString || v.Type == TypeSymbol }

// IsContainer reports whether v is an object or an array.
func (v Value) IsContainer() bool { return v.Type == TypeDoc || v.Type == TypeArray }

// Double returns a double.
func (v Value) Double() float64 { return math.Float64frombits(v.bits) }

// Int returns an int, a long, or a date's milliseconds.
func (v Value) Int() int64 { return int64(v.bits) }

// Bool returns a bool.
func (v Value) Bool() bool { return v.bits != 0 }

// Timestamp returns a timestamp, with its seconds in the high 32 bits.
func (v Value) Timestamp() uint64 { return v.bits }

// Text returns a string, a symbol or a javascript value.
func (v Value) Text() string { return unsafe.String(v.data, v.bits) }

// Doc returns an object or an array.
func (v Value) Doc() Doc { return v.bytes() }

// OID returns an objectId.
func (v Value) OID() ObjectID { return ObjectID(v.bytes()) }

// Decimal returns a decimal.
func (v Value) Decimal() Decimal128 {
	b := v.bytes()
	return driver.NewDecimal128(binary.LittleEndian.Uint64(b[8:]), binary.LittleEndian.Uint64(b))
}

// Binary returns a binData.
func (v Value) Binary() (subtype byte, data []byte) {
	b := v.bytes()
	return b[4], b[5:]
}

// Regex returns a regex.
func (v Value) Regex() (pattern, options string) {
	b := v.bytes()
	i := bytes.IndexByte(b, 0)
	return text(b[:i]), text(b[i+1 : len(b)-1])
}

// DBPointer returns a dbPointer.
func (v Value) DBPointer() (namespace string, id ObjectID) {
	b := v.bytes()
	return text(b[4 : len(b)-13]), ObjectID(b[len(b)-12:])
}

// CodeWithScope returns a javascriptWithScope value.
func (v Value) CodeWithScope() (code string, scope Doc) {
	b := v.bytes()
	end := 8 + length(b[4:])
	return text(b[8 : end-1]), b[end:]
}

// Truthy is false for missing, undefined, null, false and zero, and true for all else.
func (v Value) Truthy() bool {
	switch v.Type {
	case TypeMissing, TypeUndefined, TypeNull:
		return false
	case TypeBool, TypeInt32, TypeInt64:
		return v.bits != 0
	case TypeDouble:
		return v.Double() != 0
	case TypeDecimal:
		return compareNumbers(v, Int32(0)) != 0
	}
	return true
}

// Clone returns a Value that shares no bytes with v.
func (v Value) Clone() Value {
	if v.data == nil {
		return v
	}
	return withBytes(v.Type, bytes.Clone(v.bytes()))
}

// Identical reports whether a and b have the same type and the same bytes.
func Identical(a, b Value) bool {
	if a.Type != b.Type || a.bits != b.bits {
		return false
	}
	return a.data == nil || b.data == nil || bytes.Equal(a.bytes(), b.bytes())
}

// Size returns how many bytes v takes in a document, its type and name aside.
func (v Value) Size() int {
	switch v.Type {
	case TypeDouble, TypeInt64, TypeDate, TypeTimestamp:
		return 8
	case TypeInt32:
		return 4
	case TypeBool:
		return 1
	case TypeString, TypeSymbol, TypeCode:
		return int(v.bits) + 5
	}
	return int(v.bits)
}

// AppendTo appends the bytes that v takes in a document, its type and name aside.
func (v Value) AppendTo(dst []byte) []byte {
	switch v.Type {
	case TypeDouble, TypeInt64, TypeDate, TypeTimestamp:
		return binary.LittleEndian.AppendUint64(dst, v.bits)
	case TypeInt32:
		return binary.LittleEndian.AppendUint32(dst, uint32(v.bits))
	case TypeBool:
		return append(dst, byte(v.bits))
	case TypeString, TypeSymbol, TypeCode:
		dst = binary.LittleEndian.AppendUint32(dst, uint32(v.bits)+1)
		return append(append(dst, v.bytes()...), 0)
	}
	return append(dst, v.bytes()...)
}

// ReadValue is the inverse of [Value.AppendTo]: it returns the value of type t that starts
// b, and how many bytes it takes.
func ReadValue(t Type, b []byte) (Value, int) {
	switch t {
	case TypeDouble, TypeInt64, TypeDate, TypeTimestamp:
		return Value{Type: t, bits: binary.LittleEndian.Uint64(b)}, 8
	case TypeInt32:
		return Int32(int32(binary.LittleEndian.Uint32(b))), 4
	case TypeBool:
		return Value{Type: t, bits: uint64(b[0])}, 1
	case TypeString, TypeSymbol, TypeCode:
		n := length(b)
		return withBytes(t, b[4:3+n]), 4 + n
	case TypeNull, TypeUndefined, TypeMinKey, TypeMaxKey, TypeMissing:
		return Value{Type: t}, 0
	}
	n := valueSize(t, b)
	return withBytes(t, b[:n]), n
}

func length(b []byte) int { return int(int32(binary.LittleEndian.Uint32(b))) }

func valueSize(t Type, b []byte) int {
	switch t {
	case TypeDouble, TypeInt64, TypeDate, TypeTimestamp:
		return 8
	case TypeInt32:
		return 4
	case TypeString, TypeSymbol, TypeCode:
		return 4 + length(b)
	case TypeDoc, TypeArray, TypeCodeWithScope:
		return length(b)
	case TypeBool:
		return 1
	case TypeObjectID:
		return 12
	case TypeDecimal:
		return 16
	case TypeBinary:
		return 5 + length(b)
	case TypeDBPointer:
		return 16 + length(b)
	case TypeRegex:
		options := bytes.IndexByte(b, 0) + 1
		return options + bytes.IndexByte(b[options:], 0) + 1
	}
	return 0
}
