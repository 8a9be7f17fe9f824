// Package interp runs Lua 5.1, with the parts of its standard library that touch nothing outside.
//
//   - A [Machine], and the functions compiled for it, serve one goroutine at a time. Only
//     [Machine.Interrupt] may be called from another.
//   - Every loop, call and pattern match looks for an interrupt, which pcall cannot catch.
//   - Whatever allocates reports to [Machine.Charge] first.
//   - Errors travel as panics of *[Error], which [Machine.Run] recovers.
//
// The parser is gopher-lua's. Its compiler and virtual machine are not used, since version 1.1.2
// gets "a, b = b, a" wrong, and detaches closures from their variables when pcall catches an error.
// Here the syntax tree is turned into Go closures.
package interp

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Value is nil, a bool, a float64, a string, a *[Table], a *[Function], a coroutine or [Null].
type Value = any

// Null is the only userdata. It stands for JSON's null.
type Null struct{}

// Native is a function written in Go. It pushes its results and returns how many there are.
type Native func(Call) int

// Function is a Lua closure or a [Native].
type Function struct {
	native   Native
	proto    *prototype
	upvalues []*cell
}

// cell holds a variable that a closure has captured.
type cell struct{ value Value }

// NewFunction makes a value of a Go function.
func NewFunction(native Native) *Function { return &Function{native: native} }

// TypeName is Lua's type().
func TypeName(v Value) string {
	switch v.(type) {
	case nil:
		return "nil"
	case bool:
		return "boolean"
	case float64:
		return "number"
	case string:
		return "string"
	case *Table:
		return "table"
	case *Function:
		return "function"
	case *coroutine:
		return "thread"
	}
	return "userdata"
}

// Truthy reports whether v is neither nil nor false.
func Truthy(v Value) bool {
	if b, ok := v.(bool); ok {
		return b
	}
	return v != nil
}

var smallNumbers = func() (numbers [1024]Value) {
	for i := range numbers {
		numbers[i] = float64(i)
	}
	return numbers
}()

// Int makes a value of n, without allocating if n is small.
func Int(n int) Value {
	if uint(n) < uint(len(smallNumbers)) {
		return smallNumbers[n]
	}
	return float64(n)
}

func box(f float64) Value {
	if n := int(f); n > 0 && n < len(smallNumbers) && float64(n) == f {
		return smallNumbers[n]
	}
	return f
}

// Truncate is C's cast as amd64 does it: whatever does not fit becomes the least integer.
func Truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// ToNumber converts a number, or a string that spells one.
func ToNumber(v Value) (float64, bool) {
	switch v := v.(type) {
	case float64:
		return v, true
	case string:
		return parseNumber(v)
	}
	return 0, false
}

const spaces = " \t\n\v\f\r"

// parseNumber accepts what strtod does. Go differs in allowing underscores, in requiring an
// exponent of a hexadecimal number, and in taking no sign before nan.
func parseNumber(text string) (float64, bool) {
	text = strings.Trim(text, spaces)
	if strings.EqualFold(text, "+nan") {
		return math.NaN(), true
	} else if strings.EqualFold(text, "-nan") {
		return math.Copysign(math.NaN(), -1), true
	}
	if strings.ContainsAny(text, "xX_") {
		if strings.Contains(text, "_") {
			return 0, false
		}
		if !strings.ContainsAny(text, "pP") {
			text += "p0"
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// ToString converts a string or a number.
func ToString(v Value) (string, bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case float64:
		var buffer [32]byte
		return string(AppendNumber(buffer[:0], v, Digits)), true
	}
	return "", false
}

// Digits is how many significant digits Lua keeps when it turns a number into a string.
const Digits = 14

// AppendNumber appends f as C's %.*g does.
func AppendNumber(dst []byte, f float64, digits int) []byte {
	switch n := int64(f); {
	case digits == Digits && float64(n) == f && n > 0 && n < 1e14:
		return strconv.AppendInt(dst, n, 10)
	case !math.IsNaN(f) && !math.IsInf(f, 0):
		return strconv.AppendFloat(dst, f, 'g', digits, 64)
	case math.Signbit(f):
		dst = append(dst, '-')
	}
	if math.IsNaN(f) {
		return append(dst, "nan"...)
	}
	return append(dst, "inf"...)
}

// Describe is Lua's tostring() without the metamethod.
func Describe(v Value) string {
	if text, ok := ToString(v); ok {
		return text
	}
	switch v := v.(type) {
	case nil:
		return "nil"
	case bool:
		return strconv.FormatBool(v)
	case Null:
		return "userdata: (nil)"
	}
	return fmt.Sprintf("%s: %p", TypeName(v), v)
}
