//go:build compat

package compat

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// hbaseCalls makes random calls on one table. Its few names collide often, and test the order of keys.
type hbaseCalls struct {
	*rand.Rand
	table string
	// HBase keeps a family's delete among the versions of its empty qualifier, and a seek from there
	// can miss it and return what was deleted. So a table has empty qualifiers or such deletes.
	emptyQualifiers bool
}

func (g *hbaseCalls) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *hbaseCalls) some(least, most int, gap string, one func() string) string {
	parts := make([]string, least+g.IntN(most-least+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, gap)
}

func (g *hbaseCalls) row() string {
	return g.pick("r", "r\x00", "r\x00\x01", "ra", "rab", "rb", "s", "sensor-01", "sensor-02", "sensor-0", "t'", "\xff\xff")
}

func (g *hbaseCalls) family() string { return g.pick("a", "a", "a", "ab", "b", "b", "ttl") }
func (g *hbaseCalls) qualifier() string {
	return g.pick(map[bool]string{false: "\x00"}[g.emptyQualifiers], "p", "p\x00", "pq", "q", "qq", "x:y", "\xfe")
}
func (g *hbaseCalls) column() string { return g.family() + ":" + g.qualifier() }
func (g *hbaseCalls) value() string {
	return g.pick("", "1", "12", "2", "Apple", "apples", "pear", "\x00\xff")
}
func (g *hbaseCalls) stamp() int   { return 1 + g.IntN(40) }
func (g *hbaseCalls) flag() string { return g.pick("true", "false") }

func (g *hbaseCalls) selector() string {
	if g.IntN(3) == 0 {
		return g.family()
	}
	return g.column()
}

func (g *hbaseCalls) deleted() string {
	if g.emptyQualifiers {
		return g.column()
	}
	return g.selector()
}

func (g *hbaseCalls) selectors() string {
	return g.some(0, 3*g.IntN(2), " ", func() string { return strconv.Quote(g.selector()) })
}

func (g *hbaseCalls) before() int64 {
	if g.IntN(3) == 0 {
		return int64(g.stamp())
	}
	return 1<<63 - 1
}

func (g *hbaseCalls) mutations() string {
	return g.some(1, 5, " ", func() string {
		if g.IntN(25) == 0 {
			return fmt.Sprintf("{1:true 2:%q}", g.deleted())
		}
		return fmt.Sprintf("{2:%q 3:%q}", g.column(), g.value())
	})
}

func (g *hbaseCalls) step(p *hbasePair) {
	t, row, column, stamp := g.table, g.row(), g.column(), g.stamp()
	path := "/" + t + "/" + percentEncoded(row)
	switch n := g.IntN(100); {
	case n < 15:
		p.play(fmt.Sprintf("mutateRowTs {1:%q 2:%q 3:[%s] 4:%dL}", t, row, g.mutations(), stamp))
	case n < 22:
		batch := func() string { return fmt.Sprintf("{1:%q 2:[%s]}", g.row(), g.mutations()) }
		p.play(fmt.Sprintf("mutateRowsTs {1:%q 2:[%s] 3:%dL}", t, batch()+g.some(0, 1, "", func() string { return ` {1:"z" 2:[{2:"b:z" 3:"z"}]}` }), stamp))
	case n < 27:
		value := g.value()
		p.playREST(fmt.Sprintf("mutateRowTs {1:%q 2:%q 3:[{2:%q 3:%q}] 4:%dL}", t, row, column, value, stamp),
			"PUT", fmt.Sprintf("%s/%s/%d", path, percentEncoded(column), stamp), value)
	case n < 28 && !g.emptyQualifiers:
		p.play(fmt.Sprintf("deleteAllRowTs {1:%q 2:%q 3:%dL}", t, row, stamp/2))
	case n < 29:
		p.play(fmt.Sprintf("deleteAllTs {1:%q 2:%q 3:%q 4:%dL}", t, row, g.deleted(), stamp))
	case n < 30:
		p.playREST(fmt.Sprintf("deleteAllTs {1:%q 2:%q 3:%q 4:%dL}", t, row, column, stamp),
			"DELETE", fmt.Sprintf("%s/%s/%d", path, percentEncoded(column), stamp), "")
	case n < 36:
		p.play(fmt.Sprintf("getVerTs {1:%q 2:%q 3:%q 4:%dL 5:%d}", t, row, g.selector(), g.before(), 1+g.IntN(4)))
	case n < 40:
		p.play(fmt.Sprintf("getRowsWithColumnsTs {1:%q 2:[%q %q] 3:[%s] 4:%dL}", t, row, g.row(), g.selectors(), g.before()))
	case n < 43:
		selector := g.pick(g.selector(), g.selector(), "missing:q")
		p.playREST(fmt.Sprintf("getRowWithColumnsTs {1:%q 2:%q 3:[%q] 4:%dL}", t, row, selector, stamp),
			"GET", fmt.Sprintf("%s/%s/0,%d", path, percentEncoded(selector), stamp), "")
	case n < 50:
		filter := g.soundFilter(false, false)
		p.playREST(fmt.Sprintf("scan %s 100 {1:%q 6:%q}", t, row, filter),
			"GET", fmt.Sprintf("/%s/*?startrow=%s&filter=%s", t, percentEncoded(row), percentEncoded(filter)), "")
	case n < 60:
		p.getREST(g.restRead())
	default:
		p.play(g.scan())
	}
}

// restRead has its keys in base64, since HBase's web server refuses a zero byte in a path.
func (g *hbaseCalls) restRead() (path, accept string) {
	encoded := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	accept = g.pick("application/json", "text/xml", "application/x-protobuf")
	cells := func() string {
		return fmt.Sprintf("%s/%s/%d,%d", encoded(g.row()), g.some(1, 3, ",", func() string { return encoded(g.selector()) }), g.stamp()/4, 10+g.stamp())
	}
	switch versions := 1 + g.IntN(3); g.IntN(4) {
	case 0:
		return fmt.Sprintf("/%s/%s?e=b64&v=%d", g.table, cells(), versions), accept
	case 1:
		return fmt.Sprintf("/%s/%s/%s?e=b64", g.table, encoded(g.row()), encoded(g.column())), "application/octet-stream"
	case 2:
		return fmt.Sprintf("/%s/multiget?e=b64&v=%d&row=%s&row=%s", g.table, versions, cells(), encoded(g.row())), accept
	default:
		return fmt.Sprintf("/%s/%s*?column=%s&maxversions=%d&starttime=%d&endtime=%d&limit=%d%s", g.table, g.pick("", "r", "sensor"),
			g.pick("a", "b", "a:p", "a:p,b", "a:q&column=ab"), versions, g.stamp()/4, 10+g.stamp(), 1+g.IntN(9),
			g.pick("", "&batchsize=2")), accept
	}
}

// soundFilter keeps clear of faults of HBase's, which Stele does not share.
func (g *hbaseCalls) soundFilter(reverse, namesColumns bool) string {
	for {
		filter := g.filter(2)
		has := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(filter) }
		switch {
		case reverse && has(" OR ") && has("Column(Prefix|Range)"): // it takes the seek as going backwards, and drops cells
		case g.emptyQualifiers && has(`Pagination|Dependent|SKIP|WHILE|Single.*false\)`): // it shows filters too many versions of those
		case namesColumns && has(`\bPrefixFilter`): // its region server can fail
		default:
			return filter
		}
	}
}

