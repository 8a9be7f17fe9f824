//go:build compat

package compat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// placeholder stands for a marker until a statement's parts are in their order.
var placeholder = regexp.MustCompile("\x00[0-9]+\x00")

// request makes one statement, with markers or without.
func (r *cqlRandom) request(text func() string) cqlRequest {
	r.markers, r.bound = r.chance(50), nil
	request := cqlRequest{prepared: r.markers && r.chance(85)}
	request.text = placeholder.ReplaceAllStringFunc(text(), func(found string) string {
		n, _ := strconv.Atoi(strings.Trim(found, "\x00")) // the pattern has only digits
		request.values = append(request.values, r.bound[n])
		return "?"
	})
	return request
}

// put spells a value as a marker or as a literal. Now and then it is null or unset instead.
func (r *cqlRandom) put(v cqlValue) string {
	if r.chance(0.5) {
		v = cqlNull
	}
	if !r.markers || r.chance(20) {
		return v.literal
	}
	if r.chance(0.7) {
		v = cqlUnset
	}
	r.bound = append(r.bound, v)
	return fmt.Sprintf("\x00%d\x00", len(r.bound)-1)
}

// value spells a value of a type, or now and then of another.
func (r *cqlRandom) value(t *cqlType) string {
	if r.chance(0.4) {
		t = r.newType(1, false, false)
	}
	return r.put(pick(r, t.values))
}

func (r *cqlRandom) valueOrNull(t *cqlType) string {
	if r.chance(10) {
		return r.put(cqlNull)
	}
	return r.value(t)
}

// among spells the right side of an IN, whose items come from one.
func (r *cqlRandom) among(one func() cqlValue) string {
	items := make([]cqlValue, pick(r, []int{0, 1, 2, 2, 2, 2, 3, 3, 4}))
	for i := range items {
		items[i] = one()
	}
	if r.markers && r.chance(40) {
		r.bound = append(r.bound, composed("list", items))
		return fmt.Sprintf("\x00%d\x00", len(r.bound)-1)
	}
	return "(" + joined(items, r.put) + ")"
}

func (r *cqlRandom) in(c *cqlColumn) string {
	return c.name + " IN " + r.among(func() cqlValue { return pick(r, c.values) })
}

// exactly restricts each column with an =, or with an IN that often.
func (r *cqlRandom) exactly(columns []*cqlColumn, percentIn float64) (relations []string) {
	for _, c := range columns {
		switch {
		case r.chance(0.7):
		case r.chance(percentIn):
			relations = append(relations, r.in(c))
		default:
			relations = append(relations, c.name+" = "+r.value(c.cqlType))
		}
	}
	return relations
}

// rowRange restricts the clustering columns to some runs of rows.
func (r *cqlRandom) rowRange(clustering []*cqlColumn) []string {
	n := r.IntN(len(clustering) + 1)
	relations, rest := r.exactly(clustering[:n], 20), clustering[n:]
	if len(rest) == 0 {
		return relations
	}
	tupleOf := func(columns []*cqlColumn) cqlValue {
		var parts []cqlValue
		for _, c := range columns {
			parts = append(parts, pick(r, c.values))
		}
		return composed("tuple", parts)
	}
	compare := func(op string, asTuple bool) string {
		columns := rest[:1+r.IntN(len(rest))]
		left := "(" + columnNames(columns) + ") " + op + " "
		switch {
		case !asTuple:
			return rest[0].name + " " + op + " " + r.value(rest[0].cqlType)
		case op == "IN" && r.chance(50):
			return left + r.among(func() cqlValue { return tupleOf(columns) })
		case op == "IN":
			return left + "(" + tupleOf(columns).literal + ", " + tupleOf(columns).literal + ")"
		case r.chance(30):
			return left + r.put(tupleOf(columns))
		}
		return left + "(" + joined(columns, func(c *cqlColumn) string { return r.value(c.cqlType) }) + ")"
	}
	if r.chance(15) {
		return append(relations, compare(r.oneOf("=", "IN"), true))
	}
	for _, op := range []string{r.oneOf(">", ">="), r.oneOf("<", "<=")} {
		if r.chance(60) {
			relations = append(relations, compare(op, r.chance(45)))
		}
	}
	return relations
}

