package tables

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/traffic"
)

// sqlLanguage is the language of a fix that is not in CQL.
const sqlLanguage = "sql"

// quoter writes a name as one of the two languages must have it.
type quoter func(name string) string

func cqlName(name string) string { return syntax.Quote(name) }

func sqlName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (quote quoter) in(keyspace, name string) string {
	if keyspace == unnamedKeyspace {
		return quote(name)
	}
	return quote(keyspace) + "." + quote(name)
}

func (quote quoter) list(columns []*schema.Column, more ...string) string {
	var names []string
	for _, column := range columns {
		names = append(names, quote(column.Name))
	}
	return strings.Join(append(names, more...), ", ")
}

// ordered lists columns with their directions.
func (quote quoter) ordered(columns []*schema.Column) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		if names[i] = quote(column.Name) + " ASC"; column.Descending {
			names[i] = quote(column.Name) + " DESC"
		}
	}
	return strings.Join(names, ", ")
}

var cql, sql quoter = cqlName, sqlName

// comment makes lines that both languages pass over, whatever names they have in them.
func comment(lines ...string) (text string) {
	for _, line := range lines {
		text += "-- " + advisor.Printable(line) + "\n"
	}
	return text
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return advisor.Count(n) + " " + noun
}

// freshName makes a name that is not taken out of some words. It is one that both languages allow.
func freshName(taken func(string) bool, words ...string) string {
	const maxBytes = 44
	base := strings.Map(func(r rune) rune {
		if r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' {
			return r
		}
		return -1
	}, strings.ToLower(strings.Join(words, "_")))
	base = base[:min(len(base), maxBytes)]
	name := base
	for n := 2; taken(name); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

func (d design) hasTable(name string) bool { return d.keyspace.Tables[name] != nil }

func (d design) hasColumn(name string) bool {
	return slices.ContainsFunc(d.Columns, func(c *schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

func (d design) hasIndex(name string) bool {
	_, index := d.keyspace.FindIndex(name)
	return index != nil || slices.ContainsFunc(d.Indexes, func(x *schema.Index) bool { return strings.EqualFold(x.Name, name) })
}

var useText = [...]string{
	traffic.Equal: "%s = ?", traffic.Among: "%s IN (?)", traffic.Above: "%s > ?", traffic.Below: "%s < ?", traffic.Between: "%s > ? AND %[1]s < ?",
	traffic.HasValue: "%s CONTAINS ?", traffic.HasKey: "%s CONTAINS KEY ?", traffic.HasEntry: "%s[?] = ?",
	traffic.Ascending: "%s ASC", traffic.Descending: "%s DESC",
}

// queryText writes a shape as a query of the table of that name.
func (d design) queryText(s *traffic.Shape, from string) string {
	quote := cql
	if s.SQL {
		quote = sql
	}
	var tests, order []string
	for _, t := range s.Terms() {
		if text := fmt.Sprintf(useText[t.Use], quote(d.ColumnByID(t.Column).Name)); t.Use < traffic.Ascending {
			tests = append(tests, text)
		} else {
			order = append(order, text)
		}
	}
	text := "SELECT * FROM " + quote.in(d.Keyspace, from)
	if tests != nil {
		text += " WHERE " + strings.Join(tests, " AND ")
	}
	if order != nil {
		text += " ORDER BY " + strings.Join(order, ", ")
	}
	return advisor.Printable(text)
}
