package geo

import (
	"slices"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
)

// maxRings bounds the rings of one polygon, since nesting them compares each with every other.
const maxRings = 10_000

// edges finds what comes close to the edges of some shapes. A point is an edge of no length.
type edges struct {
	index *s2.ShapeIndex
	query *s2.EdgeQuery
}

var touching = s1.ChordAngleFromAngle(tolerance)

func newEdges(shapes ...s2.Shape) *edges {
	index := s2.NewShapeIndex()
	for _, shape := range shapes {
		index.Add(shape)
	}
	return &edges{index, s2.NewClosestEdgeQuery(index, s2.NewClosestEdgeQueryOptions().IncludeInteriors(false))}
}

func (e *edges) touchPoint(p s2.Point) bool {
	return e.query.IsDistanceLess(s2.NewMinDistanceToPointTarget(p), touching)
}

// touchCell allows twice the tolerance, so that rounding never loses a cell.
func (e *edges) touchCell(c s2.Cell) bool {
	return e.query.IsDistanceLess(s2.NewMinDistanceToCellTarget(c), touching.Add(touching))
}

func (e *edges) touchLine(line s2.Polyline) bool {
	for i := range line.NumEdges() {
		if e.query.IsDistanceLess(s2.NewMinDistanceToEdgeTarget(line.Edge(i)), touching) {
			return true
		}
	}
	return false
}

// polygon is an outer ring and its holes, which are known to be valid.
type polygon struct {
	*s2.Polygon
	// bound reaches a margin beyond it.
	bound     s2.Cap
	boundary  *edges
	crossings *s2.CrossingEdgeQuery
}

// newPolygon makes the checks that s2 leaves out: it takes rings that cross, in any order.
func newPolygon(rings []*s2.Loop) (*polygon, error) {
	if err := checkVertices(rings); err != nil {
		return nil, err
	}
	outer := rings[0]
	p := &polygon{Polygon: s2.PolygonFromLoops(rings)}
	p.bound, p.boundary = p.CapBound().Expanded(margin), newEdges(p.Polygon)
	p.crossings = s2.NewCrossingEdgeQuery(p.boundary.index)
	for i, ring := range p.Loops() {
		if (i == 0) != (ring == outer) || (i > 0) != ring.IsHole() {
			return nil, invalid("each ring after the first must be a hole within it, and within no other hole")
		}
		for j := range ring.NumVertices() {
			if len(p.crossedBy(ring.Vertex(j), ring.Vertex(j+1), s2.CrossingTypeInterior)) > 0 {
				return nil, invalid("Loop is not valid: the edge from %s crosses another", s2.LatLngFromPoint(ring.Vertex(j)))
			}
		}
	}
	return p, nil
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

func (p *polygon) crossedBy(a, b s2.Point, how s2.CrossingType) []int {
	return p.crossings.Crossings(a, b, p.Polygon, how)
}

// coversPoint takes a point for the smallest cell around it, which puts the boundary inside.
func (p *polygon) coversPoint(point s2.Point) bool {
	return p.bound.ContainsPoint(point) && (p.ContainsPoint(point) || p.IntersectsCell(s2.CellFromPoint(point)))
}

// coversLine cuts each edge where it meets the boundary, so that one point decides each piece.
func (p *polygon) coversLine(line s2.Polyline) bool {
	var cuts []s2.Point
	for i := range line.NumEdges() {
		a, b := line[i], line[i+1]
		cuts = append(cuts[:0], a, b)
		for _, id := range p.crossedBy(a, b, s2.CrossingTypeInterior) {
			cuts = append(cuts, s2.Intersection(a, b, p.Edge(id).V0, p.Edge(id).V1))
		}
		slices.SortFunc(cuts, func(x, y s2.Point) int { return s2.CompareDistances(a, x, y) })
		for j, cut := range cuts[1:] {
			if !p.coversPoint(s2.Interpolate(0.5, cuts[j], cut)) {
				return false
			}
		}
		if !p.coversPoint(a) || !p.coversPoint(b) {
			return false
		}
	}
	return true
}

func (p *polygon) meetsLine(line s2.Polyline) bool {
	return p.coversPoint(line[0]) || p.boundary.touchLine(line)
}

// strokeEdges returns the points and lines of g.
func (g *Geometry) strokeEdges() *edges {
	if g.strokes == nil {
		points := s2.PointVector(g.points)
		shapes := []s2.Shape{&points}
		for i := range g.lines {
			shapes = append(shapes, &g.lines[i])
		}
		g.strokes = newEdges(shapes...)
	}
	return g.strokes
}
