package interp

import "github.com/yuin/gopher-lua/ast"

// condition compiles an expression whose value matters only as true or false.
func (c *compiler) condition(node ast.Expr) func(*frame) bool {
	defer c.nest(node)()
	switch e := node.(type) {
	case *ast.UnaryNotOpExpr:
		holds := c.condition(e.Expr)
		return func(f *frame) bool { return !holds(f) }
	case *ast.LogicalOpExpr:
		left, right := c.condition(e.Lhs), c.condition(e.Rhs)
		if e.Operator == "or" {
			return func(f *frame) bool { return left(f) || right(f) }
		}
		return func(f *frame) bool { return left(f) && right(f) }
	case *ast.RelationalOpExpr:
		return c.comparison(e)
	}
	value := c.expression(node)
	return func(f *frame) bool { return Truthy(value(f)) }
}

func (c *compiler) comparison(e *ast.RelationalOpExpr) func(*frame) bool {
	left, right, at := c.expression(e.Lhs), c.expression(e.Rhs), &site{line: e.Line()}
	if wanted := e.Operator == "=="; wanted || e.Operator == "~=" {
		return func(f *frame) bool {
			a, b := left(f), right(f)
			if x, ok := a.(*Table); ok && x.Meta != nil {
				if y, ok := b.(*Table); ok && x != y {
					return f.at(at).tablesEqual(x, y) == wanted
				}
			}
			return (a == b) == wanted
		}
	}
	swapped, orEqual := e.Operator[0] == '>', len(e.Operator) == 2
	return func(f *frame) bool {
		a, b := left(f), right(f)
		if swapped {
			a, b = b, a
		}
		return f.at(at).less(a, b, orEqual)
	}
}

func (c *compiler) arithmetic(e *ast.ArithmeticOpExpr) expression {
	left, right, operator := c.expression(e.Lhs), c.expression(e.Rhs), e.Operator[0]
	leftSite, rightSite := c.site(e.Lhs), c.site(e.Rhs)
	return func(f *frame) Value {
		a, b := left(f), right(f)
		if x, ok := a.(float64); ok {
			if y, ok := b.(float64); ok {
				return box(calculate(operator, x, y))
			}
		}
		return f.at(rightSite).arithmetic(operator, a, b, leftSite, rightSite)
	}
}

func (c *compiler) length(e *ast.UnaryLenOpExpr) expression {
	operand, at := c.expression(e.Expr), c.site(e.Expr)
	return func(f *frame) Value {
		switch v := operand(f).(type) {
		case string:
			return Int(len(v))
		case *Table:
			return Int(v.Len())
		default:
			f.at(at).failOperand("get length of", v, at)
			return nil
		}
	}
}

// concatenation compiles a whole chain, so that it makes one string.
func (c *compiler) concatenation(e *ast.StringConcatOpExpr) expression {
	var parts []expression
	var sites []*site
	add := func(node ast.Expr) { parts, sites = append(parts, c.expression(node)), append(sites, c.site(node)) }
	var last ast.Expr
	for ; e != nil; e, _ = last.(*ast.StringConcatOpExpr) {
		add(e.Lhs)
		last = e.Rhs
	}
	add(last)
	return func(f *frame) Value {
		base := len(f.m.stack)
		for _, part := range parts {
			f.m.Push(part(f))
		}
		return f.at(sites[len(sites)-1]).concatenate(base, sites)
	}
}
