package interp

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// New returns a machine with no global variables yet.
func New(maxMemoryBytes int) *Machine {
	m := &Machine{Globals: &Table{}, MaxMemoryBytes: maxMemoryBytes, suspended: map[*coroutine]struct{}{}}
	m.random = rand.Uint64()
	m.stringMeta = NewRecord("__index", stringLibrary())
	m.stringMeta.Freeze()
	return m
}

// StandardGlobals returns a new table of the base functions, and of string, table, math and coroutine.
func (m *Machine) StandardGlobals() *Table {
	globals := NewLibrary(map[string]Native{
		"assert": assert, "error": raise, "pcall": pcall, "xpcall": xpcall,
		"getmetatable": getMetatable, "setmetatable": setMetatable,
		"tonumber": toNumber, "tostring": toString, "select": selectArguments, "unpack": unpack,
		"load": load, "collectgarbage": collectGarbage,
		"loadstring": func(c Call) int { return c.load(c.Text(1), c.OptionalText(2, c.Text(1))) },
		"gcinfo":     func(c Call) int { return c.Return(Int(c.allocatedKilobytes())) },
		"type":       func(c Call) int { return c.Return(typeNames[TypeName(c.Any(1))]) },
		"pairs":      func(c Call) int { return c.Return(nextFunction, c.table(1), nil) },
		"ipairs":     func(c Call) int { return c.Return(nextPositionFunction, c.table(1), Int(0)) },
		"rawequal":   func(c Call) int { return c.Return(c.Any(1) == c.Any(2)) },
		"rawget":     func(c Call) int { return c.Return(c.table(1).Get(c.Any(2))) },
		"rawset":     func(c Call) int { c.RawSet(c.writable(), c.Any(2), c.Any(3)); return c.Return(c.Arg(1)) },
	})
	globals.Set("next", nextFunction)
	globals.Set("_G", globals)
	globals.Set("_VERSION", "Lua 5.1")
	globals.Set("string", m.stringMeta.Field("__index"))
	globals.Set("table", tableLibrary())
	globals.Set("math", mathLibrary())
	globals.Set("coroutine", coroutineLibrary())
	return globals
}

// typeNames saves boxing a name on each call.
var typeNames = map[string]Value{
	"nil": "nil", "boolean": "boolean", "number": "number", "string": "string",
	"table": "table", "function": "function", "thread": "thread", "userdata": "userdata",
}

var nextFunction = NewFunction(func(c Call) int {
	t := c.table(1)
	cursor, known := t.after(c.Arg(2))
	if !known {
		c.Throw("invalid key to 'next'")
	}
	if key, value, _ := t.from(cursor); key != nil {
		return c.Return(key, value)
	}
	return c.Return(nil)
})

var nextPositionFunction = NewFunction(func(c Call) int {
	n := c.Int(2) + 1
	if value := c.table(1).At(n); value != nil {
		return c.Return(Int(n), value)
	}
	return 0
})

func assert(c Call) int {
	if !Truthy(c.Any(1)) {
		c.Fail("%s", c.OptionalText(2, "assertion failed!"))
	}
	return len(c.Args)
}

func raise(c Call) int {
	value, level := c.Arg(1), c.OptionalInt(2, 1)
	if isText(value) && level > 0 {
		value = c.join([]Value{c.where(level), value})
	}
	c.Throw(value)
	return 0
}

// pcall is Redis's, which gives the message in place of a table such as redis.call raises.
func pcall(c Call) (n int) {
	callee := c.Any(1)
	c.Push(true)
	err := c.try(func() { n = c.Call(callee, c.Args[1:]...) })
	if err == nil {
		return n + 1
	}
	if t, ok := err.Value.(*Table); ok && isText(t.Field("err")) {
		return c.Return(false, t.Field("err"))
	}
	return c.Return(false, err.Value)
}

// xpcall calls the handler after unwinding. Without the debug library, a script cannot tell.
func xpcall(c Call) (n int) {
	handler := c.Any(2)
	c.Push(true)
	err := c.try(func() { n = c.Call(c.Arg(1)) })
	if err == nil {
		return n + 1
	}
	var result Value = "error in error handling"
	_ = c.try(func() { result = c.Call1(handler, err.Value) })
	return c.Return(false, result)
}

