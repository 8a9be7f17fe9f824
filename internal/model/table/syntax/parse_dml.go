package syntax

import (
	"slices"
	"strings"
)

func (p *parser) statement() Statement {
	switch {
	case p.accept("select"):
		return p.selectStatement()
	case p.accept("begin"):
		return p.batch()
	case p.accept("use"):
		return &Use{Keyspace: p.keyspace()}
	case p.accept("truncate"):
		_ = p.accept("table") || p.accept("columnfamily")
		return &Truncate{Table: p.table()}
	case p.accept("describe") || p.accept("desc"):
		return p.describe()
	case p.tok.is("insert") || p.tok.is("update") || p.tok.is("delete"):
		return p.modification()
	}
	if s := p.roleStatement(); s != nil {
		return s
	}
	if s := p.unsupported(); s != nil {
		return s
	}
	return p.definition()
}

func (p *parser) modification() Statement {
	switch {
	case p.clause("insert", "into"):
		return p.insert()
	case p.accept("update"):
		return p.update()
	case !p.accept("delete"):
		p.unexpected()
	}
	return p.delete()
}

func (p *parser) selectStatement() *Select {
	s := &Select{JSON: p.selectModifier("json"), Distinct: p.selectModifier("distinct"), Selectors: p.selectors()}
	p.expect("from")
	s.Table = p.table()
	if p.accept("where") {
		s.Where = p.where()
	}
	if p.clause("group", "by") {
		s.GroupBy = separated(p, ",", p.selector)
	}
	if p.clause("order", "by") {
		s.OrderBy = separated(p, ",", p.ordering)
	}
	if p.clause("per", "partition", "limit") {
		s.PerPartitionLimit = p.constantOrMarker(Integer)
	}
	if p.accept("limit") {
		s.Limit = p.constantOrMarker(Integer)
	}
	s.AllowFiltering = p.clause("allow", "filtering")
	return s
}

// selectModifier consumes JSON or DISTINCT, unless the word is a column's name.
func (p *parser) selectModifier(word string) bool {
	if !p.tok.is(word) {
		return false
	}
	p.selecting = true
	t := p.after(p.tok)
	modifier := t.is("*") || t.is("-") || p.startsValue(t)
	p.selecting = false
	return modifier && p.accept(word)
}

func (p *parser) selectors() []Selector {
	if p.accept("*") {
		return nil
	}
	return separated(p, ",", func() Selector {
		s := Selector{Expr: p.selector()}
		if p.accept("as") {
			s.Alias = p.ident()
		}
		return s
	})
}

func (p *parser) ordering() Ordering {
	o := Ordering{Column: p.column()}
	if p.clause("ann", "of") {
		o.ANN = p.term()
	}
	o.Desc = !p.accept("asc") && p.accept("desc")
	return o
}

func (p *parser) where() []Relation { return separated(p, "and", p.relation) }

func (p *parser) relation() Relation {
	switch {
	case p.accept("token"):
		return Relation{Kind: OnToken, Columns: enclosed(p, false, p.column), Op: p.comparison(), Value: p.term()}
	case p.accept("expr", "("):
		r := Relation{Kind: OnIndex, Columns: []string{p.objectName("index")}}
		p.expect(",")
		r.Value = p.term()
		p.expect(")")
		return r
	case p.tok.is("("):
		return p.enclosedRelation()
	}
	r := Relation{Columns: []string{p.column()}}
	switch {
	case p.accept("["):
		r.Kind, r.Key = OnElement, p.term()
		p.expect("]")
		r.Op, r.Value = p.comparison(), p.term()
	case p.accept("like"):
		r.Op, r.Value = Like, p.term()
	case p.clause("is", "not", "null"):
		r.Op, r.Value = IsNotNull, &Null{}
	default:
		r.Op, r.Value, r.Values = p.predicate(true, p.term)
	}
	return r
}

// enclosedRelation parses a relation on a tuple, or any relation in parentheses.
func (p *parser) enclosedRelation() Relation {
	if t := p.after(p.after(p.tok)); !t.is(",") && !t.is(")") {
		p.descend()
		defer p.ascend()
		p.next()
		r := p.relation()
		p.expect(")")
		return r
	}
	r := Relation{Kind: OnTuple, Columns: enclosed(p, false, p.column)}
	var markers, tuples bool // an IN list is all of one kind
	r.Op, r.Value, r.Values = p.predicate(false, func() Expr {
		switch {
		case p.atMarker() && !tuples:
			markers = true
			return p.marker()
		case markers:
			p.unexpected()
		}
		tuples = true
		p.descend()
		defer p.ascend()
		return p.tuple()
	})
	return r
}

