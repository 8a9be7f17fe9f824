package filter

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// patterns returns a filter with so many, which differ.
func patterns(count int, pattern string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf("RowFilter(=,'regexstring:%d%s')", i, pattern)
	}
	return strings.Join(parts, " OR ")
}

var refusals = map[string]string{
	"":                                    "expected a filter at byte 0",
	"NoSuchFilter()":                      "Filter Name NoSuchFilter not supported",
	"PrefixFilter":                        "expected the arguments of PrefixFilter",
	"PrefixFilter('a'":                    "expected an argument or a closing parenthesis at byte 16",
	"PrefixFilter('a)":                    "expected a string that ends",
	"PrefixFilter(a)":                     "PrefixFilter needs a quoted string",
	"PrefixFilter('a', 'b')":              "PrefixFilter has too many arguments",
	"(KeyOnlyFilter()":                    "expected a closing parenthesis",
	"KeyOnlyFilter() and KeyOnlyFilter()": "expected AND or OR at byte 16",
	"KeyOnlyFilter() OR":                  "expected a filter",
	"KeyOnlyFilter(yes)":                  "needs true or false",
	"PageFilter(-1)":                      "not negative",
	"ColumnCountGetFilter(4294967296)":    "whole number",
	"RowFilter(==, 'binary:a')":           "needs one of <",
	"RowFilter(=, 'a')":                   "needs a comparator",
	"RowFilter(=, 'long:1')":              `Incorrect comparatorType "long"`,
	"RowFilter(<, 'substring:a')":         "only be used with EQUAL and NOT_EQUAL",
	"RowFilter(=, 'regexstring:(?!a)')":   "look-around",

	"SingleColumnValueFilter('f', 'q', =, 'binary:', true)": "needs true or false",
	"RowFilter(=, 'regexstring:(abcdefghijkl){1000}')":      "over 10000 steps",
	strings.Repeat("SKIP ", MaxDepth) + "KeyOnlyFilter()":   "nests over",
	patterns(257, "a"):                       "over 256 patterns",
	patterns(256, "(abcde){1000}"):           "once they are compiled",
	patterns(9, `^\pL{400}$`):                "once they are compiled",
	patterns(1, strings.Repeat(`\pL`, 9000)): "over 16384 bytes",
	strings.Repeat(" ", MaxTextBytes+1):      "its text is over",
}

func TestRefusalsGiveTheCause(t *testing.T) {
	for text, want := range refusals {
		if _, err := Parse([]byte(text)); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q gives %v, want %s", text, err, want)
		}
	}
}

// apply returns the qualifiers that a filter keeps of one row, whose values are its qualifiers.
func apply(f Filter, qualifiers ...string) (kept string) {
	if f.Reset(); !f.Row([]byte("it's"), false) {
		return ""
	}
	for i, q := range qualifiers {
		c := &Cell{Family: []byte("f"), Qualifier: []byte(q), Value: []byte(q), ColumnNumber: uint64(i)}
		if !f.Done() && f.Cell(c).Keep && f.Retains(c) {
			kept += q + " "
		}
	}
	if NeedsWholeRow(f) && !f.Accept() {
		return ""
	}
	return strings.TrimSpace(kept)
}

var kept = map[string]string{
	"PrefixFilter('it''')":                     "a ab ac b",
	"MultipleColumnPrefixFilter('ab', 'a')":    "a ab ac",
	"ColumnCountGetFilter(2)":                  "a ab",
	"ValueFilter(=, 'regexstringnocase:^A.$')": "ab ac",

	"ColumnPrefixFilter('b') OR ColumnPrefixFilter('a') AND ValueFilter(=,'substring:C')":     "ac b",
	"(ColumnPrefixFilter('b') OR ColumnPrefixFilter('a'))\nAND ValueFilter(=, 'substring:C')": "ac",
	"SKIP ValueFilter(!=, 'binary:b') AND KeyOnlyFilter(true)":                                "",
	"WHILE ValueFilter(!=, 'binary:ac')":                                                      "a ab",
}

func TestLanguage(t *testing.T) {
	for text, want := range kept {
		f, err := Parse([]byte(text))
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := apply(f, "a", "ab", "ac", "b"); got != want {
			t.Errorf("%s keeps %q, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{refusals, kept} {
		for text := range seeds {
			f.Add(text[:min(len(text), 200)])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse([]byte(text))
		if err != nil {
			if !errors.Is(err, ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		rows := Rows(parsed)
		if _, within := newRangeSet([]Range{rows}).find([]byte("it's")); apply(parsed, "a", "b") != "" && !within {
			t.Errorf("it passes a row outside %q", rows)
		}
	})
}
