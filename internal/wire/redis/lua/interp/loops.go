package interp

import "github.com/yuin/gopher-lua/ast"

// loopBody compiles the statements of a loop, in a scope that the caller has opened.
func (c *compiler) loopBody(loop ast.Stmt, nodes []ast.Stmt) statement {
	c.loops++
	body, line := c.sequence(nodes), loop.Line()
	c.loops--
	return func(f *frame) flow {
		f.line = line
		f.m.Tick()
		return body(f)
	}
}

func (c *compiler) while(s *ast.WhileStmt) statement {
	defer c.scope()()
	holds := c.condition(s.Condition)
	body := c.loopBody(s, s.Stmts)
	return func(f *frame) flow {
		for holds(f) {
			if how := body(f); how != proceeding {
				return how.afterLoop()
			}
		}
		return proceeding
	}
}

func (c *compiler) repeat(s *ast.RepeatStmt) statement {
	defer c.scope()()
	body := c.loopBody(s, s.Stmts)
	done := c.condition(s.Condition)
	return func(f *frame) flow {
		for {
			if how := body(f); how != proceeding || done(f) {
				return how.afterLoop()
			}
		}
	}
}

func (c *compiler) numericFor(s *ast.NumberForStmt) statement {
	defer c.scope()()
	at := &site{line: s.Line()}
	bound := func(node ast.Expr, what string) func(*frame) float64 {
		if node == nil {
			return func(*frame) float64 { return 1 }
		}
		value := c.expression(node)
		return func(f *frame) float64 {
			n, ok := ToNumber(value(f))
			if !ok {
				f.at(at).Fail("'for' %s must be a number", what)
			}
			return n
		}
	}
	first, last, stride := bound(s.Init, "initial value"), bound(s.Limit, "limit"), bound(s.Step, "step")
	counter := c.declare(s, s.Name)[0]
	body := c.loopBody(s, s.Stmts)
	return func(f *frame) flow {
		for i, limit, step := first(f), last(f), stride(f); step > 0 && i <= limit || step <= 0 && i >= limit; i += step {
			counter.declare(f, box(i))
			if how := body(f); how != proceeding {
				return how.afterLoop()
			}
		}
		return proceeding
	}
}

func (c *compiler) genericFor(s *ast.GenericForStmt) statement {
	defer c.scope()()
	at, values := &site{line: s.Line()}, c.list(s.Exprs)
	variables := c.declare(s, s.Names...)
	body := c.loopBody(s, s.Stmts)
	return func(f *frame) flow {
		m, base := f.m, len(f.m.stack)
		values(f)
		m.resize(base + 3)
		iterator, state, control := m.stack[base], m.stack[base+1], m.stack[base+2]
		m.stack = m.stack[:base]
		// With pairs(), a cursor saves looking each key up again.
		t, _ := state.(*Table)
		byCursor := t != nil && iterator == nextFunction && control == nil
		for cursor := 0; ; {
			if byCursor {
				var key, value Value
				key, value, cursor = t.from(cursor)
				m.stack = append(m.stack, key, value)
			} else {
				m.stack = append(m.stack, state, control)
				f.at(at).call(iterator, base)
			}
			if len(m.stack) == base || m.stack[base] == nil {
				m.stack = m.stack[:base]
				return proceeding
			}
			control = m.stack[base]
			declareAll(f, variables, base)
			if how := body(f); how != proceeding {
				return how.afterLoop()
			}
		}
	}
}
