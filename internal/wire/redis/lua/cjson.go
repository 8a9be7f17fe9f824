package lua

import (
	"fmt"
	"math"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
)

// jsonSettings are all numbers, so that one function can read and change any of them.
type jsonSettings struct {
	sparseConvert, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth               int
	precision, keepBuffer                  int
	encodeInvalid, decodeInvalid           int
	markArrays                             int
}

// The values of a switch. Only encodeInvalid can be asNull.
const (
	off = iota
	on
	asNull
)

// maxJSONDepth holds whatever depth a script asks for.
const maxJSONDepth = 8000

// arrayMark is the field of a metatable that makes even an empty table an array.
const arrayMark = "__is_cjson_array"

var defaultJSONSettings = jsonSettings{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000,
	precision: interp.Digits, keepBuffer: on, decodeInvalid: on,
}

// option reads argument n into a setting unless it is nil, and returns the setting.
type option func(c interp.Call, n int) interp.Value

func integerOption(setting *int, least, most int) option {
	return func(c interp.Call, n int) interp.Value {
		value := c.OptionalInt(n, *setting)
		c.Check(value >= least && value <= most, 1, fmt.Sprintf("expected integer between %d and %d", least, most))
		*setting = value
		return interp.Int(value)
	}
}

func switchOption(setting *int, nullable bool) option {
	return func(c interp.Call, n int) interp.Value {
		switch arg := c.Arg(n); {
		case arg == true || arg == "on":
			*setting = on
		case arg == false || arg == "off":
			*setting = off
		case arg == "null" && nullable:
			*setting = asNull
		case arg != nil:
			c.Check(false, n, "invalid option '"+c.Text(n)+"'")
		}
		return [...]interp.Value{false, true, "null"}[*setting]
	}
}

func configure(options ...option) interp.Native {
	return func(c interp.Call) int {
		c.Check(len(c.Args) <= len(options), len(options)+1, "found too many arguments")
		for i, apply := range options {
			c.Push(apply(c, i+1))
		}
		return len(options)
	}
}

func jsonLibrary(s *jsonSettings) *interp.Table {
	library := interp.NewLibrary(map[string]interp.Native{
		"encode": func(c interp.Call) int {
			c.Check(len(c.Args) == 1, 1, "expected 1 argument")
			e := jsonEncoder{m: c.Machine, jsonSettings: s, text: make([]byte, 0, 128)}
			e.value(c.Arg(1), 1)
			return c.ReturnBytes(e.text)
		},
		"decode": func(c interp.Call) int {
			c.Check(len(c.Args) == 1, 1, "expected 1 argument")
			return c.Return(decodeJSON(c.Machine, s, c.Text(1)))
		},
		"new": func(c interp.Call) int {
			c.Charge(32 * interp.ObjectBytes)
			return c.Return(jsonLibrary(new(defaultJSONSettings)))
		},
		"encode_sparse_array": configure(switchOption(&s.sparseConvert, false),
			integerOption(&s.sparseRatio, 0, math.MaxInt32), integerOption(&s.sparseSafe, 0, math.MaxInt32)),
		"encode_max_depth":           configure(integerOption(&s.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":           configure(integerOption(&s.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision":    configure(integerOption(&s.precision, 1, interp.Digits)),
		"encode_keep_buffer":         configure(switchOption(&s.keepBuffer, false)),
		"encode_invalid_numbers":     configure(switchOption(&s.encodeInvalid, true)),
		"decode_invalid_numbers":     configure(switchOption(&s.decodeInvalid, false)),
		"decode_array_with_array_mt": configure(switchOption(&s.markArrays, false)),
	})
	library.Set("null", interp.Null{})
	library.Set("_NAME", "cjson")
	library.Set("_VERSION", "2.1.0")
	return library
}

type jsonEncoder struct {
	*jsonSettings
	m    *interp.Machine
	text []byte
}

func (e *jsonEncoder) value(value interp.Value, depth int) {
	e.m.Charge(interp.ValueBytes)
	e.m.CheckLength(len(e.text))
	switch v := value.(type) {
	case nil, interp.Null:
		e.text = append(e.text, "null"...)
	case bool:
		e.text = append(e.text, interp.Describe(v)...)
	case float64:
		e.number(v)
	case string:
		e.string(v)
	case *interp.Table:
		if depth > min(e.encodeDepth, maxJSONDepth) {
			e.m.Fail("Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := e.arrayLength(v); n > 0 || n == 0 && interp.Truthy(v.Meta.Field(arrayMark)) {
			e.array(v, n, depth)
		} else {
			e.object(v, depth)
		}
	default:
		e.m.Fail("Cannot serialise %s: type not supported", interp.TypeName(v))
	}
}

func (e *jsonEncoder) number(f float64) {
	switch {
	case !math.IsNaN(f) && !math.IsInf(f, 0):
	case e.encodeInvalid == off:
		e.m.Fail("Cannot serialise number: must not be NaN or Inf")
	case e.encodeInvalid == asNull:
		e.text = append(e.text, "null"...)
		return
	case math.IsNaN(f):
		f = math.NaN() // without a sign
	}
	e.text = interp.AppendNumber(e.text, f, e.precision)
}

var jsonEscapes = func() (escapes [256]string) {
	for b := range byte(' ') {
		escapes[b] = fmt.Sprintf(`\u%04x`, b)
	}
	for i, b := range []byte(escapedBytes) {
		escapes[b] = `\` + escapeLetters[i:i+1]
	}
	escapes[0x7f] = `\u007f`
	return escapes
}()

const escapedBytes, escapeLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

func (e *jsonEncoder) string(s string) {
	e.text = append(e.text, '"')
	copied := 0
	for i := range len(s) {
		if escape := jsonEscapes[s[i]]; escape != "" {
			e.text, copied = e.m.Append(e.m.Append(e.text, s[copied:i]), escape), i+1
		}
	}
	e.text = append(e.m.Append(e.text, s[copied:]), '"')
}

// arrayLength returns the largest key of a table that is to be an array, and otherwise -1.
func (e *jsonEncoder) arrayLength(t *interp.Table) int {
	largest, items := 0, 0
	for key := range t.All() {
		f, ok := key.(float64)
		if !ok || f < 1 || f != math.Floor(f) {
			return -1
		}
		largest, items = max(largest, int(min(f, math.MaxInt32))), items+1
	}
	if e.sparseRatio > 0 && largest > items*e.sparseRatio && largest > e.sparseSafe {
		if e.sparseConvert == off {
			e.m.Fail("Cannot serialise table: excessively sparse array")
		}
		return -1
	}
	return largest
}

func (e *jsonEncoder) array(t *interp.Table, n, depth int) {
	e.text = append(e.text, '[')
	for i := range n {
		if i > 0 {
			e.text = append(e.text, ',')
		}
		e.value(t.At(i+1), depth+1)
	}
	e.text = append(e.text, ']')
}

func (e *jsonEncoder) object(t *interp.Table, depth int) {
	e.text = append(e.text, '{')
	start := len(e.text)
	for key, value := range t.All() {
		if len(e.text) > start {
			e.text = append(e.text, ',')
		}
		switch key := key.(type) {
		case string:
			e.string(key)
		case float64:
			e.text = append(e.text, '"')
			e.number(key)
			e.text = append(e.text, '"')
		default:
			e.m.Fail("Cannot serialise %s: table key must be a number or string", interp.TypeName(key))
		}
		e.text = append(e.text, ':')
		e.value(value, depth+1)
	}
	e.text = append(e.text, '}')
}