// predicate parses an operator and its right side.
func (p *parser) predicate(mayContain bool, value func() Expr) (op Operator, one Expr, list []Expr) {
	switch {
	case p.accept("in"):
		if p.atMarker() {
			return In, p.marker(), nil
		}
		return In, nil, enclosed(p, true, value)
	case mayContain && p.accept("contains", "key"):
		return ContainsKey, value(), nil
	case mayContain && p.accept("contains"):
		return Contains, value(), nil
	}
	return p.comparison(), value(), nil
}

func (p *parser) comparison() Operator {
	op := slices.Index(operatorText[:In], p.tok.text)
	if op < 0 || p.tok.kind != tokenSymbol {
		p.unexpected()
	}
	p.next()
	return Operator(op)
}

func (p *parser) using() (u Using) {
	for more := p.accept("using"); more; more = p.accept("and") {
		switch {
		case p.accept("timestamp"):
			u.Timestamp = p.constantOrMarker(Integer)
		case p.accept("ttl"):
			u.TTL = p.constantOrMarker(Integer)
		default:
			p.unexpected()
		}
	}
	return u
}

func (p *parser) insert() *Insert {
	s := &Insert{Table: p.table()}
	if p.accept("json") {
		s.JSON = p.constantOrMarker(String)
		if p.accept("default") && !p.accept("null") {
			p.expect("unset")
			s.DefaultUnset = true
		}
	} else {
		s.Columns = enclosed(p, false, p.column)
		p.expect("values")
		s.Values = enclosed(p, false, p.term)
	}
	s.IfNotExists = p.ifNotExists()
	s.Using = p.using()
	return s
}

func (p *parser) target() Target {
	t := Target{Column: p.column()}
	switch {
	case p.accept("["):
		t.Key = p.term()
		p.expect("]")
	case p.accept("."):
		t.Field = p.ident()
	}
	return t
}

func (t Target) whole() bool { return t.Key == nil && t.Field == "" }

func (p *parser) update() *Update {
	s := &Update{Table: p.table(), Using: p.using()}
	p.expect("set")
	// replaced holds each column met so far, and each field, and whether it is set outright.
	replaced := map[[2]string]bool{}
	s.Set = separated(p, ",", func() Assignment {
		start := p.tok
		a := p.assignment()
		outright := a.Op == Assign && a.whole()
		column, field := [2]string{a.Column}, [2]string{a.Column, a.Field}
		if was, met := replaced[column]; was || met && outright || replaced[field] {
			p.failAt(start, "Multiple incompatible setting of column %s", a.Column)
		}
		replaced[field] = true
		replaced[column] = outright
		return a
	})
	p.expect("where")
	s.Where = p.where()
	s.IfExists, s.If = p.conditions()
	return s
}

func (p *parser) assignment() Assignment {
	a := Assignment{Target: p.target()}
	switch {
	case a.whole() && p.accept("+="):
		a.Op = Add
	case a.whole() && p.accept("-="):
		a.Op = Subtract
	default:
		p.expect("=")
		if a.whole() && p.namesColumn(p.tok) {
			p.sameColumn(a.Column, "X = X + <value>")
			switch {
			case p.tok.isConstant(Integer) && strings.HasPrefix(p.tok.text, "-"), p.accept("+"):
				a.Op = Add
			case p.accept("-"):
				a.Op = Subtract
			default:
				p.unexpected()
			}
		}
	}
	a.Value = p.term()
	if a.whole() && a.Op == Assign && p.accept("+") {
		p.sameColumn(a.Column, "X = <value> + X")
		a.Op = Prepend
	}
	return a
}

func (p *parser) sameColumn(column, form string) {
	if t := p.tok; p.column() != column {
		p.failAt(t, "Only expressions of the form %s are supported.", form)
	}
}

func (p *parser) conditions() (ifExists bool, conditions []Condition) {
	if !p.accept("if") {
		return false, nil
	}
	// A column may be called "exists".
	if t := p.after(p.tok); (t.kind != tokenSymbol || t.is(";")) && !t.is("in") && !t.is("contains") && p.accept("exists") {
		return true, nil
	}
	return false, separated(p, "and", func() Condition {
		c := Condition{Target: p.target()}
		c.Op, c.Value, c.Values = p.predicate(c.whole(), p.term)
		return c
	})
}

func (p *parser) delete() *Delete {
	s := &Delete{}
	if !p.tok.is("from") {
		s.Targets = separated(p, ",", p.target)
	}
	p.expect("from")
	s.Table = p.table()
	if p.clause("using", "timestamp") {
		s.Using.Timestamp = p.constantOrMarker(Integer)
	}
	p.expect("where")
	s.Where = p.where()
	s.IfExists, s.If = p.conditions()
	return s
}

func (p *parser) batch() *Batch {
	s := &Batch{}
	switch {
	case p.accept("unlogged"):
		s.Kind = Unlogged
	case p.accept("counter"):
		s.Kind = Counter
	}
	p.expect("batch")
	s.Using = p.using()
	for !p.clause("apply", "batch") {
		s.Statements = append(s.Statements, p.modification())
		p.accept(";")
	}
	return s
}
