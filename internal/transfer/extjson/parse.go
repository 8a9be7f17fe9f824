// Package extjson turns JSON, Extended or plain, into BSON.
//   - Parsing is one pass from bytes to bytes, and allocates nothing for the usual types.
//   - A whole number becomes the first of int, long and decimal that holds it. Any other number becomes a double.
//   - What BSON cannot hold is an error, and is never rounded off or replaced.
package extjson

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/model/document/bson"
)

// SyntaxError says what is wrong with some JSON, and at which byte.
type SyntaxError struct {
	Offset  int
	Problem string
}

func (e *SyntaxError) Error() string { return e.Problem }

type parser struct {
	src []byte
	at  int
	out []byte
	err *SyntaxError
	// Values at the depth verbatim are kept as text if they add to changed, which counts the numbers that would not
	// be written again as they were read.
	verbatim, changed int
}

// Parse reads one value. It builds it in buffer, which it returns for use again once the value is done with.
func Parse(buffer, text []byte) (bson.Value, []byte, error) { return parse(buffer, text, 0) }

// ParseCell is [Parse] for a column of SQL's. A value with a number that BSON might change comes as its JSON, typed as
// [Verbatim]. So does one that is of that type itself.
func ParseCell(buffer, text []byte) (bson.Value, []byte, error) { return parse(buffer, text, 1) }

// ParseRow is [Parse] for an object whose fields are read as [ParseCell] does.
func ParseRow(buffer, text []byte) (bson.Value, []byte, error) { return parse(buffer, text, 2) }

// Verbatim is the type of a value that is kept as JSON.
const Verbatim = bson.TypeCode

// doubleBytes is the length up to which a fraction always survives in a double: 15 digits and a point.
const doubleBytes = 16

func parse(buffer, text []byte, verbatim int) (bson.Value, []byte, error) {
	p := parser{src: text, out: buffer[:0], verbatim: verbatim}
	if !utf8.Valid(text) {
		p.fail("the text is not UTF-8")
		return bson.Missing, buffer, p.err
	}
	t := p.value(1)
	if p.peek(); p.err == nil && p.at < len(text) {
		p.expected("the end of the record")
	}
	if p.err != nil {
		return bson.Missing, p.out, p.err
	}
	v, _ := bson.ReadValue(t, p.out)
	return v, p.out, nil
}

func (p *parser) fail(problem string) bson.Type {
	if p.err == nil {
		p.err = &SyntaxError{p.at, problem}
	}
	return bson.TypeMissing
}

func (p *parser) expected(what string) bson.Type {
	if p.at >= len(p.src) {
		return p.fail("the JSON ends where it needs " + what)
	}
	r, _ := utf8.DecodeRune(p.src[p.at:])
	return p.fail(fmt.Sprintf("the JSON has %q where it needs %s", r, what))
}

// peek skips spaces and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.src); p.at++ {
		if c := p.src[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) value(depth int) bson.Type {
	if depth != p.verbatim {
		return p.convert(depth)
	}
	p.peek()
	from, start, changed := p.at, len(p.out), p.changed
	t := p.convert(depth)
	if p.err != nil || p.changed == changed && t != Verbatim {
		return t
	}
	var compact bytes.Buffer
	if json.Compact(&compact, p.src[from:p.at]) != nil {
		return t // it has a NaN
	}
	p.out = p.out[:start]
	return p.put(bson.Code(compact.String()))
}

func (p *parser) convert(depth int) bson.Type {
	switch c := p.peek(); {
	case c == '"':
		start := len(p.out)
		p.out = append(p.out, 0, 0, 0, 0)
		p.text()
		p.out = append(p.out, 0)
		binary.LittleEndian.PutUint32(p.out[start:], uint32(len(p.out)-start-4))
		return bson.TypeString
	case c == '{' || c == '[':
		return p.container(c, depth)
	case c-'0' < 10:
		return p.number()
	case p.word("true"):
		p.out = append(p.out, 1)
		return bson.TypeBool
	case p.word("false"):
		p.out = append(p.out, 0)
		return bson.TypeBool
	case p.word("null"):
		return bson.TypeNull
	case p.word("NaN"): // as Python writes these three
		return p.put(bson.Double(math.NaN()))
	case p.word("Infinity"):
		return p.put(bson.Double(math.Inf(1)))
	case p.word("-Infinity"):
		return p.put(bson.Double(math.Inf(-1)))
	case c == '-':
		return p.number()
	}
	return p.expected("a value")
}

func (p *parser) word(word string) bool {
	if end := p.at + len(word); end <= len(p.src) && string(p.src[p.at:end]) == word {
		p.at = end
		return true
	}
	return false
}

func (p *parser) put(v bson.Value) bson.Type {
	p.out = v.AppendTo(p.out)
	return v.Type
}

