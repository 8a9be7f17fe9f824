//go:build compat

package compat

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// cqlValue is a value in both the forms that a statement can have it in.
type cqlValue struct {
	literal string
	bytes   []byte
	unset   bool
}

var (
	cqlNull  = cqlValue{literal: "null"}
	cqlUnset = cqlValue{literal: "unset", unset: true}
)

func cqlInt(n int) cqlValue {
	return cqlValue{literal: fmt.Sprint(n), bytes: appendInt(nil, int32(n))}
}

func cqlBigint(n int64) cqlValue {
	return cqlValue{literal: fmt.Sprint(n), bytes: binary.BigEndian.AppendUint64(nil, uint64(n))}
}

// cqlType is a type with a few of its values, so that random statements often meet the same ones.
type cqlType struct {
	// kind is the name of a native type, or list, set, map, tuple, user or vector.
	kind, text string
	multiCell  bool
	elems      []*cqlType
	values     []cqlValue
}

func (t *cqlType) is(kinds ...string) bool { return slices.Contains(kinds, t.kind) }
func (t *cqlType) isCollection() bool      { return t.is("list", "set", "map") }
func (t *cqlType) last() *cqlType          { return t.elems[len(t.elems)-1] }

func (t *cqlType) isNumber() bool {
	return t.is("tinyint", "smallint", "int", "bigint", "varint", "float", "double", "decimal", "counter")
}

// cqlUserTypes are made once for all rounds. Their fields are f0, f1 and so on, of these native types.
var cqlUserTypes = [][]string{{"int", "text"}, {"timestamp", "double", "blob"}}

type cqlColumn struct {
	name string
	*cqlType
	descending bool
}

type cqlTable struct {
	name                                   string
	partition, clustering, static, regular []*cqlColumn
	counters                               bool
	// indexed has a column for each index.
	indexed []*cqlColumn
}

func (t *cqlTable) key() []*cqlColumn    { return slices.Concat(t.partition, t.clustering) }
func (t *cqlTable) nonKey() []*cqlColumn { return slices.Concat(t.static, t.regular) }
func (t *cqlTable) all() []*cqlColumn    { return slices.Concat(t.key(), t.nonKey()) }

// cqlRandom makes the schema and the statements of one round.
type cqlRandom struct {
	*rand.Rand
	// natives has every native type, with all its values.
	natives []*cqlType
	// serialize returns the bytes that Cassandra makes of a literal.
	serialize func(typeText, literal string) []byte
	table     *cqlTable
	// clock is the timestamp that writes are scattered about. If it is zero, the servers choose
	// timestamps, and conditions are used.
	clock int64
	// deleting means that a table of counters is past its increments. What an increment does after a delete is undefined.
	deleting bool

	// bound has the values of the statement under way, if it has markers.
	bound   []cqlValue
	markers bool
}

func (r *cqlRandom) chance(percent float64) bool { return r.Float64()*100 < percent }

func pick[T any](r *cqlRandom, from []T) T { return from[r.IntN(len(from))] }

func (r *cqlRandom) oneOf(words ...string) string { return pick(r, words) }

// some returns up to n of a list, in any order.
func some[T any](r *cqlRandom, from []T, n int) []T {
	from = slices.Clone(from)
	r.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:min(n, len(from))]
}

func joined[T any](list []T, text func(T) string) string {
	parts := make([]string, len(list))
	for i, item := range list {
		parts[i] = text(item)
	}
	return strings.Join(parts, ", ")
}

func columnNames(columns []*cqlColumn) string {
	return joined(columns, func(c *cqlColumn) string { return c.name })
}

func (r *cqlRandom) native(name string) *cqlType {
	t := *r.natives[slices.IndexFunc(r.natives, func(t *cqlType) bool { return t.kind == name })]
	t.values = some(r, t.values, 3+r.IntN(2))
	return &t
}

