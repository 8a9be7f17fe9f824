// Package geo is MongoDB's geometry: GeoJSON on the sphere, and coordinate pairs on the plane.
//   - An edge on the sphere is the shorter arc of a great circle, and a ring encloses the smaller
//     of its two sides, unless a query's coordinate system says that winding decides.
//   - A shape on the sphere includes its boundary, but two polygons intersect only if they share area.
//   - A [Grid] divides either surface into nested cells. If a geometry passes a [Region], one of
//     its cells lies within, or contains, one of the region's.
//   - Only a Grid is safe for concurrent use.
package geo

import (
	"math"

	"github.com/golang/geo/r2"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	// earthRadiusMeters is the radius that MongoDB measures with.
	earthRadiusMeters = 6378100
	// tolerance, about 3 mm, is how close two things on the sphere must be to touch.
	tolerance s1.Angle = 5e-10
	// margin is more than the tolerance, the width of the smallest cell, and any rounding error.
	margin s1.Angle = 1e-8
	// chordError is more than what an angle near half a turn loses when s2 keeps it as a chord.
	chordError s1.Angle = 1e-7
)

// Geometry is a place that a document or a query describes. Its zero value is ready for Parse,
// which allocates nothing for a point once it has read one.
type Geometry struct {
	// pair is the coordinates of a lone point. One that is no longitude and latitude has no parts.
	pair    r2.Point
	isPoint bool

	points   []s2.Point
	lines    []s2.Polyline
	polygons []*polygon
	// strokes is the points and the lines, indexed when first needed.
	strokes *edges
}

// Parse replaces g with a stored value: a GeoJSON object, or a coordinate pair that may be
// followed by anything.
func (g *Geometry) Parse(v bson.Value) error {
	if err := g.read(v); err != nil {
		return err
	}
	return g.Check()
}

// Check finds rings that cross or nest wrongly. That costs more than reading them, so it is
// left out where it cannot change an answer.
func (g *Geometry) Check() error {
	for _, p := range g.polygons {
		if err := p.check(); err != nil {
			return err
		}
	}
	return nil
}

// read is Parse without Check.
func (g *Geometry) read(v bson.Value) error {
	*g = Geometry{points: g.points[:0]}
	if !v.IsContainer() {
		return invalid("a geometry must be an array or an object, not %s", v)
	}
	if !isPair(v) {
		return g.addGeoJSON(v.Doc(), alone)
	}
	pair, _, err := leadingPair(v)
	if err == nil {
		g.setPair(pair)
	}
	return err
}

func (g *Geometry) setPair(pair r2.Point) {
	if g.pair, g.isPoint = pair, true; isLngLat(pair) {
		g.points = append(g.points, onSphere(pair))
	}
}

func (g *Geometry) isOnSphere() bool { return len(g.points)+len(g.lines)+len(g.polygons) > 0 }

// distance returns how far p is from the nearest point in g.
func (g *Geometry) distance(p s2.Point) s1.Angle {
	least := s1.InfAngle()
	for _, q := range g.points {
		least = min(least, p.Distance(q))
	}
	for _, line := range g.lines {
		least = min(least, distanceToPath(p, line[0], line[1:]))
	}
	for _, polygon := range g.polygons {
		distance, inside := polygon.nearest(p)
		if inside {
			return 0
		}
		least = min(least, distance)
	}
	return least
}

// distanceToPath returns how far p is from the edges that lead from start through the vertices.
func distanceToPath(p, start s2.Point, vertices []s2.Point) s1.Angle {
	least := s1.InfChordAngle()
	for _, end := range vertices {
		least, _ = s2.UpdateMinDistance(p, start, end, least)
		start = end
	}
	return least.Angle()
}

func invalid(format string, args ...any) error {
	return errcode.New(errcode.BadValue, format, args...)
}

// isPair reports whether an array or an object is meant as coordinates, and not as GeoJSON.
func isPair(v bson.Value) bool {
	_, first := v.Doc().First()
	return v.Type == bson.TypeArray || first.IsNumber()
}

// leadingPair reads the two numbers that an array or an object starts with, and returns what follows.
func leadingPair(v bson.Value) (pair r2.Point, rest bson.Fields, err error) {
	if !v.IsContainer() {
		return pair, rest, invalid("Point must be an array or object, not %s", v)
	}
	rest = v.Doc().Fields()
	_, x := rest.Next()
	_, y := rest.Next()
	if !x.IsNumber() || !y.IsNumber() {
		return pair, rest, invalid("Point must only contain numeric elements, unlike %s", v)
	}
	if pair = (r2.Point{X: x.AsDouble(), Y: y.AsDouble()}); !isFinite(pair.X) || !isFinite(pair.Y) {
		return pair, rest, invalid("the coordinates of a point must be finite, unlike %s", v)
	}
	return pair, rest, nil
}

// exactPair reads two numbers and nothing more.
func exactPair(v bson.Value) (r2.Point, error) {
	pair, rest, err := leadingPair(v)
	if _, third := rest.Next(); err == nil && !third.IsMissing() {
		err = invalid("a point must have exactly two coordinates, unlike %s", v)
	}
	return pair, err
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func isLngLat(p r2.Point) bool { return math.Abs(p.X) <= 180 && math.Abs(p.Y) <= 90 }

func checkLngLat(p r2.Point) error {
	if !isLngLat(p) {
		return invalid("longitude/latitude is out of bounds, lng: %g lat: %g", p.X, p.Y)
	}
	return nil
}

func onSphere(p r2.Point) s2.Point { return s2.PointFromLatLng(s2.LatLngFromDegrees(p.Y, p.X)) }
