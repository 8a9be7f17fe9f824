package syntax

import "strings"

// objectWords are the words after CREATE, ALTER, DROP and DESCRIBE.
var objectWords = []struct {
	words  []string
	object Object
}{
	{[]string{"keyspace"}, KeyspaceObject},
	{[]string{"schema"}, KeyspaceObject},
	{[]string{"table"}, TableObject},
	{[]string{"columnfamily"}, TableObject},
	{[]string{"type"}, TypeObject},
	{[]string{"index"}, IndexObject},
	{[]string{"materialized", "view"}, ViewObject},
	{[]string{"function"}, FunctionObject},
	{[]string{"aggregate"}, AggregateObject},
}

// object consumes the words for a kind of object, and is AnyObject if there are none.
func (p *parser) object() Object {
	for _, o := range objectWords {
		if p.accept(o.words...) {
			return o.object
		}
	}
	return AnyObject
}

func (p *parser) nameOf(object Object) Name {
	switch object {
	case KeyspaceObject:
		return Name{Keyspace: p.keyspace()}
	case TypeObject:
		return p.userType()
	case FunctionObject, AggregateObject:
		return p.function()
	}
	return p.table()
}

func (p *parser) definition() Statement {
	if !p.tok.is("create") && !p.tok.is("alter") && !p.tok.is("drop") {
		p.unexpected()
	}
	verb := p.next().text
	if verb == "create" && p.clause("custom", "index") {
		return p.createIndex(true)
	}
	start := p.tok
	object := p.object()
	if object > ViewObject || object == IndexObject && verb == "alter" {
		p.tok = start
		p.unexpected()
	}
	switch verb {
	case "create":
		return p.create(object)
	case "alter":
		return p.alter(object)
	}
	return &Drop{Object: object, IfExists: p.ifExists(), Name: p.nameOf(object)}
}

func (p *parser) create(object Object) Statement {
	switch object {
	case KeyspaceObject:
		return &CreateKeyspace{IfNotExists: p.ifNotExists(), Keyspace: p.keyspace(), Properties: p.with()}
	case TableObject:
		return p.createTable()
	case TypeObject:
		s := &CreateType{IfNotExists: p.ifNotExists(), Type: p.userType()}
		p.declarations(func() { s.Fields = append(s.Fields, p.field()) })
		return s
	case IndexObject:
		return p.createIndex(false)
	}
	return p.createView()
}

func (p *parser) alter(object Object) Statement {
	switch object {
	case KeyspaceObject:
		return &AlterKeyspace{IfExists: p.ifExists(), Keyspace: p.keyspace(), Properties: p.with()}
	case TableObject:
		return p.alterTable()
	case TypeObject:
		return p.alterType()
	}
	return &AlterView{IfExists: p.ifExists(), View: p.table(), Properties: p.with()}
}

func (p *parser) with() []Property {
	p.expect("with")
	seen := map[string]bool{}
	return separated(p, "and", func() Property { return p.property(seen) })
}

func (p *parser) property(seen map[string]bool) Property {
	start := p.tok
	property := Property{Name: p.ident()}
	if seen[property.Name] {
		p.failAt(start, "Multiple definition for property '%s'", property.Name)
	}
	seen[property.Name] = true
	p.expect("=")
	switch t := p.tok; {
	case p.accept("{"):
		property.IsMap, property.Map = true, p.propertyMap()
	case t.kind == tokenConstant:
		property.Value = p.next().text
	case t.kind == tokenWord && t.isName() && keywords[t.text] != plainWord:
		property.Value = p.spelling(p.next())
	default:
		p.unexpected()
	}
	return property
}

func (p *parser) propertyMap() map[string]string {
	constant := func(what string) string {
		if p.tok.kind != tokenConstant {
			p.failAt(p.tok, "Invalid property %s: %s", what, p.spelling(p.tok))
		}
		return p.next().text
	}
	m := map[string]string{}
	for more := !p.tok.is("}"); more; more = p.accept(",") {
		start := p.tok
		key := constant("name")
		if _, seen := m[key]; seen {
			p.failAt(start, "Multiple definition for property %s", key)
		}
		p.expect(":")
		m[key] = constant("value")
	}
	p.expect("}")
	return m
}

