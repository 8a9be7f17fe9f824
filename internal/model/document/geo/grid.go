package geo

import (
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Cell numbers a square of a [Grid]. The cells within it have the numbers from its RangeMin to
// its RangeMax, and its own number is in the middle of those.
type Cell = s2.CellID

const (
	// storedCells is about how many cells index one shape, and queryCells how many a query reads.
	storedCells = 8
	queryCells  = 16
	// finestShapeLevel has cells about 10 m wide. Finer ones would not make a shape easier to find.
	finestShapeLevel = 20
)

// Grid divides a surface into cells, each of which has four children.
type Grid interface {
	// Roots returns the cells that have no parent.
	Roots() []Cell
	// PointLevel is the level of the cells that index points.
	PointLevel() int
	// Locate parses each geometry that an index finds in the value of a field into g, and visits
	// the value that it came from. It fails if the index must refuse the document, but leaves
	// [Geometry.Check] to the caller.
	Locate(v bson.Value, g *Geometry, visit func(bson.Value) error) error
	// AppendCells appends the cells that index a geometry which Locate found.
	AppendCells(dst []Cell, g *Geometry) []Cell
	// Serves reports whether the grid can find what passes a region.
	Serves(r *Region) bool
	// Cover returns the cells of a region that it serves.
	Cover(r *Region) []Cell
	// Searches reports whether the grid can serve a search. It fails if it should, but the
	// search starts outside it.
	Searches(n *Near) (bool, error)
	// Reach returns bounds on the distance to any point within a cell.
	Reach(n *Near, c Cell) (least, most float64)
}

// Sphere is the [Grid] of a 2dsphere index: S2's, which projects the sphere onto a cube.
type Sphere struct{}

var faces = s2.FullCap().CellUnionBound()

// Roots implements [Grid].
func (Sphere) Roots() []Cell { return faces }

// PointLevel implements [Grid].
func (Sphere) PointLevel() int { return s2.MaxLevel }

// Locate implements [Grid]. The value must be one geometry.
func (Sphere) Locate(v bson.Value, g *Geometry, visit func(bson.Value) error) error {
	if err := g.read(v); err != nil {
		return err
	}
	if !g.isOnSphere() {
		return checkLngLat(g.pair)
	}
	if err := checkTail(v); err != nil {
		return err
	}
	return visit(v)
}

// checkTail refuses a pair that goes on with another geometry. A filter would take that for an
// element of an array, and the index would not have it.
func checkTail(pair bson.Value) error {
	if pair.Type != bson.TypeArray {
		return nil
	}
	for _, v := range pair.Doc().All() {
		if v.IsContainer() && new(Geometry).Parse(v) == nil {
			return invalid("a coordinate pair cannot hold another geometry, as %s does", pair)
		}
	}
	return nil
}

// AppendCells implements [Grid].
func (Sphere) AppendCells(dst []Cell, g *Geometry) []Cell {
	for _, p := range g.points {
		dst = append(dst, s2.CellFromPoint(p).ID())
	}
	coverer := s2.RegionCoverer{MaxLevel: finestShapeLevel, MaxCells: storedCells}
	for _, line := range g.lines {
		dst = append(dst, coverer.Covering(&footprint{Geometry: &Geometry{lines: []s2.Polyline{line}}})...)
	}
	for _, p := range g.polygons {
		dst = append(dst, coverer.Covering(p.Polygon)...)
	}
	return dst
}

// Serves implements [Grid].
func (Sphere) Serves(r *Region) bool { return r.sphere != nil }

// Cover implements [Grid].
func (Sphere) Cover(r *Region) []Cell {
	coverer := s2.RegionCoverer{MaxLevel: s2.MaxLevel, MaxCells: queryCells}
	if f, ok := r.sphere.(*footprint); ok && f.isPoint {
		return s2.CapFromCenterAngle(f.points[0], margin).CellUnionBound()
	}
	return coverer.Covering(r.sphere)
}

// Searches implements [Grid].
func (Sphere) Searches(n *Near) (bool, error) { return n.metric != flat, nil }

// Reach implements [Grid].
func (Sphere) Reach(n *Near, c Cell) (least, most float64) {
	middle, radius := n.center.Distance(c.Point()), s1.Angle(s2.MaxDiagMetric.Value(c.Level()))
	nearest := middle - radius
	if !c.IsLeaf() {
		// An exact bound is worth its cost where it saves a seek.
		nearest = s2.CellFromCellID(c).Distance(n.center).Angle() - chordError
	}
	return n.measure(max(nearest, 0)), n.measure(middle + radius)
}