func (g *hbaseCalls) scan() string {
	reverse, start, stop := g.IntN(3) == 0, g.pick("", "", g.row()), g.pick("", "", g.row())
	if start != "" && stop != "" && start < stop == reverse {
		start, stop = stop, start
	}
	columns := g.selectors()
	scan := fmt.Sprintf("1:%q 2:%q 3:%dL 4:[%s] 9:%t", start, stop, g.before(), columns, reverse)
	if n := g.IntN(10); n < 8 {
		scan += fmt.Sprintf(" 6:%q", g.soundFilter(reverse, strings.Contains(columns, ":")))
	} else if n == 8 {
		scan += fmt.Sprintf(" 7:%d", 1+g.IntN(4))
	}
	return fmt.Sprintf("scan %s %d {%s}", g.table, 1+g.IntN(5), scan)
}

// timed makes a call whose timestamps are the server's.
func (g *hbaseCalls) timed() string {
	head, column := fmt.Sprintf("1:%q 2:%q", g.table, g.pick("r", "s")), g.pick("a:n", "a:p", "ttl:n")
	switch g.IntN(7) {
	case 0:
		return fmt.Sprintf("mutateRow {%s 3:[{2:%q 3:%q}]}", head, column, g.value())
	case 1:
		return fmt.Sprintf("mutateRow {%s 3:[{1:true 2:%q}]}", head, g.pick(column, "a"))
	case 2:
		return fmt.Sprintf("atomicIncrement {%s 3:%q 4:%dL}", head, column, g.IntN(9)-3)
	case 3:
		return fmt.Sprintf(`append {1:{%s 3:["b:p" %q] 4:[%q "+"]}}`, head, column, g.value())
	case 4:
		return fmt.Sprintf("checkAndPut {%s 3:%q 5:%q 6:{2:%[2]q 3:%[4]q}}", head, column, g.pick("", g.value()), g.value())
	}
	return fmt.Sprintf("getRow {%s}", head)
}

