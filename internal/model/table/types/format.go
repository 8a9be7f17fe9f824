package types

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"time"

	"github.com/steledb/stele/internal/model/table/syntax"
)

// AppendText appends a native value as CAST gives it as text, which Parse reads.
func (t *Type) AppendText(dst, v []byte) []byte {
	if len(v) == 0 && t.Kind != KindBlob {
		return dst
	}
	switch t.Kind {
	case KindBlob:
		return hex.AppendEncode(append(dst, "0x"...), v)
	case KindBoolean:
		return strconv.AppendBool(dst, v[0] != 0)
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter:
		return strconv.AppendInt(dst, Int64(v), 10)
	case KindVarint:
		return BigInt(v).Append(dst, 10)
	case KindFloat, KindDouble:
		return appendFloat(dst, Float64(v), 8*len(v))
	case KindDecimal:
		return appendDecimal(dst, v)
	case KindUUID, KindTimeUUID:
		return fmt.Appendf(dst, "%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
	case KindInet:
		return appendInet(dst, v)
	case KindTimestamp:
		return appendTimestamp(dst, Int64(v), 'T')
	case KindDate:
		day := time.UnixMilli(int64(Days(v)) * MillisPerDay).UTC()
		return appendDate(dst, day.Year(), day)
	case KindTime:
		return appendTime(dst, Int64(v))
	case KindDuration:
		return appendDuration(dst, v)
	}
	return append(dst, v...)
}

// appendFloat writes as Java does: always with a fraction, and with an exponent outside 0.001 to 10^7.
func appendFloat(dst []byte, f float64, bitSize int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	format := byte('E')
	if abs := math.Abs(f); abs == 0 || abs >= 1e-3 && abs < 1e7 {
		format = 'f'
	}
	var buf [32]byte
	mantissa, exponent, scientific := bytes.Cut(strconv.AppendFloat(buf[:0], f, format, -1, bitSize), []byte("E"))
	if dst = append(dst, mantissa...); !bytes.ContainsRune(mantissa, '.') {
		dst = append(dst, ".0"...)
	}
	if scientific {
		dst = strconv.AppendInt(append(dst, 'E'), int64(number(string(exponent))), 10)
	}
	return dst
}

// appendDecimal writes as Java does, with an exponent wherever there would be many zeros.
func appendDecimal(dst, v []byte) []byte {
	n, scale := DecimalParts(v)
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	digits := n.Abs(n).String()
	point := int64(len(digits)) - int64(scale)
	switch {
	case scale == 0:
		return append(dst, digits...)
	case scale > 0 && point > 0:
		return append(dst, digits[:point]+"."+digits[point:]...)
	case scale > 0 && point >= -5:
		return append(dst, "0.00000"[:2-point]+digits...)
	case len(digits) > 1:
		digits = digits[:1] + "." + digits[1:]
	}
	return fmt.Appendf(dst, "%sE%+d", digits, point-1)
}

// appendInet writes all eight groups of an IPv6 address, as Java does.
func appendInet(dst, v []byte) []byte {
	if addr, _ := netip.AddrFromSlice(v); addr.Unmap().Is4() {
		return addr.Unmap().AppendTo(dst)
	}
	for i := 0; i < len(v); i += 2 {
		dst = append(strconv.AppendUint(dst, uint64(binary.BigEndian.Uint16(v[i:])), 16), ':')
	}
	return dst[:len(dst)-1]
}

// Literal returns v as a term of CQL.
func (t *Type) Literal(v []byte) string { return string(t.appendLiteral(nil, v)) }

func (t *Type) appendLiteral(dst, v []byte) []byte {
	if v == nil || len(v) == 0 && !t.IsString() && t.Kind != KindBlob {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case KindASCII, KindText, KindInet, KindTimestamp, KindDate, KindTime:
		return append(dst, syntax.QuoteString(string(t.AppendText(nil, v)))...)
	case KindDuration:
		if text := appendDuration(nil, v); len(text) == 0 {
			return append(dst, "0s"...)
		}
	case KindList, KindVector:
		return t.appendParts(dst, v, "[]", nil, (*Type).appendLiteral)
	case KindSet, KindMap:
		return t.appendParts(dst, v, "{}", (*Type).appendLiteral, (*Type).appendLiteral)
	case KindTuple:
		return t.appendParts(dst, v, "()", nil, (*Type).appendLiteral)
	case KindUser:
		return t.appendFields(dst, v, func(dst, name []byte) []byte { return append(dst, name...) }, (*Type).appendLiteral)
	}
	return t.AppendText(dst, v)
}

type appender func(t *Type, dst, v []byte) []byte

// appendParts writes all but a user type. A tuple shows all its fields, even those that the value lacks.
func (t *Type) appendParts(dst, v []byte, brackets string, key, value appender) []byte {
	dst = append(dst, brackets[0])
	for i, p := 0, t.Parts(v); p.More() || t.Kind == KindTuple && i < len(t.Elems); i++ {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if t.Kind == KindMap {
			k, _ := p.Next()
			dst = append(key(t.Elems[0], dst, k), ": "...)
			i++
		}
		part, _ := p.Next()
		dst = value(t.PartType(i), dst, part)
	}
	return append(dst, brackets[1])
}

func (t *Type) appendFields(dst, v []byte, name func(dst, name []byte) []byte, value appender) []byte {
	dst = append(dst, '{')
	p := t.Parts(v)
	for i, field := range t.Fields {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		part, _ := p.Next()
		dst = value(t.Elems[i], append(name(dst, []byte(syntax.Quote(field))), ": "...), part)
	}
	return append(dst, '}')
}
