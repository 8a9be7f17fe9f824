package bson

import (
	"encoding/binary"
	"math"
	"math/big"
	"strings"

	"github.com/steledb/stele/internal/keyenc"
)

// Marks within a key; docs/format/keys.md has the layout.
const (
	keyEnd      = 0x00 // ends an object or an array; below every rank
	keyExact    = 0x00 // the double before it is the number
	keyInexact  = 0x01 // the number is above that double, and its digits follow
	keyRankStep = 8    // leaves room between ranks
)

// AppendKey appends bytes that sort as [Compare] does: equal values give equal keys, and no
// key is a prefix of another. So keys can be joined, reversed with [keyenc.Invert], and used
// in a map to find equal values.
func AppendKey(dst []byte, v Value, c Collator) []byte {
	return appendKeyBody(append(dst, KeyPrefix(v.Type)), v, c)
}

// KeyPrefix returns the byte that starts the key of every value of t's rank. The byte after
// it starts no key.
func KeyPrefix(t Type) byte { return types[t].rank * keyRankStep }

func appendKeyBody(dst []byte, v Value, c Collator) []byte {
	switch v.Type {
	case TypeDouble, TypeInt32, TypeInt64, TypeDecimal:
		return appendNumberKey(dst, v)
	case TypeString, TypeSymbol:
		if c != nil {
			return keyenc.AppendString(dst, text(c.AppendKey(nil, v.Text())))
		}
		return keyenc.AppendString(dst, v.Text())
	case TypeCode:
		return keyenc.AppendString(dst, v.Text())
	case TypeDoc, TypeArray:
		for name, field := range v.Doc().All() {
			dst = append(dst, KeyPrefix(field.Type))
			if v.Type == TypeDoc {
				dst = append(append(dst, name...), 0)
			}
			dst = appendKeyBody(dst, field, c)
		}
		return append(dst, keyEnd)
	case TypeBinary, TypeDBPointer:
		return append(binary.BigEndian.AppendUint32(dst, uint32(v.bits-4)), v.bytes()[4:]...)
	case TypeObjectID, TypeRegex:
		return append(dst, v.bytes()...)
	case TypeBool:
		return append(dst, byte(v.bits))
	case TypeDate:
		return keyenc.AppendInt64(dst, v.Int())
	case TypeTimestamp:
		return binary.BigEndian.AppendUint64(dst, v.bits)
	case TypeCodeWithScope:
		code, scope := v.CodeWithScope()
		return appendKeyBody(keyenc.AppendString(dst, code), Document(scope), nil)
	}
	return dst
}

// appendNumberKey writes the largest double that is not above v, then whatever tells v from it.
func appendNumberKey(dst []byte, v Value) []byte {
	floor := v.AsDouble()
	order := 0
	if v.Type == TypeInt64 || v.Type == TypeDecimal {
		order = compareNumbers(v, Double(floor))
	}
	if order == 0 {
		return append(keyenc.AppendFloat64(dst, floor), keyExact)
	}
	if order < 0 {
		floor = math.Nextafter(floor, math.Inf(-1))
	}
	dst = append(keyenc.AppendFloat64(dst, floor), keyInexact)

	coefficient, exponent := big.NewInt(v.Int()), 0
	if v.Type == TypeDecimal {
		coefficient, exponent, _ = v.Decimal().BigInt() // finite, or a double would be exact
	}
	digits, negative := strings.CutPrefix(coefficient.String(), "-")
	start := len(dst)
	dst = binary.BigEndian.AppendUint16(dst, uint16(exponent+len(digits)+1<<15))
	dst = append(append(dst, strings.TrimRight(digits, "0")...), 0)
	if negative {
		keyenc.Invert(dst[start:])
	}
	return dst
}

// KeyLen returns the length of the key that starts b. Flip is 0xFF if that key is inverted,
// and 0 if not.
func KeyLen(b []byte, flip byte) int { return skipKeyBody(b, 1, b[0]^flip, flip) }

func skipKeyBody(b []byte, at int, prefix, flip byte) int {
	skipTo := func(at int, end byte) int {
		for b[at] != end {
			at++
		}
		return at + 1
	}
	switch prefix {
	case KeyPrefix(TypeDouble):
		if b[at+8]^flip == keyExact {
			return at + 9
		}
		if negative := b[at]^flip < 0x80; negative {
			flip = ^flip
		}
		return skipTo(at+11, flip)
	case KeyPrefix(TypeString), KeyPrefix(TypeCode):
		return at + keyenc.StringLen(b[at:], flip)
	case KeyPrefix(TypeDoc), KeyPrefix(TypeArray):
		for b[at]^flip != keyEnd {
			field := b[at] ^ flip
			at++
			if prefix == KeyPrefix(TypeDoc) {
				at = skipTo(at, flip)
			}
			at = skipKeyBody(b, at, field, flip)
		}
		return at + 1
	case KeyPrefix(TypeBinary), KeyPrefix(TypeDBPointer):
		return at + 4 + int(binary.BigEndian.Uint32(b[at:])^uint32(flip)*0x01010101)
	case KeyPrefix(TypeObjectID):
		return at + 12
	case KeyPrefix(TypeRegex):
		return skipTo(skipTo(at, flip), flip)
	case KeyPrefix(TypeBool):
		return at + 1
	case KeyPrefix(TypeDate), KeyPrefix(TypeTimestamp):
		return at + 8
	case KeyPrefix(TypeCodeWithScope):
		return skipKeyBody(b, at+keyenc.StringLen(b[at:], flip), KeyPrefix(TypeDoc), flip)
	}
	return at
}

// KeyHolds reports whether [ValueOfKey] can make v again from its type and its key.
func KeyHolds(v Value, c Collator) bool {
	switch v.Type {
	case TypeInt32, TypeObjectID, TypeBool, TypeDate, TypeTimestamp, TypeNull:
		return true
	case TypeInt64:
		return compareNumbers(v, Double(v.AsDouble())) == 0
	case TypeDouble:
		return !v.IsNaN() && v.bits != 1<<63 // a key forgets NaN's payload and zero's sign
	case TypeString:
		return c == nil
	}
	return false
}

// ValueOfKey returns the value of type t that a key, not inverted, was made from.
// [KeyHolds] must have been true of that value.
func ValueOfKey(t Type, key []byte) Value {
	body := key[1:]
	switch t {
	case TypeInt32, TypeInt64:
		return Value{Type: t, bits: uint64(int64(keyenc.Float64(body)))}
	case TypeDouble:
		return Double(keyenc.Float64(body))
	case TypeString:
		return withBytes(t, keyenc.String(body))
	case TypeObjectID:
		return withBytes(t, body[:12])
	case TypeBool:
		return Bool(body[0] != 0)
	case TypeDate:
		return Date(keyenc.Int64(body))
	case TypeTimestamp:
		return Timestamp(binary.BigEndian.Uint64(body))
	}
	return Value{Type: t}
}
