package tables

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/traffic"
	"github.com/steledb/stele/internal/model/table/types"
)

var ranges = []traffic.Use{traffic.Above, traffic.Below, traffic.Between}

// columns returns those that a shape uses in any of some ways, each once. One that it sorts by has that direction.
func (d design) columns(s *traffic.Shape, uses ...traffic.Use) (columns []*schema.Column) {
	for _, t := range s.Terms() {
		column := d.Base().ColumnByID(t.Column)
		if t.Use >= traffic.Ascending {
			column = directed(column, t.Use == traffic.Descending)
		}
		if slices.Contains(uses, t.Use) && !has(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func directed(column *schema.Column, descending bool) *schema.Column {
	own := *column
	own.Descending = descending
	return &own
}

func has(columns []*schema.Column, column *schema.Column) bool {
	return slices.ContainsFunc(columns, func(c *schema.Column) bool { return c.ID == column.ID })
}

func without(columns, others []*schema.Column) []*schema.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *schema.Column) bool { return has(others, c) })
}

// fitsKey reports whether a column can be in a view's key.
func fitsKey(c *schema.Column) bool {
	return c.Kind != schema.Static && !c.Type.MultiCell() && !c.Type.HasDuration() && c.Type != types.Counter
}

// aidFor writes the view that answers a CQL query from one run of rows. Where no view can, it writes an index.
func (d design) aidFor(s *traffic.Shape, seen variety) string {
	partition, clustering := d.viewKey(s, seen)
	key := slices.Concat(partition, clustering)
	isStatic := func(t traffic.Term) bool { return d.ColumnByID(t.Column).Kind == schema.Static }
	if len(partition) == 0 || d.HasCounters() || slices.ContainsFunc(s.Terms(), isStatic) || sameKey(d.Table, partition, clustering) {
		return d.cqlIndexFor(s)
	}
	words := []string{"by"}
	for _, column := range partition {
		words = append(words, column.Name)
	}
	name, statement := d.view(partition, clustering, words...)
	query := d.queryText(s, name)
	// What the key does not settle is still filtered.
	settled := len(partition)
	for settled < len(key) && has(d.columns(s, traffic.Equal, traffic.Among), key[settled]) {
		settled++
	}
	if settled < len(key) && has(d.columns(s, ranges...), key[settled]) {
		settled++
	}
	if slices.ContainsFunc(s.Terms(), func(t traffic.Term) bool {
		return t.Use < traffic.Ascending && !has(key[:settled], d.ColumnByID(t.Column))
	}) {
		query += " ALLOW FILTERING"
	}
	return comment("Send the query to this view:", "  "+query) + statement
}

// viewKey puts what a query holds equal in the partition key, and then what it sorts by or takes a range of. A
// view's key has all of its base's, and one other column at most: of those held equal, the most varied.
func (d design) viewKey(s *traffic.Shape, seen variety) (partition, clustering []*schema.Column) {
	base := d.Base()
	equal := slices.DeleteFunc(d.columns(s, traffic.Equal, traffic.Among), func(c *schema.Column) bool { return !fitsKey(c) })
	var extra *schema.Column
	merit := func(c *schema.Column) int {
		if c.Type == types.Boolean {
			return 0
		}
		return 1 + seen.of(c)
	}
	for _, column := range equal {
		if column.InPrimaryKey() {
			partition = append(partition, column)
		} else if extra == nil || merit(column) > merit(extra) {
			extra = column
		}
	}
	if extra != nil {
		partition = append(partition, extra)
	}
	for _, column := range slices.Concat(d.columns(s, traffic.Ascending, traffic.Descending), d.columns(s, ranges...), base.PartitionKey, base.Clustering) {
		if has(partition, column) || has(clustering, column) || !column.InPrimaryKey() && (extra != nil || !fitsKey(column)) {
			continue
		}
		if clustering = append(clustering, column); !column.InPrimaryKey() {
			extra = column
		}
	}
	// With the base's partitions and nothing new before its rows' order, a view would narrow nothing.
	if extra == nil && !s.Spans && len(without(partition, base.PartitionKey)) == 0 && sameColumns(clustering, base.Clustering) {
		return nil, nil
	}
	return partition, clustering
}

func sameColumns(a, b []*schema.Column) bool {
	return slices.EqualFunc(a, b, func(a, b *schema.Column) bool { return a.ID == b.ID && a.Descending == b.Descending })
}

func sameKey(t *schema.Table, partition, clustering []*schema.Column) bool {
	return len(t.PartitionKey) == len(partition) && len(without(partition, t.PartitionKey)) == 0 && sameColumns(t.Clustering, clustering)
}