// where spells a clause, and now and then spoils it.
func (r *cqlRandom) where(t *cqlTable, relations []string) string {
	if r.chance(2) {
		relations = append(relations, r.relation(pick(r, t.all())))
	}
	if r.chance(20) {
		relations = some(r, relations, len(relations))
	}
	if len(relations) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(relations, " AND ")
}

func (r *cqlRandom) timestamp() int64 { return r.clock + r.Int64N(12) }

func (r *cqlRandom) using(ttl, timestamp bool) string {
	var parts []string
	if timestamp && r.clock != 0 && r.chance(70) {
		parts = append(parts, "TIMESTAMP "+r.put(cqlBigint(r.timestamp())))
	}
	if ttl && r.chance(25) && (!r.table.counters || r.chance(5)) {
		parts = append(parts, "TTL "+r.put(cqlInt(pick(r, []int{0, 300, 300, 600, 600, 1000, 1000, 5000, 5000, -1}))))
	}
	if parts == nil {
		return ""
	}
	return " USING " + strings.Join(parts, " AND ")
}

// write makes a statement that changes the table, or a batch of them.
func (r *cqlRandom) write() cqlRequest {
	conditional := r.clock == 0 && !r.table.counters && r.chance(40) || r.chance(0.3) && r.table.counters
	kind := r.IntN(2)
	if r.table.counters != r.chance(3) {
		kind = 2
	}
	var request cqlRequest
	switch count := 1 + r.IntN(4); {
	case r.chance(85):
		request = r.request(func() string { return r.modification(conditional, true) })
	case r.chance(50):
		request.batchKind = byte(kind)
		r.inOnePartition(conditional, func() {
			for range count {
				request.batch = append(request.batch, r.request(func() string { return r.modification(conditional && r.chance(60), true) }))
			}
		})
	default:
		request = r.request(func() string {
			using := r.using(r.chance(3), r.chance(40))
			text := "BEGIN " + []string{"", "UNLOGGED ", "COUNTER "}[kind] + "BATCH" + using
			r.inOnePartition(conditional, func() {
				for range count {
					text += " " + r.modification(conditional && r.chance(60), using == "" || r.chance(5)) + ";"
				}
			})
			return text + " APPLY BATCH"
		})
	}
	if r.clock != 0 {
		r.clock += r.Int64N(2)
		request.timestamp = r.timestamp()
	}
	return request
}

// inOnePartition runs build with one value for each column of the partition key, as a batch with conditions needs.
func (r *cqlRandom) inOnePartition(needed bool, build func()) {
	if needed && r.chance(90) || r.chance(40) {
		for _, c := range r.table.partition {
			defer func(all []cqlValue) { c.values = all }(c.values)
			c.values = some(r, c.values, 1)
		}
	}
	build()
}

func (r *cqlRandom) modification(conditional, timestamp bool) string {
	t := r.table
	columns, key := some(r, t.nonKey(), 1+r.IntN(3)), t.key()
	if r.chance(95) && !slices.ContainsFunc(columns, func(c *cqlColumn) bool { return slices.Contains(t.regular, c) }) {
		key = t.partition
	}
	percentIn, condition := 10.0, ""
	if conditional {
		percentIn, condition = 1, r.condition()
	}
	n := r.IntN(100)
	if t.counters && r.deleting {
		n = 80 + n/5
	} else if t.counters {
		n = n * 4 / 5
	}
	switch {
	case n < 45 && (!t.counters || n < 2):
		return r.insert(conditional, timestamp)
	case n < 80:
		return "UPDATE " + t.name + r.using(true, timestamp) + " SET " + joined(columns, r.assignment) + r.where(t, r.exactly(key, percentIn)) + condition
	case n < 88:
		return "DELETE " + joined(columns, r.part) + " FROM " + t.name + r.using(false, timestamp) + r.where(t, r.exactly(key, percentIn)) + condition
	case n < 93 || conditional && n < 99:
		return "DELETE FROM " + t.name + r.using(false, timestamp) + r.where(t, r.exactly(t.key(), percentIn)) + condition
	}
	return "DELETE FROM " + t.name + r.using(false, timestamp) + r.where(t, append(r.exactly(t.partition, percentIn), r.rowRange(t.clustering)...)) + condition
}

