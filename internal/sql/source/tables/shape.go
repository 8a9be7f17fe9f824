package tables

import (
	"slices"
	"sync"

	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/traffic"
)

func (r *relation) noteRead(x *index) {
	traffic.Of(r.model.engine.Usage(), r.stored).IndexRead(uint64(x.Space))
}

// tally adds up the parts of a scan, so that the advisor sees one query however many cores shared it.
type tally struct {
	mu                       sync.Mutex
	parts, examined, matched int
	// resumed means that some parts have been recorded already.
	resumed bool
}

// record takes a part that has been read. After one that was stopped, the others may never be.
func (p *planner) record(q *rows.Query) {
	t := &p.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parts, t.examined, t.matched = (t.parts+1)%len(p.scan.Parts), t.examined+q.Examined, t.matched+q.Matched
	if t.parts > 0 && !q.Stopped {
		return
	}
	resumed := t.resumed
	q.Examined, q.Matched = t.examined, t.matched
	t.examined, t.matched, t.resumed = 0, 0, t.parts > 0
	// The engine sorts what the scan does not, and keeps only the limit.
	if limit := p.request.Limit; limit > 0 && !slices.Contains(p.scan.Exact, false) {
		q.Matched = int(min(int64(q.Matched), limit))
	}
	traffic.Record(traffic.Of(p.model.engine.Usage(), p.stored), q, func() traffic.Shape {
		s := traffic.Shape{SQL: true, Resumed: resumed, Filters: q.Tokens != nil}
		for i := range p.restrictions {
			switch r := &p.restrictions[i]; {
			case len(r.among) == 1 || r.null:
				s.Add(r.ID, traffic.Equal)
			case r.among != nil:
				s.Add(r.ID, traffic.Among)
			case r.low.value != nil || r.high.value != nil:
				s.Add(r.ID, traffic.Range(r.low.value != nil, r.high.value != nil))
			}
		}
		for _, order := range p.request.Order {
			if order.Column < len(p.columns) {
				s.Add(p.columns[order.Column].ID, traffic.Order(order.Descending))
			}
		}
		return s
	})
}
