//go:build gms_pure_go

package sql

import (
	"slices"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/memo"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/steledb/stele/internal/sql/source"
)

// index shows a source's index to go-mysql-server, which uses it to plan joins and to describe the table.
type index struct {
	definition source.Index
	table      *tableState
	places     []int
}

func (t *table) GetIndexes(*gms.Context) (indexes []gms.Index, _ error) {
	for _, definition := range t.definition.Indexes {
		if places := t.placesOf(definition); places != nil {
			indexes = append(indexes, &index{definition, t.tableState, places})
		}
	}
	return indexes, nil
}

func (t *table) IndexedAccess(*gms.Context, gms.IndexLookup) gms.IndexedTable { return t }
func (t *table) PreciseMatch() bool                                           { return false }

// SkipIndexCosting leaves the choice of an index for a filter to the source.
func (t *table) SkipIndexCosting() bool { return true }

func (t *table) LookupForExpressions(*gms.Context, ...gms.Expression) (gms.IndexLookup, *gms.FuncDepSet, gms.Expression, bool, error) {
	return gms.IndexLookup{}, nil, nil, false, nil
}

func (i *index) ID() string                                 { return i.definition.Name }
func (i *index) Database() string                           { return i.table.db.name }
func (i *index) Table() string                              { return i.table.name }
func (i *index) IsUnique() bool                             { return i.definition.Unique || i.ID() == source.PrimaryIndex }
func (i *index) IsFullText() bool                           { return i.definition.Kind == source.FullText }
func (i *index) IsSpatial() bool                            { return false }
func (i *index) IsVector() bool                             { return false }
func (i *index) IsGenerated() bool                          { return false }
func (i *index) PrefixLengths() []uint16                    { return nil }
func (i *index) CanSupport(*gms.Context, ...gms.Range) bool { return true }
func (i *index) CanSupportOrderBy(gms.Expression) bool      { return false }
func (i *index) CoversColumns([]string) bool                { return false }
func (i *index) Order(*gms.Context) gms.IndexOrder          { return gms.IndexOrderNone }
func (i *index) Reversible(*gms.Context) bool               { return false }

func (i *index) Comment() string {
	if i.definition.Kind == source.NGram {
		return ngramComment
	}
	return ""
}

func (i *index) IndexType() string {
	return [...]string{source.Ordered: "BTREE", source.Hashed: "HASH", source.FullText: "FULLTEXT", source.NGram: "NGRAM"}[i.definition.Kind]
}

func (i *index) Expressions() (names []string) {
	for _, place := range i.places {
		names = append(names, i.table.name+"."+i.table.columns[place].Name)
	}
	return names
}

func (i *index) ColumnExpressionTypes(*gms.Context) (columns []gms.ColumnExpressionType) {
	for n, name := range i.Expressions() {
		columns = append(columns, gms.ColumnExpressionType{Expression: name, Type: i.table.columns[i.places[n]].typ})
	}
	return columns
}

// finds reports whether the index can find rows by equal values in so many of its first columns.
func (i *index) finds(columns int) bool {
	needed := max(i.definition.Hashed, 1)
	switch i.definition.Kind {
	case source.Hashed:
		needed = len(i.places)
	case source.FullText, source.NGram:
		return false
	}
	return columns >= needed && !slices.ContainsFunc(i.places[:needed], func(place int) bool { return !i.table.columns[place].comparesAsStored() })
}

// Costs, where 1 is reading a row in a scan.
const (
	lookupCost   = 10
	foundRowCost = 3
	neverCost    = 1e100
	// rowsPerKey and hashedRowBytes are guesses: the rows with one value of an index's first column, and a row's size in a hash join.
	rowsPerKey     = 10
	hashedRowBytes = 256
)

// coster prices lookups, and rules out the joins that the sources cannot serve.
type coster struct{ memo.Coster }