// newType returns a type nested up to depth. One that is ordered may be in a key.
func (r *cqlRandom) newType(depth int, frozen, ordered bool) *cqlType {
	if depth == 0 || r.chance(50) {
		name := pick(r, r.natives).kind
		if r.chance(25) || ordered && name == "duration" {
			name = r.oneOf("int", "text")
		}
		return r.native(name)
	}
	t := &cqlType{kind: r.oneOf("list", "list", "set", "set", "map", "map", "map", "tuple", "user", "user", "vector")}
	inner := func(ordered bool) *cqlType { return r.newType(r.IntN(depth), true, ordered) }
	switch t.kind {
	case "list", "set":
		t.elems = []*cqlType{inner(ordered || t.is("set"))}
	case "map", "tuple":
		t.elems = []*cqlType{inner(ordered || t.is("map")), inner(ordered)}
	case "vector":
		t.elems, t.text = []*cqlType{r.native("float")}, "vector<float, 2>"
	case "user":
		n := r.IntN(len(cqlUserTypes))
		t.text = fmt.Sprint("u", n)
		for _, name := range cqlUserTypes[n] {
			t.elems = append(t.elems, r.native(name))
		}
	}
	if t.text == "" {
		t.text = t.kind + "<" + joined(t.elems, func(e *cqlType) string { return e.text }) + ">"
	}
	if t.multiCell = !t.is("tuple", "vector"); t.multiCell && (frozen || r.chance(25)) {
		t.multiCell, t.text = false, "frozen<"+t.text+">"
	}
	for range 4 {
		v := r.compose(t)
		if frozen { // in some keys and inner values, Cassandra keeps a set or map as it is bound, even out of order
			v.bytes = r.serialize(t.text, v.literal)
		}
		t.values = append(t.values, v)
	}
	return t
}

// compose makes a value of a type that holds others. Sets and maps come unsorted, and sets with repeats.
func (r *cqlRandom) compose(t *cqlType) cqlValue {
	count := map[string]int{"list": r.IntN(4), "set": r.IntN(4), "map": 2 * r.IntN(4), "vector": 2, "tuple": len(t.elems), "user": len(t.elems)}[t.kind]
	parts := make([]cqlValue, count)
	for i := range parts {
		if parts[i] = pick(r, t.elems[i%len(t.elems)].values); t.is("tuple", "user") && r.chance(15) {
			parts[i] = cqlNull
		}
	}
	if t.is("map") { // Cassandra keeps any one value of a key that a literal repeats
		keys := some(r, t.elems[0].values, count/2)
		if t.elems[0].elems != nil {
			keys = keys[:min(1, len(keys))] // two of these may be spellings of one value
		}
		parts = parts[:2*len(keys)]
		for i, key := range keys {
			parts[2*i] = key
		}
	}
	return composed(t.kind, parts)
}

func composed(kind string, parts []cqlValue) cqlValue {
	brackets, count := "{}", len(parts)
	switch kind {
	case "list", "vector":
		brackets = "[]"
	case "tuple":
		brackets = "()"
	case "map":
		count /= 2
	}
	v := cqlValue{literal: brackets[:1]}
	if kind == "list" || kind == "set" || kind == "map" {
		v.bytes = appendInt(nil, int32(count))
	}
	for i, part := range parts {
		switch {
		case kind == "map" && i%2 == 1:
			v.literal += ": "
		case i > 0:
			v.literal += ", "
		}
		if kind == "user" {
			v.literal += fmt.Sprintf("f%d: ", i)
		}
		if v.literal += part.literal; kind == "vector" {
			v.bytes = append(v.bytes, part.bytes...)
		} else {
			v.bytes = appendLongBytes(v.bytes, part.bytes)
		}
	}
	v.literal += brackets[1:]
	return v
}

func (r *cqlRandom) newColumn(name string, inKey bool) *cqlColumn {
	switch {
	case inKey:
		c := &cqlColumn{name: name, cqlType: r.newType(2*r.IntN(2), true, true)}
		c.values = c.values[:min(3, len(c.values))]
		return c
	case r.table.counters:
		return &cqlColumn{name: name, cqlType: &cqlType{kind: "counter", text: "counter", values: []cqlValue{cqlBigint(0), cqlBigint(1), cqlBigint(-3), cqlBigint(1 << 40)}}}
	}
	return &cqlColumn{name: name, cqlType: r.newType(2, false, false)}
}

