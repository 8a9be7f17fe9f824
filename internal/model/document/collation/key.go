package collation

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/collate"
	"golang.org/x/text/unicode/norm"
)

// KeyVersion numbers the bytes that [Collation.AppendKey] makes. A test pins them: if a change
// here or in x/text's tables moves them, the data format must change and rebuild what stores them.
const KeyVersion = 1

const (
	// plainAccent is the second-level weight of a letter with no accent.
	plainAccent = 0x20
	// capitalWeights has a bit for each third-level weight that marks a capital.
	capitalWeights = 1<<0x08 | 1<<0x09 | 1<<0x0A | 1<<0x0B | 1<<0x0C | 1<<0x0E | 1<<0x11 | 1<<0x12 | 1<<0x1D
	// maxNumberDigits is the longest run of digits that counts as one number.
	maxNumberDigits = 254
	// maxKeptBytes bounds the buffers of a worker that goes back into the pool.
	maxKeptBytes = 64 << 10
)

// worker makes keys for one goroutine at a time. It asks x/text only for plain three-level
// weights, because its shifted and numeric modes order wrongly and it has no caseFirst.
type worker struct {
	*Collation
	table       *collate.Collator
	weights     collate.Buffer
	text        []byte
	digits      []byte
	left, right []byte
}

func (c *Collation) acquire() *worker {
	if w, ok := c.workers.Get().(*worker); ok {
		return w
	}
	return &worker{Collation: c, table: collate.New(languageTag(c.locale))}
}

func (c *Collation) release(w *worker) {
	if cap(w.text) <= maxKeptBytes {
		c.workers.Put(w)
	}
}

// Compare orders two strings.
func (c *Collation) Compare(a, b string) int {
	if a == b {
		return 0
	}
	w := c.acquire()
	defer c.release(w)
	w.left, w.right = w.appendKey(w.left[:0], a), w.appendKey(w.right[:0], b)
	return bytes.Compare(w.left, w.right)
}

// AppendKey appends bytes that sort as Compare does.
func (c *Collation) AppendKey(dst []byte, s string) []byte {
	w := c.acquire()
	defer c.release(w)
	return w.appendKey(dst, s)
}

func (w *worker) appendKey(dst []byte, s string) []byte {
	if w.normalization {
		s = norm.NFC.String(s)
	}
	w.prepare(s)
	letters, marks, cases := w.levels(w.text)
	if w.native == nil {
		dst = append(dst, letters...)
	} else {
		dst = w.native().appendReordered(dst, letters)
	}
	if w.strength >= accents {
		dst = append(dst, 0, 0)
		for i := 0; i < len(marks); i += 2 {
			at := i
			if w.backwards {
				at = len(marks) - 2 - i
			}
			dst = append(dst, marks[at:at+2]...)
		}
	}
	if w.caseLevel {
		dst = append(dst, 0, 0)
		for i, weight := range cases {
			if 2*i+1 < len(marks) && marks[2*i] == 0 && marks[2*i+1] <= plainAccent {
				dst = append(dst, 1+w.caseRank(weight))
			}
		}
	}
	if w.strength >= letterCase {
		dst = append(dst, 0, 0)
		for _, weight := range cases {
			if w.caseFirst != "off" {
				weight |= w.caseRank(weight) << 7
			}
			dst = append(dst, weight)
		}
	}
	if w.strength >= punctuation && (w.alternate == "shifted" || w.locale == "ja") {
		dst = w.appendFourthLevel(append(dst, 0), s)
	}
	if w.strength == identical {
		dst = norm.NFD.AppendString(append(dst, 0, 0), s)
	}
	return dst
}

// caseRank is 0 for the case that sorts first and 1 for the other.
func (w *worker) caseRank(weight byte) byte {
	if capital := uint64(capitalWeights)>>weight&1 == 1; capital == (w.caseFirst == "upper") {
		return 0
	}
	return 1
}

// levels splits x/text's key into its weights for base letters (two or three bytes each),
// accents (two bytes) and case (one). They last until the next call.
func (w *worker) levels(text []byte) (letters, marks, cases []byte) {
	w.weights.Reset()
	key := w.table.Key(&w.weights, text)
	at := 0
	for key[at] != 0 || key[at+1] != 0 {
		at += weightLen(key[at:])
	}
	letters, key = key[:at], key[at+2:]
	for at = 0; key[at] != 0 || key[at+1] != 0; {
		at += 2
	}
	return letters, key[:at], key[at+2:]
}

// prepare fills w.text with s, less what is shifted, and with numbers rewritten to sort by value.
func (w *worker) prepare(s string) {
	w.text = w.text[:0]
	if !w.numericOrdering && w.alternate != "shifted" {
		w.text = append(w.text, s...)
		return
	}
	for _, r := range s {
		if w.numericOrdering && unicode.IsDigit(r) {
			w.addDigit(r)
			continue
		}
		w.endNumber()
		if !w.isShifted(r) {
			w.text = utf8.AppendRune(w.text, r)
		}
	}
	w.endNumber()
}

func (w *worker) addDigit(r rune) {
	// Unicode lays out each script's digits from zero to nine, in runs of whole tens.
	zero := r
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	if len(w.digits) == maxNumberDigits {
		w.endNumber()
	}
	if len(w.digits) == 1 && w.digits[0] == '0' {
		w.digits = w.digits[:0]
	}
	w.digits = append(w.digits, '0'+byte((r-zero)%10))
}

// endNumber writes a number after its length, so that a longer one sorts later.
func (w *worker) endNumber() {
	if n := byte(len(w.digits)); n > 0 {
		w.text = append(append(w.text, '0'+n/100, '0'+n/10%10, '0'+n%10), w.digits...)
		w.digits = w.digits[:0]
	}
}

func (w *worker) isShifted(r rune) bool {
	return w.alternate == "shifted" && (unicode.IsSpace(r) || w.maxVariable == "punct" && unicode.IsPunct(r))
}

// appendFourthLevel puts shifted characters before all others, and in Japanese hiragana before katakana.
func (w *worker) appendFourthLevel(dst []byte, s string) []byte {
	for _, r := range s {
		switch {
		case w.isShifted(r):
			w.text = utf8.AppendRune(w.text[:0], r)
			letters, _, _ := w.levels(w.text)
			dst = append(dst, letters...)
		case w.locale == "ja" && unicode.Is(unicode.Hiragana, r):
			dst = append(dst, 0xFE)
		case !unicode.In(r, unicode.Mn, unicode.Cc, unicode.Cf) && (!w.numericOrdering || !unicode.IsDigit(r)):
			dst = append(dst, 0xFF)
		}
	}
	return dst
}
