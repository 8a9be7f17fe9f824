package collections

import (
	"context"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/text/ngram"
)

// What an access promises. The one with most is chosen.
const (
	promiseOrder = 1
	promiseBound = 2 // for each end of a range
	promiseGrams = 6
	promiseList  = 8 // for each column with a list of values
	promiseKey   = 1 << 10
)

// access is a path, and how a request narrows it.
type access struct {
	*path
	// bounds has those of its first columns that narrow it.
	bounds           []bounds
	promise          int
	ordered, reverse bool
}

// Plan picks the index. The model's planner then walks it, unless it is the collection itself.
func (t *table) Plan(ctx context.Context, request *source.Request) (*source.Scan, error) {
	r := t.newReader(request)
	scan := &source.Scan{Exact: r.exact}
	if t.view != nil {
		if err := t.handle.PermitView(ctx, request.Caller); err != nil {
			return nil, translate(err)
		}
		q := &document.Query{Filter: t.filterOf(request.Filters, t.collation() != nil)}
		scan.Parts = append(scan.Parts, r.part(func(ctx context.Context, from kv.Reader, visit document.Visit) error {
			return t.handle.Find(ctx, from, q, nil, visit)
		}))
		return scan, nil
	}
	best, err := t.choose(ctx, request)
	if err != nil {
		return nil, translate(err)
	}
	if wide, err := t.isTooWide(ctx, best, r, request); err != nil {
		return nil, err
	} else if wide {
		best = t.access(&t.paths[0], request)
	}
	if best.promise < promiseKey {
		if found, err := t.planSearch(scan, r, request, best.promise < promiseGrams); found || err != nil {
			return scan, err
		}
	}
	if scan.Ordered = best.ordered; best.promise > 0 {
		scan.Index = best.name
	}
	r.tally.request, r.tally.scanned = request, best.promise == 0
	var first bounds
	if len(best.bounds) > 0 {
		first = best.bounds[0]
	}
	switch {
	case best.index == nil && first.listed && t.handle.FindsByID():
		if r.tally.request = nil; best.reverse { // the model counts these itself
			slices.Reverse(first.points)
		}
		scan.Parts = append(scan.Parts, r.part(func(ctx context.Context, from kv.Reader, visit document.Visit) error {
			return t.handle.Get(ctx, from, first.points, visit)
		}))
	case best.index == nil && (best.promise == 0 || t.handle.LiesByID()):
		err = t.planSpans(ctx, scan, r, request, first, best.reverse)
	default:
		q, only := t.query(best, request), r.fieldNames()
		scan.Parts = append(scan.Parts, r.part(func(ctx context.Context, from kv.Reader, visit document.Visit) error {
			return t.handle.Find(ctx, from, q, only, visit)
		}))
	}
	return scan, translate(err)
}

func (t *table) planSpans(ctx context.Context, scan *source.Scan, r *reader, request *source.Request, id bounds, reverse bool) error {
	readers := request.Parts
	if request.Limit > 0 && len(request.Filters) == 0 {
		readers = 1
	}
	spans, err := t.handle.Split(ctx, id.low, id.high, readers)
	if reverse {
		slices.Reverse(spans)
	}
	for _, span := range spans {
		span.Reverse = reverse
		scan.Parts = append(scan.Parts, r.part(func(ctx context.Context, from kv.Reader, visit document.Visit) error {
			return t.handle.Scan(ctx, from, span, visit)
		}))
	}
	return err
}

// planSearch uses a text index if the request has a match, or else an n-gram index if one may and can serve.
func (t *table) planSearch(scan *source.Scan, r *reader, request *source.Request, mayUseGrams bool) (found bool, err error) {
	if m := request.Match; m != nil {
		at := slices.IndexFunc(t.searches, func(s search) bool { return s.Name == m.Index && s.Kind == index.Text })
		if at < 0 {
			return false, fmt.Errorf("%w: %s", source.ErrNoIndex, m.Index)
		}
		if s := t.searches[at]; s.complete {
			scan.Index, scan.Parts = s.Name, append(scan.Parts, r.part(func(ctx context.Context, from kv.Reader, visit document.Visit) error {
				return t.handle.SearchText(ctx, from, s.Index, m.Terms, visit)
			}))
			return true, nil
		}
	}
	for _, s := range t.searches {
		var grams []ngram.Gram
		for _, f := range request.Filters {
			if mayUseGrams && s.Kind == index.NGram && s.complete && f.Op == source.Like && f.Column == s.columns[0] {
				grams = append(grams, ngram.Required(f.Values[0].(string))...)
			}
		}
		if len(grams) > 0 {
			scan.Index, scan.Parts = s.Name, append(scan.Parts, r.part(func(ctx context.Context, from kv.Reader, visit document.Visit) error {
				return t.handle.SearchGrams(ctx, from, s.Index, grams, visit)
			}))
			return true, nil
		}
	}
	return false, nil
}

// choose returns the primary path, with no promise, if none has any.
func (t *table) choose(ctx context.Context, request *source.Request) (best access, err error) {
	best = t.access(&t.paths[0], request)
	for i := 1; i < len(t.paths) && best.promise < promiseKey; i++ {
		a := t.access(&t.paths[i], request)
		if a.promise <= best.promise {
			continue
		}
		if holds, err := t.holds(ctx, a, request); err != nil {
			return best, err
		} else if holds {
			best = a
		}
	}
	return best, nil
}

