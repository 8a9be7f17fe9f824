package restrict

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

type kind uint8

const (
	equal kind = iota
	in
	between
	contains
	notNull
)

// restriction is all that a clause says of one column, of a run of clustering columns, or of the token.
type restriction struct {
	kind    kind
	columns []*schema.Column
	onToken bool
	// multiple marks a relation on a tuple of columns, even of one.
	multiple bool

	// options has the one value of an =, or those of IN (...).
	options []tuple
	// list is the marker of IN ?.
	list *operand
	// low and high are the ends of a range, in the order of values and not that of the table.
	low, high *end
	members   []member
	// marker is the last right side that is a bare marker, if any.
	marker *syntax.Marker
}

// operand is a compiled right side.
type operand struct {
	term.Term
	// packed is the type of a marker's tuple, or of the tuples in its list. It is nil for a plain value.
	packed *types.Type
}

// tuple gives values to the first columns of a restriction: an operand for each, or one that packs them all.
type tuple []operand

type end struct {
	values    tuple
	inclusive bool
}

// member is a CONTAINS, a CONTAINS KEY or a map's entry.
type member struct {
	test       test
	key, value term.Term
}

func (r *restriction) first() *schema.Column { return r.columns[0] }

// compiler compiles the right sides of one relation.
type compiler struct {
	scope *term.Scope
	*restriction
	relation syntax.Relation
	// name and of describe a whole right side.
	name string
	of   *types.Type
}

func compileRelation(scope *term.Scope, table *schema.Table, relation syntax.Relation) (*restriction, error) {
	c := compiler{scope: scope, restriction: &restriction{}, relation: relation}
	for _, name := range relation.Columns {
		column := table.Column(name)
		if column == nil {
			return nil, UndefinedColumn(table, name)
		}
		c.columns = append(c.columns, column)
	}
	var err error
	switch relation.Kind {
	case syntax.OnToken:
		err = c.receiveToken(table)
	case syntax.OnTuple:
		err = c.receiveTuple()
	default:
		err = c.receiveColumn()
	}
	if err != nil {
		return nil, err
	}

	switch op := relation.Op; {
	case op == syntax.Like:
		err = cqlerr.Invalid("LIKE restriction is only supported on properly indexed columns. %s is not valid.", relation)
	case op == syntax.IsNotNull:
		c.kind = notNull
	case op == syntax.Contains, op == syntax.ContainsKey, relation.Kind == syntax.OnElement:
		err = c.compileMember()
	case op == syntax.Eq:
		err = c.compileOptions(relation.Value)
	case op == syntax.In && relation.Value == nil:
		err = c.compileOptions(relation.Values...)
	case op == syntax.In:
		c.kind, c.list = in, &operand{packed: c.packed()}
		c.list.Term, err = c.compile(relation.Value, "in("+names(c.columns, ",")+")", types.ListOf(c.of))
	default:
		err = c.compileEnd()
	}
	return c.restriction, err
}

// UndefinedColumn is the error for a name that a table does not have.
func UndefinedColumn(table *schema.Table, name string) error {
	return cqlerr.Invalid("Undefined column name %s in table %s.%s", syntax.Quote(name), syntax.Quote(table.Keyspace), syntax.Quote(table.Name))
}

func (c *compiler) receiveToken(table *schema.Table) error {
	c.name, c.of, c.onToken = "partition key token", types.Bigint, true
	key := table.PartitionKey
	switch {
	case slices.Equal(c.columns, key):
		return nil
	case slices.ContainsFunc(key, func(column *schema.Column) bool { return !slices.Contains(c.columns, column) }):
		return cqlerr.Invalid("The token() function must be applied to all partition key components or none of them")
	case slices.ContainsFunc(c.columns, func(column *schema.Column) bool { return column.Kind != schema.PartitionKey }):
		return cqlerr.Invalid("The token() function must contains only partition key components")
	case len(c.columns) > len(key):
		return cqlerr.Invalid("The token() function contains duplicate partition key components")
	}
	return cqlerr.Invalid("The token function arguments must be in the partition key order: %s", names(key, ", "))
}

func (c *compiler) receiveTuple() error {
	fields := make([]*types.Type, len(c.columns))
	for i, column := range c.columns {
		if column.Kind != schema.Clustering {
			return cqlerr.Invalid("Multi-column relations can only be applied to clustering columns but was applied to: %s", column.Name)
		}
		if column.Position != c.first().Position+i {
			return cqlerr.Invalid("Clustering columns must appear in the PRIMARY KEY order in multi-column relations: %s", c.relation)
		}
		fields[i] = column.Type
	}
	c.name, c.of, c.multiple = "("+names(c.columns, ",")+")", types.TupleOf(fields...), true
	return nil
}

