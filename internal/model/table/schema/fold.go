package schema

import (
	"bytes"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Apply returns a text as the index holds it. It may return text itself, and never changes it.
func (f Folding) Apply(text []byte) []byte {
	if len(text) == 0 {
		return text
	}
	if f.Case {
		text = bytes.ToLower(text)
	}
	if f.Normalize {
		text = norm.NFC.Bytes(text)
	}
	if f.ASCII {
		text = toASCII(text)
	}
	return text
}

// plainLetters has the Latin letters that Unicode does not split into a letter and an accent.
var plainLetters = map[rune]string{
	'Æ': "AE", 'æ': "ae", 'Œ': "OE", 'œ': "oe", 'Ø': "O", 'ø': "o", 'Ð': "D", 'ð': "d", 'Đ': "D", 'đ': "d",
	'Þ': "TH", 'þ': "th", 'ß': "ss", 'Ł': "L", 'ł': "l", 'Ħ': "H", 'ħ': "h", 'ı': "i", 'Ŧ': "T", 'ŧ': "t",
	'‘': "'", '’': "'", '“': `"`, '”': `"`, '–': "-", '—': "-",
}

// toASCII replaces each character that has an ASCII look-alike, and keeps the others.
func toASCII(text []byte) []byte {
	folded := make([]byte, 0, len(text))
	for _, r := range string(text) {
		plain := bytes.TrimRightFunc(norm.NFKD.Bytes([]byte(string(r))), unicode.IsMark)
		if letters, found := plainLetters[r]; found {
			plain = []byte(letters)
		} else if len(plain) == 0 || bytes.ContainsFunc(plain, func(r rune) bool { return r > unicode.MaxASCII }) {
			plain = []byte(string(r))
		}
		folded = append(folded, plain...)
	}
	return folded
}