func (p *parser) container(open byte, depth int) bson.Type {
	if depth > bson.MaxDepth {
		return p.fail(fmt.Sprintf("the JSON nests more than %d deep", bson.MaxDepth))
	}
	from, start, closing := p.at, len(p.out), open+2
	p.at++
	p.out = append(p.out, 0, 0, 0, 0)
	for i := 0; i > 0 || p.peek() != closing; i++ {
		element := len(p.out)
		if p.out = append(p.out, 0); open == '[' {
			p.out = strconv.AppendInt(p.out, int64(i), 10)
		} else if !p.name() {
			return bson.TypeMissing
		}
		p.out = append(p.out, 0)
		t := p.value(depth + 1)
		if p.err != nil {
			return bson.TypeMissing
		}
		p.out[element] = byte(t)
		if c := p.peek(); c == closing {
			break
		} else if c != ',' {
			return p.expected("a comma or " + string(closing))
		}
		p.at++
	}
	p.at++
	p.out = append(p.out, 0)
	binary.LittleEndian.PutUint32(p.out[start:], uint32(len(p.out)-start))
	switch {
	case open == '[':
		return bson.TypeArray
	case len(p.out) > start+5 && p.out[start+5] == '$':
		return p.unwrap(from, start)
	}
	return bson.TypeDoc
}

func (p *parser) name() bool {
	if p.peek() != '"' {
		p.expected("a name in double quotes")
		return false
	}
	start := len(p.out)
	if escaped := p.text(); escaped && bytes.IndexByte(p.out[start:], 0) >= 0 {
		p.fail("a field's name has a zero byte")
	}
	if p.peek() != ':' {
		p.expected("a colon")
	}
	p.at++
	return p.err == nil
}

// plainRun returns how many first bytes of a string need no attention. It looks at eight at a time.
func plainRun(b []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(b); i += 8 {
		w := binary.LittleEndian.Uint64(b[i:])
		if found := ((w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) &^ w & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

// text appends the characters of a string, and reports whether any was escaped.
func (p *parser) text() (escaped bool) {
	for p.at++; p.err == nil; escaped = true {
		end := p.at + plainRun(p.src[p.at:])
		p.out, p.at = append(p.out, p.src[p.at:end]...), end
		switch {
		case end < len(p.src) && p.src[end] == '"':
			p.at++
			return escaped
		case end+1 < len(p.src) && p.src[end] == '\\':
			p.escape()
		default:
			p.expected("the quote that ends a string")
		}
	}
	return escaped
}

func (p *parser) escape() {
	if i := bytes.IndexByte([]byte(`"\/bfnrt`), p.src[p.at+1]); i >= 0 {
		p.out, p.at = append(p.out, "\"\\/\b\f\n\r\t"[i]), p.at+2
		return
	}
	r, ok := p.codeUnit()
	if !ok {
		p.fail("a string has a backslash that starts no escape")
		return
	}
	if utf16.IsSurrogate(r) {
		low, _ := p.codeUnit()
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			p.fail("a string has half of a surrogate pair")
		}
	}
	p.out = utf8.AppendRune(p.out, r)
}

func (p *parser) codeUnit() (rune, bool) {
	if p.at+6 > len(p.src) || !p.word(`\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(p.src[p.at:p.at+4]), 16, 16)
	p.at += 4
	return rune(n), err == nil
}

// digits skips one or more digits. Their value is right if there are at most 18.
func (p *parser) digits() (n int64) {
	from := p.at
	for ; p.at < len(p.src) && p.src[p.at]-'0' < 10; p.at++ {
		n = n*10 + int64(p.src[p.at]-'0')
	}
	if p.at == from {
		p.expected("a digit")
	}
	return n
}

func (p *parser) number() bson.Type {
	from := p.at
	negative := p.word("-")
	first := p.at
	n := p.digits()
	wholeEnd := p.at
	if wholeEnd-first > 1 && p.src[first] == '0' {
		return p.fail("a number starts with a zero: put it in quotes")
	}
	if p.word(".") {
		p.digits()
	}
	if p.word("e") || p.word("E") {
		_ = p.word("+") || p.word("-")
		p.digits()
	}
	text := p.src[from:p.at]
	switch {
	case p.err != nil:
		return bson.TypeMissing
	case p.at > wholeEnd || negative && p.src[first] == '0':
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return p.fail("a number is too large for a double")
		}
		if len(text) > doubleBytes {
			p.changed++
		}
		return p.put(bson.Double(f))
	case wholeEnd-first <= 18 && negative:
		return p.put(bson.Int(-n))
	case wholeEnd-first <= 18:
		return p.put(bson.Int(n))
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return p.put(bson.Int64(n))
	}
	p.changed++
	d, err := driver.ParseDecimal128(string(text))
	if err != nil {
		return p.fail("a whole number has more than 34 digits: put it in quotes")
	}
	return p.put(bson.Decimal(d))
}