func (c coster) EstimateCost(ctx *gms.Context, relation memo.RelExpr, stats gms.StatsProvider) (float64, error) {
	st := statementOf(ctx)
	rows := func(side *memo.ExprGroup) float64 { return max(1, float64(side.RelProps.GetStats().RowCount())) }
	var lookups []*memo.IndexScan
	var left *memo.ExprGroup
	switch join := relation.(type) {
	case *memo.MergeJoin, *memo.RangeHeapJoin:
		return neverCost, nil
	case *memo.HashJoin:
		// One that may not fit in memory gives way to lookups, however many.
		if cost, err := c.Coster.EstimateCost(ctx, relation, stats); rows(join.Right)*hashedRowBytes > float64(st.memoryLimit) {
			return cost + 2*rows(join.Left)*(lookupCost+foundRowCost*rowsPerKey), err
		}
	case *memo.LookupJoin:
		lookups, left = []*memo.IndexScan{join.Lookup}, join.Left
	case *memo.ConcatJoin:
		lookups, left = join.Concat, join.Left
	}
	cost := 0.0
	for _, lookup := range lookups {
		i, ours := lookup.Table.Index().(*index)
		if !ours {
			continue
		}
		keys := len(lookup.Table.Expressions())
		if !st.pushdown || !i.finds(keys) ||
			slices.ContainsFunc(lookup.Table.Expressions(), func(key gms.Expression) bool { return hasOwnRules(key.Type(ctx)) }) {
			return neverCost, nil
		}
		found := 1 + float64(rowsPerKey)/float64(keys)
		if i.IsUnique() && keys == len(i.places) {
			found = 1
		}
		cost += rows(left) * (lookupCost + foundRowCost*found)
	}
	if cost > 0 {
		return cost, nil
	}
	return c.Coster.EstimateCost(ctx, relation, stats)
}

// estimateFilters tells the ordering of joins which tables an index narrows to a few rows, so that it starts with those.
func estimateFilters(ctx *gms.Context, _ *analyzer.Analyzer, root gms.Node, _ *plan.Scope, _ analyzer.RuleSelector, flags *gms.QueryFlags) (gms.Node, transform.TreeIdentity, error) {
	if flags != nil && !flags.JoinIsSet() && !flags.SubqueryIsSet() {
		return root, transform.SameTree, nil
	}
	return transform.Node(ctx, root, func(ctx *gms.Context, node gms.Node) (gms.Node, transform.TreeIdentity, error) {
		filter, ok := node.(*plan.Filter)
		if !ok {
			return node, transform.SameTree, nil
		}
		a := statementOf(ctx).findAccess(ctx, filter)
		if a == nil {
			return node, transform.SameTree, nil
		}
		a.byName = true
		a.findFilters(ctx)
		narrowed := *a.table
		if narrowed.narrowed = a.narrowing(ctx); narrowed.narrowed == 0 {
			return node, transform.SameTree, nil
		}
		return transform.Node(ctx, node, func(ctx *gms.Context, node gms.Node) (gms.Node, transform.TreeIdentity, error) {
			if resolved, ok := node.(*plan.ResolvedTable); ok {
				replaced, err := resolved.WithTable(ctx, &narrowed)
				return replaced, transform.NewTree, err
			}
			return node, transform.SameTree, nil
		})
	})
}

// narrowing guesses how many rows the filters leave, or returns 0 if no index serves them.
func (a *access) narrowing(ctx *gms.Context) (rows uint64) {
	const equalShare, rangeShare = 100, 10
	total, _, _ := a.table.RowCount(ctx) // with no estimate there is no narrowing
	least := func(n uint64) {
		if n = max(n, 1); rows == 0 || n < rows {
			rows = n
		}
	}
	filterOn := func(place int, ops ...source.Op) int {
		return slices.IndexFunc(a.request.Filters, func(f source.Filter) bool { return f.Column == place && slices.Contains(ops, f.Op) })
	}
	if a.request.Match != nil {
		least(total / equalShare)
	}
	indexes, _ := a.table.GetIndexes(ctx)
	for _, each := range indexes {
		i := each.(*index)
		equal, keys := 0, uint64(1)
		for ; equal < len(i.places) && filterOn(i.places[equal], source.In) >= 0; equal++ {
			keys *= uint64(len(a.request.Filters[filterOn(i.places[equal], source.In)].Values))
		}
		switch {
		case i.IsUnique() && equal == len(i.places):
			least(keys)
		case i.finds(equal), i.definition.Kind == source.NGram && filterOn(i.places[0], source.Like) >= 0:
			least(total / equalShare)
		case i.finds(1) && filterOn(i.places[0], source.Less, source.LessOrEqual, source.Greater, source.GreaterOrEqual) >= 0:
			least(total / rangeShare)
		}
	}
	return rows
}
