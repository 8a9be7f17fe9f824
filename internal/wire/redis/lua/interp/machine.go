package interp

import (
	"fmt"
	"slices"
	"sync/atomic"
)

const (
	// maxDepth bounds the Go stack, whose overflow would end the process. A call costs callDepth,
	// and a Lua function also as much as its syntax nests.
	maxDepth  = 250_000
	callDepth = 8

	maxStackValues  = 1 << 20
	idleStackValues = 256

	// MaxResults is the most values that a native function may return, as in Lua.
	MaxResults = 8000
)

// Machine runs functions.
type Machine struct {
	// Globals holds the global variables of whatever runs next.
	Globals *Table
	// MaxMemoryBytes is how far the heap may grow during one [Machine.Run].
	MaxMemoryBytes int

	thread
	memory     account
	interrupt  atomic.Pointer[Error]
	stringMeta *Table
	running    *coroutine // nil in the main thread
	suspended  map[*coroutine]struct{}
	random     uint64
}

// thread is the state that each coroutine has for itself.
type thread struct {
	stack  []Value
	frames []*frame // those past the length are kept for reuse
	depth  int
	site   *site // of the call being made; nil if Go makes it
}

// frame is a running Lua function. Its variables start at stack[base].
type frame struct {
	m       *Machine
	fn      *Function
	base    int
	line    int
	varargs []Value
	tail    *Function // what to call in this function's place
	direct  bool      // whether Lua code made the call
}

// site is where an operation stands in the source, and what its operand is called there.
type site struct {
	line       int
	kind, name string // such as "local" and "x"; empty if the operand has no name
}

// Error is a Lua error.
type Error struct {
	Value Value
	// Source and Line are those of the innermost Lua function. Line is 0 if there was none.
	Source string
	Line   int
	// Fatal errors pass through pcall.
	Fatal bool
}

func (e *Error) Error() string { return Describe(e.Value) }

// Run calls a function and returns its first result. Coroutines that it leaves suspended die.
func (m *Machine) Run(fn *Function, args ...Value) (result Value, err *Error) {
	m.memory = account{budget: m.MaxMemoryBytes / auditsPerLimit}
	defer m.tidy()
	err = m.protect(func() { result = m.Call1(fn, args...) })
	return result, err
}

func (m *Machine) tidy() {
	for co := range m.suspended {
		co.abandon()
	}
	if max(cap(m.stack), cap(m.frames)) > idleStackValues {
		m.thread = thread{stack: make([]Value, 0, idleStackValues)}
	}
	clear(m.stack[:cap(m.stack)])
	for _, f := range m.frames[:cap(m.frames)] {
		if f != nil {
			f.fn = nil // Its upvalues may hold all that the script made.
		}
	}
	m.thread = thread{stack: m.stack[:0], frames: m.frames[:0]}
	m.closeAccount()
}

// Interrupt makes the running function fail with a value, and every later one until [Machine.Resume].
func (m *Machine) Interrupt(value Value) { m.interrupt.Store(&Error{Value: value}) }

// Resume undoes [Machine.Interrupt].
func (m *Machine) Resume() { m.interrupt.Store(nil) }

// Tick stops the script if it has been interrupted. A native that can take long calls it often.
func (m *Machine) Tick() {
	if m.interrupt.Load() != nil {
		m.interrupted()
	}
}

func (m *Machine) interrupted() {
	if e := m.interrupt.Load(); e != nil {
		m.Abort(e.Value)
	}
}

// Throw raises a value as an error.
func (m *Machine) Throw(value Value) { panic(m.newError(value, false)) }

// Abort raises an error that the script cannot catch.
func (m *Machine) Abort(value Value) { panic(m.newError(value, true)) }

func (m *Machine) newError(value Value, fatal bool) *Error {
	e := &Error{Value: value, Fatal: fatal}
	if n := len(m.frames); n > 0 {
		e.Source, e.Line = m.frames[n-1].fn.proto.source, m.frames[n-1].line
	}
	return e
}

// Fail raises a message, after the position of the Lua code that is at fault.
func (m *Machine) Fail(format string, args ...any) {
	message := m.where(1) + fmt.Sprintf(format, args...)
	m.Charge(len(message)) // It may quote a long string, and the script may keep it.
	m.Throw(message)
}