// declarations parses the body of a table or a type, where spare commas are allowed.
func (p *parser) declarations(item func()) {
	p.expect("(")
	item()
	for p.accept(",") {
		if !p.tok.is(",") && !p.tok.is(")") {
			item()
		}
	}
	p.expect(")")
}

func (p *parser) field() ColumnDef { return ColumnDef{Name: p.ident(), Type: p.typ()} }

func (p *parser) columnDef() ColumnDef {
	c := p.field()
	c.Static = p.accept("static")
	if p.tok.is("masked") {
		c.Mask = p.mask()
	}
	return c
}

func (p *parser) mask() *Mask {
	p.expect("masked", "with")
	if !p.startsCall(p.tok) && p.accept("default") {
		return &Mask{Func: Name{Keyspace: "system", Name: "mask_default"}}
	}
	return &Mask{Func: p.function(), Args: enclosed(p, true, p.term)}
}

func (p *parser) createTable() *CreateTable {
	s := &CreateTable{IfNotExists: p.ifNotExists(), Table: p.table()}
	p.declarations(func() {
		if p.tok.is("primary") {
			s.Keys = append(s.Keys, p.primaryKey())
			return
		}
		c := p.columnDef()
		s.Columns = append(s.Columns, c)
		if p.clause("primary", "key") {
			s.Keys = append(s.Keys, PrimaryKey{Partition: []string{c.Name}})
		}
	})
	s.TableOptions = p.tableOptions()
	return s
}

func (p *parser) primaryKey() (key PrimaryKey) {
	p.expect("primary", "key", "(")
	if p.tok.is("(") {
		key.Partition = enclosed(p, false, p.ident)
	} else {
		key.Partition = []string{p.ident()}
	}
	for p.accept(",") {
		key.Clustering = append(key.Clustering, p.ident())
	}
	p.expect(")")
	return key
}

func (p *parser) tableOptions() (o TableOptions) {
	seen := map[string]bool{}
	for more := p.accept("with"); more; more = p.accept("and") {
		switch {
		case p.accept("compact", "storage"):
			o.CompactStorage = true
		case p.accept("clustering", "order"):
			p.expect("by")
			o.Order = append(o.Order, enclosed(p, false, func() Ordering {
				order := Ordering{Column: p.ident(), Desc: p.accept("desc")}
				if !order.Desc {
					p.expect("asc")
				}
				return order
			})...)
		default:
			o.Properties = append(o.Properties, p.property(seen))
		}
	}
	return o
}

// oneOrEnclosed parses one item, or several in parentheses.
func (p *parser) oneOrEnclosed(item func() ColumnDef) []ColumnDef {
	if p.tok.is("(") {
		return enclosed(p, false, item)
	}
	return []ColumnDef{item()}
}

func (p *parser) alterTable() *AlterTable {
	s := &AlterTable{IfExists: p.ifExists(), Table: p.table()}
	switch {
	case p.accept("alter"):
		s.Op, s.Lenient = MaskColumn, p.ifExists()
		c := ColumnDef{Name: p.column()}
		if p.accept("type") {
			s.Op, c.Type = AlterColumnType, p.typ()
		} else if !p.clause("drop", "masked") {
			c.Mask = p.mask()
		}
		s.Columns = []ColumnDef{c}
	case p.accept("add"):
		s.Op, s.Lenient, s.Columns = AddColumns, p.ifNotExists(), p.oneOrEnclosed(p.columnDef)
	case p.accept("drop", "compact", "storage"):
		s.Op = DropCompactStorage
	case p.accept("drop"):
		s.Op, s.Lenient = DropColumns, p.ifExists()
		s.Columns = p.oneOrEnclosed(func() ColumnDef { return ColumnDef{Name: p.ident()} })
		if p.clause("using", "timestamp") {
			s.Timestamp = new(p.integer(64))
		}
	case p.accept("rename"):
		s.Op, s.Lenient, s.Renames = RenameColumns, p.ifExists(), p.renames()
	default:
		s.Op, s.Properties = SetProperties, p.with()
	}
	return s
}

func (p *parser) renames() []Rename {
	return separated(p, "and", func() Rename {
		from := p.ident()
		p.expect("to")
		return Rename{From: from, To: p.ident()}
	})
}

