package interp

import (
	"maps"
	"slices"
)

// Call is what a [Native] is given. Its methods count arguments from 1, and raise Lua's errors.
type Call struct {
	*Machine
	// Args must not be changed, and lasts until the native returns.
	Args []Value
}

// NewLibrary returns a table of functions, in the order of their names.
func NewLibrary(natives map[string]Native) *Table {
	t := &Table{}
	for _, name := range slices.Sorted(maps.Keys(natives)) {
		t.Set(name, NewFunction(natives[name]))
	}
	return t
}

// Arg returns an argument, or nil if there are fewer.
func (c Call) Arg(n int) Value {
	if n > len(c.Args) {
		return nil
	}
	return c.Args[n-1]
}

// Check blames an argument unless ok.
func (c Call) Check(ok bool, n int, problem string) {
	if ok {
		return
	}
	name := "?"
	if c.site != nil && c.site.name != "" {
		if name = c.site.name; c.site.kind == "method" {
			if n--; n == 0 {
				c.Fail("calling '%s' on bad self (%s)", name, problem)
			}
		}
	}
	c.Fail("bad argument #%d to '%s' (%s)", n, name, problem)
}

func (c Call) expect(ok bool, n int, kind string) {
	if ok {
		return
	}
	got := "no value"
	if n <= len(c.Args) {
		got = TypeName(c.Arg(n))
	}
	c.Check(false, n, kind+" expected, got "+got)
}

// Any returns an argument that may be nil but not missing.
func (c Call) Any(n int) Value {
	c.Check(n <= len(c.Args), n, "value expected")
	return c.Args[n-1]
}

// Number returns an argument that is a number, or a string that spells one.
func (c Call) Number(n int) float64 {
	f, ok := ToNumber(c.Arg(n))
	c.expect(ok, n, "number")
	return f
}

// Int is [Call.Number] without the fraction. It is clamped, so that sums of a few cannot overflow.
func (c Call) Int(n int) int { return int(min(max(Truncate(c.Number(n)), -1<<53), 1<<53)) }

// OptionalInt is [Call.Int] for an argument that may be nil or missing.
func (c Call) OptionalInt(n, otherwise int) int {
	if c.Arg(n) == nil {
		return otherwise
	}
	return c.Int(n)
}

// Text returns an argument that is a string or a number.
func (c Call) Text(n int) string {
	s, ok := ToString(c.Arg(n))
	c.expect(ok, n, "string")
	return s
}

// OptionalText is [Call.Text] for an argument that may be nil or missing.
func (c Call) OptionalText(n int, otherwise string) string {
	if c.Arg(n) == nil {
		return otherwise
	}
	return c.Text(n)
}

func (c Call) table(n int) *Table {
	t, ok := c.Arg(n).(*Table)
	c.expect(ok, n, "table")
	return t
}

// writable returns the first argument, a table that is about to change.
func (c Call) writable() *Table {
	t := c.table(1)
	if t.ReadOnly {
		c.Throw(readOnlyMessage)
	}
	return t
}

func (c Call) function(n int) *Function {
	fn, ok := c.Arg(n).(*Function)
	c.expect(ok, n, "function")
	return fn
}

// ReturnBytes returns a copy of text as a string.
func (c Call) ReturnBytes(text []byte) int {
	c.ChargeString(len(text))
	return c.Return(string(text))
}
