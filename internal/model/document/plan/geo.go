package plan

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/geo"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

// geoAccess narrows the Ordered fields of a geo index, and leaves its geo fields open.
func (p *planner) geoAccess(ix *index.Index, c conjunction) *access {
	a := p.newAccess(ix)
	for _, f := range ix.Fields {
		if f.Kind == index.Ordered {
			a.addColumn(f, c)
		} else {
			a.columns = append(a.columns, column{f, everything})
		}
	}
	a.present = true // of the documents that have a geometry, and no others are asked for
	return a
}

// regionAccess narrows each geo field to the cells of a region. Without any region the index
// serves only a hint, since it lacks the documents that have no geometry.
func (p *planner) regionAccess(ix *index.Index, c conjunction) []*access {
	a, usable := p.geoAccess(ix, c), p.hinted != nil
	for at, f := range ix.Fields {
		for i := 0; i < len(c.clauses) && f.Kind != index.Ordered; i++ {
			cl := &c.clauses[i]
			if r, ok := cl.node.Detail.(*geo.Region); ok && cl.path == f.Path && ix.Grid().Serves(r) {
				a.columns[at].keys = cellKeys(ix.Grid().Cover(r), !ix.OnlyPoints(f.Path))
				a.used, usable = append(a.used, cl), true
				break
			}
		}
	}
	if !usable {
		return nil
	}
	return []*access{a}
}

// cellRange returns the keys from one cell to another.
func cellRange(first, last geo.Cell) interval {
	return interval{before(index.CellValue(first), nil), before(index.CellValue(last), nil).past()}
}

// cellKeys returns the keys of all that lies within some cells, and of the cells that hold them
// if shapes may be indexed there.
func cellKeys(cells []geo.Cell, shapes bool) intervals {
	var list []interval
	var parents []geo.Cell
	for _, c := range cells {
		// The number after a cell's range belongs to a parent. Taking it in joins neighbors into one seek.
		list = append(list, interval{before(index.CellValue(c.RangeMin()), nil), before(index.CellValue(c.RangeMax()+2), nil)})
		for level := 0; shapes && level < c.Level(); level++ {
			parents = append(parents, c.Parent(level))
		}
	}
	slices.Sort(parents)
	for _, c := range slices.Compact(parents) {
		list = append(list, cellRange(c, c))
	}
	return unite(list)
}

// planNear searches the index that can serve n and that the other clauses narrow most.
func (p *planner) planNear(n *match.Node, natural int) (candidate, error) {
	if natural != 0 {
		return candidate{}, errcode.New(errcode.BadValue, "$near cannot be used with a tailable cursor, or in $natural order")
	}
	var best *access
	near := n.Detail.(*geo.Near)
	isSearched := func(f index.Field) bool { return f.Path == n.Path && (f.Kind == index.Plane || f.Kind == index.Sphere) }
	for ix := range p.indexes {
		if !slices.ContainsFunc(ix.Fields, isSearched) {
			continue
		}
		usable, err := ix.Grid().Searches(near)
		if err != nil {
			return candidate{}, err
		}
		a := p.geoAccess(ix, p.filter)
		usable = usable && a.isComplete(p.filter) && (ix.Fields[0].Kind != index.Ordered || a.narrows())
		if usable && (best == nil || cmp.Or(a.promise()-best.promise(), len(a.used)-len(best.used)) > 0) {
			best = a
		}
	}
	if best == nil {
		return candidate{}, errcode.New(errcode.NoQueryExecutionPlans, "unable to find index for $geoNear query")
	}
	return candidate{label: best.index.Name, build: func(x *execution) stage {
		return newNearSearch(p.fetchAround(x, nil, n, best), near, best, slices.IndexFunc(best.index.Fields, isSearched))
	}}, nil
}
