//go:build compat

package compat

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// sqlKind is a column of the tables that random queries read, and the values that it and the queries have.
type sqlKind struct {
	name, declared string
	values         []string
}

var (
	sqlSmall  = sqlKind{"a", "INT", []string{"-2", "0", "1", "1", "2", "3", "10"}}
	sqlLarge  = sqlKind{"b", "BIGINT", []string{"-1", "0", "2", "3", "10", "4000000000", "9007199254740992", "9007199254740993"}}
	sqlDouble = sqlKind{"f", "DOUBLE", []string{"-1.5e0", "0e0", "0.25e0", "1e0", "2e0", "2.5e0", "1e10"}}
	sqlText   = sqlKind{"s", "VARCHAR(20)", []string{"''", "'a'", "'A'", "'ab'", "'a '", "'b_c'", "'é'", "'日本'", "'1'", "'10'", "'2.5'", "'3x'"}}
	sqlTime   = sqlKind{"d", "DATETIME(3)", []string{"'1999-12-31 23:59:59.999'", "'2024-02-29 00:00:00'", "'2024-02-29 12:30:00'", "'2024-03-01 00:00:00.500'"}}
	sqlKinds  = []sqlKind{sqlSmall, sqlLarge, sqlDouble, sqlText, sqlTime}
)

// sqlRandom writes queries on the tables {t} and {u}, which have _id and a column of each kind.
type sqlRandom struct {
	*rand.Rand
	// aliases are the tables that an expression may name.
	aliases []string
	depth   int
}

func (g *sqlRandom) of(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *sqlRandom) kind() sqlKind { return sqlKinds[g.IntN(len(sqlKinds))] }

// partner returns a kind to compare another with: usually the same one.
func (g *sqlRandom) partner(k sqlKind) sqlKind {
	if k.name == sqlTime.name || g.IntN(4) > 0 {
		return k
	}
	return sqlKinds[g.IntN(len(sqlKinds)-1)]
}

func (g *sqlRandom) column(k sqlKind) string {
	if k.name == sqlSmall.name && g.IntN(4) == 0 {
		return g.of(g.aliases...) + "._id"
	}
	return g.of(g.aliases...) + "." + k.name
}

func (g *sqlRandom) literal(k sqlKind) string {
	switch n := g.IntN(20); {
	case n == 0:
		return "NULL"
	case n < 4 && k.name == sqlTime.name:
		return g.of("'2024-02-29'", "'2024-03-01'", "DATE '2024-02-29'", "'2024-02-29 12:30:00.0004'")
	case n < 4 && k.name != sqlText.name:
		return g.of("0.25", "1.0", "1.5", "2.50", "-0.5", "3000000000", "TRUE")
	}
	return g.of(k.values...)
}

func (g *sqlRandom) value(k sqlKind) string {
	c := g.column(k)
	switch n := g.IntN(24); {
	case n == 0 && k.name == sqlTime.name: // of which MySQL's NULLIF makes a string
		return fmt.Sprintf("COALESCE(%s, %s)", c, g.column(k))
	case n == 0:
		return fmt.Sprintf("%s(%s, %s)", g.of("COALESCE", "IFNULL", "NULLIF"), c, g.column(k))
	case n == 1 && g.depth < 2:
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", g.condition(), c, g.column(k))
	case n > 4:
		return c
	case k.name == sqlText.name:
		return fmt.Sprintf(g.of("UPPER(%s)", "CONCAT(%s, '0')", "LEFT(%s, 1)", "SUBSTRING(%s, 2)", "TRIM(%s)"), c)
	case k.name == sqlTime.name:
		return fmt.Sprintf(g.of("DATE(%s)", "(%s + INTERVAL 1 DAY)"), c)
	case k.name == sqlSmall.name && n == 4:
		return g.of("CHAR_LENGTH("+g.column(sqlText)+")", "MONTH("+g.column(sqlTime)+")", "("+c+" DIV 2)", "("+c+" % 3)", "("+c+" / 4)")
	}
	return fmt.Sprintf(g.of("(%s + 1)", "(%s * 2)", "(-%s)", "ABS(%s)"), c)
}

func (g *sqlRandom) comparison() string {
	return g.of("=", "=", "=", "<", "<=", ">", ">=", "<>", "<=>")
}

func (g *sqlRandom) list(count int, item func() string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ", ")
}

func (g *sqlRandom) condition() string {
	g.depth++
	defer func() { g.depth-- }()
	k, not := g.kind(), g.of("", "", "NOT ")
	other := g.partner(k)
	switch n := g.IntN(22); {
	case n < 6 && g.depth < 3:
		return fmt.Sprintf("(%s %s %s)", g.condition(), g.of("AND", "AND", "OR"), g.condition())
	case n == 6 && g.depth < 3:
		return "(NOT " + g.condition() + ")"
	case n == 7:
		return fmt.Sprintf("%s IS %sNULL", g.value(k), not)
	case n == 8 || n == 9:
		return fmt.Sprintf("%s %sIN (%s)", g.value(k), not, g.list(1+g.IntN(4), func() string { return g.literal(other) }))
	case n == 10:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", g.value(k), not, g.literal(other), g.literal(other))
	case n == 11:
		return fmt.Sprintf("%s %sLIKE %s", g.value(sqlText), not, g.of("'a%'", "'%b%'", "'_'", `'b\_%'`, "'1_'", "'日%'", "'%'", "'a'", "'%0'"))
	case n == 12:
		return fmt.Sprintf("%s %s %s", g.value(k), g.comparison(), g.value(other))
	case n == 13 && g.depth < 2:
		inner := &sqlRandom{g.Rand, []string{"q"}, 1}
		switch g.IntN(3) {
		case 0:
			return fmt.Sprintf("%s %sIN (SELECT %s FROM {u} q WHERE %s)", g.value(k), not, inner.value(other), inner.condition())
		case 1:
			return fmt.Sprintf("%sEXISTS (SELECT 1 FROM {u} q WHERE %s = %s AND %s)", not, inner.column(other), g.column(k), inner.condition())
		}
		return fmt.Sprintf("%s %s (SELECT MAX(%s) FROM {u} q WHERE %s)", g.value(k), g.comparison(), inner.column(other), inner.condition())
	case n == 14:
		return fmt.Sprintf("%s %s %s", g.literal(other), g.comparison(), g.value(k))
	}
	return fmt.Sprintf("%s %s %s", g.value(k), g.comparison(), g.literal(other))
}