func getMetatable(c Call) int {
	meta := c.metatable(c.Any(1))
	if meta == nil {
		return c.Return(nil)
	}
	if shown := meta.Field("__metatable"); shown != nil {
		return c.Return(shown)
	}
	return c.Return(meta)
}

func setMetatable(c Call) int {
	t := c.writable()
	meta, ok := c.Arg(2).(*Table)
	c.Check(ok || len(c.Args) > 1 && c.Arg(2) == nil, 2, "nil or table expected")
	if t.Meta.Field("__metatable") != nil {
		c.Fail("cannot change a protected metatable")
	}
	t.Meta = meta
	return c.Return(t)
}

func toNumber(c Call) int {
	base := c.OptionalInt(2, 10)
	if base == 10 {
		if f, ok := ToNumber(c.Any(1)); ok {
			return c.Return(box(f))
		}
		return c.Return(nil)
	}
	text := strings.ToLower(strings.Trim(c.Text(1), spaces))
	c.Check(base >= 2 && base <= 36, 2, "base out of range")
	text, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	if base == 16 {
		text = strings.TrimPrefix(text, "0x")
	}
	// As with strtoul, an overflow gives the largest value and a minus sign wraps round.
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil && n == 0 {
		return c.Return(nil)
	}
	if negative && err == nil {
		n = -n
	}
	return c.Return(float64(n))
}

func toString(c Call) int {
	value := c.Any(1)
	if _, ok := value.(string); ok {
		return c.Return(value)
	}
	if handler := c.metamethod(value, "__tostring"); handler != nil {
		return c.Return(c.Call1(handler, value))
	}
	return c.Return(Describe(value))
}

func selectArguments(c Call) int {
	if s, ok := c.Arg(1).(string); ok && strings.HasPrefix(s, "#") {
		return c.Return(Int(len(c.Args) - 1))
	}
	n := c.Int(1)
	if n < 0 {
		n += len(c.Args)
	}
	c.Check(n >= 1, 1, "index out of range")
	return max(len(c.Args)-n, 0)
}

func unpack(c Call) int {
	t := c.table(1)
	from, to := c.OptionalInt(2, 1), c.OptionalInt(3, t.Len())
	n := max(to-from+1, 0)
	if n+len(c.Args) > MaxResults {
		c.Fail("too many results to unpack")
	}
	c.stack = slices.Grow(c.stack, n)
	for i := from; i <= to; i++ {
		c.Push(t.At(i))
	}
	return n
}

func load(c Call) int {
	reader := c.function(1)
	var source []byte
	err := c.try(func() {
		for len(source) <= MaxSourceBytes {
			piece := c.Call1(reader)
			if piece == nil || piece == "" {
				return
			}
			text, ok := ToString(piece)
			if !ok {
				c.Fail("reader function must return a string")
			}
			source = c.Append(source, text)
		}
	})
	if err != nil {
		return c.Return(nil, err.Value)
	}
	return c.load(string(source), c.OptionalText(2, "=(load)"))
}

func (c Call) load(source, name string) int {
	const compiledBytesPerByte = 64
	c.Charge(min(len(source), MaxSourceBytes) * compiledBytesPerByte)
	fn, err := Compile(chunkName(name), source)
	if err != nil {
		return c.Return(nil, err.Error())
	}
	return c.Return(fn)
}

func chunkName(name string) string {
	const maxShown = 43
	if strings.HasPrefix(name, "=") || strings.HasPrefix(name, "@") {
		return name[1:min(len(name), 60)]
	}
	line, _, _ := strings.Cut(name[:min(len(name), maxShown)], "\n")
	if len(line) < len(name) {
		line += "..."
	}
	return `[string "` + line + `"]`
}

// allocatedKilobytes is what this run has been charged, which is the nearest thing to Lua's count.
func (m *Machine) allocatedKilobytes() int {
	return 1 + (m.memory.charged+m.MaxMemoryBytes/auditsPerLimit-m.memory.budget)>>10
}

// collectGarbage leaves collection to Go, which serves the whole process.
func collectGarbage(c Call) int {
	switch option := c.OptionalText(1, "collect"); option {
	case "count":
		return c.Return(Int(c.allocatedKilobytes()))
	case "step":
		return c.Return(true)
	case "collect", "stop", "restart", "setpause", "setstepmul":
	default:
		c.Check(false, 1, "invalid option '"+option+"'")
	}
	return c.Return(Int(0))
}
