package tables

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

// relation is one version of a table or a view, as SQL reads it.
type relation struct {
	model      *model
	stored     *schema.Table
	definition source.Definition
	// columns are those that SQL shows, in the order in which they were declared. The hidden one would be next.
	columns []*column
	hidden  bool
	// key is the primary key, if SQL shows it.
	key     []part
	indexes []index

	mu          sync.Mutex
	estimate    int64
	estimatedAt time.Time
}

// part is a column of a key or an index.
type part struct {
	*column
	descending bool
}

// index is one that can be read, and is on whole values.
type index struct {
	*schema.Index
	parts []part
}

// keyColumnName is that of the hidden column.
const keyColumnName = "_key"

func (m *model) newRelation(stored *schema.Table) *relation {
	r := &relation{model: m, stored: stored}
	names := nameSet{}
	for _, c := range slices.SortedFunc(slices.Values(stored.Columns), func(a, b *schema.Column) int { return cmp.Compare(a.ID, b.ID) }) {
		if base := stored.Base().ColumnByID(c.ID); c.InPrimaryKey() && stored.HiddenKey || base.Fill != nil && !c.InPrimaryKey() {
			continue
		}
		own := newColumn(c)
		own.place, own.shown.Name = len(r.columns), names.add(c.Name)
		if c.InPrimaryKey() && c.Declared == nil {
			own.shown.NotNull = c.Kind == schema.PartitionKey || len(stored.Static) == 0 && !stored.Dense()
		}
		r.columns, r.definition.Columns = append(r.columns, own), append(r.definition.Columns, own.shown)
	}
	if r.hidden = stored.View == nil && hidesKey(stored); r.hidden {
		r.definition.Columns = append(r.definition.Columns, source.Column{Name: names.add(keyColumnName), Kind: source.Bytes, Hidden: true})
	}
	r.describeIndexes()
	r.definition.Declared = stored.Declared
	if retention := stored.Retention; retention != nil {
		r.definition.Retention.Keep = time.Duration(retention.Keep) * time.Microsecond
		if retention.Column != nil {
			r.definition.Retention.Column = r.columnByID(*retention.Column).shown.Name
		}
	}
	return r
}

// nameSet has names in lower case.
type nameSet map[string]bool

// add returns the name, with a number after it if it differs only in letter case from an earlier one.
func (s nameSet) add(name string) string {
	own := name
	for n := 2; s[strings.ToLower(own)]; n++ {
		own = name + "_" + strconv.Itoa(n)
	}
	s[strings.ToLower(own)] = true
	return own
}

// hidesKey reports whether the values that SQL has of a row could fail to give its key's bytes back.
func hidesKey(stored *schema.Table) bool {
	return stored.HiddenKey || len(stored.Static) > 0 || stored.Dense() || slices.ContainsFunc(keyColumns(stored), func(c *schema.Column) bool {
		return !c.Type.KeyIsExact() || c.Form() == schema.JSON || c.Type == types.Timestamp && c.Declared == nil || c.Type == types.Time
	})
}

func keyColumns(stored *schema.Table) []*schema.Column {
	return stored.Columns[:len(stored.PartitionKey)+len(stored.Clustering)]
}

// columnByID returns nil for a column that SQL does not show.
func (r *relation) columnByID(id schema.ColumnID) *column {
	if at, found := slices.BinarySearchFunc(r.columns, id, func(c *column, id schema.ColumnID) int { return cmp.Compare(c.ID, id) }); found {
		return r.columns[at]
	}
	return nil
}

// columnNamed returns nil if there is none.
func (r *relation) columnNamed(name string) *column {
	if at := slices.IndexFunc(r.columns, func(c *column) bool { return strings.EqualFold(c.shown.Name, name) }); at >= 0 {
		return r.columns[at]
	}
	return nil
}

var indexKinds = map[schema.IndexKind]source.IndexKind{schema.Ordered: source.Ordered, schema.FullText: source.FullText, schema.NGram: source.NGram}

func (r *relation) describeIndexes() {
	if !r.stored.HiddenKey {
		for _, c := range keyColumns(r.stored) {
			r.key = append(r.key, part{r.columnByID(c.ID), c.Descending})
		}
		r.describeIndex(source.Index{Name: source.PrimaryIndex, Unique: true, Hashed: len(r.stored.PartitionKey)}, r.key)
	}
	for _, stored := range r.stored.Indexes {
		x, shown := index{Index: stored}, source.Index{Name: stored.Name, Kind: indexKinds[stored.Kind], Unique: stored.Unique}
		for _, p := range stored.Parts {
			x.parts = append(x.parts, part{r.columnByID(p.Column), p.Descending})
		}
		if stored.Kind == schema.CQLIndex {
			x.parts, shown.Kind = []part{{column: r.columnByID(stored.Column)}}, source.Hashed
		}
		if stored.State == schema.Readable && stored.Target == schema.Whole && !slices.ContainsFunc(x.parts, func(p part) bool { return p.column == nil }) {
			r.indexes = append(r.indexes, x)
			r.describeIndex(shown, x.parts)
		}
	}
}

func (r *relation) describeIndex(shown source.Index, parts []part) {
	anyDescends := slices.ContainsFunc(parts, func(p part) bool { return p.descending })
	for _, p := range parts {
		if shown.Columns = append(shown.Columns, p.shown.Name); anyDescends {
			shown.Descending = append(shown.Descending, p.descending)
		}
	}
	r.definition.Indexes = append(r.definition.Indexes, shown)
}

func (r *relation) Definition() *source.Definition { return &r.definition }

// Estimate keeps its answer for longer the larger it is, since it then changes less.
func (r *relation) Estimate(ctx context.Context) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.estimatedAt) > time.Duration(min(r.estimate, math.MaxInt16))*time.Millisecond {
		estimate, err := r.model.engine.EstimateRows(ctx, r.stored)
		if err != nil {
			return 0, translate(err, source.ErrUnsupported)
		}
		r.estimate, r.estimatedAt = estimate, time.Now()
	}
	return r.estimate, nil
}
