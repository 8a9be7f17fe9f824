package interp

import "github.com/yuin/gopher-lua/ast"

// statement runs with nothing on the stack above the frame's variables. Only a return leaves
// something there.
type statement func(*frame) flow

type flow uint8

const (
	proceeding flow = iota
	breaking
	returning
)

// afterLoop is how a loop ends whose body did not proceed.
func (how flow) afterLoop() flow {
	if how == breaking {
		return proceeding
	}
	return how
}

func (c *compiler) block(nodes []ast.Stmt) statement {
	defer c.scope()()
	return c.sequence(nodes)
}

func (c *compiler) sequence(nodes []ast.Stmt) statement {
	steps := make([]statement, len(nodes))
	for i, node := range nodes {
		steps[i] = c.statement(node)
	}
	if len(steps) == 1 {
		return steps[0]
	}
	return func(f *frame) flow {
		for _, step := range steps {
			if how := step(f); how != proceeding {
				return how
			}
		}
		return proceeding
	}
}

func (c *compiler) statement(node ast.Stmt) statement {
	defer c.nest(node)()
	switch s := node.(type) {
	case *ast.LocalAssignStmt:
		return c.local(s)
	case *ast.AssignStmt:
		return c.assignment(s)
	case *ast.FuncDefStmt:
		return c.definition(s)
	case *ast.FuncCallStmt:
		call := c.expression(s.Expr)
		return func(f *frame) flow { call(f); return proceeding }
	case *ast.DoBlockStmt:
		return c.block(s.Stmts)
	case *ast.IfStmt:
		holds, then, otherwise := c.condition(s.Condition), c.block(s.Then), c.block(s.Else)
		return func(f *frame) flow {
			if holds(f) {
				return then(f)
			}
			return otherwise(f)
		}
	case *ast.WhileStmt:
		return c.while(s)
	case *ast.RepeatStmt:
		return c.repeat(s)
	case *ast.NumberForStmt:
		return c.numericFor(s)
	case *ast.GenericForStmt:
		return c.genericFor(s)
	case *ast.ReturnStmt:
		return c.returns(s)
	case *ast.BreakStmt:
		if c.loops == 0 {
			c.fail(s, "no loop to break")
		}
		return func(*frame) flow { return breaking }
	}
	c.fail(node, "Lua 5.1 has no goto or labels")
	return nil
}

func (c *compiler) local(s *ast.LocalAssignStmt) statement {
	if len(s.Names) == 1 && len(s.Exprs) == 1 {
		// "local function f" can call itself, and "local f = function" cannot. The parser gives the
		// same tree for both, but sets the statement's last line only for the first.
		if fn, ok := s.Exprs[0].(*ast.FunctionExpr); ok && s.LastLine() != 0 {
			v := c.declare(s, s.Names...)[0]
			value := c.closure(fn)
			return func(f *frame) flow { v.declare(f, nil); v.set(f, value(f)); return proceeding }
		}
		value := c.expression(s.Exprs[0])
		v := c.declare(s, s.Names...)[0]
		return func(f *frame) flow { v.declare(f, value(f)); return proceeding }
	}
	values := c.list(s.Exprs)
	variables := c.declare(s, s.Names...)
	return func(f *frame) flow {
		base := len(f.m.stack)
		values(f)
		declareAll(f, variables, base)
		return proceeding
	}
}

// declareAll pops the values from base up into new variables.
func declareAll(f *frame, variables []*variable, base int) {
	f.m.resize(base + len(variables))
	for i, v := range variables {
		v.declare(f, f.m.stack[base+i])
	}
	f.m.stack = f.m.stack[:base]
}

// target is the left side of an assignment. A variable has no object or key.
type target struct {
	object, key expression
	store       func(f *frame, object, key, value Value)
}

func (c *compiler) target(node ast.Expr) target {
	switch e := node.(type) {
	case *ast.AttrGetExpr:
		at := c.site(e.Object)
		return target{c.expression(e.Object), c.expression(e.Key), func(f *frame, object, key, value Value) {
			f.at(at).assign(object, key, value)
		}}
	case *ast.IdentExpr:
		local, upvalue := c.resolve(e)
		if local != nil {
			return target{store: func(f *frame, _, _, value Value) { local.set(f, value) }}
		}
		if upvalue >= 0 {
			return target{store: func(f *frame, _, _, value Value) { f.fn.upvalues[upvalue].value = value }}
		}
		at, name := c.site(e), Value(e.Value)
		return target{store: func(f *frame, _, _, value Value) { f.at(at).assign(f.m.Globals, name, value) }}
	}
	c.fail(node, "syntax error")
	return target{}
}

func (t target) operands(f *frame) (object, key Value) {
	if t.object == nil {
		return nil, nil
	}
	return t.object(f), t.key(f)
}

func (t target) assign(value expression) statement {
	return func(f *frame) flow {
		object, key := t.operands(f)
		t.store(f, object, key, value(f))
		return proceeding
	}
}

func (c *compiler) assignment(s *ast.AssignStmt) statement {
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 {
		return c.target(s.Lhs[0]).assign(c.expression(s.Rhs[0]))
	}
	targets := make([]target, len(s.Lhs))
	for i, node := range s.Lhs {
		targets[i] = c.target(node)
	}
	values := c.list(s.Rhs)
	return func(f *frame) flow {
		m, base, n := f.m, len(f.m.stack), len(targets)
		for _, t := range targets {
			m.Return(t.operands(f))
		}
		values(f)
		m.resize(base + 3*n)
		for i := n - 1; i >= 0; i-- {
			targets[i].store(f, m.stack[base+2*i], m.stack[base+2*i+1], m.stack[base+2*n+i])
		}
		m.stack = m.stack[:base]
		return proceeding
	}
}

func (c *compiler) definition(s *ast.FuncDefStmt) statement {
	if s.Name.Func != nil {
		return c.target(s.Name.Func).assign(c.closure(s.Func))
	}
	method := &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
	return c.target(method).assign(c.closure(s.Func, "self"))
}

func (c *compiler) returns(s *ast.ReturnStmt) statement {
	if len(s.Exprs) == 1 {
		if e, ok := s.Exprs[0].(*ast.FuncCallExpr); ok && !e.AdjustRet {
			prepare := c.prepareCall(e)
			return func(f *frame) flow {
				base := len(f.m.stack)
				callee := prepare(f)
				if fn, ok := callee.(*Function); ok && fn.native == nil {
					f.tail = fn
				} else {
					f.m.call(callee, base)
				}
				return returning
			}
		}
	}
	values := c.list(s.Exprs)
	return func(f *frame) flow { values(f); return returning }
}
