package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// term parses an expression that names no column.
func (p *parser) term() Expr { return p.exprAs(false) }

func (p *parser) selector() Expr { return p.exprAs(true) }

func (p *parser) exprAs(selecting bool) Expr {
	outer := p.selecting
	p.selecting = selecting
	e := p.expr()
	p.selecting = outer
	return e
}

func (p *parser) expr() Expr {
	return p.chain("+-", func() Expr { return p.chain("*/%", p.unary) })
}

// chain parses operands joined by operators of one precedence. Each operator
// pushes all that came before it one level down the tree.
func (p *parser) chain(operators string, operand func() Expr) Expr {
	outer := p.deepest
	p.deepest = p.depth
	left := operand()
	for p.tok.kind == tokenSymbol && len(p.tok.text) == 1 && strings.Contains(operators, p.tok.text) {
		if !p.selecting && p.tok.is("+") && p.namesColumn(p.after(p.tok)) {
			break // the end of list = [1] + list
		}
		left = &Binary{Op: p.next().text[0], Left: left, Right: operand()}
		p.reach(p.deepest + 1)
	}
	p.deepest = max(outer, p.deepest)
	return left
}

// namesColumn reports whether t is a name that starts no call.
func (p *parser) namesColumn(t token) bool { return t.isName() && !p.startsCall(t) }

func (p *parser) startsCall(t token) bool {
	if !t.isName() && !t.is("token") {
		return false
	}
	if t = p.after(t); t.is(".") {
		t = p.after(p.after(t))
	}
	return t.is("(")
}

func (p *parser) unary() Expr {
	if !p.accept("-") {
		return p.parts(p.primary)
	}
	p.descend()
	defer p.ascend()
	if p.selecting {
		return &Negate{Value: p.unary()}
	}
	return &Negate{Value: p.primary()}
}

// parts parses an expression and, in a selector, the fields, elements and slices taken from it.
func (p *parser) parts(whole func() Expr) Expr {
	e := whole()
	for p.selecting {
		switch {
		case p.accept("."):
			e = &Field{Of: e, Name: p.ident()}
		case p.accept("["):
			e = p.subscript(e)
			p.expect("]")
		default:
			return e
		}
		p.reach(p.deepest + 1)
	}
	return e
}

func (p *parser) subscript(of Expr) Expr {
	if p.accept("..") {
		return &Slice{Of: of, To: p.term()}
	}
	from := p.term()
	switch {
	case !p.accept(".."):
		return &Element{Of: of, Key: from}
	case p.tok.is("]"):
		return &Slice{Of: of, From: from}
	}
	return &Slice{Of: of, From: from, To: p.term()}
}

func (p *parser) primary() Expr {
	p.descend()
	defer p.ascend()
	switch t := p.tok; {
	case t.kind == tokenConstant:
		p.next()
		return &Constant{Kind: t.constant, Text: t.text}
	case p.atMarker():
		return p.marker()
	case p.accept("null"):
		return &Null{}
	case p.accept("["):
		list := &List{}
		if !p.tok.is("]") {
			list.Elems = separated(p, ",", p.expr)
		}
		p.expect("]")
		return list
	case p.accept("{"):
		e := p.braced()
		p.expect("}")
		return e
	case t.is("(") && p.atHint():
		p.next()
		typ := p.typ()
		p.expect(")")
		return &Hint{Type: typ, Value: p.primary()}
	case t.is("("):
		return p.tuple()
	case p.startsCall(t):
		return p.call()
	case !p.selecting:
		p.unexpected()
	}
	return &Column{Name: p.ident()}
}

func (p *parser) tuple() Expr { return &Tuple{Elems: enclosed(p, false, p.expr)} }

func (p *parser) atMarker() bool { return p.tok.is("?") || p.tok.is(":") }

func (p *parser) marker() Expr {
	if len(p.markers) == MaxMarkers {
		panic(failure{cqlerr.Invalid("Too many markers(?). A statement may have %d", MaxMarkers)})
	}
	m := &Marker{Index: len(p.markers)}
	if p.next().is(":") {
		m.Name = p.ident()
	}
	p.markers = append(p.markers, m)
	return m
}

// constantOrMarker parses what LIMIT, TTL, TIMESTAMP and JSON take.
func (p *parser) constantOrMarker(kind ConstantKind) Expr {
	if p.atMarker() {
		return p.marker()
	}
	return &Constant{Kind: kind, Text: p.constant(kind)}
}

