package interp

import "github.com/yuin/gopher-lua/ast"

// expression yields one value, and leaves the stack as long as it was. It may move the stack.
type expression func(*frame) Value

// pusher pushes any number of values.
type pusher func(*frame)

func constant(v Value) expression { return func(*frame) Value { return v } }

func (c *compiler) expression(node ast.Expr) expression {
	defer c.nest(node)()
	switch e := node.(type) {
	case *ast.NilExpr:
		return constant(nil)
	case *ast.TrueExpr:
		return constant(true)
	case *ast.FalseExpr:
		return constant(false)
	case *ast.StringExpr:
		return constant(e.Value)
	case *ast.NumberExpr:
		n, ok := parseNumber(e.Value)
		if !ok {
			c.fail(e, "malformed number near '%s'", e.Value)
		}
		return constant(n)
	case *ast.IdentExpr:
		return c.name(e)
	case *ast.AttrGetExpr:
		return c.index(e)
	case *ast.FunctionExpr:
		return c.closure(e)
	case *ast.TableExpr:
		return c.constructor(e)
	case *ast.FuncCallExpr, *ast.Comma3Expr:
		push := c.multiple(e)
		return func(f *frame) Value {
			base := len(f.m.stack)
			push(f)
			return f.m.first(base)
		}
	case *ast.LogicalOpExpr:
		left, right, decisive := c.expression(e.Lhs), c.expression(e.Rhs), e.Operator == "or"
		return func(f *frame) Value {
			if v := left(f); Truthy(v) == decisive {
				return v
			}
			return right(f)
		}
	case *ast.RelationalOpExpr, *ast.UnaryNotOpExpr:
		holds := c.condition(e)
		return func(f *frame) Value { return holds(f) }
	case *ast.ArithmeticOpExpr:
		return c.arithmetic(e)
	case *ast.UnaryMinusOpExpr:
		operand, at := c.expression(e.Expr), c.site(e.Expr)
		return func(f *frame) Value {
			v := operand(f)
			return f.at(at).arithmetic(negate, v, v, at, at)
		}
	case *ast.UnaryLenOpExpr:
		return c.length(e)
	case *ast.StringConcatOpExpr:
		return c.concatenation(e)
	}
	c.fail(node, "unexpected expression")
	return nil
}

func (c *compiler) name(e *ast.IdentExpr) expression {
	local, upvalue := c.resolve(e)
	if local != nil {
		return func(f *frame) Value { return local.get(f) }
	}
	if upvalue >= 0 {
		return func(f *frame) Value { return f.fn.upvalues[upvalue].value }
	}
	global := &field{name: e.Value, key: e.Value, at: c.site(e)}
	return func(f *frame) Value { return global.of(f, f.m.Globals) }
}

// field reads a key that the source spells out.
type field struct {
	name string
	key  Value // name, boxed once
	at   *site
	hint int // where the key was among the entries of the last table
}

func (x *field) of(f *frame, object Value) Value {
	if t, ok := object.(*Table); ok {
		if x.hint < len(t.entries) {
			e := &t.entries[x.hint]
			if name, ok := e.key.(string); ok && name == x.name && e.value != nil {
				return e.value
			}
		}
		if i := t.findString(x.name); i >= 0 && t.entries[i].value != nil {
			x.hint = i
			return t.entries[i].value
		}
		if t.Meta == nil {
			return nil
		}
	}
	return f.at(x.at).index(object, x.key)
}

func (c *compiler) index(e *ast.AttrGetExpr) expression {
	object, at := c.expression(e.Object), c.site(e.Object)
	if key, ok := e.Key.(*ast.StringExpr); ok {
		x := &field{name: key.Value, key: key.Value, at: at}
		return func(f *frame) Value { return x.of(f, object(f)) }
	}
	key := c.expression(e.Key)
	return func(f *frame) Value {
		o, k := object(f), key(f)
		if t, ok := o.(*Table); ok && t.Meta == nil {
			return t.Get(k)
		}
		return f.at(at).index(o, k)
	}
}

// isMultiple reports whether an expression gives all its values when it ends a list.
func isMultiple(node ast.Expr) bool {
	switch e := node.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// multiple compiles a call or "...".
func (c *compiler) multiple(node ast.Expr) pusher {
	defer c.nest(node)()
	if e, ok := node.(*ast.FuncCallExpr); ok {
		prepare := c.prepareCall(e)
		return func(f *frame) {
			base := len(f.m.stack)
			f.m.call(prepare(f), base)
		}
	}
	if c.varargs = true; !c.proto.variadic {
		c.fail(node, "cannot use '...' outside a vararg function near '...'")
	}
	return func(f *frame) { f.m.Return(f.varargs...) }
}

func (c *compiler) list(nodes []ast.Expr) pusher {
	var singles []expression
	var rest pusher
	for i, node := range nodes {
		if i == len(nodes)-1 && isMultiple(node) {
			rest = c.multiple(node)
		} else {
			singles = append(singles, c.expression(node))
		}
	}
	return func(f *frame) {
		for _, single := range singles {
			f.m.Push(single(f))
		}
		if rest != nil {
			rest(f)
		}
	}
}

// prepareCall compiles a call up to the jump: the result pushes the arguments and returns the callee.
func (c *compiler) prepareCall(e *ast.FuncCallExpr) func(*frame) Value {
	if e.Func != nil {
		function, at, args := c.expression(e.Func), c.site(e.Func), c.list(e.Args)
		return func(f *frame) Value {
			callee := function(f)
			args(f)
			f.at(at)
			return callee
		}
	}
	receiver, args := c.expression(e.Receiver), c.list(e.Args)
	method, at := &field{name: e.Method, key: e.Method, at: c.site(e.Receiver)}, &site{e.Line(), "method", e.Method}
	return func(f *frame) Value {
		self := receiver(f)
		callee := method.of(f, self)
		f.m.Push(self)
		args(f)
		f.at(at)
		return callee
	}
}

func (c *compiler) constructor(e *ast.TableExpr) expression {
	type item struct{ key, value expression }
	var items []item
	var rest pusher
	positions, at := 0, &site{line: e.Line()}
	for i, node := range e.Fields {
		switch {
		case node.Key != nil:
			items = append(items, item{c.expression(node.Key), c.expression(node.Value)})
		case i == len(e.Fields)-1 && isMultiple(node.Value):
			rest = c.multiple(node.Value)
		default:
			items = append(items, item{value: c.expression(node.Value)})
			positions++
		}
	}
	return func(f *frame) Value {
		m, base := f.m, len(f.m.stack)
		m.Charge(ObjectBytes + ValueBytes*len(items))
		t := &Table{}
		if positions > 0 {
			t.array = make([]Value, positions)
		}
		if keyed := len(items) - positions; keyed > 0 {
			t.entries = make([]entry, 0, keyed)
		}
		// Values without keys are stored last, since they win over those with the same keys.
		for _, item := range items {
			if item.key == nil {
				m.Push(item.value(f))
			} else {
				key, value := item.key(f), item.value(f)
				f.at(at).RawSet(t, key, value)
			}
		}
		if rest != nil {
			rest(f)
			m.Charge(ValueBytes * (len(m.stack) - base))
		}
		for i, value := range m.stack[base:] {
			t.place(i, value)
		}
		m.stack = m.stack[:base]
		return t
	}
}
