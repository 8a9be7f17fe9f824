package plan

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

const (
	// maxClausesPerField bounds the work of narrowing one field. The filter checks the rest.
	maxClausesPerField = 16
	// maxMergedScans is the most scans that are merged to make a sort out of lists of values.
	maxMergedScans = 200
)

// column is one part of an index's keys, and the values in it that a scan wants.
type column struct {
	index.Field
	keys intervals
}

// access is a way to find documents through one index.
type access struct {
	index   *index.Index
	columns []column
	// used lists the clauses that narrow the columns.
	used []*clause
	// settled lists the conjuncts that hold for every key within the columns.
	settled []*match.Node
	// foreign means that the index orders strings in another way than the query does.
	foreign bool
	// present means that no document within the columns lacks all the indexed fields.
	present bool
	// min and max, if set, are the keys that a scan starts at and stops before.
	min, max []byte
}

// accessors holds, for each kind of index that serves ordinary clauses, the function that lists
// the ways in which it does. Kinds that serve an operator of their own are in [searches].
var accessors = map[index.Kind]func(p *planner, ix *index.Index, c conjunction) []*access{
	index.Ordered:  (*planner).fieldAccess,
	index.Hashed:   (*planner).fieldAccess,
	index.Wildcard: (*planner).wildcardAccess,
	index.Plane:    (*planner).regionAccess,
	index.Sphere:   (*planner).regionAccess,
}

func (p *planner) newAccess(ix *index.Index) *access {
	return &access{index: ix, foreign: !collation.Equal(ix.Collation, p.query.Collation)}
}

func (p *planner) fieldAccess(ix *index.Index, c conjunction) []*access {
	a := p.newAccess(ix)
	for _, f := range ix.Fields {
		a.addColumn(f, c)
	}
	return []*access{a}
}

func (a *access) bounder(path string) bounder {
	return bounder{a.index.Collation.Collator(), a.foreign, a.index.ArrayDepth(path) > 0}
}

type boundClause struct {
	*clause
	bounds
}

// addColumn adds a field, narrowed by as many of its clauses as one key can show together.
func (a *access) addColumn(f index.Field, c conjunction) {
	var room [4]boundClause
	found := room[:0]
	for i := range c.clauses {
		if cl := &c.clauses[i]; cl.path == f.Path && len(found) < maxClausesPerField {
			if b := a.bounder(f.Path).ofClause(cl); a.admits(f, cl, b) {
				found = append(found, boundClause{cl, b})
			}
		}
	}
	slices.SortStableFunc(found, func(x, y boundClause) int { return cmp.Compare(x.breadth(), y.breadth()) })
	keys := everything
	for _, b := range found {
		if slices.ContainsFunc(a.used, func(other *clause) bool { return !shareKey(a.index, b.clause, other) }) {
			continue
		}
		keys, a.used = keys.and(b.keys), append(a.used, b.clause)
		a.present = a.present || b.needsValue(b.bounds)
		if b.exact && b.element == nil && f.Kind == index.Ordered && !b.keys.meets(null) && !b.keys.meets(undefined) {
			a.settled = append(a.settled, b.node)
		}
	}
	if f.Kind == index.Hashed && !keys.isEverything() {
		hashes := make([]interval, len(keys))
		for i, k := range keys {
			hashes[i] = point(a.index.Hash(k.low.value), nil)
		}
		keys = unite(hashes)
	}
	a.columns = append(a.columns, column{f, keys})
}

func (a *access) admits(f index.Field, c *clause, b bounds) bool {
	switch f.Kind {
	case index.Hashed:
		return b.keys.arePoints()
	case index.Wildcard:
		return !b.keys.meets(null) && !b.keys.meets(objects)
	}
	return !b.keys.isEverything() || c.node.Op == match.Exists
}

// breadth ranks bounds by how many keys they are likely to take in.
func (b bounds) breadth() int {
	switch {
	case b.keys.arePoints():
		return 0
	case !b.keys.meets(null):
		return 1
	}
	return 2
}

// wildcardAccess lists one access for each path that the clauses name and the index holds.
func (p *planner) wildcardAccess(ix *index.Index, c conjunction) []*access {
	var list []*access
	var tried []string
	for i := range c.clauses {
		cl := &c.clauses[i]
		if len(list) == maxCandidates || slices.Contains(tried, cl.path) || !ix.Reaches(cl.path) {
			continue
		}
		a := p.newAccess(ix)
		b := a.bounder(cl.path)
		if b.arrays && hasNumber(cl.path) || !cl.needsValue(b.ofClause(cl)) {
			continue
		}
		a.addWildcardColumns(cl.path, c)
		list, tried = append(list, a), append(tried, cl.path)
	}
	if len(list) == 0 && len(ix.Fields) > 1 {
		a := p.newAccess(ix)
		a.addWildcardColumns("", c)
		list = append(list, a)
	}
	return list
}