// braced parses what is between braces.
func (p *parser) braced() Expr {
	if p.tok.is("}") {
		return &Set{}
	}
	if !p.selecting && p.tok.isName() && p.after(p.tok).is(":") {
		v := &UserValue{}
		v.Values = separated(p, ",", func() Expr {
			v.Fields = append(v.Fields, p.ident())
			p.expect(":")
			return p.expr()
		})
		return v
	}
	first := p.expr()
	if !p.accept(":") {
		set := &Set{Elems: []Expr{first}}
		for p.accept(",") {
			set.Elems = append(set.Elems, p.expr())
		}
		return set
	}
	m := &Map{Keys: []Expr{first}, Values: []Expr{p.expr()}}
	for p.accept(",") {
		m.Keys = append(m.Keys, p.expr())
		p.expect(":")
		m.Values = append(m.Values, p.expr())
	}
	return m
}

// atHint tells (type) value from a tuple, at the opening parenthesis.
func (p *parser) atHint() bool {
	first := p.after(p.tok)
	if first.kind != tokenWord && first.kind != tokenQuoted && !first.isConstant(String) {
		return false
	}
	t := p.after(first)
	switch {
	case t.is("<"):
		return true
	case t.is("."):
		t = p.after(p.after(t))
	}
	return t.is(")") && !first.is("null") && p.startsValue(p.after(t))
}

// startsValue reports whether an expression without a sign may start at t.
func (p *parser) startsValue(t token) bool {
	switch {
	case t.kind == tokenConstant || t.is("?") || t.is("(") || t.is("[") || t.is("{") || t.is("null") || p.startsCall(t):
		return true
	case t.is(":"):
		return p.namesColumn(p.after(t))
	case t.is("as") && p.after(t).isName():
		return false
	}
	return p.selecting && t.isName()
}

func (p *parser) call() Expr {
	if p.accept("cast", "(") {
		cast := &Cast{Value: p.expr()}
		p.expect("as")
		if p.tok.kind != tokenWord || keywords[p.tok.text] != nativeType {
			p.unexpected()
		}
		cast.Type = p.typ()
		p.expect(")")
		return cast
	}
	if p.selecting {
		if p.accept("count", "(", "*", ")") {
			return &Call{Func: Name{Name: "count"}, Star: true}
		}
		for kind, word := range cellInfoText {
			if p.accept(word, "(") {
				info := &CellInfo{Kind: CellInfoKind(kind), Column: p.ident()}
				p.reach(p.depth + 1)
				info.Of = p.parts(func() Expr { return &Column{Name: info.Column} })
				p.expect(")")
				return info
			}
		}
	}
	return &Call{Func: p.function(), Args: enclosed(p, true, p.expr)}
}

func (p *parser) function() Name {
	return p.qualified(func() string {
		if p.tok.is("token") || p.tok.is("count") {
			return p.next().text
		}
		if p.tok.kind == tokenWord && keywords[p.tok.text] == functionLike {
			p.unexpected()
		}
		return p.ident()
	})
}

// futureTypes are names that Cassandra keeps for native types to come.
var futureTypes = []string{"bitstring", "byte", "complex", "enum", "interval", "macaddr"}

func (p *parser) userType() Name {
	return p.qualified(func() string {
		if p.tok.kind == tokenWord {
			if slices.Contains(futureTypes, p.tok.text) {
				p.failAt(p.tok, "Invalid (reserved) user type name %s", p.tok.text)
			}
			if keywords[p.tok.text] > unreserved {
				p.unexpected()
			}
		}
		return p.ident()
	})
}

func (p *parser) typ() *Type {
	p.descend()
	defer p.ascend()
	if p.tok.isConstant(String) {
		return &Type{Kind: CustomType, Name: Name{Name: p.next().text}}
	}
	if p.tok.kind == tokenWord {
		following := p.after(p.tok)
		if keywords[p.tok.text] == nativeType && !following.is(".") {
			return &Type{Kind: NativeType, Name: Name{Name: p.next().text}}
		}
		if kind := slices.Index(typeWords[:], p.tok.text); kind >= 0 && following.is("<") {
			p.tok = p.after(following)
			return p.typeArguments(TypeKind(kind))
		}
	}
	return &Type{Kind: UserType, Name: p.userType()}
}

func (p *parser) typeArguments(kind TypeKind) *Type {
	t := &Type{Kind: kind, Args: []*Type{p.typ()}}
	switch kind {
	case MapType:
		p.expect(",")
		t.Args = append(t.Args, p.typ())
	case TupleType:
		for p.accept(",") {
			t.Args = append(t.Args, p.typ())
		}
	case VectorType:
		p.expect(",")
		t.Size = int(p.integer(32))
	}
	p.expect(">")
	return t
}

func (p *parser) integer(bits int) int64 {
	t := p.tok
	n, err := strconv.ParseInt(p.constant(Integer), 10, bits)
	if err != nil {
		p.failAt(t, "the number does not fit in %d bits", bits)
	}
	return n
}
