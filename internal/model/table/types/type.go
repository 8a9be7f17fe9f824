// Package types describes CQL's types, and checks, orders and converts their values.
//   - A value is its native-protocol serialization. A nil slice is null; a slice of no bytes is Cassandra's
//     "empty" value, which most types allow and which sorts first.
//   - A Type is never changed once it is built, so it may be shared freely.
//   - Validate takes any bytes. Everything else expects values that passed it.
//   - AppendKey's encodings are part of the stored format.
package types

import (
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/syntax"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds: first the native ones, then those that hold other types.
const (
	KindASCII Kind = iota + 1
	KindBigint
	KindBlob
	KindBoolean
	KindCounter
	KindDate
	KindDecimal
	KindDouble
	KindDuration
	KindFloat
	KindInet
	KindInt
	KindSmallint
	KindText
	KindTime
	KindTimestamp
	KindTimeUUID
	KindTinyint
	KindUUID
	KindVarint

	KindList
	KindSet
	KindMap
	KindTuple
	KindUser
	KindVector
)

// Type is a CQL type. There is one Type for each native kind, so those may be compared as pointers.
type Type struct {
	Kind Kind
	// Frozen marks a collection or user type that is stored as one value. A tuple is always frozen.
	Frozen bool
	// Elems is the element of a list, set or vector; the key and value of a map; or the fields of a tuple or
	// user type.
	Elems []*Type
	// Keyspace, Name and Fields are those of a user type. Fields runs parallel to Elems.
	Keyspace, Name string
	Fields         []string
	// Size is the dimension of a vector.
	Size int
}

// The native types.
var (
	ASCII     = &Type{Kind: KindASCII}
	Bigint    = &Type{Kind: KindBigint}
	Blob      = &Type{Kind: KindBlob}
	Boolean   = &Type{Kind: KindBoolean}
	Counter   = &Type{Kind: KindCounter}
	Date      = &Type{Kind: KindDate}
	Decimal   = &Type{Kind: KindDecimal}
	Double    = &Type{Kind: KindDouble}
	Duration  = &Type{Kind: KindDuration}
	Float     = &Type{Kind: KindFloat}
	Inet      = &Type{Kind: KindInet}
	Int       = &Type{Kind: KindInt}
	Smallint  = &Type{Kind: KindSmallint}
	Text      = &Type{Kind: KindText}
	Time      = &Type{Kind: KindTime}
	Timestamp = &Type{Kind: KindTimestamp}
	TimeUUID  = &Type{Kind: KindTimeUUID}
	Tinyint   = &Type{Kind: KindTinyint}
	UUID      = &Type{Kind: KindUUID}
	Varint    = &Type{Kind: KindVarint}
)

// Natives lists the native types in the order of their kinds.
var Natives = []*Type{
	ASCII, Bigint, Blob, Boolean, Counter, Date, Decimal, Double, Duration, Float,
	Inet, Int, Smallint, Text, Time, Timestamp, TimeUUID, Tinyint, UUID, Varint,
}

// kinds holds what is constant about each kind.
var kinds = [...]struct {
	name  string
	class string // in Cassandra's marshal package
	id    uint16 // in the native protocol
	width int    // of every value but the empty one; 0 if it varies
}{
	KindASCII:     {"ascii", "AsciiType", 0x01, 0},
	KindBigint:    {"bigint", "LongType", 0x02, 8},
	KindBlob:      {"blob", "BytesType", 0x03, 0},
	KindBoolean:   {"boolean", "BooleanType", 0x04, 1},
	KindCounter:   {"counter", "CounterColumnType", 0x05, 8},
	KindDate:      {"date", "SimpleDateType", 0x11, 4},
	KindDecimal:   {"decimal", "DecimalType", 0x06, 0},
	KindDouble:    {"double", "DoubleType", 0x07, 8},
	KindDuration:  {"duration", "DurationType", 0x15, 0},
	KindFloat:     {"float", "FloatType", 0x08, 4},
	KindInet:      {"inet", "InetAddressType", 0x10, 0},
	KindInt:       {"int", "Int32Type", 0x09, 4},
	KindSmallint:  {"smallint", "ShortType", 0x13, 2},
	KindText:      {"text", "UTF8Type", 0x0D, 0},
	KindTime:      {"time", "TimeType", 0x12, 8},
	KindTimestamp: {"timestamp", "TimestampType", 0x0B, 8},
	KindTimeUUID:  {"timeuuid", "TimeUUIDType", 0x0F, 16},
	KindTinyint:   {"tinyint", "ByteType", 0x14, 1},
	KindUUID:      {"uuid", "UUIDType", 0x0C, 16},
	KindVarint:    {"varint", "IntegerType", 0x0E, 0},
	KindList:      {"list", "ListType", 0x20, 0},
	KindSet:       {"set", "SetType", 0x22, 0},
	KindMap:       {"map", "MapType", 0x21, 0},
	KindTuple:     {"tuple", "TupleType", 0x31, 0},
	KindUser:      {"user type", "UserType", 0x30, 0},
	KindVector:    {"vector", "VectorType", 0x00, 0},
}

func (k Kind) String() string { return kinds[k].name }

// ProtocolID returns the kind's number in the native protocol. A vector's is 0: it is sent as a custom type,
// by its ClassName, and so is a duration before version 5.
func (k Kind) ProtocolID() uint16 { return kinds[k].id }

// Native returns the native type with a lower-case name, or nil.
func Native(name string) *Type {
	if name == "varchar" {
		return Text
	}
	for _, t := range Natives {
		if kinds[t.Kind].name == name {
			return t
		}
	}
	return nil
}

// ListOf returns list<elem>. Like the other constructors it freezes what it holds, and not itself.
func ListOf(elem *Type) *Type { return &Type{Kind: KindList, Elems: frozen(elem)} }

// SetOf returns set<elem>.
func SetOf(elem *Type) *Type { return &Type{Kind: KindSet, Elems: frozen(elem)} }

// MapOf returns map<key, value>.
func MapOf(key, value *Type) *Type { return &Type{Kind: KindMap, Elems: frozen(key, value)} }

// TupleOf returns tuple<fields...>.
func TupleOf(fields ...*Type) *Type {
	return &Type{Kind: KindTuple, Frozen: true, Elems: frozen(fields...)}
}

// VectorOf returns vector<elem, size>.
func VectorOf(elem *Type, size int) *Type {
	return &Type{Kind: KindVector, Elems: frozen(elem), Size: size}
}

// UserOf returns a user type that is not frozen. Its fields keep the types that they were declared with.
func UserOf(keyspace, name string, fields []string, fieldTypes []*Type) *Type {
	return &Type{Kind: KindUser, Keyspace: keyspace, Name: name, Fields: fields, Elems: fieldTypes}
}

func frozen(elems ...*Type) []*Type {
	out := make([]*Type, len(elems))
	for i, e := range elems {
		out[i] = e.Freeze()
	}
	return out
}

// Freeze returns frozen<t>, or t if it is one value already.
func (t *Type) Freeze() *Type {
	if !t.MultiCell() {
		return t
	}
	f := *t
	f.Frozen, f.Elems = true, frozen(t.Elems...)
	return &f
}

// IsNative reports whether t holds no other type.
func (t *Type) IsNative() bool { return t.Kind < KindList }

// IsCollection reports whether t is a list, set or map, frozen or not.
func (t *Type) IsCollection() bool { return t.Kind >= KindList && t.Kind <= KindMap }

// IsString reports whether t is text or ascii.
func (t *Type) IsString() bool { return t.Kind == KindText || t.Kind == KindASCII }

// IsInteger reports whether t holds whole numbers.
func (t *Type) IsInteger() bool {
	k := t.Kind
	return k == KindTinyint || k == KindSmallint || k == KindInt || k == KindBigint || k == KindCounter || k == KindVarint
}

// IsNumber reports whether t holds numbers.
func (t *Type) IsNumber() bool {
	return t.IsInteger() || t.Kind == KindFloat || t.Kind == KindDouble || t.Kind == KindDecimal
}

// MultiCell reports whether each element or field is stored as its own cell.
func (t *Type) MultiCell() bool { return !t.Frozen && (t.IsCollection() || t.Kind == KindUser) }

// Width returns the length of every value of t but the empty one, or 0 if it varies.
func (t *Type) Width() int { return kinds[t.Kind].width }

// FieldIndex returns the position of a user type's field, or -1.
func (t *Type) FieldIndex(name string) int { return slices.Index(t.Fields, name) }

// Contains reports whether match is true of t or of any type within it.
func (t *Type) Contains(match func(*Type) bool) bool {
	return match(t) || slices.ContainsFunc(t.Elems, func(e *Type) bool { return e.Contains(match) })
}

// HasDuration reports whether t is or holds a duration. Such a type has no meaningful order.
func (t *Type) HasDuration() bool {
	return t.Contains(func(e *Type) bool { return e.Kind == KindDuration })
}

// Equal reports whether t and u are the same type, and equally frozen.
func (t *Type) Equal(u *Type) bool { return t.Frozen == u.Frozen && t.Like(u) }

// Like reports whether t and u are the same type, frozen or not.
func (t *Type) Like(u *Type) bool {
	return t == u || t.Kind == u.Kind && t.Size == u.Size && t.Keyspace == u.Keyspace && t.Name == u.Name &&
		slices.Equal(t.Fields, u.Fields) && slices.EqualFunc(t.Elems, u.Elems, (*Type).Like)
}

// String returns the type as CQL, in the form that system_schema shows.
func (t *Type) String() string {
	if t.IsNative() {
		return kinds[t.Kind].name
	}
	var s string
	if t.Kind == KindUser {
		s = syntax.QuoteTypeName(t.Name)
	} else {
		var params []string
		for _, e := range t.Elems {
			params = append(params, e.String())
		}
		if t.Kind == KindVector {
			params = append(params, strconv.Itoa(t.Size))
		}
		s = kinds[t.Kind].name + "<" + strings.Join(params, ", ") + ">"
	}
	if t.Frozen {
		return "frozen<" + s + ">"
	}
	return s
}
