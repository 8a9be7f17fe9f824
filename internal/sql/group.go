//go:build gms_pure_go

package sql

import (
	"encoding/binary"
	"slices"
	"sync"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/steledb/stele/internal/spill"
)

// grouping runs a GROUP BY. Each part of a scan is folded into a table of its own, and those are merged in order.
// A table that is refused memory goes to a sorter. Groups come out in the order of their keys.
type grouping struct {
	statement *statement
	folds     []fold
	// expressions are the keys, and then the folds' arguments.
	expressions []gms.Expression
	keys        keyMaker
	mergeable   bool
	// grows says that a fold keeps something of every row, and collected is the size of the values of the latest.
	grows     bool
	collected int

	mu sync.Mutex // guards the rest
	// tables has one for each part. All that are finished up to merged are in the first.
	tables  []*groupTable
	merged  int
	spilled *spill.Sorter
	seen    *spill.Set
	codec   codec
}

func (st *statement) newGrouping(ctx *gms.Context, n *plan.GroupBy) *grouping {
	g := &grouping{
		statement: st, expressions: slices.Clone(n.GroupByExprs), keys: newKeyMaker(ctx, n.GroupByExprs), mergeable: true,
		codec: codec{statement: st},
	}
	for _, e := range n.SelectDeps {
		f, arguments := newFold(ctx, e)
		f.first, f.last = len(g.expressions), len(g.expressions)+len(arguments)
		g.folds, g.expressions = append(g.folds, f), append(g.expressions, arguments...)
		g.mergeable = g.mergeable && f.kind != foldOther
		switch e.(type) {
		case *aggregation.GroupConcat, *aggregation.JsonArray, *aggregation.JSONObjectAgg:
			children := slices.Clone(e.Children())
			for i, child := range children {
				children[i] = weighed{child, &g.collected}
			}
			g.folds[len(g.folds)-1].of, _ = e.WithChildren(ctx, children...) // it fails only for another number of them
			g.grows = true
		}
	}
	return g
}

// weighed adds the size of each of its values to a total.
type weighed struct {
	gms.Expression
	total *int
}

func (w weighed) Children() []gms.Expression { return []gms.Expression{w.Expression} }

func (w weighed) WithChildren(_ *gms.Context, children ...gms.Expression) (gms.Expression, error) {
	return weighed{children[0], w.total}, nil
}

func (w weighed) Eval(ctx *gms.Context, row gms.Row) (any, error) {
	value, err := w.Expression.Eval(ctx, row)
	*w.total += sizeOf(value)
	return value, err
}

// byPart reports whether each part of a scan can be folded where it is read.
func (g *grouping) byPart(ctx *gms.Context, a *access) bool {
	return g.mergeable && len(a.outer) == 0 && pure(ctx, g.expressions...)
}

func (st *statement) buildGroups(ctx *gms.Context, n *plan.GroupBy, left gms.Row) (gms.RowIter, error) {
	g := st.newGrouping(ctx, n)
	if len(n.GroupByExprs) == 0 && !slices.ContainsFunc(g.folds, func(f fold) bool { return f.kind > foldAny }) {
		return nil, nil // ANY_VALUE alone makes no group
	}
	groups := st.iterator(nil, g.close)
	if err := g.read(ctx, n.Child, left); err != nil {
		return nil, err
	}
	var err error
	if first := g.tables[0]; g.spilled != nil {
		groups.next, err = g.fromSorter(), g.spill(ctx, first)
	} else {
		if len(n.GroupByExprs) == 0 && len(first.groups) == 0 {
			first.groups[""], err = g.newGroup(ctx)
		}
		groups.next = g.fromTable(first)
	}
	return groups, err
}

func (g *grouping) read(ctx *gms.Context, child gms.Node, left gms.Row) (err error) {
	var rows gms.RowIter
	if a := g.statement.findAccess(ctx, child); a == nil {
		rows, err = g.statement.build(ctx, child, left)
	} else if err = a.open(ctx, left); err == nil && g.byPart(ctx, a) {
		return g.readParts(ctx, a)
	} else if err == nil {
		rows, err = a.rows(ctx)
	}
	if err != nil {
		return err
	}
	g.makeTables(1)
	return each(ctx, rows, func(row gms.Row) error { return g.add(ctx, g.tables[0], g.expressions, row) })
}

