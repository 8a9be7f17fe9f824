// Package restrict compiles WHERE clauses, and binds them to the keys, slices and filters that they mean.
//   - A clause is accepted, refused, or in need of ALLOW FILTERING exactly where it is in Cassandra 5.0.
//   - Every relation is enforced by the partitions, the slices or the filter. An index only narrows a read.
//   - A [Where] never changes once compiled. What binding returns lies in a [Buffer], or in the bound values.
package restrict

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/term"
)

// Statement is what a clause is part of.
type Statement string

// The statements, as messages name them.
const (
	Select Statement = "SELECT"
	Update Statement = "UPDATE"
	Delete Statement = "DELETE"
	// View is the SELECT that defines a materialized view, compiled against the base table.
	View Statement = "CREATE MATERIALIZED VIEW"
)

// Options say what the rest of the statement allows.
type Options struct {
	Statement      Statement
	AllowFiltering bool
	// OnlyStatic means that the statement selects, or changes, static columns and no others.
	OnlyStatic bool
}

// Where is a compiled WHERE clause.
type Where struct {
	table   *schema.Table
	options Options

	// These three are in the order of their columns, and no column is in two restrictions.
	partition, clustering, others []*restriction
	token                         *restriction
	notNull                       []*schema.Column

	// sliced is the first of the clustering restrictions: those that choose runs of rows.
	sliced []*restriction
	// filtered is what must be checked on each row that is read.
	filtered []*restriction

	keyRange, usesIndex bool
}

// Compile checks the relations of a clause against a table.
func Compile(scope *term.Scope, table *schema.Table, relations []syntax.Relation, options Options) (*Where, error) {
	w := &Where{table: table, options: options}
	owners := make([]*restriction, len(table.Columns))
	for _, relation := range relations {
		if err := w.add(scope, relation, owners); err != nil {
			return nil, err
		}
	}
	if err := w.plan(); err != nil {
		return nil, err
	}
	return w, nil
}

// add takes in one relation. Owners has the restriction so far of each column, by ordinal.
func (w *Where) add(scope *term.Scope, relation syntax.Relation, owners []*restriction) error {
	statement := w.options.Statement
	switch op := relation.Op; {
	case relation.Kind == syntax.OnIndex:
		return cqlerr.Invalid("Custom index expressions are not supported: expr(%s, ...)", relation.Columns[0])
	case (op == syntax.Contains || op == syntax.ContainsKey) && w.writes():
		return cqlerr.Invalid("Cannot use %s with %s", statement, op)
	case op == syntax.IsNotNull && statement != View:
		return cqlerr.Invalid("Unsupported restriction: %s", relation)
	case op == syntax.NotEq:
		return cqlerr.Invalid(`Unsupported "!=" relation: %s`, relation)
	}
	r, err := compileRelation(scope, w.table, relation)
	switch {
	case err != nil:
		return err
	case r.kind == notNull:
		w.notNull = append(w.notNull, r.first())
		return nil
	case r.onToken && w.token != nil:
		return w.token.merge(r)
	case r.onToken:
		w.token = r
		return nil
	}

	var held *restriction
	for _, column := range r.columns {
		if owner := owners[column.Ordinal]; owner != nil && owner != held {
			if err := owner.merge(r); err != nil {
				return err
			}
			held = owner
		}
	}
	list := &w.others
	switch r.first().Kind {
	case schema.PartitionKey:
		list = &w.partition
	case schema.Clustering:
		list = &w.clustering
		if err := w.checkAfterSlice(r); err != nil {
			return err
		}
	}
	if held == nil {
		held = r
		at, _ := slices.BinarySearchFunc(*list, r, func(a, b *restriction) int { return a.first().Ordinal - b.first().Ordinal })
		*list = slices.Insert(*list, at, r)
	}
	for _, column := range r.columns {
		owners[column.Ordinal] = held
	}
	return nil
}

func (w *Where) writes() bool { return w.options.Statement == Update || w.options.Statement == Delete }

// KeyRange reports whether the clause reads a range of tokens, and not a list of partitions.
func (w *Where) KeyRange() bool { return w.keyRange }

// UsesIndex reports whether Cassandra counts the clause as one on an index, which rules out ORDER BY.
func (w *Where) UsesIndex() bool { return w.usesIndex }

// PartitionIn reports whether the partition key has an IN, other than of exactly one value.
func (w *Where) PartitionIn() bool { return has(w.partition, in) && !w.onToken() }

// ClusteringIn reports whether a clustering column has an IN, other than of exactly one value.
func (w *Where) ClusteringIn() bool { return has(w.clustering, in) }

// HasClustering reports whether any clustering column is restricted.
func (w *Where) HasClustering() bool { return len(w.clustering) > 0 }

// NamesRows reports whether each clustering column, if there is any, has an = or an IN.
func (w *Where) NamesRows() bool {
	n := 0
	for _, r := range w.clustering {
		if r.kind == equal || r.kind == in {
			n += len(r.columns)
		}
	}
	return n == len(w.table.Clustering)
}

// WholePartitions reports whether the clause takes or leaves each partition as a whole.
func (w *Where) WholePartitions() bool {
	return !w.HasClustering() && !slices.ContainsFunc(w.others, func(r *restriction) bool { return r.first().Kind == schema.Regular })
}

// Restricts reports whether any relation, even IS NOT NULL, is on the column.
func (w *Where) Restricts(column *schema.Column) bool {
	return w.on(column) != nil || slices.Contains(w.notNull, column) || w.token != nil && column.Kind == schema.PartitionKey
}

// IsEqual reports whether the clause allows the column one value.
func (w *Where) IsEqual(column *schema.Column) bool {
	r := w.on(column)
	return r != nil && r.kind == equal
}

// NonKeyColumns returns the static and regular columns that have a relation other than IS NOT NULL.
func (w *Where) NonKeyColumns() []*schema.Column {
	var columns []*schema.Column
	for _, r := range w.others {
		columns = append(columns, r.first())
	}
	return columns
}

// PartitionKeyMarkers returns the index of the marker of each column of the partition key, by which drivers
// route a statement. A column that has none has -1.
func (w *Where) PartitionKeyMarkers() []int {
	markers := slices.Repeat([]int{-1}, len(w.table.PartitionKey))
	for _, r := range w.partition {
		if r.marker != nil {
			markers[r.first().Position] = r.marker.Index
		}
	}
	return markers
}

func (w *Where) on(column *schema.Column) *restriction {
	for _, list := range [...][]*restriction{w.partition, w.clustering, w.others} {
		for _, r := range list {
			if slices.Contains(r.columns, column) {
				return r
			}
		}
	}
	return nil
}

func has(list []*restriction, k kind) bool {
	return slices.ContainsFunc(list, func(r *restriction) bool { return r.kind == k })
}
