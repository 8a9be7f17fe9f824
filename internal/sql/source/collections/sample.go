package collections

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/sql/source"
)

// tally adds up the parts of a scan, so that the model's statistics have it as one read.
type tally struct {
	// request is nil for a scan that is not counted.
	request *source.Request
	// scanned means that no index narrows it.
	scanned        bool
	parts          atomic.Int64 // that have yet to end
	examined, rows atomic.Int64
	counted        atomic.Bool
}

// sample counts the scan when its last part ends, or when one is cut short, after which the rest may never start.
func (p *pass) sample(ctx context.Context, cutShort bool) {
	t := &p.tally
	if t.request == nil {
		return
	}
	t.examined.Add(int64(p.examined))
	t.rows.Add(int64(p.rows))
	if t.parts.Add(-1) > 0 && !cutShort || t.counted.Swap(true) {
		return
	}
	effort := plan.Effort{Examined: t.examined.Load(), Matched: t.rows.Load(), Used: t.rows.Load()}
	if t.request.Limit > 0 && !slices.Contains(p.exact, false) {
		effort.Used = min(effort.Used, t.request.Limit)
	}
	p.handle.Sample(ctx, effort, t.scanned, func() (*document.Query, bool) { return p.asQuery(t.request) })
}

// asQuery returns as much of a request as an index could meet, and whether that is all of its filters.
func (t *table) asQuery(request *source.Request) (q *document.Query, whole bool) {
	q = &document.Query{Filter: t.filterOf(request.Filters, false), Collation: simpleCollation}
	whole = !slices.ContainsFunc(request.Filters, func(f source.Filter) bool {
		return f.Op == source.Like || f.Column >= len(t.columns) || q.Filter.Get(t.columns[f.Column].field).IsMissing()
	})
	sort := bson.NewBuilder(nil)
	for _, o := range request.Order {
		if o.Column >= len(t.columns) || !t.columns[o.Column].isSorted() || !isPlain(t.columns[o.Column].field) {
			return q, whole
		}
		sort.Add(t.columns[o.Column].field, directionOf(o))
	}
	q.Sort = sort.Doc()
	return q, whole
}
