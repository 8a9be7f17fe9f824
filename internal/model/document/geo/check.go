package geo

import (
	"cmp"
	"slices"

	"github.com/golang/geo/r3"
	"github.com/golang/geo/s2"
)

// maxSweepPairs is how many pairs a sweep may compare for each edge, which keeps it linear.
const maxSweepPairs = 256

// check makes the tests that s2 leaves out: it takes rings that cross, in any order.
func (p *polygon) check() error {
	if err := checkVertices(p.Loops()); err != nil {
		return err
	}
	for i, ring := range p.Loops() {
		if (i == 0) != (ring == p.outer) || (i > 0) != ring.IsHole() {
			return invalid("each ring after the first must be a hole within it, and within no other hole")
		}
	}
	if e := p.findCrossing(); e != nil {
		return invalid("Loop is not valid: the edge from %s crosses another", s2.LatLngFromPoint(e.V0))
	}
	return nil
}

// checkVertices allows a ring no vertex twice, and two rings no more than one in common.
func checkVertices(rings []*s2.Loop) error {
	owners := make(map[s2.Point]int, rings[0].NumVertices())
	for i, ring := range rings {
		if ring.Validate() != nil {
			return invalid("Loop is not valid: ring %d has an edge between antipodes", i)
		}
		var met []int
		for _, vertex := range ring.Vertices() {
			if owner, taken := owners[vertex]; taken {
				if owner == i || slices.Contains(met, owner) {
					return invalid("Loop is not valid: ring %d meets itself, or another ring twice, at %s", i, s2.LatLngFromPoint(vertex))
				}
				met = append(met, owner)
			}
			owners[vertex] = i
		}
	}
	return nil
}

// shadow is the stretch of an axis that an edge lies over.
type shadow struct {
	low, high float64
	*s2.Edge
}

// findCrossing returns an edge that crosses another, or nil. It sweeps along an axis, which is
// far quicker than indexing the edges unless a great many lie side by side.
func (p *polygon) findCrossing() *s2.Edge {
	// The axis lies along the surface, and askew of the parallels and meridians that borders follow.
	axis := p.outer.Vertex(0).PointCross(s2.Point{Vector: r3.Vector{X: 0.48, Y: 0.6, Z: 0.64}}).Normalize()
	all, shadows := make([]s2.Edge, 0, p.NumEdges()), make([]shadow, 0, p.NumEdges())
	for _, ring := range p.Loops() {
		for i := range ring.NumEdges() {
			e := ring.Edge(i)
			from, to, bulge := e.V0.Dot(axis), e.V1.Dot(axis), e.V0.Sub(e.V1.Vector).Norm2()/4+1e-14
			all = append(all, e)
			shadows = append(shadows, shadow{min(from, to) - bulge, max(from, to) + bulge, &all[len(all)-1]})
		}
	}
	slices.SortFunc(shadows, func(a, b shadow) int { return cmp.Compare(a.low, b.low) })
	budget := maxSweepPairs * len(shadows)
	for i, s := range shadows {
		if budget < 0 {
			return p.findCrossingByIndex(all)
		}
		crosser := s2.NewEdgeCrosser(s.V0, s.V1)
		for _, other := range shadows[i+1:] {
			if other.low > s.high {
				break
			}
			if budget--; crosser.CrossingSign(other.V0, other.V1) == s2.Cross {
				return s.Edge
			}
		}
	}
	return nil
}

func (p *polygon) findCrossingByIndex(all []s2.Edge) *s2.Edge {
	for i, e := range all {
		if len(p.crossedBy(e.V0, e.V1)) > 0 {
			return &all[i]
		}
	}
	return nil
}
