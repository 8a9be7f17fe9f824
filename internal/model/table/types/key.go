package types

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/steledb/stele/internal/keyenc"
)

// The first byte of a key, unless it is a string's.
const (
	keyEmpty    = 0
	keyValue    = 1
	keyNegative = 1
	keyZero     = 2
	keyPositive = 3
)

// The byte before each part of a key that has parts, and after the last.
const (
	partEnd   = 0
	partNull  = 1
	partValue = 2
)

// keyIsString reports whether t's values vary in length and sort as their bytes do.
func (t *Type) keyIsString() bool {
	return t.IsString() || t.Kind == KindBlob || t.Kind == KindInet || t.Kind == KindDuration
}

// AppendKey appends bytes that sort as Compare orders v. No key of a type is a prefix of another, so keys can be
// joined, and keyenc.Invert reverses their order. Null has the key of the empty value.
func (t *Type) AppendKey(dst, v []byte) []byte {
	if t.keyIsString() {
		return keyenc.AppendString(dst, unsafe.String(unsafe.SliceData(v), len(v)))
	}
	if len(v) == 0 {
		return append(dst, keyEmpty)
	}
	switch t.Kind {
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter, KindTimestamp:
		return append(append(dst, keyValue, v[0]^0x80), v[1:]...)
	case KindDate, KindTime:
		return append(append(dst, keyValue), v...)
	case KindBoolean:
		return append(dst, keyValue, min(v[0], 1))
	case KindFloat, KindDouble:
		return binary.BigEndian.AppendUint64(append(dst, keyValue), floatRank(v))
	case KindUUID, KindTimeUUID:
		high, low := t.uuidRank(v)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, keyValue), high), low)
	case KindVarint:
		return appendVarintKey(dst, trimVarint(v))
	case KindDecimal:
		return appendDecimalKey(dst, v)
	}
	return t.appendPartsKey(append(dst, keyValue), v)
}

// appendVarintKey writes the sign, the length (inverted if negative) and the bytes.
func appendVarintKey(dst, v []byte) []byte {
	if v[0] >= 0x80 {
		return append(binary.BigEndian.AppendUint32(append(dst, keyNegative), ^uint32(len(v))), v...)
	}
	return append(binary.BigEndian.AppendUint32(append(dst, keyPositive), uint32(len(v))), v...)
}

// appendDecimalKey writes the sign, the exponent and the significant digits; the last two inverted if negative.
func appendDecimalKey(dst, v []byte) []byte {
	n, scale := DecimalParts(v)
	sign := n.Sign()
	dst = append(dst, byte(keyZero+sign))
	if sign == 0 {
		return dst
	}
	start, digits := len(dst), n.Abs(n).Append(nil, 10)
	dst = keyenc.AppendInt64(dst, int64(len(digits))-int64(scale))
	dst = append(append(dst, bytes.TrimRight(digits, "0")...), 0)
	if sign < 0 {
		keyenc.Invert(dst[start:])
	}
	return dst
}

func (t *Type) appendPartsKey(dst, v []byte) []byte {
	end := len(dst) // trailing nulls are left out
	for i, p := 0, t.Parts(v); p.More(); i++ {
		if part, _ := p.Next(); part == nil {
			dst = append(dst, partNull)
		} else {
			dst = t.PartType(i).AppendKey(append(dst, partValue), part)
			end = len(dst)
		}
	}
	return append(dst[:end], partEnd)
}

// KeyLen returns the length of the key of t that starts key. Flip is 0xFF if it is inverted, and 0 if not.
func (t *Type) KeyLen(key []byte, flip byte) int {
	if t.keyIsString() {
		return keyenc.StringLen(key, flip)
	}
	tag := key[0] ^ flip
	switch {
	case tag == keyEmpty, tag == keyZero:
		return 1
	case t.Kind == KindFloat:
		return 9
	case t.Width() > 0:
		return 1 + t.Width()
	case t.IsNative():
		if tag == keyNegative {
			flip = ^flip
		}
		if t.Kind == KindVarint {
			return 5 + int(binary.BigEndian.Uint32(key[1:])^uint32(flip)*0x01010101)
		}
		return 10 + bytes.IndexByte(key[9:], flip)
	}
	n := 1
	for i := 0; key[n]^flip != partEnd; i++ {
		if n++; key[n-1]^flip == partValue {
			n += t.PartType(i).KeyLen(key[n:], flip)
		}
	}
	return n + 1
}

// KeyIsExact reports whether a value can be had back from its key, with AppendFromKey. The other types have
// values that differ in their bytes and share a key.
func (t *Type) KeyIsExact() bool {
	switch t.Kind {
	case KindBoolean, KindFloat, KindDouble, KindVarint, KindDecimal:
		return false
	}
	return t.IsNative()
}

// AppendFromKey appends the value of exactly one key, of a type whose keys are exact. Flip is as for KeyLen.
func (t *Type) AppendFromKey(dst, key []byte, flip byte) []byte {
	start := len(dst)
	if !t.keyIsString() {
		key = key[1:]
	}
	dst = append(dst, key...)
	v := dst[start:]
	if flip != 0 {
		keyenc.Invert(v)
	}
	switch {
	case t.keyIsString():
		return append(dst[:start], keyenc.String(v)...)
	case len(v) == 0, t.Kind == KindDate, t.Kind == KindTime:
	case t.Kind == KindUUID, t.Kind == KindTimeUUID:
		t.unrankUUID(v)
	default:
		v[0] ^= 0x80
	}
	return dst
}

// unrankUUID undoes uuidRank, in place.
func (t *Type) unrankUUID(v []byte) {
	high := binary.BigEndian.Uint64(v)
	if t.Kind == KindTimeUUID {
		binary.BigEndian.PutUint64(v[8:], binary.BigEndian.Uint64(v[8:])^lowSigns)
	}
	if version := high >> 60; version == 1 || t.Kind == KindTimeUUID {
		high = high<<32 | high>>16&0xFFFF0000 | high>>48
	} else {
		high = high>>12<<16 | version<<12 | high&0xFFF
	}
	binary.BigEndian.PutUint64(v, high)
}
