package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/geo"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/regex"
)

const (
	maxWantedFields   = 16
	maxWantedBranches = 8
)

// Effort is what a query has done so far.
type Effort struct {
	// Examined counts documents, or index keys if those were more.
	Examined int64
	// Matched counts the documents that passed the filter, and Used those of them that were skipped or returned.
	Matched, Used int64
}

// Effort is as cheap as reading a field.
func (p *Plan) Effort() Effort {
	x, used := &p.execution, p.skipped+p.returned
	return Effort{Examined: max(x.walked, x.fetched), Matched: max(x.kept, used), Used: used}
}

// Query returns what was planned. The caller must not change it.
func (p *Plan) Query() *Query { return &p.query }

// Role is what a field of an index does for a query. An index has its fields in the order of their roles.
type Role int

// The roles.
const (
	Equality Role = iota
	// List is an equality with one of several values.
	List
	Sort
	Range
)

// WantedField is a field of a [Wanted] index.
type WantedField struct {
	index.Field
	Role Role
	// Filters are the query's tests that narrow the field, with their values.
	Filters []bson.Doc
}

// Wanted is an index that would suit a query, whether it exists or not. It shares no bytes with the query.
type Wanted struct {
	Fields []WantedField
	Sparse bool
	// Whole says that it would find no document which fails the filter.
	Whole bool
}

// Wants lists the ways to index a query, best first. A way has one index, or one for each branch of an $or.
// There is none for a query that says how it is to be read, or that only a search can answer.
func Wants(q *Query) (ways [][]Wanted) {
	if q.Filter == nil || !q.Hint.IsMissing() || q.Natural != 0 || q.Tailable {
		return nil
	}
	p := planner{filter: analyze(q.Filter.Root)}
	if err := p.findSearch(p.filter.nodes, match.And); err != nil || p.search != nil {
		return nil
	}
	if w := wantedFor(q, p.filter, true); len(w.Fields) > 0 {
		ways = append(ways, []Wanted{w})
	}
	for _, n := range p.filter.nodes {
		if way := wantedAlone(q, n); way != nil && len(ways) < maxCandidates {
			for i := range way {
				way[i].Whole = way[i].Whole && len(p.filter.nodes) == 1
			}
			ways = append(ways, way)
		}
	}
	return ways
}

// wantedAlone returns the indexes for a test that cannot share one with the others.
func wantedAlone(q *Query, n *match.Node) (way []Wanted) {
	single := func(kind index.Kind) []WantedField {
		return []WantedField{{index.Field{Path: strings.Clone(n.Path), Kind: kind}, Range, []bson.Doc{showNode(n)}}}
	}
	switch region, isRegion := n.Detail.(*geo.Region); {
	case n.Op == match.Exists:
		return []Wanted{{Fields: single(index.Ordered), Sparse: true, Whole: true}}
	case isRegion && geo.Sphere{}.Serves(region):
		return []Wanted{{Fields: single(index.Sphere), Whole: true}}
	case isRegion && geo.Plane{}.Serves(region):
		return []Wanted{{Fields: single(index.Plane), Whole: true}}
	case n.Op != match.Or || asIn(n) != nil || len(n.Children) > maxWantedBranches:
		return nil
	}
	for _, child := range n.Children {
		w := wantedFor(q, analyze(child), false)
		if len(w.Fields) == 0 {
			return nil
		}
		way = append(way, w)
	}
	return way
}

func wantedFor(q *Query, c conjunction, sorted bool) (w Wanted) {
	var settled []*match.Node
	for i := range c.clauses {
		cl := &c.clauses[i]
		b := bounder{collator: q.Collation.Collator()}.ofClause(cl)
		if role, ok := roleOf(cl, b, q); ok && w.narrow(cl, role) && b.exact {
			settled = append(settled, cl.node)
		}
	}
	w.Whole = !slices.ContainsFunc(c.nodes, func(n *match.Node) bool { return !slices.Contains(settled, n) })
	slices.SortStableFunc(w.Fields, func(a, b WantedField) int { return cmp.Compare(a.Role, b.Role) })
	if sorted && q.Sort != nil {
		w.orderBy(q)
	}
	return w
}

// roleOf is false for a clause that would leave a scan all the keys of a type to try, as a pattern with no prefix does.
func roleOf(cl *clause, b bounds, q *Query) (Role, bool) {
	switch {
	case b.keys.isEverything():
		return 0, false
	case b.keys.isPoint():
		return Equality, true
	case b.keys.arePoints() && (q.Sort == nil || len(b.keys) <= maxMergedScans):
		return List, true
	case cl.node.Op == match.Regex:
		prefix, _ := regex.Prefix(cl.node.Value.Regex())
		return Range, prefix != "" && q.Collation.Collator() == nil
	}
	return Range, b.exact || cl.typeBlind || cl.node.Op == match.Not
}

func (w *Wanted) fieldAt(path string) int {
	return slices.IndexFunc(w.Fields, func(f WantedField) bool { return f.Path == path })
}

// narrow adds a clause to its field, and reports whether there was room.
func (w *Wanted) narrow(cl *clause, role Role) bool {
	at := w.fieldAt(cl.path)
	if at < 0 && len(w.Fields) < maxWantedFields {
		at, w.Fields = len(w.Fields), append(w.Fields, WantedField{Field: index.Field{Path: strings.Clone(cl.path)}, Role: role})
	}
	if at < 0 || len(w.Fields[at].Filters) == maxClausesPerField {
		return false
	}
	test := *cl.node
	if test.Path = cl.path; test.Op == match.Not {
		inner := *test.Children[0]
		inner.Path, test.Children = cl.path, []*match.Node{&inner}
	}
	f := &w.Fields[at]
	f.Role, f.Filters = min(f.Role, role), append(f.Filters, showNode(&test))
	return true
}

// orderBy puts the fields of a sort between the equalities and the ranges.
func (w *Wanted) orderBy(q *Query) {
	var sorted []WantedField
	for _, s := range q.Sort.Fields {
		if s.Meta != "" || len(q.Sort.Fields) > maxWantedFields {
			return
		}
		f := WantedField{Field: index.Field{Path: s.Path, Descending: s.Descending}, Role: Sort}
		if at := w.fieldAt(s.Path); at >= 0 && w.Fields[at].Role == Equality {
			continue
		} else if at >= 0 {
			f.Filters = w.Fields[at].Filters
		}
		sorted = append(sorted, f)
	}
	w.Fields = slices.DeleteFunc(w.Fields, func(f WantedField) bool {
		return slices.ContainsFunc(sorted, func(s WantedField) bool { return s.Path == f.Path })
	})
	w.Fields = append(w.Fields, sorted...)
	slices.SortStableFunc(w.Fields, func(a, b WantedField) int { return cmp.Compare(a.Role, b.Role) })
}
