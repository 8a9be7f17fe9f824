package text

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"golang.org/x/text/unicode/norm"
)

const (
	// maxStemmedBytes is the longest word that is stemmed, and remembered. No language has longer.
	maxStemmedBytes = 128
	// maxRemembered bounds the words whose terms a Tokenizer keeps.
	maxRemembered = 1 << 15
)

// Sensitivity says which differences between letters count. An index is blind to both.
type Sensitivity struct{ Case, Diacritics bool }

var delimiters = []*unicode.RangeTable{
	unicode.White_Space, unicode.Dash, unicode.Hyphen, unicode.Pattern_Syntax, unicode.Quotation_Mark, unicode.Terminal_Punctuation,
}

// class is the part that a character plays in a word.
type class uint8

const (
	delimiter class = iota
	letter
	unspaced // of a script that puts no spaces between words
)

func (l *Language) classOf(r rune) class {
	const prolongedSound = 'ー' // belongs to both kinds of kana, and so to neither table
	switch {
	case 'a' <= r|0x20 && r|0x20 <= 'z', '0' <= r && r <= '9':
		return letter
	case r == ' ':
		return delimiter
	case r == '\'' && l.code == "en":
		return letter
	case unicode.In(r, delimiters...):
		return delimiter
	case r == prolongedSound || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
		return unspaced
	}
	return letter
}

// words yields each run of letters, and each run of unspaced characters.
func (l *Language) words(s string) iter.Seq2[string, class] {
	return func(yield func(string, class) bool) {
		start, current := 0, delimiter
		for at, r := range s {
			if c := l.classOf(r); c != current {
				if current != delimiter && !yield(s[start:at], current) {
					return
				}
				start, current = at, c
			}
		}
		if current != delimiter {
			yield(s[start:], current)
		}
	}
}

func (l *Language) lower(s string) string {
	if l.code == "tr" {
		return strings.ToLowerSpecial(unicode.TurkishCase, s)
	}
	// Going by way of the capital also joins letters that have two small forms, as sigma does.
	return strings.Map(func(r rune) rune {
		if r == 'ı' {
			return r
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, s)
}

// bare removes diacritics. Those of kana stay, since they make different words.
func bare(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return s
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.Is(unicode.Diacritic, r) && (r < '\u3099' || r > '\u30fc') {
			return -1
		}
		return r
	}, norm.NFD.String(s)))
}

// fold removes from s the differences that do not count.
func (l *Language) fold(s string, counts Sensitivity) string {
	if !counts.Case {
		s = l.lower(s)
	}
	if !counts.Diacritics {
		s = bare(s)
	}
	return s
}

// term returns the term of a word, or "" for a stop word.
func (l *Language) term(word string, counts Sensitivity) string {
	lower := l.lower(word)
	if l.isStopWord(lower) {
		return ""
	}
	if !counts.Case {
		word = lower
	}
	if l.stem != nil && len(word) <= maxStemmedBytes && utf8.ValidString(word) {
		env := snowballstem.NewEnv(word)
		l.stem(env)
		word = env.Current()
	}
	return l.fold(word, Sensitivity{Case: true, Diacritics: counts.Diacritics})
}

// Tokenizer finds terms, and remembers those of the words it has met, since stemming is slow.
// Its zero value is ready. It is not safe for concurrent use.
type Tokenizer struct {
	Sensitivity
	language *Language
	known    map[string]string
}

func (t *Tokenizer) term(word string, l *Language) string {
	if t.language == nil {
		t.language, t.known = l, map[string]string{}
	}
	if l != t.language || len(word) > maxStemmedBytes {
		return l.term(word, t.Sensitivity)
	}
	term, ok := t.known[word]
	if !ok {
		if len(t.known) >= maxRemembered {
			clear(t.known)
		}
		word = strings.Clone(word)
		term = l.term(word, t.Sensitivity)
		t.known[word] = term
	}
	return term
}

// Terms yields the terms of s in order, repeats included. A term may point into s.
func (t *Tokenizer) Terms(s string, l *Language) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word, c := range l.words(s) {
			if c == unspaced {
				if !eachGram(word, 1, yield) || !eachGram(word, 2, yield) {
					return
				}
			} else if term := t.term(word, l); term != "" && !yield(term) {
				return
			}
		}
	}
}

// eachGram yields every run of one character, or of two, and reports whether yield took them all.
func eachGram(word string, length int, yield func(string) bool) bool {
	previous := -1
	for at, r := range word {
		start := at
		if length == 2 {
			start, previous = previous, at
		}
		if start >= 0 && !yield(word[start:at+utf8.RuneLen(r)]) {
			return false
		}
	}
	return true
}
