//go:build compat

package compat

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// unstableName matches what Cassandra names unpredictably: toJson after whichever spelling it first met for the
// type, and a user type's literal with its fields in the order of a hash table.
var unstableName = regexp.MustCompile(`(?i)json\(|\[.*\{f0`)

// read makes a SELECT of the table or of a view.
func (r *cqlRandom) read(t *cqlTable) cqlRequest {
	request := r.request(func() string { return r.selectText(t) })
	request.pageSize = pick(r, []int32{0, 0, 1, 2, 3, 7, 5000})
	return request
}

func (r *cqlRandom) selectText(t *cqlTable) string {
	relations, byKey, filters := r.restrictions(t)
	distinct, grouped := r.chance(6), r.chance(12)
	aggregated := grouped && r.chance(75) || r.chance(8)

	text, columns := "SELECT ", t.all()
	if r.chance(8) {
		text += "JSON "
	}
	switch {
	case distinct:
		text += "DISTINCT " + columnNames(append(some(r, t.static, r.IntN(3)), t.partition...))
		if aggregated = aggregated && r.chance(50); aggregated {
			text += ", count(*)"
		}
		if r.chance(85) {
			relations = slices.DeleteFunc(relations, func(s string) bool { return strings.IndexAny(s, `cv("`) == 0 })
		}
	case !aggregated && r.chance(35):
		text += "*"
	default:
		text += joined(some(r, columns, 1+r.IntN(4)), func(c *cqlColumn) string {
			item := r.selector(t, c)
			if aggregated && r.chance(70) {
				item = r.aggregate(c)
			}
			if r.chance(8) || unstableName.MatchString(item) {
				item += " AS " + r.oneOf("x", `"Y"`, "c0")
			}
			return item
		})
	}
	text += " FROM " + t.name + r.where(t, relations)

	if grouped {
		text += " GROUP BY " + r.groupBy(t, byKey)
	}
	if len(t.clustering) > 0 && (byKey && r.chance(35) || r.chance(1)) {
		reverse, end := r.chance(70), 1+r.IntN(len(t.clustering))
		text += " ORDER BY " + joined(t.clustering[r.IntN(end)*r.IntN(2):end], func(c *cqlColumn) string {
			return c.name + direction(c.descending != reverse != r.chance(3))
		})
	}
	if r.chance(12) {
		text += " PER PARTITION LIMIT " + r.put(cqlInt(1+r.IntN(3)))
	}
	if r.chance(25) {
		text += " LIMIT " + r.put(cqlInt(pick(r, []int{1, 1, 2, 2, 3, 3, 4, 5, 7, 10, 100, 0})))
	}
	if filters && r.chance(75) || r.chance(5) {
		text += " ALLOW FILTERING"
	}
	return text
}

// restrictions returns the relations of a SELECT, and whether they name partitions and are likely to need filtering.
func (r *cqlRandom) restrictions(t *cqlTable) (relations []string, byKey, filters bool) {
	switch n := r.IntN(100); {
	case n < 50:
		relations, byKey = r.exactly(t.partition, 25), true
	case n < 60:
		relations = r.tokenRange(t)
	case n < 67:
		relations, filters = []string{r.relation(pick(r, t.partition))}, true
	}
	if byKey && r.chance(60) || r.chance(15) {
		relations, filters = append(relations, r.rowRange(t.clustering)...), filters || !byKey
	}
	if len(t.indexed) > 0 && r.chance(45) {
		for _, c := range some(r, t.indexed, pick(r, []int{1, 1, 1, 2})) {
			relations = append(relations, r.relation(c))
		}
		return relations, byKey, filters || r.chance(50)
	}
	if others := slices.Concat(t.clustering, t.nonKey(), t.nonKey()); len(others) > 0 && r.chance(30) {
		for _, c := range some(r, others, pick(r, []int{1, 1, 1, 2})) {
			relations, filters = append(relations, r.relation(c)), true
		}
	}
	return relations, byKey, filters
}

func (r *cqlRandom) tokenRange(t *cqlTable) (relations []string) {
	ops := some(r, []string{r.oneOf(">", ">="), r.oneOf("<", "<=")}, 1+r.IntN(2))
	if r.chance(15) {
		ops = []string{"="}
	}
	for _, op := range ops {
		token := "token(" + joined(t.partition, func(c *cqlColumn) string { return r.value(c.cqlType) }) + ")"
		if r.chance(40) {
			token = r.put(cqlBigint(pick(r, []int64{0, math.MinInt64, math.MaxInt64, int64(r.Uint64()), int64(r.Uint64())})))
		}
		relations = append(relations, "token("+columnNames(t.partition)+") "+op+" "+token)
	}
	if r.chance(10) {
		relations = append(relations, r.exactly(t.partition, 70)...)
	}
	return relations
}

// hidesCollection reports whether Cassandra fails to see that a column is a collection. It then refuses CONTAINS and
// the functions on collections, which Stele allows.
func (c *cqlColumn) hidesCollection() bool { return c.descending && c.isCollection() }

// relation returns any relation on one column.
func (r *cqlRandom) relation(c *cqlColumn) string {
	switch {
	case c.isCollection() && !c.hidesCollection() && (c.multiCell && r.chance(97) || r.chance(40)):
		return r.membership(c, true)
	case r.chance(55):
		return c.name + " = " + r.value(c.cqlType)
	case r.chance(20):
		return r.in(c)
	case r.chance(4):
		return c.name + r.oneOf(" IS NOT NULL", " LIKE 'a%'", " CONTAINS 1", " != "+pick(r, c.values).literal)
	}
	return c.name + r.oneOf(" < ", " <= ", " > ", " >= ") + r.value(c.cqlType)
}