// pathColumn is the part of a wildcard index's keys that says which path a value is from.
var pathColumn = index.Field{Path: "$_path", Kind: index.Wildcard}

func (a *access) addWildcardColumns(path string, c conjunction) {
	for _, f := range a.index.Fields {
		switch at := len(a.columns); {
		case f.Kind != index.Wildcard:
			a.addColumn(f, c)
		case path == "":
			a.columns = append(a.columns, column{pathColumn, everything}, column{f, everything})
		default:
			f.Path = path
			a.columns = append(a.columns, column{pathColumn, intervals{point(bson.String(path), nil)}})
			if a.addColumn(f, c); a.columns[at+1].keys.isEverything() {
				// An object has keys only for the paths below it.
				below := interval{before(bson.String(path+"."), nil), before(bson.String(path+"/"), nil)}
				a.columns[at].keys = append(a.columns[at].keys, below)
			}
		}
	}
}

// isComplete reports whether the index has an entry within the columns for every document that passes c.
func (a *access) isComplete(c conjunction) bool {
	if partial := a.index.Partial; partial != nil {
		// Documents that the index leaves out may have arrays anywhere.
		return c.implies(partial, bounder{a.index.Collation.Collator(), a.foreign, true})
	}
	return !a.index.Sparse || a.present
}

// narrows reports whether a scan reads less than all of the collection's documents would give.
func (a *access) narrows() bool {
	first := a.columns[0]
	return !first.keys.isEverything() ||
		(a.index.Sparse || a.index.Partial != nil) && len(a.used) > 0 && a.used[0].path == first.Path
}

// isSingle reports whether the columns name one key.
func (a *access) isSingle() bool {
	return !slices.ContainsFunc(a.columns, func(c column) bool { return !c.keys.isPoint() })
}

// promise guesses, without reading anything, how little a scan reads. More is better.
func (a *access) promise() int {
	score := 0
	for _, c := range a.columns {
		switch {
		case len(c.keys) == 0:
			return 1 << 20
		case c.Field == pathColumn:
		case c.keys.isPoint():
			score += 16
		case c.keys.arePoints():
			score += 12
		case c.keys.isEverything():
			return score
		default:
			return score + 8 - len(c.keys.and(null))*4
		}
	}
	if a.index.Unique {
		score += 1 << 10
	}
	return score + 1
}

// ordering is how the scans of an access give the query's sort.
type ordering struct {
	reverse bool
	// split is how many leading columns must be scanned one value at a time, and the scans merged.
	split int
}

// orderFor reports whether and how an access can give the query's sort.
func (p *planner) orderFor(a *access) (ordering, bool) {
	if p.query.Sort == nil {
		return ordering{}, false
	}
	for _, f := range p.query.Sort.Fields {
		at := a.columnAt(f.Path)
		if at < 0 || f.Meta != "" || a.index.ArrayDepth(f.Path) > 0 || a.foreign && a.columns[at].keys.meets(collated) {
			return ordering{}, false
		}
	}
	for split, scans := 0, 1; scans <= maxMergedScans; split++ {
		if reverse, ok := p.followsSort(a, split); ok {
			return ordering{reverse, split}, true
		}
		if split == len(a.columns) || !a.columns[split].keys.arePoints() || a.min != nil || a.max != nil {
			break
		}
		scans *= max(len(a.columns[split].keys), 1)
	}
	return ordering{}, false
}

// columnAt returns the position of the column that holds the values at path, or -1.
func (a *access) columnAt(path string) int {
	return slices.IndexFunc(a.columns, func(c column) bool {
		return c.Path == path && (c.Kind == index.Ordered || c.Kind == index.Wildcard && !c.keys.isEverything())
	})
}

// followsSort checks the sort against the columns, leaving out of both whatever is constant in a scan.
func (p *planner) followsSort(a *access, split int) (reverse, ok bool) {
	constant := func(at int) bool { return at < split || a.columns[at].keys.isPoint() }
	next, decided := 0, false
	for _, f := range p.query.Sort.Fields {
		at := a.columnAt(f.Path)
		if constant(at) {
			continue
		}
		for next < at && constant(next) {
			next++
		}
		against := f.Descending != a.columns[at].Descending
		if next != at || decided && against != reverse {
			return false, false
		}
		next, reverse, decided = at+1, against, true
	}
	return reverse, true
}

// splitAt returns one access for each combination of the values of the first n columns.
func (a *access) splitAt(n int) []*access {
	parts := []*access{a}
	for at := range n {
		var finer []*access
		for _, whole := range parts {
			for i := range whole.columns[at].keys {
				part := *whole
				part.columns = slices.Clone(whole.columns)
				part.columns[at].keys = whole.columns[at].keys[i : i+1]
				finer = append(finer, &part)
			}
		}
		parts = finer
	}
	return parts
}