func (r *cqlRandom) insert(conditional, timestamp bool) string {
	t := r.table
	columns := append(t.key(), some(r, t.nonKey(), r.IntN(7))...)
	switch {
	case len(t.static) > 0 && r.chance(12):
		columns = slices.Concat(t.partition, some(r, t.static, 1+r.IntN(2)))
	case r.chance(1):
		columns = some(r, columns, len(columns)-1)
	}
	text := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", t.name, columnNames(columns), joined(columns, func(c *cqlColumn) string {
		if slices.Contains(t.key(), c) {
			return r.value(c.cqlType)
		}
		return r.valueOrNull(c.cqlType)
	}))
	if r.chance(6) {
		// A string in JSON is read as the literal that it holds, whatever the column's type.
		object := "{" + joined(columns, func(c *cqlColumn) string {
			return strconv.Quote(c.name) + ": " + strconv.Quote(strings.ReplaceAll(strings.Trim(pick(r, c.values).literal, "'"), "'", `"`))
		}) + "}"
		text = "INSERT INTO " + t.name + " JSON " + r.put(cqlValue{literal: "'" + object + "'", bytes: []byte(object)}) + r.oneOf("", " DEFAULT UNSET")
	}
	if conditional {
		text += " IF NOT EXISTS"
	}
	return text + r.using(true, timestamp)
}

// partOf returns an element or a field of a column, or the column itself, and its type.
func (r *cqlRandom) partOf(c *cqlColumn) (string, *cqlType) {
	switch {
	case !c.multiCell && r.chance(95) || r.chance(40):
	case c.is("list"):
		return c.name + "[" + r.put(cqlInt(r.IntN(3))) + "]", c.last()
	case c.is("map"), c.is("set") && r.chance(30):
		return c.name + "[" + r.value(c.elems[0]) + "]", c.last()
	case c.is("user"):
		i := r.IntN(len(c.elems))
		return fmt.Sprintf("%s.f%d", c.name, i), c.elems[i]
	}
	return c.name, c.cqlType
}

func (r *cqlRandom) part(c *cqlColumn) string {
	text, _ := r.partOf(c)
	return text
}

func (r *cqlRandom) assignment(c *cqlColumn) string {
	computes := c.is("counter") || c.multiCell && c.isCollection() && r.chance(55) || r.clock == 0 && (c.isNumber() || c.is("text", "ascii")) && r.chance(20)
	if computes == r.chance(1) {
		target, t := r.partOf(c)
		return target + " = " + r.valueOrNull(t)
	}
	switch sign := r.oneOf("+", "+", "-"); {
	case c.is("list") && r.chance(30):
		return c.name + " = " + r.value(c.cqlType) + " + " + c.name
	case c.is("map") && sign == "-":
		return c.name + " = " + c.name + " - " + r.put(composed("set", some(r, c.elems[0].values, r.IntN(3))))
	case r.chance(20):
		return c.name + " " + sign + "= " + r.value(c.cqlType)
	default:
		return c.name + " = " + c.name + " " + sign + " " + r.value(c.cqlType)
	}
}

func (r *cqlRandom) condition() string {
	if r.chance(25) {
		return " IF EXISTS"
	}
	var conditions []string
	for _, c := range some(r, r.table.nonKey(), pick(r, []int{1, 1, 1, 2})) {
		target, t := r.partOf(c)
		switch op := r.oneOf("=", "=", "!=", "!=", "<", "<=", ">", ">=", "IN"); {
		case c.isCollection() && r.chance(20):
			conditions = append(conditions, r.membership(c, false))
		case op == "IN":
			conditions = append(conditions, target+" IN "+r.among(func() cqlValue { return pick(r, t.values) }))
		case strings.HasSuffix(op, "=") && r.chance(25):
			conditions = append(conditions, target+" "+op+" "+r.put(cqlNull))
		default:
			conditions = append(conditions, target+" "+op+" "+r.value(t))
		}
	}
	return " IF " + strings.Join(conditions, " AND ")
}
