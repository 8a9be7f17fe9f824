package plan

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

const (
	// maxCandidates bounds the plans that are tried for one query.
	maxCandidates = 8
	// maxSharedClauses bounds the clauses that the branches of an $or are given from around it.
	maxSharedClauses = 16
	// maxSharingBranches is the most branches that are each given those clauses.
	maxSharingBranches = 64
)

// candidate is one way to run a query.
type candidate struct {
	// label tells it from the other candidates of queries of the same shape.
	label string
	// build makes the stages that yield the documents which pass the filter.
	build func(*execution) stage
	// ordered means that they come in the order that the query asks for.
	ordered bool
	// access is set if one index is read.
	access *access
	// intersects means that several are, for the records that all of them have.
	intersects bool
	promise    int
}

// planner finds the candidates for one query.
type planner struct {
	*execution
	filter conjunction
	// search, if set, is the filter's $text or $near.
	search *match.Node
	// hinted, if set, is the only index that may be used.
	hinted *index.Index
}

func (p *planner) candidates() ([]candidate, error) {
	natural, err := p.readHint()
	if err != nil {
		return nil, err
	}
	switch {
	case p.search != nil:
		c, err := searches[p.search.Op].plan(p, p.search, natural)
		return []candidate{c}, err
	case slices.ContainsFunc(p.filter.nodes, func(n *match.Node) bool { return n.Op == match.AlwaysFalse }):
		return []candidate{emptyCandidate}, nil
	case natural != 0:
		return []candidate{p.collectionCandidate(natural < 0)}, nil
	case !p.query.Min.IsEmpty() || !p.query.Max.IsEmpty():
		a, err := p.rangeAccess()
		if err != nil {
			return nil, err
		}
		return []candidate{p.indexCandidate(a)}, nil
	}

	var list []candidate
	for _, a := range p.accesses(p.filter) {
		if c := p.indexCandidate(a); a.narrows() || c.ordered || p.hinted != nil {
			list = append(list, c)
		}
	}
	list = append(list, p.gramCandidates()...)
	for _, n := range p.filter.nodes {
		if n.Op == match.Or && len(list) < maxCandidates && asIn(n) == nil {
			if branches := p.branches(n, p.filter); branches != nil {
				list = append(list, p.unionCandidate(branches))
			}
		}
	}
	switch {
	case len(list) > 0:
		slices.SortStableFunc(list, func(a, b candidate) int { return cmp.Compare(b.promise, a.promise) })
		return list[:min(len(list), maxCandidates)], p.env.Check()
	case p.hinted != nil:
		return nil, errUselessHint
	}
	return []candidate{p.collectionCandidate(false)}, nil
}

var emptyCandidate = candidate{ordered: true, build: func(*execution) stage { return nothing{} }}

func (p *planner) collectionCandidate(reverse bool) candidate {
	return candidate{build: func(x *execution) stage { return x.scanCollection(p.filter.nodes, reverse) }}
}

// indexes yields the indexes that the query may use.
func (p *planner) indexes(yield func(*index.Index) bool) {
	if p.hinted != nil {
		yield(p.hinted)
		return
	}
	if primary := p.collection.primary(); primary != nil && !yield(primary) {
		return
	}
	for _, ix := range p.collection.Indexes {
		if (!ix.Hidden || p.query.UseHidden) && !yield(ix) {
			return
		}
	}
}

// accesses lists the ways to find all the documents that pass c. A hinted index is taken to
// have all that the client wants, as it is in MongoDB.
func (p *planner) accesses(c conjunction) []*access {
	var list []*access
	for ix := range p.indexes {
		if find := accessors[ix.Kind]; find != nil && p.concerns(ix, c) {
			for _, a := range find(p, ix, c) {
				if p.hinted != nil || a.isComplete(c) {
					list = append(list, a)
				}
			}
		}
	}
	return list
}

// concerns cheaply rules out most of the indexes that can neither narrow nor sort.
func (p *planner) concerns(ix *index.Index, c conjunction) bool {
	first := ix.Fields[0]
	return p.hinted != nil || first.Kind == index.Wildcard ||
		slices.ContainsFunc(c.clauses, func(cl clause) bool { return cl.path == first.Path }) ||
		p.query.Sort != nil && p.query.Sort.Fields[0].Path == first.Path
}

func (p *planner) indexCandidate(a *access) candidate {
	order, ordered := p.orderFor(a)
	c := candidate{label: a.index.Name, ordered: ordered, access: a, promise: 4 * a.promise()}
	if a.index.Kind == index.Wildcard {
		for _, column := range a.columns {
			c.label += "\x00" + column.Path
		}
	}
	if ordered {
		c.promise += 2
	}
	c.build = func(x *execution) stage {
		switch {
		case order.split > 0:
			return p.fetchFrom(x, x.newMerge(x.orderedScans(nil, a, order)), a)
		case a.index == x.collection.primary():
			// A key and its document are read together here, so what the bounds settle needs no test.
			return &documentScan{walker: x.newWalker(a, order.reverse), access: a, tests: unsettled(p.filter.nodes, a)}
		}
		return p.readIndex(x, x.scanIndex(a, order.reverse))
	}
	return c
}

func (x *execution) orderedScans(list []*indexScan, a *access, order ordering) []*indexScan {
	for _, part := range a.splitAt(order.split) {
		list = append(list, x.scanIndex(part, order.reverse))
	}
	return list
}

