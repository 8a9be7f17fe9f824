// Package ngram cuts text into the short runs of characters by which an index finds substrings.
//   - A string has every gram of each of its substrings, so a search by grams misses nothing.
//     It may find more, and the reader checks each string again.
//   - A gram is three characters, or fewer where one is Chinese, Japanese or Korean: those are
//     many, so one or two are enough to search by.
//   - Letter case does not count.
//   - Indexes store grams, so the rules here are part of the stored format.
package ngram

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// Gram is up to three characters. Each is its code point plus one, in 21 bits, and the last is lowest.
type Gram = uint64

const (
	charBits   = 21
	pairMask   = 1<<(2*charBits) - 1
	tripleMask = 1<<(3*charBits) - 1
)

// isWide takes in the blocks from the CJK radicals to the Hangul syllables, and the later ideographs. It leaves out
// the alphabets between Yi and Hangul, so that no wide character has a case.
func isWide(r rune) bool {
	return 0x2E80 <= r && r <= 0xA4CF || 0xAC00 <= r && r <= 0xD7FF || 0xF900 <= r && r <= 0xFAFF || 0x20000 <= r && r <= 0x3FFFF
}

// Append adds the grams of s to dst, repeats included.
func Append(dst []Gram, s string) []Gram {
	dst = slices.Grow(dst, len(s))
	var last Gram
	narrow := 0 // how many of the last characters in a row are not wide
	for _, r := range s {
		switch {
		case 'A' <= r && r <= 'Z':
			r += 'a' - 'A'
		case r >= utf8.RuneSelf && isWide(r):
			dst = append(dst, Gram(r+1))
			if last = last<<charBits | Gram(r+1); last&pairMask != Gram(r+1) {
				dst = append(dst, last&pairMask)
			}
			narrow = 0
			continue
		case r >= utf8.RuneSelf:
			r = unicode.ToLower(unicode.ToUpper(r))
		}
		last = last<<charBits | Gram(r+1)
		if narrow++; narrow >= 3 {
			dst = append(dst, last&tripleMask)
		}
	}
	return dst
}

// Required returns grams that every string has which matches a LIKE pattern, sorted and all different.
// A backslash escapes the next character. With none, the pattern has too little fixed text for an index.
func Required(pattern string) []Gram {
	var grams []Gram
	var fixed []byte
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '%' || c == '_':
			grams, fixed = Append(grams, string(fixed)), fixed[:0]
		case c == '\\' && i+1 < len(pattern):
			i++
			fixed = append(fixed, pattern[i])
		default:
			fixed = append(fixed, c)
		}
	}
	grams = Append(grams, string(fixed))
	slices.Sort(grams)
	return slices.Compact(grams)
}
