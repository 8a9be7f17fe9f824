package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

const (
	// maxShownIntervals and maxShownInputs keep the explanation of a huge query within a reply.
	maxShownIntervals = 1000
	maxShownInputs    = 200
)

// description is a stage as explain shows it.
type description struct {
	name  string
	tests []*match.Node
	// fields say what the stage does, and counts what it has done, as names and values in turn.
	fields, counts []any
	// The scan of an index sets these.
	access  *access
	reverse bool
	// covers means that the stage gives what the query needs without reading documents.
	covers               bool
	returned, keys, docs int64
	inputs               []*description
}

func (w *walker) describeKeys(a *access) *description {
	return &description{
		name: "IXSCAN", access: a, reverse: w.span.Reverse, keys: w.examined,
		counts: []any{"keysExamined", w.examined, "seeks", w.seeks},
	}
}

func direction(reverse bool) string {
	if reverse {
		return "backward"
	}
	return "forward"
}

func (d *description) each(visit func(*description)) {
	visit(d)
	for _, input := range d.inputs {
		input.each(visit)
	}
}

func (d *description) totals() (keys, docs int64) {
	d.each(func(d *description) { keys, docs = keys+d.keys, docs+d.docs })
	return keys, docs
}

// addPairs adds names and values in turn. Counts are ints where they fit, as MongoDB's are.
func addPairs(b *bson.Builder, pairs ...any) {
	for i := 0; i < len(pairs); i += 2 {
		if n, ok := pairs[i+1].(int64); ok {
			b.Add(pairs[i].(string), bson.Int(n))
		} else {
			b.Add(pairs[i].(string), bson.Of(pairs[i+1]))
		}
	}
}

func (d *description) render(withCounts bool) bson.Doc {
	b := bson.NewBuilder(nil)
	b.Add("stage", bson.String(d.name))
	if len(d.tests) > 0 {
		b.Add("filter", bson.Document(showAll(d.tests)))
	}
	if withCounts {
		addPairs(&b, "nReturned", d.returned, "advanced", d.returned)
	}
	if d.access != nil {
		d.access.show(&b, d.reverse)
	}
	if addPairs(&b, d.fields...); withCounts {
		addPairs(&b, d.counts...)
	}
	var inputs []bson.Value
	for _, input := range d.inputs[:min(len(d.inputs), maxShownInputs)] {
		inputs = append(inputs, bson.Document(input.render(withCounts)))
	}
	if len(inputs) == 1 {
		b.Add("inputStage", inputs[0])
	} else if len(inputs) > 1 {
		b.Add("inputStages", bson.ArrayOf(inputs...))
	}
	return b.Doc()
}

func (a *access) show(b *bson.Builder, reverse bool) {
	ix := a.index
	pattern, paths, bounds := bson.NewBuilder(nil), bson.NewBuilder(nil), bson.NewBuilder(nil)
	multikey := false
	for _, c := range a.columns {
		pattern.Add(c.Path, bson.Int(1-2*int(c.Flip()&1)))
		var arrays, shown []bson.Value
		for _, path := range ix.Multikey {
			if index.Within(c.Path, path) {
				arrays, multikey = append(arrays, bson.String(path)), true
			}
		}
		for _, i := range c.keys[:min(len(c.keys), maxShownIntervals)] {
			shown = append(shown, bson.String(i.show(c.Descending != reverse)))
		}
		if c.Descending != reverse {
			slices.Reverse(shown)
		}
		paths.Add(c.Path, bson.ArrayOf(arrays...))
		bounds.Add(c.Path, bson.ArrayOf(shown...))
	}
	key := ix.Key
	if ix.Kind == index.Wildcard {
		key = pattern.Doc()
	}
	addPairs(b, "keyPattern", key, "indexName", ix.Name, "collation", ix.Collation.Spec(),
		"isMultiKey", multikey, "multiKeyPaths", paths.Doc(), "isUnique", ix.Unique, "isSparse", ix.Sparse,
		"isPartial", ix.Partial != nil, "indexVersion", 2, "direction", direction(reverse), "indexBounds", bounds.Doc())
}

func (i interval) show(backward bool) string {
	from, to, closedFrom, closedTo := i.low.value, i.high.value, !i.low.after, i.high.after
	if backward {
		from, to, closedFrom, closedTo = to, from, closedTo, closedFrom
	}
	opening, closing := "(", ")"
	if closedFrom {
		opening = "["
	}
	if closedTo {
		closing = "]"
	}
	return opening + from.String() + ", " + to.String() + closing
}

// showAll writes a conjunction as a filter.
func showAll(tests []*match.Node) bson.Doc {
	switch len(tests) {
	case 0:
		return bson.Empty
	case 1:
		return showNode(tests[0])
	}
	return showNode(&match.Node{Op: match.And, Children: tests})
}

