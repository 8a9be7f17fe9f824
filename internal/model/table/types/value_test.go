package types

import (
	"encoding/hex"
	"strings"
	"testing"
)

func mustParse(t *testing.T, typ *Type, s string) []byte {
	t.Helper()
	v, err := typ.Parse(s)
	if err != nil {
		t.Fatalf("%s: %q: %v", typ, s, err)
	}
	return v
}

// The tokens are those of Cassandra's Python driver. A standard Murmur3 differs where a last byte is 0x80 or more.
func TestToken(t *testing.T) {
	for key, want := range map[string]int64{
		"00000001":                         -4069959284402364209,
		"ff":                               -4442228696663692417,
		"808080808080808080":               -8549929301482172571,
		"fefefefefefefefefefefefefefefe":   8102345716022190393,
		"01010101010101010101010101010101": 5921900054281534837,
		"c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9c3a9": -4404908830454854452,
	} {
		if got := Token(mustParse(t, Blob, key)); got != want {
			t.Errorf("the token of %s is %d, not %d", key, got, want)
		}
	}
}

func TestValidateRefuses(t *testing.T) {
	for _, c := range []struct {
		typ          *Type
		hex, message string
	}{
		{Int, "000000", "Expected 4 or 0 byte int (3)"},
		{Tinyint, "", "Expected 1 byte"},
		{ASCII, "80", "Invalid byte for ascii: -128"},
		{Text, "eda080", "didn't validate"},
		{TimeUUID, strings.Repeat("44", 16), "Invalid version"},
		{Decimal, "00", "at least 4 bytes"},
		{Varint, strings.Repeat("01", MaxNumberBytes+1), "at most"},
		{Duration, "020100", "same sign"},
		{Duration, "ffffff", "Not enough bytes"},
		{ListOf(Int), "7fffffff", "Not enough bytes to read a list"},
		{SetOf(Int), "00000001ffffffff", "null is not supported"},
		{MapOf(Int, Int), "0000000000", "extraneous bytes"},
		{TupleOf(Int), "0000000000000000", "remaining data"},
		{TupleOf(Int), "7fffffff", "Not enough bytes"},
		{VectorOf(Float, 2), "00000000", "Not enough bytes"},
		{VectorOf(Text, 1), "016161", "extraneous bytes"},
	} {
		v, _ := hex.AppendDecode(Empty, []byte(c.hex))
		if err := c.typ.Validate(v); err == nil || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%s: %.40s: got %v, want %q", c.typ, c.hex, err, c.message)
		}
	}
}

func TestParseRefusesHugeNumbers(t *testing.T) {
	for _, typ := range []*Type{Varint, Decimal} {
		if _, err := typ.Parse(strings.Repeat("9", 10<<20)); err == nil {
			t.Errorf("%s takes ten million digits", typ)
		}
	}
}

func TestClassName(t *testing.T) {
	got := VectorOf(UserOf("ks", "u", []string{"a"}, []*Type{ListOf(Int)}), 3).ClassName()
	if want := "VectorType(FrozenType(UserType(ks,75,61:ListType(Int32Type))) , 3)"; strings.ReplaceAll(got, classPrefix, "") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
