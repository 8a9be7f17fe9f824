package plan

import "github.com/steledb/stele/internal/model/document/match"

// searches holds the operators that only an index of their own kind can answer, each with the
// function that plans a filter around it. Natural is as [planner.readHint] returns it.
var searches = map[match.Op]func(p *planner, n *match.Node, natural int) ([]candidate, error){}

// searchCandidates returns nil unless the filter has such an operator.
func (p *planner) searchCandidates(natural int) ([]candidate, error) {
	if n := findSearch(p.filter.nodes); n != nil {
		return searches[n.Op](p, n, natural)
	}
	return nil, nil
}

func findSearch(nodes []*match.Node) *match.Node {
	for _, n := range nodes {
		if n.Op == match.Text || n.Op == match.Near {
			return n
		}
		if found := findSearch(n.Children); found != nil {
			return found
		}
	}
	return nil
}
