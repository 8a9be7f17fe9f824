package types

import (
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// maxNumberDigits is about what MaxNumberBytes can hold.
const maxNumberDigits = MaxNumberBytes * 12 / 5

// Parse returns the value that a literal's text spells: a string without its quotes, or a blob with or without
// its 0x. For most types no text is the empty value.
func (t *Type) Parse(s string) ([]byte, error) {
	if s == "" && t.AllowsEmpty() {
		return Empty, nil
	}
	v, err := t.parse(s)
	if err == nil {
		err = t.Validate(v)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

func (t *Type) parse(s string) ([]byte, error) {
	switch t.Kind {
	case KindASCII:
		if strings.ContainsFunc(s, func(r rune) bool { return r > 0x7F }) {
			return nil, cqlerr.Invalid("Invalid ASCII character in string literal")
		}
		return TextValue(s), nil
	case KindText:
		return TextValue(s), nil
	case KindBlob:
		return parseBlob(s)
	case KindBoolean:
		if lower := strings.ToLower(s); lower == "true" || lower == "false" {
			return BoolValue(lower == "true"), nil
		}
		return nil, unable("boolean", s)
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter:
		n, err := strconv.ParseInt(s, 10, 8*t.Width())
		if err != nil {
			return nil, unable([...]string{1: "byte", 2: "short", 4: "int", 8: "long"}[t.Width()], s)
		}
		return t.SizedValue(n), nil
	case KindFloat, KindDouble:
		return t.parseFloat(s)
	case KindVarint:
		n, err := parseBigInt(s, "varint", s)
		if err != nil {
			return nil, err
		}
		return VarintValue(n), nil
	case KindDecimal:
		return parseDecimal(s)
	case KindUUID, KindTimeUUID:
		return t.parseUUID(s)
	case KindInet:
		return parseInet(s)
	case KindTimestamp:
		return parseTimestamp(s)
	case KindDate:
		return parseDate(s)
	case KindTime:
		return parseTime(s)
	case KindDuration:
		return parseDuration(s)
	case KindTuple:
		return t.parseTuple(s)
	}
	return nil, unable(t.String(), s)
}

func unable(what, s string) error { return cqlerr.Invalid("Unable to make %s from '%.200s'", what, s) }

func parseBlob(s string) ([]byte, error) {
	if len(s) >= 2 && strings.EqualFold(s[:2], "0x") {
		s = s[2:]
	}
	v, err := hex.AppendDecode([]byte{}, []byte(s))
	if err != nil {
		return nil, cqlerr.Invalid("cannot parse '%.200s' as hex bytes", s)
	}
	return v, nil
}

func (t *Type) parseFloat(s string) ([]byte, error) {
	var f float64
	switch strings.TrimLeft(s, "+-") {
	case "NaN":
		f = math.Float64frombits(0x7FF8 << 48) // Java's NaN, which is not Go's
	case "Infinity":
		f, _ = strconv.ParseFloat(s, 64)
	default:
		var err error
		f, err = strconv.ParseFloat(s, 8*t.Width())
		if err != nil && !errors.Is(err, strconv.ErrRange) || strings.ContainsAny(s, "_nN") {
			return nil, unable(t.String(), s)
		}
	}
	if t.Kind == KindFloat {
		return FloatValue(float32(f)), nil
	}
	return DoubleValue(f), nil
}

func parseBigInt(digits, what, whole string) (*big.Int, error) {
	if len(digits) > maxNumberDigits {
		return nil, errNumberSize()
	}
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		return nil, unable(what, whole)
	}
	return n, nil
}

func parseDecimal(s string) ([]byte, error) {
	mantissa, exponent := s, "0"
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		mantissa, exponent = s[:i], s[i+1:]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	power, err := strconv.ParseInt(exponent, 10, 40)
	scale := int64(len(fraction)) - power
	if err != nil || scale != int64(int32(scale)) || strings.ContainsAny(fraction, "+-") {
		return nil, unable("BigDecimal", s)
	}
	n, err := parseBigInt(whole+fraction, "BigDecimal", s)
	if err != nil {
		return nil, err
	}
	return DecimalValue(n, int32(scale)), nil
}

func (t *Type) parseUUID(s string) ([]byte, error) {
	v, err := hex.DecodeString(strings.ReplaceAll(s, "-", ""))
	if err != nil || len(v) != 16 || len(s) != 36 || s[8] != '-' || s[13] != '-' || s[18] != '-' || s[23] != '-' {
		return nil, unable("UUID", s)
	}
	if t.Kind == KindTimeUUID && v[6]>>4 != 1 {
		return nil, cqlerr.Invalid("TimeUUID supports only version 1 UUIDs")
	}
	return v, nil
}

// parseInet takes Java's short forms of an address, such as 127.1. Unlike Cassandra it never looks up a host name.
func parseInet(s string) ([]byte, error) {
	if strings.Contains(s, ":") {
		bare := s
		if s[0] == '[' && s[len(s)-1] == ']' {
			bare = s[1 : len(s)-1]
		}
		addr, err := netip.ParseAddr(bare)
		if err != nil {
			return nil, unable("inet address", s)
		}
		return addr.Unmap().AsSlice(), nil
	}
	var address uint64
	parts := strings.SplitN(s, ".", 4)
	for i, part := range parts {
		width := 8
		if i == len(parts)-1 {
			width = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, 10, width)
		if err != nil {
			return nil, unable("inet address", s)
		}
		address = address<<width | n
	}
	return IntValue(int32(address)), nil
}

// parseTuple reads Cassandra's old form of a tuple: its fields between colons, with @ for null.
func (t *Type) parseTuple(s string) ([]byte, error) {
	const escapedColon = "\xff" // no text holds this byte
	fields := strings.Split(strings.ReplaceAll(s, `\:`, escapedColon), ":")
	if len(fields) > len(t.Elems) {
		return nil, cqlerr.Invalid("Invalid tuple literal: too many elements. Type %s expects %d but got %d", t, len(t.Elems), len(fields))
	}
	parts := make([][]byte, len(fields))
	for i, field := range fields {
		if field == "@" {
			continue
		}
		var err error
		if parts[i], err = t.Elems[i].Parse(strings.ReplaceAll(strings.ReplaceAll(field, escapedColon, ":"), `\@`, "@")); err != nil {
			return nil, err
		}
	}
	return t.Join(parts), nil
}