// where returns the position of the caller at a level, as error() counts them.
func (m *Machine) where(level int) string {
	direct := m.site != nil
	for _, f := range slices.Backward(m.frames) {
		if !direct {
			level--
		}
		if level--; level == 0 {
			return fmt.Sprintf("%s:%d: ", f.fn.proto.source, f.line)
		}
		direct = f.direct
	}
	return ""
}

// at records what a function is about to do, for the sake of errors.
func (f *frame) at(s *site) *Machine {
	f.line, f.m.site = s.line, s
	return f.m
}

// protect runs body, and unwinds the machine if it raises an error.
func (m *Machine) protect(body func()) (err *Error) {
	values, frames, depth, site := len(m.stack), len(m.frames), m.depth, m.site
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case *Error:
			for _, f := range m.frames[frames:] {
				*f = frame{}
			}
			err, m.thread = raised, thread{m.stack[:values], m.frames[:frames], depth, site}
		default:
			panic(raised)
		}
	}()
	body()
	return nil
}

// try is protect for errors that a script may catch.
func (m *Machine) try(body func()) *Error {
	err := m.protect(body)
	if err != nil && err.Fatal {
		panic(err)
	}
	return err
}

// Push adds a result.
func (m *Machine) Push(v Value) { m.stack = append(m.stack, v) }

// Return pushes results and counts them.
func (m *Machine) Return(values ...Value) int {
	m.stack = append(m.stack, values...)
	return len(values)
}

// Call calls a value from Go, and returns the number of results, which it leaves pushed.
func (m *Machine) Call(callee Value, args ...Value) int {
	base, site := len(m.stack), m.site
	m.descend(callDepth)
	m.stack, m.site = append(m.stack, args...), nil
	m.call(callee, base)
	m.depth, m.site = m.depth-callDepth, site
	return len(m.stack) - base
}

// Call1 calls a value from Go, and returns its first result.
func (m *Machine) Call1(callee Value, args ...Value) Value {
	base := len(m.stack)
	m.Call(callee, args...)
	return m.first(base)
}

// first pops the values from base up, and returns the first.
func (m *Machine) first(base int) (v Value) {
	if len(m.stack) > base {
		v = m.stack[base]
	}
	m.stack = m.stack[:base]
	return v
}

// resize cuts the stack to a length, or pads it with nil.
func (m *Machine) resize(length int) {
	for len(m.stack) < length {
		m.stack = append(m.stack, nil)
	}
	m.stack = m.stack[:length]
}

func (m *Machine) descend(depth int) {
	m.Tick()
	if m.depth += depth; m.depth > maxDepth || len(m.stack) > maxStackValues {
		m.Fail("stack overflow")
	}
}

// call replaces the arguments, which are the values from base up, with the results.
func (m *Machine) call(callee Value, base int) {
	fn, ok := callee.(*Function)
	if !ok {
		if fn, ok = m.metamethod(callee, "__call").(*Function); !ok {
			m.failOperand("call", callee, m.site)
		}
		m.stack = slices.Insert(m.stack, base, callee)
	}
	if fn.native != nil {
		n := fn.native(Call{m, m.stack[base:len(m.stack):len(m.stack)]})
		m.settle(base, len(m.stack)-n)
		return
	}
	for fn != nil {
		fn = m.execute(fn, base)
	}
}

// settle moves the values from results up down to base.
func (m *Machine) settle(base, results int) {
	m.stack = append(m.stack[:base], m.stack[results:]...)
}

// execute runs a Lua function. If that ends in a tail call, it leaves the arguments and returns the callee.
func (m *Machine) execute(fn *Function, base int) (tail *Function) {
	p := fn.proto
	m.descend(p.depth)
	level := len(m.frames)
	if level == cap(m.frames) || m.frames[:level+1][level] == nil {
		m.frames = append(m.frames, new(frame))
	}
	m.frames = m.frames[:level+1]
	f := m.frames[level]
	f.m, f.fn, f.base, f.line, f.direct = m, fn, base, p.line, m.site != nil
	if named := base + len(p.params); len(m.stack) > named && p.variadic {
		f.varargs, f.base = m.stack[named:], len(m.stack)
		m.stack = append(m.stack, m.stack[base:named]...)
	}
	top := f.base + p.slots
	m.resize(top)
	for _, param := range p.params {
		if param.captured {
			param.declare(f, m.stack[f.base+param.slot])
		}
	}
	p.body(f)
	m.settle(base, top)
	tail, f.tail, f.varargs = f.tail, nil, nil
	m.frames, m.depth = m.frames[:level], m.depth-p.depth
	return tail
}
