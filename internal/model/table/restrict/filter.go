package restrict

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// test is what a condition asks of a value. They are in the order in which an index on one is likely to help.
type test uint8

const (
	isEqual test = iota
	hasEntry
	hasValue
	hasKey
	isAbove
	isBelow
	isAmong
)

// condition is a test of one column, with its values bound. A null passes none.
type condition struct {
	column     *schema.Column
	test       test
	key, value []byte
	inclusive  bool
	// among is the sorted choices of an IN.
	among [][][]byte
	// index answers the test, or is nil. Its folding holds whether or not it is read.
	index *schema.Index
}

// Row is what a filter reads.
type Row interface {
	// Value returns nil for a null.
	Value(*schema.Column) []byte
}

// Filter is what a clause asks of each row beyond its partition and slice. The zero value passes all.
type Filter struct {
	// Those on the partition key and static columns come first.
	conditions []condition
	shared     int
}

// Filter binds the clause's filter.
func (w *Where) Filter(env *term.Env, b *Buffer) (Filter, error) {
	if len(w.filtered) == 0 {
		return Filter{}, nil
	}
	first, f := len(b.conditions), Filter{}
	for _, shared := range [...]bool{true, false} {
		f.shared = len(b.conditions) - first
		for _, r := range w.filtered {
			if k := r.first().Kind; shared == (k == schema.PartitionKey || k == schema.Static) {
				if err := b.addConditions(env, r); err != nil {
					return Filter{}, err
				}
			}
		}
	}
	f.conditions = slices.Clip(b.conditions[first:])
	for i := range f.conditions {
		c := &f.conditions[i]
		for _, index := range w.table.Indexes {
			if w.options.Statement == Select && answers(index, c.column, c.test) && (c.index == nil || index.StorageAttached) {
				c.index = index
			}
		}
		if c.index != nil && max(len(c.key), len(c.value)) > MaxKeyBytes {
			return Filter{}, cqlerr.Invalid("Index expression values may not be larger than 64K")
		}
	}
	return f, nil
}

func (b *Buffer) addConditions(env *term.Env, r *restriction) error {
	switch {
	case r.kind == contains:
		return b.addMembers(env, r)
	case r.kind == in && len(r.columns) > 1:
		return cqlerr.Invalid("Multicolumn IN filters are not supported")
	case r.kind == in:
		choices, err := b.choices(env, r, forFilter)
		b.conditions = append(b.conditions, condition{column: r.first(), test: isAmong, among: choices})
		return err
	case r.kind == equal:
		values, err := b.bind(env, r, r.options[0], forFilter)
		for i, value := range values {
			b.conditions = append(b.conditions, condition{column: r.columns[i], test: isEqual, value: value})
		}
		return err
	case r.multiple:
		return cqlerr.Invalid("Multi-column slice restrictions cannot be used for filtering.")
	}
	for i, e := range [...]*end{r.low, r.high} {
		if e == nil {
			continue
		}
		values, err := b.bind(env, r, e.values, forFilter)
		if err != nil {
			return err
		}
		b.conditions = append(b.conditions, condition{column: r.first(), test: isAbove + test(i), value: values[0], inclusive: e.inclusive})
	}
	return nil
}

func (b *Buffer) addMembers(env *term.Env, r *restriction) error {
	for _, m := range r.members {
		bind := func(t term.Term, part string) ([]byte, error) {
			if t == nil {
				return nil, nil
			}
			what := "unset"
			if !term.IsUnset(t, env) {
				if value, err := t.Eval(env); err != nil || value != nil {
					return value, err
				}
				what = "null"
			}
			if m.test == hasEntry {
				return nil, cqlerr.Invalid("Unsupported %s map %s for column %s", what, part, r.first().Name)
			}
			return nil, forFilter.refuse(what, r.first())
		}
		key, err := bind(m.key, "key")
		if err != nil {
			return err
		}
		value, err := bind(m.value, "value")
		if err != nil {
			return err
		}
		b.conditions = append(b.conditions, condition{column: r.first(), test: m.test, key: key, value: value})
	}
	return nil
}

// PassesPartition reports whether the partition key and static columns of a row pass.
func (f Filter) PassesPartition(row Row) bool { return passAll(f.conditions[:f.shared], row) }