func (g *grouping) readParts(ctx *gms.Context, a *access) error {
	foldPart := func(ctx *gms.Context, part int, t *groupTable, conditions, expressions []gms.Expression) error {
		return a.read(ctx, a.scan.Parts[part], conditions, true, func(row gms.Row) error { return g.add(ctx, t, expressions, row) })
	}
	if a.workers() == 1 {
		g.makeTables(1)
		for part := range a.scan.Parts {
			if err := foldPart(ctx, part, g.tables[0], a.inner, g.expressions); err != nil {
				return err
			}
		}
		return nil
	}
	g.makeTables(len(a.scan.Parts))
	crew, err := a.startCrew(ctx, g.expressions, func(ctx *gms.Context, part int, conditions, expressions []gms.Expression) error {
		if err := foldPart(ctx, part, g.tables[part], conditions, expressions); err != nil {
			return err
		}
		return g.finish(ctx, g.tables[part])
	})
	if err != nil {
		return err
	}
	return crew.wait()
}

func (g *grouping) newGroup(ctx *gms.Context) (group []partial, err error) {
	group = make([]partial, len(g.folds))
	for i := range g.folds {
		if f := &g.folds[i]; f.kind == foldOther {
			if group[i].value, err = f.of.(gms.Aggregation).NewBuffer(ctx); err != nil {
				return nil, err
			}
		}
	}
	return group, nil
}

func (g *grouping) add(ctx *gms.Context, t *groupTable, expressions []gms.Expression, row gms.Row) (err error) {
	if t.key, err = g.keys.appendTo(ctx, t.key[:0], expressions, row); err != nil {
		return err
	}
	group, known := t.groups[string(t.key)]
	if !known {
		if group, err = g.newGroup(ctx); err != nil {
			return err
		}
		t.groups[string(t.key)] = group
	}
	for i := range g.folds {
		if err := g.addToFold(ctx, t, i, &group[i], expressions, row); err != nil {
			return err
		}
	}
	if !known {
		t.unpaid += groupSize(len(t.key), group)
	}
	if g.grows {
		t.unpaid, g.collected = t.unpaid+sizeOf(row...)+g.collected, 0
	}
	if fits, err := g.pay(t); fits || err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.spill(ctx, t)
}

func (g *grouping) addToFold(ctx *gms.Context, t *groupTable, i int, p *partial, expressions []gms.Expression, row gms.Row) (err error) {
	f := &g.folds[i]
	switch {
	case f.kind == foldOther:
		return p.value.(gms.AggregationBuffer).Update(ctx, row)
	case f.kind == foldFirst && p.count == 0:
		p.count = 1
		p.value, err = expressions[f.first].Eval(ctx, row)
		return err
	case f.kind == foldFirst:
		return nil
	case f.distinct != nil:
		t.scratch = binary.AppendUvarint(append(t.scratch[:0], t.key...), uint64(i))
	}
	var value any
	for n, argument := range expressions[f.first:f.last] {
		if value, err = argument.Eval(ctx, row); value == nil || err != nil {
			return err
		}
		if f.distinct != nil {
			if t.scratch, err = f.distinct.writers[n](ctx, t.scratch, value); err != nil {
				return err
			}
		}
	}
	if f.distinct != nil {
		if fresh, err := g.isFresh(t.scratch); !fresh {
			return err
		}
	}
	return f.add(ctx, p, value)
}

func (g *grouping) isFresh(key []byte) (bool, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.seen == nil {
		g.seen = g.statement.engine.options.Pool.NewSet()
	}
	return g.seen.Add(key)
}

func (g *grouping) close() {
	for _, t := range g.tables {
		t.grant.Set(0)
		g.statement.refund(t.charged)
	}
	if g.spilled != nil {
		g.spilled.Close()
	}
	if g.seen != nil {
		g.seen.Close()
	}
	g.codec.close()
}
