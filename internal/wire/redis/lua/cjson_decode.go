package lua

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
)

// jsonDecoder reads JSON as cjson does, which differs from encoding/json: strings are bytes, and
// numbers are whatever strtod takes.
type jsonDecoder struct {
	*jsonSettings
	m    *interp.Machine
	text string
	at   int

	// The last token. Its kind is cjson's name for it, or what is wrong with it.
	kind  string
	start int
	value interp.Value
}

const (
	objectBegin, objectEnd = "T_OBJ_BEGIN", "T_OBJ_END"
	arrayBegin, arrayEnd   = "T_ARR_BEGIN", "T_ARR_END"
	colon, comma, textEnd  = "T_COLON", "T_COMMA", "T_END"
	stringToken, nullToken = "T_STRING", "T_NULL"
	numberToken, boolToken = "T_NUMBER", "T_BOOLEAN"
)

var punctuation = [256]string{
	'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma, 0: textEnd,
}

func decodeJSON(m *interp.Machine, settings *jsonSettings, text string) interp.Value {
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		m.Fail("JSON parser does not support UTF-16 or UTF-32")
	}
	d := jsonDecoder{jsonSettings: settings, m: m, text: text}
	d.next()
	value := d.parse(1)
	d.next()
	d.expect(textEnd, "the end")
	return value
}

func (d *jsonDecoder) expect(kind, wanted string) {
	if d.kind != kind {
		d.m.Fail("Expected %s but found %s at character %d", wanted, d.kind, d.start+1)
	}
}

// parse reads the value that starts with the last token.
func (d *jsonDecoder) parse(depth int) interp.Value {
	d.m.Charge(interp.ObjectBytes)
	switch d.kind {
	case stringToken, numberToken, boolToken, nullToken:
		return d.value
	case objectBegin, arrayBegin:
		if depth > min(d.decodeDepth, maxJSONDepth) {
			d.m.Fail("Found too many nested data structures (%d) at character %d", depth, d.at)
		}
	}
	if d.kind == objectBegin {
		return d.object(depth)
	}
	d.expect(arrayBegin, "value")
	t := &interp.Table{}
	if d.markArrays == on {
		t.Meta = interp.NewRecord(arrayMark, true)
	}
	d.next()
	for more := d.kind != arrayEnd; more; more = d.more(arrayEnd, "comma or array end") {
		t.SetAt(t.Len()+1, d.parse(depth+1))
	}
	return t
}

func (d *jsonDecoder) object(depth int) *interp.Table {
	t := &interp.Table{}
	d.next()
	for more := d.kind != objectEnd; more; more = d.more(objectEnd, "comma or object end") {
		d.expect(stringToken, "object key string")
		key := d.value
		d.next()
		d.expect(colon, "colon")
		d.next()
		t.Set(key, d.parse(depth+1))
	}
	return t
}

// more reads what follows an item, and reports whether another comes.
func (d *jsonDecoder) more(end, wanted string) bool {
	if d.next(); d.kind == end {
		return false
	}
	d.expect(comma, wanted)
	d.next()
	return true
}

func (d *jsonDecoder) peek() byte {
	if d.at < len(d.text) {
		return d.text[d.at]
	}
	return 0
}

func (d *jsonDecoder) next() {
	b := d.peek()
	for ; b == ' ' || b == '\t' || b == '\n' || b == '\r'; b = d.peek() {
		d.at++
	}
	d.start = d.at
	switch rest := d.text[d.at:]; {
	case punctuation[b] != "":
		d.kind, d.at = punctuation[b], d.at+1
	case b == '"':
		if d.kind = d.string(); d.kind != stringToken {
			d.start = d.at
		}
	case strings.HasPrefix(rest, "true"):
		d.kind, d.value, d.at = boolToken, true, d.at+len("true")
	case strings.HasPrefix(rest, "false"):
		d.kind, d.value, d.at = boolToken, false, d.at+len("false")
	case strings.HasPrefix(rest, "null"):
		d.kind, d.value, d.at = nullToken, interp.Null{}, d.at+len("null")
	default:
		d.kind = d.number(rest)
	}
}

var (
	// anyNumber is what strtod takes, and looseNumber the start of those that JSON forbids.
	anyNumber   = regexp.MustCompile(`^(?i)[-+]?(0x[0-9a-f]+|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)`)
	looseNumber = regexp.MustCompile(`^(?i)(\+|-?(0[x\d]|inf|nan))`)
)

func (d *jsonDecoder) number(rest string) (kind string) {
	digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
	spelled := rest[:digits]
	// A plain integer needs no regular expression.
	if digits == 0 || rest[0] == '0' || digits < len(rest) && strings.IndexByte(".eE", rest[digits]) >= 0 {
		loose := looseNumber.MatchString(rest)
		if digits == 0 && rest[0] != '-' && (!loose || d.decodeInvalid == off) {
			return "invalid token"
		}
		if spelled = anyNumber.FindString(rest); spelled == "" || loose && d.decodeInvalid == off {
			return "invalid number"
		}
	}
	f, _ := interp.ToNumber(spelled)
	d.value, d.at = f, d.at+len(spelled)
	return numberToken
}

func (d *jsonDecoder) string() (kind string) {
	var unescaped []byte
	d.at++
	for copied := d.at; ; {
		switch d.peek() {
		case 0:
			return "unexpected end of string"
		case '"':
			text := d.text[copied:d.at]
			if unescaped != nil {
				text = string(d.m.Append(unescaped, text))
			}
			d.value, d.at = text, d.at+1
			return stringToken
		case '\\':
			r, size := unescape(d.text[d.at:])
			if size == 0 && strings.HasPrefix(d.text[d.at:], `\u`) {
				return "invalid unicode escape code"
			} else if size == 0 {
				return "invalid escape code"
			}
			unescaped = utf8.AppendRune(d.m.Append(unescaped, d.text[copied:d.at]), r)
			d.at += size
			copied = d.at
		default:
			d.at++
		}
	}
}

// unescape reads the escape that starts a text. Its size is 0 if it is invalid.
func unescape(text string) (r rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
			return rune(escapedBytes[i]), 2
		}
	}
	first := codeUnit(text)
	if first < 0 {
		return 0, 0
	}
	if !utf16.IsSurrogate(first) {
		return first, 6
	}
	if r = utf16.DecodeRune(first, codeUnit(text[6:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

func codeUnit(text string) rune {
	if len(text) >= 6 && text[:2] == `\u` {
		if unit, err := strconv.ParseUint(text[2:6], 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}