func (p *parser) alterType() *AlterType {
	s := &AlterType{IfExists: p.ifExists(), Type: p.userType()}
	switch {
	case p.accept("alter"):
		s.Op, s.Field.Name = AlterColumnType, p.ident()
		p.expect("type")
		s.Field.Type = p.typ()
	case p.accept("add"):
		s.Op, s.Lenient, s.Field = AddColumns, p.ifNotExists(), p.field()
	case p.accept("rename"):
		s.Op, s.Lenient, s.Renames = RenameColumns, p.ifExists(), p.renames()
	default:
		p.unexpected()
	}
	return s
}

var indexParts = map[string]IndexPart{"values": IndexValues, "keys": IndexKeys, "entries": IndexEntries, "full": IndexFull}

func (p *parser) createIndex(custom bool) *CreateIndex {
	s := &CreateIndex{Custom: custom, IfNotExists: p.ifNotExists()}
	if !p.tok.is("on") {
		s.Index.Name = p.objectName("index")
	}
	p.expect("on")
	s.Table = p.table()
	s.Targets = enclosed(p, true, func() IndexTarget {
		part, ok := indexParts[p.tok.text]
		if !ok || !p.accept(p.tok.text, "(") {
			return IndexTarget{Column: p.column()}
		}
		target := IndexTarget{Column: p.column(), Part: part}
		p.expect(")")
		return target
	})
	if p.accept("using") {
		s.Using = p.constant(String)
	}
	if p.tok.is("with") {
		s.Properties = p.with()
	}
	return s
}

func (p *parser) createView() *CreateView {
	s := &CreateView{IfNotExists: p.ifNotExists(), View: p.table()}
	p.expect("as", "select")
	s.Selectors = p.selectors()
	p.expect("from")
	s.Base = p.table()
	if p.accept("where") {
		s.Where = p.where()
	}
	s.Key = p.primaryKey()
	s.TableOptions = p.tableOptions()
	return s
}

var describedLists = map[string]Object{
	"keyspaces": KeyspaceObject, "tables": TableObject, "columnfamilies": TableObject,
	"types": TypeObject, "functions": FunctionObject, "aggregates": AggregateObject,
}

func (p *parser) describe() *Describe {
	s := &Describe{}
	switch list, isList := describedLists[p.tok.text]; {
	case p.after(p.tok).is("."):
		s.Object, s.Name = AnyObject, p.table()
	case isList && p.accept(p.tok.text):
		s.Object, s.List = list, true
	case p.accept("cluster"):
		s.Object = ClusterObject
	case p.accept("schema"):
		s.Object = SchemaObject
	case p.clause("full", "schema"):
		s.Object, s.Full = SchemaObject, true
	default:
		s.Only = p.accept("only", "keyspace")
		if !s.Only {
			s.Object = p.object()
		}
		if s.Object != KeyspaceObject || p.tok.isName() {
			s.Name = p.nameOf(s.Object)
		}
	}
	s.Internals = p.clause("with", "internals")
	return s
}

// Refusal is a feature that has statements of its own, all of which parse as Unsupported.
type Refusal struct {
	Feature    string
	Statements []string
}

// Refusals lists those features.
var Refusals = []Refusal{
	{"user-defined functions", []string{"CREATE FUNCTION", "CREATE OR REPLACE FUNCTION", "DROP FUNCTION"}},
	{"user-defined aggregates", []string{"CREATE AGGREGATE", "CREATE OR REPLACE AGGREGATE", "DROP AGGREGATE"}},
	{"triggers", []string{"CREATE TRIGGER", "DROP TRIGGER"}},
	{"identities", []string{"ADD IDENTITY", "DROP IDENTITY"}},
}

// unsupported consumes the whole of a statement of Refusals, or returns nil.
func (p *parser) unsupported() *Unsupported {
	for _, r := range Refusals {
		for _, name := range r.Statements {
			if p.accept(strings.Fields(strings.ToLower(name))...) {
				s := &Unsupported{Name: name, Feature: r.Feature, IfExists: p.accept("if", "exists") && strings.HasPrefix(name, "DROP")}
				p.tok = lex(p.src, len(p.src))
				return s
			}
		}
	}
	return nil
}
