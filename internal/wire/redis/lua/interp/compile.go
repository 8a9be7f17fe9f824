package interp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

const (
	// MaxSourceBytes is the longest chunk. A syntax tree is far larger than its source.
	MaxSourceBytes = 4 << 20

	maxNesting = 1000
	// As in Lua. They also keep the search for a name short.
	maxLocals, maxUpvalues = 200, 60
)

// prototype is a compiled function.
type prototype struct {
	source   string
	line     int
	params   []*variable
	variadic bool
	slots    int
	depth    int // its share of maxDepth
	body     statement
}

// variable is a local. If it is captured, which is known only once its scope has been compiled, its
// slot holds a *cell.
type variable struct {
	name     string
	slot     int
	captured bool
}

// declare starts a new instance of the variable, as each turn of a loop does.
func (v *variable) declare(f *frame, value Value) {
	if v.captured {
		f.m.Charge(ValueBytes)
		value = &cell{value}
	}
	f.m.stack[f.base+v.slot] = value
}

func (v *variable) get(f *frame) Value {
	value := f.m.stack[f.base+v.slot]
	if v.captured {
		return value.(*cell).value
	}
	return value
}

func (v *variable) set(f *frame, value Value) {
	if v.captured {
		f.m.stack[f.base+v.slot].(*cell).value = value
	} else {
		f.m.stack[f.base+v.slot] = value
	}
}

// capture says where a closure finds an upvalue: in a local of the function around it or, if local
// is nil, among that function's upvalues.
type capture struct {
	name    string
	local   *variable
	upvalue int
}

// compiler compiles one function.
type compiler struct {
	outer    *compiler
	proto    *prototype
	locals   []*variable
	captures []capture
	loops    int
	nesting  int // counted from the start of the chunk
	start    int // the nesting at the start of this function
	varargs  bool
}

type syntaxError struct{ error }

// Compile turns a chunk into a function. The name starts the position in its errors.
func Compile(name, source string) (fn *Function, err error) {
	if len(source) > MaxSourceBytes {
		return nil, fmt.Errorf("%s: the source is longer than %d bytes", name, MaxSourceBytes)
	}
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if failure, ok := errors.AsType[*parse.Error](err); ok {
		line, token := failure.Pos.Line, failure.Token
		if line == parse.EOF {
			line, token = strings.Count(source, "\n")+1, "<eof>"
		}
		return nil, fmt.Errorf("%s:%d: %s near '%s'", name, line, failure.Message, token)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case syntaxError:
			err = raised.error
		default:
			panic(raised)
		}
	}()
	c := &compiler{proto: &prototype{source: name, line: 1, variadic: true, depth: callDepth}}
	c.proto.body = c.block(chunk)
	return &Function{proto: c.proto}, nil
}

func (c *compiler) fail(at ast.PositionHolder, format string, args ...any) {
	panic(syntaxError{fmt.Errorf("%s:%d: %s", c.proto.source, at.Line(), fmt.Sprintf(format, args...))})
}

// nest goes one level into the syntax, and returns the way back.
func (c *compiler) nest(at ast.PositionHolder) func() {
	if c.nesting++; c.nesting > maxNesting {
		c.fail(at, "chunk has too many syntax levels")
	}
	c.proto.depth = max(c.proto.depth, callDepth+c.nesting-c.start)
	return func() { c.nesting-- }
}

func (c *compiler) declare(at ast.PositionHolder, names ...string) []*variable {
	from := len(c.locals)
	if from+len(names) > maxLocals {
		c.fail(at, "function has more than %d local variables", maxLocals)
	}
	for _, name := range names {
		c.locals = append(c.locals, &variable{name: name, slot: len(c.locals)})
	}
	c.proto.slots = max(c.proto.slots, len(c.locals))
	return slices.Clone(c.locals[from:])
}

// scope starts a scope, and returns the way to end it.
func (c *compiler) scope() func() {
	n := len(c.locals)
	return func() { c.locals = c.locals[:n] }
}

// resolve finds a name. It is a global if local is nil and upvalue is negative.
func (c *compiler) resolve(name *ast.IdentExpr) (local *variable, upvalue int) {
	for _, v := range slices.Backward(c.locals) {
		if v.name == name.Value {
			return v, -1
		}
	}
	upvalue = slices.IndexFunc(c.captures, func(known capture) bool { return known.name == name.Value })
	if upvalue >= 0 || c.outer == nil {
		return nil, upvalue
	}
	if local, upvalue = c.outer.resolve(name); local != nil {
		local.captured = true
	} else if upvalue < 0 {
		return nil, -1
	}
	if len(c.captures) == maxUpvalues {
		c.fail(name, "function at line %d has more than %d upvalues", c.proto.line, maxUpvalues)
	}
	c.captures = append(c.captures, capture{name.Value, local, upvalue})
	return nil, len(c.captures) - 1
}

// site describes an operand for errors.
func (c *compiler) site(operand ast.Expr) *site {
	s := &site{line: operand.Line()}
	switch e := operand.(type) {
	case *ast.IdentExpr:
		s.kind, s.name = "global", e.Value
		if local, upvalue := c.resolve(e); local != nil {
			s.kind = "local"
		} else if upvalue >= 0 {
			s.kind = "upvalue"
		}
	case *ast.AttrGetExpr:
		s.kind, s.name = "field", "?"
		if key, ok := e.Key.(*ast.StringExpr); ok {
			s.name = key.Value
		}
	}
	return s
}

// closure compiles a function expression, with implicit parameters before its own.
func (c *compiler) closure(e *ast.FunctionExpr, implicit ...string) expression {
	p := &prototype{source: c.proto.source, line: e.Line(), variadic: e.ParList.HasVargs, depth: callDepth}
	inner := &compiler{outer: c, proto: p, nesting: c.nesting, start: c.nesting}
	p.params = inner.declare(e, append(implicit, e.ParList.Names...)...)
	if p.variadic {
		p.body = inner.variadicBody(e)
	} else {
		p.body = inner.block(e.Stmts)
	}
	captures := inner.captures
	return func(f *frame) Value {
		f.m.Charge(ObjectBytes + 8*len(captures))
		fn := &Function{proto: p, upvalues: make([]*cell, len(captures))}
		for i, from := range captures {
			if from.local != nil {
				fn.upvalues[i] = f.m.stack[f.base+from.local.slot].(*cell)
			} else {
				fn.upvalues[i] = f.fn.upvalues[from.upvalue]
			}
		}
		return fn
	}
}

// variadicBody gives a function the table arg, which Lua 5.1 fills unless the function uses "...".
func (c *compiler) variadicBody(e *ast.FunctionExpr) statement {
	arg := c.declare(e, "arg")[0]
	body := c.block(e.Stmts)
	wanted := !c.varargs
	return func(f *frame) flow {
		var value Value
		if wanted {
			f.m.Charge(ObjectBytes + ValueBytes*len(f.varargs))
			t := NewArray(slices.Clone(f.varargs))
			t.Set("n", Int(len(f.varargs)))
			value = t
		}
		arg.declare(f, value)
		return body(f)
	}
}