func (c *compiler) receiveColumn() error {
	c.name, c.of = c.first().Name, c.first().Type
	switch op, entry := c.relation.Op, c.relation.Kind == syntax.OnElement; {
	case entry && c.of.Kind == types.KindList:
		return cqlerr.Invalid("Indexes on list entries (%s[index] = value) are not currently supported.", c.name)
	case entry && c.of.Kind != types.KindMap:
		return cqlerr.Invalid("Column %s cannot be used as a map", c.name)
	case entry && c.of.Frozen:
		return cqlerr.Invalid("Map-entry equality predicates on frozen map column %s are not supported", c.name)
	case entry && op != syntax.Eq:
		return cqlerr.Invalid("Only EQ relations are supported on map entries")
	case op == syntax.ContainsKey && c.of.Kind != types.KindMap:
		return cqlerr.Invalid("Cannot use CONTAINS KEY on non-map column %s", c.name)
	case op == syntax.Contains && !c.of.IsCollection():
		return cqlerr.Invalid("Cannot use CONTAINS on non-collection column %s", c.name)
	case op >= syntax.Lt && op <= syntax.GtEq && c.of.HasDuration():
		return cqlerr.Invalid("Slice restrictions are not supported on %s", durationHolders[c.of.Kind])
	case c.of.Kind == types.KindUser && c.of.MultiCell():
		return cqlerr.Invalid("Non-frozen UDT column '%s' (%s) cannot be restricted by any relation", c.name, c.of)
	case c.of.MultiCell() && !entry && op != syntax.Contains && op != syntax.ContainsKey:
		return cqlerr.Invalid("Collection column '%s' (%s) cannot be restricted by a '%s' relation", c.name, c.of, op)
	}
	return nil
}

func (c *compiler) compile(value syntax.Expr, name string, of *types.Type) (term.Term, error) {
	return term.Compile(c.scope, value, term.Receiver{Name: name, Type: of})
}

func (c *compiler) packed() *types.Type {
	if c.multiple {
		return c.of
	}
	return nil
}

func (c *compiler) compileTuple(value syntax.Expr) (tuple, error) {
	literal, isLiteral := value.(*syntax.Tuple)
	if !isLiteral || c.packed() == nil {
		if marker, ok := value.(*syntax.Marker); ok {
			c.marker = marker
		}
		whole, err := c.compile(value, c.name, c.of)
		return tuple{{whole, c.packed()}}, err
	}
	if len(literal.Elems) != len(c.columns) {
		return nil, cqlerr.Invalid("Expected %d elements in value tuple, but got %d: %s", len(c.columns), len(literal.Elems), literal)
	}
	values := make(tuple, len(c.columns))
	for i, column := range c.columns {
		var err error
		if values[i].Term, err = c.compile(literal.Elems[i], column.Name, column.Type); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (c *compiler) compileOptions(values ...syntax.Expr) error {
	if c.kind = in; len(values) == 1 {
		c.kind = equal
	}
	for _, value := range values {
		option, err := c.compileTuple(value)
		if err != nil {
			return err
		}
		c.options = append(c.options, option)
	}
	return nil
}

// durationHolders names the types that can hold a duration, for the refusal of a range.
var durationHolders = map[types.Kind]string{
	types.KindDuration: "duration columns", types.KindTuple: "tuples containing durations", types.KindUser: "UDTs containing durations",
	types.KindList: "collections containing durations", types.KindSet: "collections containing durations",
	types.KindMap: "collections containing durations", types.KindVector: "vectors containing durations",
}

func (c *compiler) compileEnd() error {
	op := c.relation.Op
	values, err := c.compileTuple(c.relation.Value)
	e := &end{values, op == syntax.LtEq || op == syntax.GtEq}
	if c.kind = between; op == syntax.Gt || op == syntax.GtEq {
		c.low = e
	} else {
		c.high = e
	}
	return err
}

func (c *compiler) compileMember() (err error) {
	m, key := member{test: hasValue}, c.relation.Key
	switch {
	case c.relation.Op == syntax.ContainsKey:
		m.test, key = hasKey, c.relation.Value
	case key != nil:
		m.test = hasEntry
	}
	if key != nil {
		m.key, err = c.compile(key, "key("+c.name+")", c.of.Elems[0])
	}
	if err == nil && m.test != hasKey {
		m.value, err = c.compile(c.relation.Value, "value("+c.name+")", c.of.Elems[len(c.of.Elems)-1])
	}
	c.kind, c.members = contains, []member{m}
	return err
}

// merge adds to r another restriction that shares a column with it.
func (r *restriction) merge(other *restriction) error {
	name := names(r.columns, ", ")
	switch {
	case r.kind == equal:
		return cqlerr.Invalid("%s cannot be restricted by more than one relation if it includes an Equal", name)
	case r.kind == in:
		return cqlerr.Invalid("%s cannot be restricted by more than one relation if it includes a IN", name)
	case r.kind == contains && other.kind == contains:
		r.members = append(r.members, other.members...)
		return nil
	case r.kind == contains:
		return cqlerr.Invalid("Collection column %s can only be restricted by CONTAINS, CONTAINS KEY, or map-entry equality", name)
	case other.kind != between:
		return cqlerr.Invalid(`Column "%s" cannot be restricted by both an equality and an inequality relation`, name)
	case r.first() != other.first():
		later := r.first()
		if other.first().Position > later.Position {
			later = other.first()
		}
		return cqlerr.Invalid(`Column "%s" cannot be restricted by two inequalities not starting with the same column`, later.Name)
	case r.low != nil && other.low != nil:
		return cqlerr.Invalid("More than one restriction was found for the start bound on %s", r.first().Name)
	case r.high != nil && other.high != nil:
		return cqlerr.Invalid("More than one restriction was found for the end bound on %s", r.first().Name)
	}
	r.low, r.high, r.multiple = cmp.Or(r.low, other.low), cmp.Or(r.high, other.high), r.multiple || other.multiple
	r.marker = cmp.Or(other.marker, r.marker)
	if len(other.columns) > len(r.columns) {
		r.columns = other.columns
	}
	return nil
}
