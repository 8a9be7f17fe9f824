package tables

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/traffic"
)

// record counts one part of the scan for the advisor, once it has been read and so many of its rows have passed.
func (p *planner) record(q *rows.Query, first bool, passed int) {
	// The engine sorts what the scan does not, and keeps only the limit.
	if limit := p.request.Limit; limit > 0 && !p.scan.Ordered && len(p.request.Order) > 0 && !slices.Contains(p.scan.Exact, false) {
		if passed = int(min(int64(passed), limit)); !first {
			passed = 0
		}
	}
	traffic.Record(traffic.Of(p.model.engine.Usage(), p.stored), q, passed, func() traffic.Shape {
		s := traffic.Shape{SQL: true, Resumed: !first, Filters: q.Tokens != nil}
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