func showNode(n *match.Node) bson.Doc {
	operand, path := n.Value, n.Path
	switch n.Op {
	case match.AlwaysTrue:
		return bson.Empty
	case match.AlwaysFalse:
		operand = bson.Int32(1)
	case match.In:
		operand = bson.ArrayOf(n.Values...)
	case match.ElemMatchObject:
		operand = bson.Document(showNode(n.Children[0]))
	case match.ElemMatchValue:
		b := bson.NewBuilder(nil)
		for _, child := range n.Children {
			b.AddAll(showNode(child))
		}
		operand = bson.Document(b.Doc())
	case match.Not:
		child := *n.Children[0]
		if !child.Op.HasPath() {
			return bson.D("$nor", bson.ArrayOf(bson.Document(showNode(&child))))
		}
		path, child.Path = child.Path, ""
		operand = bson.Document(showNode(&child))
	case match.And, match.Or, match.Nor:
		var clauses []bson.Value
		for _, child := range n.Children {
			clauses = append(clauses, bson.Document(showNode(child)))
		}
		operand = bson.ArrayOf(clauses...)
	}
	if path == "" {
		return bson.D(n.Op.String(), operand)
	}
	return bson.D(path, bson.D(n.Op.String(), operand))
}

// describe puts what the plan itself does to each row above a candidate's stages.
func (p *Plan) describe(root stage, skipped, returned int64) *description {
	d, q := root.describe(), &p.query
	if d.name == "EOF" {
		return d
	}
	covered, sorted := d.covers, d.name == "SORT"
	wrap := func(name string, fields ...any) {
		d = &description{name: name, fields: fields, returned: returned, inputs: []*description{d}}
	}
	if q.Skip > 0 {
		wrap("SKIP", "skipAmount", q.Skip)
		d.counts = []any{"skipped", skipped}
	}
	switch {
	case q.ReturnKey:
		wrap("RETURN_KEY")
	case covered && (q.Projection != nil || len(q.Fields) > 0):
		wrap("PROJECTION_COVERED")
	case q.Projection != nil:
		wrap("PROJECTION_SIMPLE")
	}
	if q.Limit > 0 && !sorted && d.name != "EXPRESS_IXSCAN" {
		wrap("LIMIT", "limitAmount", q.Limit)
	}
	return d
}

// Explain describes the plan. For any verbosity but queryPlanner it also gives the counts so
// far, so run the plan to its end first.
func (p *Plan) Explain(verbosity string) (queryPlanner, executionStats bson.Doc) {
	winner := p.describe(p.root, p.skipped, p.returned)
	trials := p.trials
	if trials == nil && len(p.candidates) > 1 && p.cacheKey != 0 {
		// The choice came from the cache. Its rivals are shown untried.
		chosen, _, _ := p.planner.recall(p.cacheKey, p.candidates)
		trials = []*trial{{root: p.root, rows: p.returned}}
		for _, c := range p.candidates {
			if c.label != chosen.label || chosen.access == nil && c.access != nil {
				trials = append(trials, &trial{root: c.build(p.execution.fork(0))})
			}
		}
	}
	var rejected, tried []bson.Value
	for i, t := range trials {
		d := p.describe(t.root, 0, t.rows)
		if tried = append(tried, bson.Document(renderCounts(d).Doc())); i > 0 {
			rejected = append(rejected, bson.Document(d.render(false)))
		}
	}

	b := bson.NewBuilder(nil)
	if c := p.execution.collection; c != nil {
		b.Add("namespace", bson.String(c.Namespace))
	}
	shape := fmt.Sprintf("%08X", uint32(p.planner.shape()))
	addPairs(&b, "parsedQuery", showAll(p.planner.filter.nodes), "collation", p.query.Collation.Spec(), "indexFilterSet", false,
		"queryHash", shape, "planCacheShapeHash", shape, "planCacheKey", fmt.Sprintf("%08X", uint32(p.planner.cacheKey())),
		"winningPlan", winner.render(false), "rejectedPlans", bson.ArrayOf(rejected...))
	if verbosity == "queryPlanner" {
		return b.Doc(), nil
	}
	stats := renderCounts(winner, "executionSuccess", true, "executionTimeMillis", p.elapsed.Milliseconds())
	if verbosity == "allPlansExecution" {
		stats.Add("allPlansExecution", bson.ArrayOf(tried...))
	}
	return b.Doc(), stats.Doc()
}

func renderCounts(d *description, first ...any) *bson.Builder {
	b := bson.NewBuilder(nil)
	keys, docs := d.totals()
	addPairs(&b, first...)
	addPairs(&b, "nReturned", d.returned, "totalKeysExamined", keys, "totalDocsExamined", docs, "executionStages", d.render(true))
	return &b
}

// ShapeHash is the same for queries of one collection that differ only in their values.
func (p *Plan) ShapeHash(namespace string) string {
	return fmt.Sprintf("%X", sha256.Sum256(binary.BigEndian.AppendUint64([]byte(namespace), p.planner.cacheKey())))
}

// Summary names the plan's scans in one line, as MongoDB's planSummary does.
func (p *Plan) Summary() string {
	var scans []string
	p.root.describe().each(func(d *description) {
		scan := d.name
		if d.access != nil {
			scan += " " + d.access.index.Key.String()
		}
		if len(d.inputs) == 0 && !slices.Contains(scans, scan) {
			scans = append(scans, scan)
		}
	})
	return strings.Join(scans, ", ")
}

// Stats returns how many index keys and documents the plan has read, its trials aside.
func (p *Plan) Stats() (keysExamined, docsExamined int64) { return p.root.describe().totals() }

// IndexNames returns the indexes that the plan reads. The caller must not change the list.
func (p *Plan) IndexNames() []string { return p.execution.indexNames }

// MayRepeat reports whether a record comes again if a write carries it ahead of the scan. It is
// settled once a row has come.
func (p *Plan) MayRepeat() bool { return p.execution.mayRepeat }
