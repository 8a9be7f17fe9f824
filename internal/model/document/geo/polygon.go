package geo

import (
	"slices"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
)

const (
	// maxRings bounds the rings of one polygon, since nesting them compares each with every other.
	maxRings = 10_000
	// maxWalks is how many points are tested against a polygon before its edges are indexed.
	maxWalks = 8
)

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

func (e *edges) touchLine(line s2.Polyline) bool {
	for i := range line.NumEdges() {
		if e.query.IsDistanceLess(s2.NewMinDistanceToEdgeTarget(line.Edge(i)), touching) {
			return true
		}
	}
	return false
}

// polygon is an outer ring and its holes.
type polygon struct {
	*s2.Polygon
	outer *s2.Loop
	// bound reaches a margin beyond it.
	bound s2.Cap

	// Indexing the edges costs as much as walking them many times, and most polygons are stored
	// ones, which are asked one question. So walks counts the walks, and the rest wait to be needed.
	walks     int
	boundary  *edges
	crossings *s2.CrossingEdgeQuery
}

func newPolygon(rings []*s2.Loop) *polygon {
	p := &polygon{outer: rings[0]}
	p.Polygon = s2.PolygonFromLoops(rings)
	p.bound = p.CapBound().Expanded(margin)
	return p
}

func (p *polygon) boundaryEdges() *edges {
	if p.boundary == nil {
		p.boundary = newEdges(p.Polygon)
		p.crossings = s2.NewCrossingEdgeQuery(p.boundary.index)
	}
	return p.boundary
}

// crossedBy lists the edges that cross the one from a to b, other than at a vertex of both.
func (p *polygon) crossedBy(a, b s2.Point) []int {
	p.boundaryEdges()
	return p.crossings.Crossings(a, b, p.Polygon, s2.CrossingTypeInterior)
}

// nearest walks the edges to find how far the boundary is from a point, and on which side that lies.
func (p *polygon) nearest(point s2.Point) (distance s1.Angle, inside bool) {
	distance = s1.InfAngle()
	crosser := s2.NewEdgeCrosser(s2.OriginPoint(), point)
	for _, ring := range p.Loops() {
		vertices := ring.Vertices()
		last := vertices[len(vertices)-1]
		inside = inside != ring.ContainsOrigin()
		crosser.RestartAt(last)
		for _, vertex := range vertices {
			inside = inside != crosser.EdgeOrVertexChainCrossing(vertex)
		}
		distance = min(distance, distanceToPath(point, last, vertices))
	}
	return distance, inside
}

// coversPoint takes a point for the smallest cell around it, which puts the boundary inside.
func (p *polygon) coversPoint(point s2.Point) bool {
	if !p.bound.ContainsPoint(point) {
		return false
	}
	if p.walks++; p.walks <= maxWalks {
		if distance, inside := p.nearest(point); inside || distance > margin {
			return inside
		}
	}
	return p.ContainsPoint(point) || p.IntersectsCell(s2.CellFromPoint(point))
}

// coversLine cuts each edge where it meets the boundary, so that one point decides each piece.
func (p *polygon) coversLine(line s2.Polyline) bool {
	var cuts []s2.Point
	for i := range line.NumEdges() {
		a, b := line[i], line[i+1]
		cuts = append(cuts[:0], a, b)
		for _, id := range p.crossedBy(a, b) {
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
	return p.coversPoint(line[0]) || p.boundaryEdges().touchLine(line)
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