func (r *cqlRandom) membership(c *cqlColumn, entries bool) string {
	switch isMap := c.is("map") || r.chance(2); {
	case isMap && r.chance(33):
		return c.name + " CONTAINS KEY " + r.value(c.elems[0])
	case isMap && entries && r.chance(50):
		return c.name + "[" + r.value(c.elems[0]) + "] = " + r.value(c.last())
	}
	return c.name + " CONTAINS " + r.value(c.last())
}

func (r *cqlRandom) groupBy(t *cqlTable, byKey bool) string {
	columns := t.key()[:len(t.partition)+r.IntN(len(t.clustering)+1)]
	switch {
	case r.chance(5):
		columns = some(r, t.all(), 1+r.IntN(2))
	case byKey && r.chance(30):
		columns = columns[r.IntN(len(columns)):]
	}
	last := columns[len(columns)-1]
	bucket := map[string]string{"timestamp": "floor(%s, 1h)", "timeuuid": "to_date(%s)", "date": "floor(%s, 1mo)", "time": "floor(%s, 1h)"}[last.kind]
	if bucket == "" || r.chance(40) {
		return columnNames(columns)
	}
	return strings.TrimSuffix(columnNames(columns), last.name) + fmt.Sprintf(bucket, last.name)
}

func (r *cqlRandom) aggregate(c *cqlColumn) string {
	switch {
	case r.chance(20):
		return r.oneOf("count(*)", "count(1)")
	case c.isNumber() && r.chance(60) || r.chance(1):
		return r.oneOf("sum(", "avg(") + c.name + ")"
	}
	return r.oneOf("count(", "min(", "max(") + c.name + ")"
}

// cqlFunctions has calls that suit each kind of type.
var cqlFunctions = map[string][]string{
	"list":      {"collection_count(%s)", "collection_min(%s)", "collection_max(%s)", "collection_sum(%s)"},
	"set":       {"collection_count(%s)", "collection_min(%s)", "collection_max(%s)", "collection_avg(%s)"},
	"map":       {"collection_count(%s)", "map_keys(%s)", "map_values(%s)"},
	"timestamp": {"to_date(%s)", "toUnixTimestamp(%s)", "min_timeuuid(%s)", "maxTimeuuid(%s)", "%s + 1d", "%s - 1mo", "floor(%s, 10m)", "CAST(%s AS date)"},
	"timeuuid":  {"to_date(%s)", "toTimestamp(%s)", "to_unix_timestamp(%s)", "CAST(%s AS timestamp)"},
	"date":      {"to_timestamp(%s)", "toUnixTimestamp(%s)", "%s + 2d", "CAST(%s AS timestamp)"},
	"text":      {"%s + 'x'", "mask_inner(%s, 1, 1)", "mask_outer(%s, 1, 0)", "mask_default(%s)"},
	"blob":      {"blobAsInt(%s)", "blob_as_text(%s)"},
}

// selector returns the column, or something that is computed from it.
func (r *cqlRandom) selector(t *cqlTable, c *cqlColumn) string {
	if r.chance(45) {
		return c.name
	}
	part := c.name
	switch {
	case r.chance(40):
	case c.is("set", "map") && r.chance(50):
		part += "[" + r.value(c.elems[0]) + "]"
	case c.is("set", "map"):
		ends := []string{r.value(c.elems[0]), r.value(c.elems[0]), ""}
		part += "[" + strings.Join(some(r, ends, 2), " .. ") + "]"
	case c.is("user"):
		part += fmt.Sprint(".f", r.IntN(len(c.elems)))
	}
	switch isKey := slices.Contains(t.key(), c); {
	case r.chance(35) && (!isKey || r.chance(3)):
		if r.clock == 0 || r.chance(35) {
			return "ttl(" + part + ")"
		}
		return r.oneOf("writetime(", "writetime(", "maxwritetime(") + part + ")"
	case part != c.name:
		return part
	case cqlFunctions[c.kind] != nil && !c.hidesCollection() && r.chance(60):
		return fmt.Sprintf(pick(r, cqlFunctions[c.kind]), c.name)
	case c.isNumber() && r.chance(70):
		return r.arithmetic(t, c)
	case isKey && r.chance(30):
		return "token(" + columnNames(t.partition) + ")"
	case c.elems == nil && r.chance(50):
		return r.oneOf("CAST("+c.name+" AS text)", c.kind+"AsBlob("+c.name+")")
	case r.chance(25):
		return r.oneOf("["+c.name+"]", "("+c.name+", "+pick(r, t.all()).name+")", "("+c.text+")"+r.value(c.cqlType))
	}
	return r.oneOf("toJson(", "to_json(") + c.name + ")"
}

func (r *cqlRandom) arithmetic(t *cqlTable, c *cqlColumn) string {
	numbers := slices.DeleteFunc(t.all(), func(c *cqlColumn) bool { return !c.isNumber() })
	switch r.IntN(4) {
	case 0:
		return "CAST(" + c.name + " AS " + r.oneOf("tinyint", "smallint", "int", "bigint", "varint", "float", "double", "decimal", "ascii") + ")"
	case 1:
		return r.oneOf("-(", "abs(", "round(") + c.name + ")"
	}
	return c.name + r.oneOf(" + ", " - ", " * ", " / ", " % ") + r.oneOf(pick(r, numbers).name, "2", "1.5")
}