// PassesRow reports whether the other columns of a row pass.
func (f Filter) PassesRow(row Row) bool { return passAll(f.conditions[f.shared:], row) }

func passAll(conditions []condition, row Row) bool {
	for i := range conditions {
		c := &conditions[i]
		if value := row.Value(c.column); value == nil || !c.passes(value) {
			return false
		}
	}
	return true
}

func (c *condition) passes(value []byte) bool {
	of := c.column.Type
	switch c.test {
	case isEqual:
		return c.same(of, value, c.value)
	case isAbove, isBelow:
		order := of.Compare(value, c.value)
		return order == 0 && c.inclusive || order != 0 && order > 0 == (c.test == isAbove)
	case isAmong:
		_, found := slices.BinarySearchFunc(c.among, value, func(choice [][]byte, value []byte) int {
			if c.column.Descending {
				return of.Compare(value, choice[0])
			}
			return of.Compare(choice[0], value)
		})
		return found
	}
	for parts := of.Parts(value); parts.More(); {
		key, _ := parts.Next()
		element := key
		if of.Kind == types.KindMap {
			element, _ = parts.Next()
		}
		if (c.key == nil || c.same(of.Elems[0], key, c.key)) && (c.value == nil || c.same(of.Elems[len(of.Elems)-1], element, c.value)) {
			return true
		}
	}
	return false
}

func (c *condition) same(of *types.Type, a, b []byte) bool {
	if c.index != nil && c.test != hasEntry && of.IsString() {
		a, b = c.index.Folding.Apply(a), c.index.Folding.Apply(b)
	}
	return of.Compare(a, b) == 0
}

// Lookup returns the read of an index that is likely to narrow the rows most, or nil.
func (f Filter) Lookup() *rows.Lookup {
	var best *condition
	for i := range f.conditions {
		c := &f.conditions[i]
		if c.index != nil && c.index.State == schema.Readable && (best == nil || c.test < best.test) {
			best = c
		}
	}
	if best == nil {
		return nil
	}
	lookup := &rows.Lookup{Index: best.index, Low: best.value, High: best.value}
	switch best.test {
	case hasEntry:
		lookup.Key = best.key
	case hasKey:
		lookup.Low, lookup.High = best.key, best.key
	case isBelow:
		lookup.Low = nil
	case isAbove:
		lookup.High = nil
		for _, c := range f.conditions {
			if c.column == best.column && c.test == isBelow {
				lookup.High = c.value
			}
		}
	}
	return lookup
}

// Admits binds the clause of a view, which has no markers. The result reports whether the primary key of a base
// row passes, and is nil if all do. It does not look at [Where.NonKeyColumns].
func (w *Where) Admits(env *term.Env) (func(partitionKey, clustering [][]byte) bool, error) {
	if len(w.filtered) == 0 && len(w.sliced) == 0 && w.token == nil {
		return nil, nil
	}
	b := &Buffer{}
	tokens, err := w.Tokens(env, b)
	if err != nil {
		return nil, err
	}
	runs, err := w.Slices(env, b)
	if err != nil {
		return nil, err
	}
	filter, err := w.Filter(env, b)
	if err != nil {
		return nil, err
	}
	return func(partitionKey, clustering [][]byte) bool {
		if w.token != nil {
			if token := types.Token(types.AppendPartitionKey(nil, partitionKey)); token < tokens.First || token > tokens.Last {
				return false
			}
		}
		return passAll(filter.conditions, primaryKey{partitionKey, clustering}) &&
			slices.ContainsFunc(runs, func(run rows.Slice) bool {
				return w.beyond(clustering, run.Start, 1) && w.beyond(clustering, run.End, -1)
			})
	}, nil
}

// beyond reports whether a row is at a bound or on its side: 1 for after it, and -1 for before.
func (w *Where) beyond(clustering [][]byte, bound rows.Bound, side int) bool {
	order := compareStored(w.table.Clustering[:len(bound.Values)], clustering, bound.Values)
	return order*side > 0 || order == 0 && !bound.Exclusive
}

type primaryKey struct{ partition, clustering [][]byte }

func (k primaryKey) Value(column *schema.Column) []byte {
	if column.Kind == schema.PartitionKey {
		return k.partition[column.Position]
	}
	return k.clustering[column.Position]
}