// fetchFrom reads the documents of a stage's records, which lie within all the given accesses.
func (p *planner) fetchFrom(x *execution, input stage, accesses ...*access) *fetch {
	f := &fetch{execution: x, input: input, tests: p.filter.nodes, shown: p.filter.nodes}
	if x.query.Remote {
		f.ahead = &prefetch{}
	}
	for _, a := range accesses {
		f.shown = unsettled(f.shown, a)
	}
	return f
}

// readIndex has a scan make the tests that its entries decide, and fetches only if it must.
func (p *planner) readIndex(x *execution, scan *indexScan) stage {
	ix, f := scan.access.index, p.fetchFrom(x, scan, scan.access)
	f.shown = slices.DeleteFunc(f.shown, func(n *match.Node) bool {
		paths, wholeDoc := n.Fields()
		fields, ok := covering(ix, paths)
		if ok = ok && !wholeDoc && fields != 0 && !isRandom(n); ok {
			scan.tests = append(scan.tests, n)
			scan.rebuilder.Wanted |= fields
		}
		return ok
	})
	if paths, ok := p.query.neededPaths(); ok && len(f.shown) == 0 && !x.collection.Hides {
		if fields, ok := covering(ix, paths); ok {
			scan.rebuilder.Wanted |= fields
			f.covered, f.needsNoFields = true, scan.rebuilder.Wanted == 0
		}
	}
	return f
}

// isRandom reports whether a test may answer differently when it is made a second time.
func isRandom(n *match.Node) bool {
	return n.Op == match.SampleRate || n.Op == match.Expr || slices.ContainsFunc(n.Children, isRandom)
}

func covering(ix *index.Index, paths []string) (fields index.FieldSet, ok bool) {
	for _, path := range paths {
		field := ix.Covering(path)
		if field == 0 {
			return 0, false
		}
		fields |= field
	}
	return fields, true
}

// branches returns accesses that between them find every document that passes an $or within
// a conjunction, or nil if some branch would need the whole collection.
func (p *planner) branches(or *match.Node, outer conjunction) []*access {
	var shared []clause
	if len(or.Children) <= maxSharingBranches {
		shared = outer.clauses[:min(len(outer.clauses), maxSharedClauses)]
	}
	var list []*access
	for _, child := range or.Children {
		c := analyze(child)
		own := len(c.clauses)
		c.clauses = append(c.clauses, shared...)
		found := p.branch(c, own)
		if found == nil || p.env.Step() != nil {
			return nil
		}
		list = append(list, found...)
	}
	return list
}

// branch finds the documents of one branch, to which the first own clauses of c belong.
func (p *planner) branch(c conjunction, own int) []*access {
	var best *access
	bestScore := -1
	for _, a := range p.accesses(c) {
		usesOwn := false
		for i := range own {
			usesOwn = usesOwn || slices.Contains(a.used, &c.clauses[i])
		}
		score := 2 * a.promise()
		if _, ordered := p.orderFor(a); ordered {
			score++
		}
		if usesOwn && a.narrows() && score > bestScore {
			best, bestScore = a, score
		}
	}
	if best != nil {
		return []*access{best}
	}
	if at := slices.IndexFunc(c.nodes, func(n *match.Node) bool { return n.Op == match.Or }); at >= 0 {
		return p.branches(c.nodes[at], c)
	}
	return nil
}

func (p *planner) unionCandidate(branches []*access) candidate {
	c := candidate{label: "$or", ordered: true, promise: 1 << 30}
	orders := make([]ordering, len(branches))
	scans := 0
	for i, a := range branches {
		var ordered bool
		if orders[i], ordered = p.orderFor(a); ordered && c.ordered {
			scans += len(a.splitAt(orders[i].split))
		}
		c.ordered = c.ordered && ordered && scans <= maxMergedScans
		c.promise = min(c.promise, 4*a.promise())
		if i < maxCandidates {
			c.label += "\x00" + a.index.Name
		}
	}
	c.build = func(x *execution) stage {
		if !c.ordered {
			return p.fetchFrom(x, x.newUnion(branches))
		}
		var scans []*indexScan
		for i, a := range branches {
			scans = x.orderedScans(scans, a, orders[i])
		}
		return p.fetchFrom(x, x.newMerge(scans))
	}
	return c
}

func (x *execution) newUnion(branches []*access) *union {
	u := &union{execution: x}
	for _, a := range branches {
		scan := x.scanIndex(a, false)
		scan.repeats = false // the union remembers every record
		u.inputs = append(u.inputs, scan)
	}
	return u
}

// maxIntersected is the most indexes that are intersected.
const maxIntersected = 3

// intersectionCandidate joins one candidate's index to those of the others that narrow by a further
// clause, leaving out any that does not narrow and the collection itself.
// It returns false unless that makes at least two.
func (p *planner) intersectionCandidate(first candidate, all []candidate) (candidate, bool) {
	var accesses []*access
	var used []*clause
	if a := first.access; a != nil && a.narrows() && a.index != p.collection.primary() {
		accesses, used = []*access{a}, slices.Clone(a.used)
	}
	for _, c := range all {
		if a := c.access; a != nil && len(accesses) < maxIntersected && a.narrows() && a.index != p.collection.primary() &&
			slices.ContainsFunc(a.used, func(cl *clause) bool { return !slices.Contains(used, cl) }) {
			accesses, used = append(accesses, a), append(used, a.used...)
		}
	}
	return candidate{label: first.label, intersects: true, build: func(x *execution) stage {
		return p.fetchFrom(x, x.newIntersection(accesses))
	}}, len(accesses) > 1
}
