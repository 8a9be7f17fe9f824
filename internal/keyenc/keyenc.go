// Package keyenc encodes values as bytes that sort the way the values do.
//   - No encoding is a prefix of another of its kind, so encodings can be joined into a
//     compound key, and [Invert] reverses the order of any one of them.
//   - The encodings are part of the stored format: see docs/format/keys.md.
package keyenc

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
)

const (
	signBit = 1 << 63

	// Within a string a zero byte is followed by one of these.
	stringEnd  = 0x01
	stringZero = 0xFF
)

// AppendInt64 appends the 8 bytes of n.
func AppendInt64(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^signBit)
}

// Int64 decodes what AppendInt64 wrote.
func Int64(key []byte) int64 { return int64(binary.BigEndian.Uint64(key) ^ signBit) }

// AppendFloat64 appends the 8 bytes of f. The two zeros are one value, and so are all NaNs,
// which sort first.
func AppendFloat64(dst []byte, f float64) []byte {
	var bits uint64
	switch {
	case f < 0:
		bits = ^math.Float64bits(f)
	case f >= 0:
		bits = math.Float64bits(f) | signBit
	}
	return binary.BigEndian.AppendUint64(dst, bits)
}

// Float64 decodes what AppendFloat64 wrote.
func Float64(key []byte) float64 {
	bits := binary.BigEndian.Uint64(key)
	if bits&signBit == 0 {
		return math.Float64frombits(^bits)
	}
	return math.Float64frombits(bits ^ signBit)
}

// AppendString appends s, which may hold any bytes.
func AppendString(dst []byte, s string) []byte {
	return append(AppendStringPrefix(dst, s), 0, stringEnd)
}

// AppendStringPrefix appends the bytes that start the encoding of every string that starts with s.
func AppendStringPrefix(dst []byte, s string) []byte {
	for {
		before, after, found := strings.Cut(s, "\x00")
		dst = append(dst, before...)
		if !found {
			return dst
		}
		dst, s = append(dst, 0, stringZero), after
	}
}

// StringLen returns the length of the encoded string that starts key. Flip is 0xFF if it is
// inverted, and 0 if not.
func StringLen(key []byte, flip byte) int {
	for at := 0; ; {
		at += bytes.IndexByte(key[at:], flip) + 2
		if key[at-1]^flip == stringEnd {
			return at
		}
	}
}

// String decodes what AppendString wrote. The result may share key's bytes.
func String(key []byte) []byte {
	body := key[:StringLen(key, 0)-2]
	if bytes.IndexByte(body, 0) < 0 {
		return body
	}
	return bytes.ReplaceAll(body, []byte{0, stringZero}, []byte{0})
}

// AppendFromString appends what [String] returns.
func AppendFromString(dst, key []byte) []byte {
	for i := 0; key[i] != 0 || key[i+1] == stringZero; i++ {
		if dst = append(dst, key[i]); key[i] == 0 {
			i++
		}
	}
	return dst
}

// Invert reverses the order of an encoding, in place. Doing it again restores it.
func Invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

// PrefixEnd returns the first key after all that start with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xFF {
			end := bytes.Clone(prefix[:i+1])
			end[i]++
			return end
		}
	}
	return nil
}
