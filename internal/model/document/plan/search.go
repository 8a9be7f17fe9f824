package plan

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/order"
)

// searches holds the operators that only an index of their own kind can answer. Each has the
// function that plans a filter around it, given what [planner.readHint] returned, and the
// metadata that it finds out about a document.
var searches = map[match.Op]struct {
	plan     func(p *planner, n *match.Node, natural int) (candidate, error)
	metadata []string
}{
	match.Text: {(*planner).planText, []string{order.TextScore}},
	match.Near: {(*planner).planNear, []string{order.GeoDistance, "geoNearPoint"}},
}

// findSearch sets p.search to the filter's one such operator, if it has any.
func (p *planner) findSearch(nodes []*match.Node, within match.Op) error {
	for _, n := range nodes {
		if _, ok := searches[n.Op]; ok {
			switch {
			case p.search != nil:
				return errcode.New(errcode.BadValue, "a query can have only one $text or $near")
			case within != match.And && (within != match.Or || n.Op == match.Near):
				return errcode.New(errcode.BadValue, "%s is not allowed within %s", n.Op, within)
			}
			p.search = n
		}
		inner := within
		if within == match.And || within == match.Or && n.Op != match.And {
			inner = n.Op
		}
		if err := p.findSearch(n.Children, inner); err != nil {
			return err
		}
	}
	return nil
}

// checkMetadata fails if the sort or the projection reads what no search of the query provides.
func (p *planner) checkMetadata() error {
	var wanted []string
	if p.query.Projection != nil {
		wanted = p.query.Projection.Metadata()
	}
	if p.query.Sort != nil {
		for _, f := range p.query.Sort.Fields {
			if f.Meta != "" {
				wanted = append(wanted, f.Meta)
			}
		}
	}
	for _, kind := range wanted {
		for op, s := range searches {
			if slices.Contains(s.metadata, kind) && (p.search == nil || p.search.Op != op) {
				return errcode.New(40218, "query requires %s metadata, but it is not available without %s", kind, op)
			}
		}
	}
	return nil
}

// fetchAround is fetchFrom for an input that answers the search n.
func (p *planner) fetchAround(x *execution, input stage, n *match.Node, a *access) *fetch {
	f := &fetch{execution: x, input: input}
	f.tests = slices.DeleteFunc(slices.Clone(p.filter.nodes), func(test *match.Node) bool { return test == n })
	f.shown = unsettled(f.tests, a)
	return f
}
