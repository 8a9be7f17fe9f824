package restrict

import (
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// errNeedsFiltering is matched whole by applications and test suites.
var errNeedsFiltering = cqlerr.Invalid("Cannot execute this query as it might involve data filtering and thus may have " +
	"unpredictable performance. If you want to execute this query despite the performance unpredictability, use ALLOW FILTERING")

// plan shares the restrictions out between keys, slices and the filter, if the statement allows that.
func (w *Where) plan() error {
	next := 0
	for _, r := range w.clustering {
		if r.kind == contains || r.first().Position != next {
			break
		}
		w.sliced = append(w.sliced, r)
		if r.kind != between {
			next += len(r.columns)
		}
	}
	if w.options.OnlyStatic && w.HasClustering() {
		if w.writes() {
			return cqlerr.Invalid("Invalid restrictions on clustering columns since the %s statement modifies only static columns", w.options.Statement)
		}
		return cqlerr.Invalid("Cannot restrict clustering columns when selecting only static columns")
	}
	switch w.options.Statement {
	case Select:
		return w.planSelect()
	case View:
		w.filtered = slices.Concat(w.partition, w.clustering[len(w.sliced):])
		return nil
	}
	return w.checkWrite()
}

func (w *Where) checkWrite() error {
	statement := w.options.Statement
	switch {
	case w.onToken():
		return cqlerr.Invalid("The token function cannot be used in WHERE clauses for %s statements", statement)
	case len(w.partition) < len(w.table.PartitionKey):
		return cqlerr.Invalid("Some partition key parts are missing: %s", w.unrestricted(w.table.PartitionKey))
	case has(w.partition, between):
		return cqlerr.Invalid("Only EQ and IN relation are supported on the partition key (unless you use the token() function) for %s statements", statement)
	case statement == Update && has(w.clustering, between):
		return cqlerr.Invalid("Slice restrictions are not supported on the clustering columns in UPDATE statements")
	case statement == Update && !w.options.OnlyStatic && !w.NamesRows() && (!w.table.Compact || !w.HasClustering()):
		return cqlerr.Invalid("Some clustering keys are missing: %s", w.unrestricted(w.table.Clustering))
	}
	if err := w.checkNoGap(); err != nil {
		return err
	}
	switch {
	case len(w.sliced) < len(w.clustering):
		return cqlerr.Invalid(`Clustering column "%s" cannot be restricted after a non-EQ relation`, w.clustering[len(w.sliced)].first().Name)
	case len(w.others) > 0:
		return cqlerr.Invalid("Non PRIMARY KEY columns found in where clause: %s", names(w.NonKeyColumns(), ", "))
	}
	return nil
}

func (w *Where) planSelect() error {
	for _, r := range w.others {
		onColumn := func(index *schema.Index) bool { return index.Column == r.first().ID }
		if r.first().Type.Kind == types.KindVector && slices.ContainsFunc(w.table.Indexes, onColumn) {
			return cqlerr.Invalid("Vector indexes only support ANN queries, and approximate vector search is not supported")
		}
	}
	allowed := w.options.AllowFiltering
	clusteringIndexed := slices.ContainsFunc(w.clustering, w.indexed)
	anyIndexed := clusteringIndexed || slices.ContainsFunc(w.partition, w.indexed) || slices.ContainsFunc(w.others, w.indexed)

	if w.keyRange = !w.namesPartitions(); w.keyRange {
		w.filtered = slices.Clone(w.partition)
		w.usesIndex = clusteringIndexed || anyIndexed && (w.token == nil || len(w.partition) > 0)
		if len(w.partition) > 0 && !allowed && !anyIndexed {
			return errNeedsFiltering
		}
	}
	skips := len(w.sliced) < len(w.clustering)
	if skips && !anyIndexed && !allowed {
		if has(w.clustering, contains) {
			return cqlerr.Invalid("Clustering columns can only be restricted with CONTAINS with a secondary index or filtering")
		}
		if err := w.checkNoGap(); err != nil {
			return err
		}
	}
	// Cassandra judges all the clustering restrictions as filters or none, though slices enforce the first ones.
	judged := slices.Concat(w.filtered, w.others)
	if w.usesIndex = w.usesIndex || skips && anyIndexed; w.usesIndex || skips {
		judged = append(judged, w.clustering...)
		from := len(w.sliced)
		if at := slices.IndexFunc(w.sliced, w.indexed); at >= 0 {
			from = at
		}
		w.filtered = append(w.filtered, w.clustering[from:]...)
	}
	w.filtered = append(w.filtered, w.others...)
	if len(w.others) > 0 && !anyIndexed && !allowed {
		return errNeedsFiltering
	}
	w.usesIndex = w.usesIndex || len(w.others) > 0 && anyIndexed

	switch {
	case w.usesIndex && w.PartitionIn():
		return cqlerr.Invalid("Select on indexed columns and with IN clause for the PRIMARY KEY are not supported")
	case allowed || !w.keyRange && !w.usesIndex:
		return nil
	case len(judged) == 0 && w.HasClustering(), len(judged) > 0 && !w.answeredByIndexes(judged):
		return errNeedsFiltering
	}
	return nil
}

// namesPartitions reports whether each column of the partition key has an = or an IN.
func (w *Where) namesPartitions() bool {
	return len(w.partition) == len(w.table.PartitionKey) && !has(w.partition, between) && !has(w.partition, contains)
}

func (w *Where) onToken() bool { return w.token != nil && !w.namesPartitions() }

// checkAfterSlice refuses r, a clustering restriction that is about to be added, if it follows a range or
// is a range that another follows.
func (w *Where) checkAfterSlice(r *restriction) error {
	if len(w.clustering) == 0 || w.options.AllowFiltering || w.options.Statement == View || w.options.Statement == Select && w.indexed(r) {
		return nil
	}
	column, last := r.first(), w.clustering[len(w.clustering)-1]
	switch {
	case last.kind == between && column.Position > last.first().Position:
		return cqlerr.Invalid(`Clustering column "%s" cannot be restricted (preceding column "%s" is restricted by a non-EQ relation)`, column.Name, last.first().Name)
	case r.kind == between && column.Position < last.first().Position:
		next := slices.IndexFunc(w.clustering, func(other *restriction) bool { return other.first().Position > column.Position })
		return cqlerr.Invalid(`PRIMARY KEY column "%s" cannot be restricted (preceding column "%s" is restricted by a non-EQ relation)`, w.clustering[next].first().Name, column.Name)
	}
	return nil
}

// checkNoGap refuses a restricted clustering column after one that is not.
func (w *Where) checkNoGap() error {
	next := 0
	for _, r := range w.clustering {
		if r.first().Position != next {
			return cqlerr.Invalid(`PRIMARY KEY column "%s" cannot be restricted as preceding column "%s" is not restricted`, r.first().Name, w.table.Clustering[next].Name)
		}
		next += len(r.columns)
	}
	return nil
}

func (w *Where) unrestricted(columns []*schema.Column) string {
	return names(slices.DeleteFunc(slices.Clone(columns), func(c *schema.Column) bool { return w.on(c) != nil }), ", ")
}

func names(columns []*schema.Column, separator string) string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = column.Name
	}
	return strings.Join(list, separator)
}