// view writes the view of the base table that has a key. If the base or one of its views has it, it names that.
func (d design) view(partition, clustering []*schema.Column, words ...string) (name, statement string) {
	base := d.Base()
	for _, t := range append([]*schema.Table{base}, base.Views...) {
		if sameKey(t, partition, clustering) && len(t.Columns) == len(base.Columns)-len(base.Static) {
			return t.Name, strings.TrimSpace(comment("It exists already."))
		}
	}
	name = freshName(d.hasTable, append([]string{base.Name}, words...)...)
	selected := "*"
	if len(base.Static) > 0 {
		selected, statement = cql.list(without(base.Columns, base.Static)), comment("A view cannot have static columns. Read those from the table.")
	}
	var tests []string
	for _, column := range slices.Concat(partition, clustering) {
		tests = append(tests, cql(column.Name)+" IS NOT NULL")
	}
	statement += fmt.Sprintf("CREATE MATERIALIZED VIEW %s AS\n    SELECT %s FROM %s\n    WHERE %s\n    %s", cql.in(d.Keyspace, name), selected,
		cql.in(d.Keyspace, base.Name), strings.Join(tests, " AND "), primaryKey(cql.list(partition), clustering))
	if len(clustering) > 0 {
		statement += "\n    WITH CLUSTERING ORDER BY (" + cql.ordered(clustering) + ")"
	}
	return name, statement + ";"
}

var indexTargets = map[traffic.Use]struct {
	target schema.IndexTarget
	format string
}{
	traffic.HasValue: {schema.Values, "values(%s)"}, traffic.HasKey: {schema.Keys, "keys(%s)"}, traffic.HasEntry: {schema.Entries, "entries(%s)"},
	traffic.Equal: {schema.Whole, "%s"}, traffic.Above: {schema.Whole, "%s"}, traffic.Below: {schema.Whole, "%s"}, traffic.Between: {schema.Whole, "%s"},
}

// cqlIndexFor writes a storage-attached index for the first test that one would answer.
func (d design) cqlIndexFor(s *traffic.Shape) string {
	for _, t := range s.Terms() {
		column := d.ColumnByID(t.Column)
		of := column.Type
		kind, answers := indexTargets[t.Use]
		switch {
		case !answers, d.View != nil, d.HasCounters(), of.HasDuration(), column.Kind == schema.PartitionKey && (!s.Spans || len(d.PartitionKey) == 1):
		case kind.target == schema.Whole && !of.IsNative(), kind.target != schema.Whole && !of.MultiCell():
		case slices.Contains(ranges, t.Use) && (of.IsString() || of == types.Boolean || of == types.UUID):
		case column.Kind == schema.Clustering && !s.Spans:
		case slices.ContainsFunc(d.Indexes, func(x *schema.Index) bool {
			return x.StorageAttached && x.Column == column.ID && x.Target == kind.target
		}):
		default:
			return comment("No view can answer this query, and an index can.") + fmt.Sprintf("CREATE INDEX %s ON %s (%s) USING 'sai';",
				cql(freshName(d.hasIndex, d.Name, column.Name, "idx")), cql.in(d.Keyspace, d.Name), fmt.Sprintf(kind.format, cql(column.Name)))
		}
	}
	return strings.TrimSpace(comment("No view or index can answer this query. Keep a second table, whose partition key is a value that the",
		"query can name, such as a day or a first letter, and whose rows are in the order of what it filters by."))
}

// indexFor writes the index for a SQL query: what it holds equal, then what it sorts by, then one range. It
// returns nothing if no new index would be read.
func (d design) indexFor(s *traffic.Shape) string {
	columns := d.columns(s, traffic.Equal)
	among := without(d.columns(s, traffic.Among), columns)
	if columns = append(columns, among...); len(among) == 0 {
		columns = append(columns, without(d.columns(s, traffic.Ascending, traffic.Descending), columns)...)
	}
	if rest := without(d.columns(s, ranges...), columns); len(rest) > 0 {
		columns = append(columns, rest[0])
	}
	columns = slices.DeleteFunc(columns, func(c *schema.Column) bool { return !fitsKey(c) || c.Form() == schema.JSON })
	index := &schema.Index{Kind: schema.Ordered}
	words := []string{d.Name}
	for _, column := range columns {
		index.Parts, words = append(index.Parts, schema.IndexPart{Column: column.ID, Descending: column.Descending}), append(words, column.Name)
	}
	index.Name = freshName(d.hasIndex, append(words, "idx")...)
	if d.View != nil || d.HasCounters() || ddl.CheckIndex(d.Table, index) != nil ||
		len(d.Static) > 0 && (columns[0].Kind == schema.PartitionKey || s.Terms()[0].Use >= traffic.Ascending) ||
		slices.ContainsFunc(d.Indexes, func(x *schema.Index) bool { return covers(x, index) }) {
		return ""
	}
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s);", sql(index.Name), sql.in(d.Keyspace, d.Name), sql.ordered(columns))
}

// covers reports whether one ordered index starts with all the parts of another, which it can read either way.
func covers(wide, narrow *schema.Index) bool {
	if wide.Kind != schema.Ordered || narrow.Kind != schema.Ordered || len(wide.Parts) < len(narrow.Parts) {
		return false
	}
	opposite := wide.Parts[0].Descending != narrow.Parts[0].Descending
	return slices.EqualFunc(wide.Parts[:len(narrow.Parts)], narrow.Parts, func(a, b schema.IndexPart) bool {
		return a.Column == b.Column && (a.Descending != b.Descending) == opposite
	})
}
