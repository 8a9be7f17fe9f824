package resp

import (
	"bytes"
	"math"
	"strconv"
)

// AppendDouble appends f as Redis writes a score: with the fewest digits, and with an exponent only
// if it is very large or very small.
func AppendDouble(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f == 0:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	case f == math.Trunc(f) && math.Abs(f) <= 1<<62:
		return strconv.AppendInt(dst, int64(f), 10)
	}
	var buffer [32]byte
	mantissa, exponentText, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(exponentText))
	digits := max(len(mantissa)-1, 1)
	if zeros := exponent - digits + 1; -7 < zeros && zeros < 8 || zeros < 0 && -4 < exponent && exponent < 4 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	dst = append(append(dst, mantissa...), 'e', exponentText[0])
	return strconv.AppendInt(dst, int64(max(exponent, -exponent)), 10)
}

// ParseInt reads an integer as Redis does: with no plus sign, spaces or leading zeros.
func ParseInt(text []byte) (int64, bool) {
	const maxDigits = 19
	digits, negative := text, len(text) > 0 && text[0] == '-'
	if negative {
		digits = text[1:]
	}
	if len(digits) == 0 || len(digits) > maxDigits || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + uint64(digit-'0')
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n < 1<<63
}
