package syntax

import (
	"strconv"
	"strings"
)

// printer writes trees as CQL. Writing into one buffer keeps deep trees linear.
type printer struct {
	strings.Builder
	// exact makes text that parses back to the same tree. Without it names have no quotes.
	exact bool
}

func text(e Expr) string {
	var p printer
	p.expr(e)
	return p.String()
}

func (e *Constant) String() string  { return text(e) }
func (e *Null) String() string      { return text(e) }
func (e *Marker) String() string    { return text(e) }
func (e *List) String() string      { return text(e) }
func (e *Set) String() string       { return text(e) }
func (e *Map) String() string       { return text(e) }
func (e *Tuple) String() string     { return text(e) }
func (e *UserValue) String() string { return text(e) }
func (e *Call) String() string      { return text(e) }
func (e *Hint) String() string      { return text(e) }
func (e *Cast) String() string      { return text(e) }
func (e *Binary) String() string    { return text(e) }
func (e *Negate) String() string    { return text(e) }
func (e *Column) String() string    { return text(e) }
func (e *Field) String() string     { return text(e) }
func (e *Element) String() string   { return text(e) }
func (e *Slice) String() string     { return text(e) }
func (e *CellInfo) String() string  { return text(e) }

// String gives the name, after its keyspace if it has one, with no quotes.
func (n Name) String() string {
	if n.Keyspace == "" {
		return n.Name
	}
	return n.Keyspace + "." + n.Name
}

func (t *Type) String() string {
	var p printer
	p.typ(t)
	return p.String()
}

// String gives the relation as CQL.
func (r Relation) String() string { return FormatWhere([]Relation{r}) }

// FormatWhere gives relations as the text that follows WHERE, which ParseWhere reads.
func FormatWhere(where []Relation) string {
	p := printer{exact: true}
	for i, r := range where {
		if i > 0 {
			p.put(" AND ")
		}
		p.relation(r)
	}
	return p.String()
}

// put writes strings, expressions, lists of expressions and types.
func (p *printer) put(parts ...any) {
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			p.WriteString(part)
		case Expr:
			p.expr(part)
		case *Type:
			p.typ(part)
		case []Expr:
			p.each(len(part), func(i int) { p.expr(part[i]) })
		}
	}
}

func (p *printer) each(n int, item func(int)) {
	for i := range n {
		if i > 0 {
			p.WriteString(", ")
		}
		item(i)
	}
}

func (p *printer) ident(name string) string {
	if p.exact {
		return Quote(name)
	}
	return name
}

func (p *printer) name(n Name) string {
	if n.Keyspace == "" {
		return p.ident(n.Name)
	}
	return p.ident(n.Keyspace) + "." + p.ident(n.Name)
}

func (p *printer) relation(r Relation) {
	columns := func() { p.each(len(r.Columns), func(i int) { p.put(p.ident(r.Columns[i])) }) }
	switch r.Kind {
	case OnColumn:
		columns()
	case OnElement:
		columns()
		p.put("[", r.Key, "]")
	case OnToken:
		p.put("token")
		fallthrough
	case OnTuple:
		p.put("(")
		columns()
		p.put(")")
	case OnIndex:
		p.put("expr(", p.ident(r.Columns[0]), ", ", r.Value, ")")
		return
	}
	p.put(" ", r.Op.String(), " ", r.Value)
	if r.Value == nil {
		p.put("(", r.Values, ")")
	}
}

func (p *printer) expr(e Expr) {
	switch e := e.(type) {
	case *Constant:
		switch {
		case e.Kind != String:
			p.put(e.Text)
		case p.exact:
			p.put(QuoteString(e.Text))
		default:
			p.put("'", e.Text, "'")
		}
	case *Null:
		p.put("NULL")
	case *Marker:
		p.put("?")
	case *List:
		p.put("[", e.Elems, "]")
	case *Set:
		p.put("{", e.Elems, "}")
	case *Tuple:
		p.put("(", e.Elems, ")")
	case *Map:
		p.put("{")
		p.each(len(e.Keys), func(i int) { p.put(e.Keys[i], ": ", e.Values[i]) })
		p.put("}")
	case *UserValue:
		p.put("{")
		p.each(len(e.Fields), func(i int) { p.put(p.ident(e.Fields[i]), ": ", e.Values[i]) })
		p.put("}")
	case *Call:
		p.call(e)
	case *Hint:
		p.put("(", e.Type, ")", e.Value)
	case *Cast:
		p.put("cast(", e.Value, " as ", e.Type, ")")
	case *Binary:
		p.put(e.Left, " ", string(e.Op), " ", e.Right)
	case *Negate:
		p.put("-")
		if p.exact {
			p.put(" ") // "--" would start a comment, and "-1" is another tree
		}
		p.put(e.Value)
	case *Column:
		p.put(p.ident(e.Name))
	case *Field:
		p.put(e.Of, ".", p.ident(e.Name))
	case *Element:
		p.put(e.Of, "[", e.Key, "]")
	case *Slice:
		p.put(e.Of, "[", e.From, "..", e.To, "]")
	case *CellInfo:
		p.put(e.Kind.String(), "(", e.Of, ")")
	}
}

func (p *printer) call(e *Call) {
	switch {
	case e.Star:
		p.put("count(*)")
	case e.Func == Name{Name: "token"}:
		p.put("token(", e.Args, ")")
	default:
		p.put(p.name(e.Func), "(", e.Args, ")")
	}
}

var typeWords = [...]string{ListType: "list", SetType: "set", MapType: "map", TupleType: "tuple", VectorType: "vector", FrozenType: "frozen"}

func (p *printer) typ(t *Type) {
	switch t.Kind {
	case NativeType:
		p.put(t.Name.Name)
	case UserType:
		p.put(p.name(t.Name))
	case CustomType:
		p.put(QuoteString(t.Name.Name))
	default:
		p.put(typeWords[t.Kind], "<")
		p.each(len(t.Args), func(i int) { p.typ(t.Args[i]) })
		if t.Kind == VectorType {
			p.put(", ", strconv.Itoa(t.Size))
		}
		p.put(">")
	}
}