// indexed reports whether any index can answer any part of r.
func (w *Where) indexed(r *restriction) bool {
	return slices.ContainsFunc(w.table.Indexes, func(index *schema.Index) bool {
		return slices.ContainsFunc(r.columns, func(column *schema.Column) bool { return r.answeredBy(index, column) })
	})
}

// answeredByIndexes reports whether the restrictions need no filtering: one legacy index answers them all, or
// the storage-attached ones do between them.
func (w *Where) answeredByIndexes(list []*restriction) bool {
	covers := func(group ...*schema.Index) bool {
		for _, r := range list {
			for _, column := range r.columns {
				if !slices.ContainsFunc(group, func(index *schema.Index) bool {
					return r.answeredBy(index, column) && (index.StorageAttached || len(r.members) <= 1)
				}) {
					return false
				}
			}
		}
		return true
	}
	var attached []*schema.Index
	for _, index := range w.table.Indexes {
		if index.StorageAttached {
			attached = append(attached, index)
		} else if covers(index) {
			return true
		}
	}
	return covers(attached...)
}

func (r *restriction) answeredBy(index *schema.Index, column *schema.Column) bool {
	if r.kind == contains {
		return slices.ContainsFunc(r.members, func(m member) bool { return answers(index, column, m.test) })
	}
	return r.kind == equal && answers(index, column, isEqual) || r.kind == between && answers(index, column, isAbove)
}

// answers reports whether Cassandra would use the index for a test of the column.
func answers(index *schema.Index, column *schema.Column, t test) bool {
	if index.Column != column.ID || index.Searches() {
		return false
	}
	switch t {
	case isEqual:
		return index.Target == schema.Whole
	case isAbove, isBelow:
		of := column.Type
		return index.StorageAttached && of.IsNative() && !of.IsString() && of != types.Boolean && of != types.UUID
	case hasValue:
		return index.Target == schema.Values
	case hasKey:
		return index.Target == schema.Keys
	case hasEntry:
		return index.Target == schema.Entries
	}
	return false
}