// isTooWide reports whether fetching an access's documents one by one would take longer than scanning them all on
// several cores. A join's lookups ask for one part, and so are not put to the cost of finding out.
func (t *table) isTooWide(ctx context.Context, a access, r *reader, request *source.Request) (bool, error) {
	const widestShare = 0.25
	if request.Parts <= 1 || request.Limit > 0 || a.index == nil || a.index.Partial != nil || a.index.Sparse || a.hashed >= 0 ||
		a.ordered || len(a.bounds) != 1 || a.promise >= promiseKey {
		return false, nil
	}
	b := a.bounds[0]
	if b.listed && len(b.points) != 1 {
		return false, nil
	} else if b.listed {
		b.low, b.high = b.points[0], b.points[0]
	}
	if names := r.fieldNames(); names != nil && !slices.ContainsFunc(names, func(name string) bool { return a.index.Key.Get(name).IsMissing() }) {
		return false, nil // the index covers it
	}
	share, err := t.handle.Share(ctx, a.index, b.low, b.high)
	return share > widestShare, err
}

func (t *table) access(p *path, request *source.Request) access {
	a, keys := access{path: p}, 0
	for i, c := range p.columns {
		b := t.bounds(c.Column, request.Filters, p.collation != nil)
		if !b.listed && (!b.ranged() || i == p.hashed) {
			break
		}
		if a.bounds = append(a.bounds, b); b.listed {
			if a.promise += promiseList; b.notNull {
				keys++
			}
			continue
		}
		for _, end := range [...]bson.Value{b.low, b.high} {
			if !end.IsMissing() {
				a.promise += promiseBound
			}
		}
		break
	}
	if p.unique && keys == len(p.columns) {
		a.promise += promiseKey
	}
	// To fetch every document by a secondary index costs more than to sort them.
	if len(request.Order) > 0 && (a.promise > 0 || request.Limit > 0 || p.index == nil) {
		if a.ordered, a.reverse = t.follows(a, request.Order); a.ordered {
			a.promise += promiseOrder
		}
	}
	return a
}

// follows reports whether a walk of an access, forward or in reverse, is in some order.
func (t *table) follows(a access, order []source.Order) (ordered, reverse bool) {
	if a.hashed >= 0 || a.index != nil && len(a.index.Multikey) > 0 {
		return false, false
	}
	at := 0
	for i, wanted := range order {
		for at < len(a.bounds) && a.columns[at].Column != wanted.Column && a.bounds[at].single && len(a.bounds[at].points) == 1 {
			at++
		}
		if at == len(a.columns) || a.columns[at].Column != wanted.Column {
			return false, false
		}
		c, against := &t.columns[wanted.Column], a.columns[at].Descending != wanted.Descending
		if !c.isSorted() || a.collation != nil && c.traits&fields.String != 0 || i > 0 && against != reverse {
			return false, false
		}
		at, reverse = at+1, against
	}
	return true, reverse
}

// holds reports whether an index has every document that a request wants.
func (t *table) holds(ctx context.Context, a access, request *source.Request) (bool, error) {
	lacksNull := func(c source.Order) bool {
		return slices.ContainsFunc(request.Filters, func(f source.Filter) bool { return f.Column == c.Column && f.Op != source.IsNull })
	}
	switch {
	case a.withoutNulls:
		return !slices.ContainsFunc(a.columns, func(c source.Order) bool { return !lacksNull(c) }), nil
	case a.index.Partial != nil:
		q := t.query(a, request)
		q.Filter = t.filterOf(request.Filters, a.collation != nil)
		return t.handle.Holds(ctx, a.index, q)
	}
	return !a.index.Sparse || slices.ContainsFunc(a.columns, lacksNull), nil
}

var simpleCollation = bson.D("locale", "simple")

// query asks the model to walk an access. Under a collation that finds more, which the reader drops.
func (t *table) query(a access, request *source.Request) *document.Query {
	q := &document.Query{Collation: simpleCollation, Hint: bson.String(index.IDName)}
	if a.collation != nil {
		q.Collation = a.collation
	}
	if a.index != nil {
		q.Hint = bson.String(a.index.Name)
	}
	filter := bson.NewBuilder(nil)
	for i := range a.bounds {
		a.bounds[i].addTo(&filter, t.columns[a.columns[i].Column].field)
	}
	if q.Filter = filter.Doc(); a.ordered {
		sort := bson.NewBuilder(nil)
		for _, o := range request.Order {
			sort.Add(t.columns[o.Column].field, directionOf(o))
		}
		q.Sort = sort.Doc()
	}
	return q
}

func directionOf(o source.Order) bson.Value {
	if o.Descending {
		return bson.Int32(-1)
	}
	return bson.Int32(1)
}

// filterOf returns a MongoDB filter that picks at least the documents whose rows pass some filters.
func (t *table) filterOf(filters []source.Filter, collated bool) bson.Doc {
	filter := bson.NewBuilder(nil)
	for i, f := range filters {
		if f.Column < len(t.columns) && !slices.ContainsFunc(filters[:i], func(g source.Filter) bool { return g.Column == f.Column }) {
			b := t.bounds(f.Column, filters, collated)
			b.addTo(&filter, t.columns[f.Column].field)
		}
	}
	return filter.Doc()
}