func (g *sqlRandom) from() string {
	from := " FROM {t} x"
	g.aliases = []string{"x"}
	for _, alias := range []string{"y", "z", "w"} {
		if g.IntN(3) > min(len(g.aliases)-1, 1) {
			break
		}
		k := g.kind()
		on := g.column(k) + " " + g.of("=", "=", "=", "=", "=", "=", g.comparison()) + " " + (&sqlRandom{Rand: g.Rand, aliases: []string{alias}}).column(g.partner(k))
		if g.aliases, g.depth = append(g.aliases, alias), 1; g.IntN(3) == 0 {
			on += " AND " + g.condition()
		}
		from, g.depth = from+fmt.Sprintf(" %s %s %s ON %s", g.of("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN"), g.of("{u}", "{u}", "{t}"), alias, on), 0
	}
	if g.IntN(6) > 0 {
		from += " WHERE " + g.condition()
	}
	return from
}

func (g *sqlRandom) aggregate() string {
	switch g.IntN(5) {
	case 0:
		return "COUNT(*)"
	case 1:
		return fmt.Sprintf("COUNT(%s%s)", g.of("", "DISTINCT "), g.value(g.kind()))
	case 2:
		return fmt.Sprintf("%s(%s)", g.of("SUM", "AVG"), g.value(sqlKinds[g.IntN(3)]))
	}
	return fmt.Sprintf("%s(%s)", g.of("MIN", "MAX"), g.value(g.kind()))
}

func (g *sqlRandom) window() string {
	over := fmt.Sprintf(" OVER (%sORDER BY %s%s%s)", g.of("", "PARTITION BY "+g.column(g.kind())+" "), g.column(g.kind()), g.of("", " DESC"),
		g.of("", "", ", x._id", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"))
	return g.of("RANK()", "DENSE_RANK()", "COUNT(*)", "SUM("+g.column(sqlSmall)+")", g.of("MIN(", "MAX(")+g.column(g.kind())+")") + over
}

// query reports whether the order of the rows is settled.
func (g *sqlRandom) query() (query string, ordered bool) {
	from, distinct := g.from(), ""
	var selected []string
	switch g.IntN(16) {
	case 0:
		g.aliases = []string{"x"}
		k := g.kind()
		return fmt.Sprintf("SELECT x._id, %s FROM {t} x WHERE %s ORDER BY %s%s, x._id LIMIT 6", g.value(k), g.condition(), g.value(g.kind()), g.of("", " DESC")), true
	case 1:
		k := g.kind()
		first := "SELECT " + g.value(k) + " AS v" + from
		from = g.from()
		return fmt.Sprintf("%s %s SELECT %s%s ORDER BY v", first, g.of("UNION", "UNION ALL", "INTERSECT", "EXCEPT"), g.value(k), from), true
	case 2:
		k, other := g.kind(), g.kind()
		inner := fmt.Sprintf("(SELECT %s AS v, MAX(%s) AS w, COUNT(*) AS n%s GROUP BY v)", g.column(k), g.value(other), from)
		where := fmt.Sprintf(" WHERE v %s %s OR w %s %s", g.comparison(), g.literal(k), g.comparison(), g.literal(other))
		return g.of("SELECT v, w, n FROM "+inner+" r", "WITH r AS "+inner+" SELECT w, n FROM r") + g.of("", where), false
	case 3:
		return "SELECT x._id, " + g.window() + from, false
	}
	switch g.IntN(5) {
	case 0, 1:
		for range g.IntN(3) {
			selected = append(selected, g.column(g.kind()))
		}
		if selected = slices.Compact(selected); len(selected) > 0 {
			from += " GROUP BY " + strings.Join(selected, ", ")
		}
		if selected = append(selected, g.aggregate(), g.aggregate()); g.IntN(4) == 0 {
			from += " HAVING COUNT(*) > 1"
		}
	case 2:
		distinct = "DISTINCT "
		fallthrough
	default:
		for range 1 + g.IntN(3) {
			selected = append(selected, g.value(g.kind()))
		}
		if g.IntN(8) == 0 {
			g.depth = 1
			selected, g.depth = append(selected, "("+g.condition()+")"), 0
		}
	}
	query = "SELECT " + distinct + strings.Join(selected, ", ") + from
	if g.IntN(2) == 0 {
		return query, false
	}
	// Sorting by every column leaves no choice but among equal rows.
	place := 0
	query += " ORDER BY " + g.list(len(selected), func() string {
		place++
		return fmt.Sprint(place, g.of("", "", " DESC"))
	})
	return query + g.of("", " LIMIT 1", " LIMIT 5", " LIMIT 3 OFFSET 2"), true
}