func filterString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (g *hbaseCalls) comparison(operand string) string {
	if g.IntN(4) == 0 {
		return g.pick("=", "!=") + ", " + g.pick("'substring:P'", "'substring:a'", "'regexstring:^[ap].'", "'regexstring:\\d$'", "'regexstringnocase:^A'")
	}
	return g.pick("<", "<=", "=", "!=", ">=", ">") + ", " + filterString(g.pick("binary:", "binaryprefix:")+operand)
}

func (g *hbaseCalls) filter(depth int) string {
	switch n := g.IntN(10); {
	case depth > 0 && n < 4:
		return "(" + g.some(2, 3, g.pick(" AND ", " AND ", " OR "), func() string { return g.filter(depth - 1) }) + ")"
	case depth == 2 && n == 4:
		return g.pick("SKIP ", "WHILE ") + g.cellFilter()
	case n < 7:
		return g.rowFilter()
	}
	return g.cellFilter()
}

func (g *hbaseCalls) named() string {
	return filterString(g.family()) + ", " + filterString(g.qualifier())
}

func (g *hbaseCalls) rowFilter() string {
	options := g.pick("", ", "+g.flag()+", "+g.flag())
	return g.pick(
		"PrefixFilter("+filterString(g.pick("r", "ra", "s", "sensor-0", "t'"))+")",
		"RowFilter("+g.comparison(g.row())+")",
		"InclusiveStopFilter("+filterString(g.row())+")",
		fmt.Sprintf("PageFilter(%d)", 1+g.IntN(5)),
		"SingleColumnValueFilter("+g.named()+", "+g.comparison(g.value())+options+")",
		"SingleColumnValueExcludeFilter("+g.named()+", "+g.comparison(g.value())+options+")",
		"DependentColumnFilter("+g.named()+g.pick("", ", "+g.flag(), ", "+g.flag()+", "+g.comparison(g.value()))+")",
	)
}

func (g *hbaseCalls) cellFilter() string {
	return g.pick(
		"KeyOnlyFilter()", "FirstKeyOnlyFilter()",
		"ColumnPrefixFilter("+filterString(g.qualifier())+")",
		"MultipleColumnPrefixFilter("+g.pick("'p', 'x'", "'qq', 'pq'", "'q'")+")",
		fmt.Sprintf("ColumnRangeFilter(%s, %s, %s, %s)", filterString(g.qualifier()), g.flag(), filterString(g.qualifier()), g.flag()),
		fmt.Sprintf("ColumnPaginationFilter(%d, %d)", 1+g.IntN(4), g.IntN(4)),
		"TimestampsFilter("+g.some(1, 8, ", ", func() string { return strconv.Itoa(g.stamp()) })+")",
		"FamilyFilter("+g.comparison(g.family())+")",
		"QualifierFilter("+g.comparison(g.qualifier())+")",
		"ValueFilter("+g.comparison(g.value())+")",
		"ColumnValueFilter("+g.named()+", "+g.comparison(g.value())+")",
	)
}