// createTable makes the round's table.
func (r *cqlRandom) createTable(name string) string {
	t := &cqlTable{name: name, counters: r.chance(6)}
	r.table = t
	columns := func(prefix string, n int, inKey bool) (list []*cqlColumn) {
		for i := range n {
			list = append(list, r.newColumn(fmt.Sprint(prefix, i), inKey))
		}
		return list
	}
	t.partition, t.clustering = columns("p", pick(r, []int{1, 1, 2}), true), columns("c", pick(r, []int{0, 1, 1, 2, 2, 2, 3, 3}), true)
	if len(t.clustering) > 0 && r.chance(50) {
		t.static = columns("s", 1+r.IntN(2), false)
	}
	if t.regular = columns("v", 2+r.IntN(4), false); r.chance(30) {
		t.regular[0].name = `"Odd name"`
	}
	for _, c := range t.clustering {
		c.descending = r.chance(35)
	}
	definitions := joined(t.all(), func(c *cqlColumn) string {
		if slices.Contains(t.static, c) {
			return c.name + " " + c.text + " STATIC"
		}
		return c.name + " " + c.text
	})
	return fmt.Sprintf("CREATE TABLE %s (%s, %s) WITH comment = 'random'%s", name, definitions, t.primaryKey(), t.order())
}

func (t *cqlTable) primaryKey() string {
	return "PRIMARY KEY (" + strings.TrimSuffix("("+columnNames(t.partition)+"), "+columnNames(t.clustering), ", ") + ")"
}

func (t *cqlTable) order() string {
	if len(t.clustering) == 0 {
		return ""
	}
	return " AND CLUSTERING ORDER BY (" + joined(t.clustering, func(c *cqlColumn) string { return c.name + direction(c.descending) }) + ")"
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return " ASC"
}

// createIndex returns a statement that is not always valid, and the column that it indexes.
func (r *cqlRandom) createIndex(name string, storageAttached bool) (string, *cqlColumn) {
	c := pick(r, slices.Concat(r.table.all(), r.table.regular))
	target := c.name
	switch {
	case c.is("map") && c.multiCell:
		target = r.oneOf("KEYS", "VALUES", "ENTRIES") + "(" + c.name + ")"
	case c.isCollection() && !c.multiCell:
		target = "FULL(" + c.name + ")"
	}
	text := fmt.Sprintf("CREATE INDEX %s ON %s (%s)", name, r.table.name, target)
	if storageAttached {
		text += " USING 'sai'"
	}
	return text, c
}

// createView returns a statement that is not always valid, and the view that it defines.
func (r *cqlRandom) createView(name string) (string, *cqlTable) {
	base, view := r.table, &cqlTable{name: name}
	key, extra := base.key(), pick(r, base.regular)
	if r.chance(75) && (!extra.multiCell || r.chance(10)) {
		key = append(key, extra)
	}
	var where []string
	for i, c := range some(r, key, len(key)) {
		own := *c
		if own.descending = r.chance(30); i == 0 || i == 1 && r.chance(25) {
			view.partition = append(view.partition, &own)
		} else {
			view.clustering = append(view.clustering, &own)
		}
		if c != extra && r.chance(10) {
			where = append(where, c.name+r.oneOf(" = ", " > ", " <= ")+pick(r, c.values).literal)
		} else {
			where = append(where, c.name+" IS NOT NULL")
		}
	}
	selected := "*"
	if view.regular = slices.DeleteFunc(slices.Clone(base.regular), func(c *cqlColumn) bool { return slices.Contains(key, c) }); len(base.static) > 0 || r.chance(30) {
		view.regular = some(r, view.regular, r.IntN(4))
		selected = columnNames(view.all())
	}
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS SELECT %s FROM %s WHERE %s %s WITH comment = 'random'%s",
		name, selected, base.name, strings.Join(where, " AND "), view.primaryKey(), view.order()), view
}
