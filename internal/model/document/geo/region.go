package geo

import (
	"math"
	"slices"

	"github.com/golang/geo/r2"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/eval"
)

// Region is the operand of $geoWithin or $geoIntersects.
type Region struct {
	passes func(*Geometry) bool
	// sphere, unless it is nil, meets every geometry that passes.
	sphere s2.Region
	// boxes, unless it is nil, holds the coordinates of every point that passes.
	boxes []r2.Rect

	stored  Geometry
	env     *eval.Env
	stopped error
}

// shapes holds what $geoWithin accepts.
var shapes = map[string]func(*Region, bson.Value) error{
	"$geometry":     (*Region).withinGeometry,
	"$centerSphere": (*Region).withinCap,
	"$center":       (*Region).withinCircle,
	"$box":          (*Region).withinBox,
	"$polygon":      (*Region).withinOutline,
}

// Within compiles the operand of $geoWithin.
func Within(operand bson.Value, env *eval.Env) (*Region, error) {
	if operand.Type != bson.TypeDoc || operand.Doc().Len() != 1 {
		return nil, invalid("$geoWithin needs an object with one shape, not %s", operand)
	}
	name, shape := operand.Doc().First()
	compile := shapes[name]
	if compile == nil || !shape.IsContainer() {
		return nil, invalid("unknown geo specifier: %s", operand)
	}
	r := &Region{env: env}
	return r, compile(r, shape)
}

// Intersecting compiles the operand of $geoIntersects.
func Intersecting(operand bson.Value, env *eval.Env) (*Region, error) {
	if operand.Type != bson.TypeDoc {
		return nil, invalid("$geoIntersects needs an object, not %s", operand)
	}
	r := &Region{env: env}
	for name, shape := range operand.Doc().All() {
		var err error
		switch {
		case name == "$uniqueDocs":
		case name == "$geometry" && shape.IsContainer():
			err = r.meetingGeometry(shape)
		case name == "$centerSphere" && shape.IsContainer():
			// MongoDB accepts this, and finds that nothing intersects it.
			err = r.withinCap(shape)
			r.passes = func(*Geometry) bool { return false }
		default:
			err = invalid("$geoIntersects takes a $geometry, not %s: %s", name, shape)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.passes == nil {
		return nil, invalid("$geoIntersects needs a $geometry")
	}
	return r, nil
}

// Test reports whether v is a valid geometry that stands to the region as its operator asks.
func (r *Region) Test(v bson.Value) (bool, error) {
	if !v.IsContainer() || r.stored.read(v) != nil {
		return false, nil
	}
	r.stopped = nil
	passes := r.passes(&r.stored)
	return passes && r.stopped == nil && r.stored.Check() == nil, r.stopped
}

// some is [slices.ContainsFunc] that gives up once the operation has been stopped.
func some[T any](r *Region, parts []T, test func(T) bool) bool {
	return slices.ContainsFunc(parts, func(part T) bool {
		if r.stopped == nil {
			r.stopped = r.env.Step()
		}
		return r.stopped != nil || test(part)
	})
}

// eachWithinOne reports whether every part lies within one of the polygons.
func eachWithinOne[T any](r *Region, parts []T, polygons []*polygon, covers func(*polygon, T) bool) bool {
	return !some(r, parts, func(part T) bool {
		return !some(r, polygons, func(p *polygon) bool { return covers(p, part) })
	})
}

// anyMeets reports whether some part meets one of the polygons.
func anyMeets[T any](r *Region, parts []T, polygons []*polygon, meets func(*polygon, T) bool) bool {
	return some(r, parts, func(part T) bool {
		return some(r, polygons, func(p *polygon) bool { return meets(p, part) })
	})
}

func (r *Region) readGeometry(v bson.Value) (*Geometry, error) {
	g := &Geometry{}
	r.sphere = &footprint{Geometry: g}
	if !isPair(v) {
		if err := g.addGeoJSON(v.Doc(), inQuery); err != nil {
			return nil, err
		}
		return g, g.Check()
	}
	pair, err := exactPair(v)
	if err != nil {
		return nil, err
	}
	g.setPair(pair)
	return g, checkLngLat(pair)
}

func (r *Region) withinGeometry(v bson.Value) error {
	area, err := r.readGeometry(v)
	if err != nil {
		return err
	}
	if len(area.polygons) == 0 {
		return invalid("$geoWithin needs a geometry that has an area, not %s", v)
	}
	r.passes = func(g *Geometry) bool {
		return g.isOnSphere() &&
			eachWithinOne(r, g.points, area.polygons, (*polygon).coversPoint) &&
			eachWithinOne(r, g.lines, area.polygons, (*polygon).coversLine) &&
			eachWithinOne(r, g.polygons, area.polygons, func(p, q *polygon) bool { return p.Contains(q.Polygon) })
	}
	return nil
}

func (r *Region) meetingGeometry(v bson.Value) error {
	own, err := r.readGeometry(v)
	if err != nil {
		return err
	}
	strokesMeetPolygons := func(a, b *Geometry) bool {
		return anyMeets(r, a.points, b.polygons, (*polygon).coversPoint) || anyMeets(r, a.lines, b.polygons, (*polygon).meetsLine)
	}
	strokesMeet := func(g *Geometry) bool {
		return len(own.points)+len(own.lines) > 0 &&
			(some(r, g.points, own.strokeEdges().touchPoint) || some(r, g.lines, own.strokeEdges().touchLine))
	}
	r.passes = func(g *Geometry) bool {
		return strokesMeetPolygons(g, own) || strokesMeetPolygons(own, g) || strokesMeet(g) ||
			anyMeets(r, g.polygons, own.polygons, func(p, q *polygon) bool { return p.Intersects(q.Polygon) })
	}
	return nil
}

// circle reads a center and a radius.
func circle(v bson.Value) (center r2.Point, radius float64, err error) {
	parts := v.Doc().Values()
	if len(parts) != 2 || !parts[1].IsNumber() || parts[1].IsNaN() || parts[1].AsDouble() < 0 {
		return center, 0, invalid("a circle must be a center and a radius that is not negative, unlike %s", v)
	}
	center, err = exactPair(parts[0])
	return center, parts[1].AsDouble(), err
}

func (r *Region) withinCap(v bson.Value) error {
	pair, radians, err := circle(v)
	if err != nil {
		return err
	}
	center, radius := onSphere(pair), s1.Angle(min(radians, math.Pi))+tolerance
	antipode := s2.Point{Vector: center.Mul(-1)}
	r.passes = func(g *Geometry) bool {
		if g.isPoint {
			return g.distance(center) <= radius
		}
		return math.Pi-g.distance(antipode) <= radius
	}
	bound := s2.CapFromCenterAngle(center, radius+chordError)
	r.sphere, r.boxes = bound, boxesOf(bound.RectBound())
	return checkLngLat(pair)
}

// boxesOf returns the coordinates within a range of latitudes and longitudes.
func boxesOf(rect s2.Rect) []r2.Rect {
	low := r2.Point{X: rect.Lo().Lng.Degrees(), Y: rect.Lo().Lat.Degrees()}
	high := r2.Point{X: rect.Hi().Lng.Degrees(), Y: rect.Hi().Lat.Degrees()}
	if rect.Lng.IsInverted() {
		return []r2.Rect{r2.RectFromPoints(low, r2.Point{X: 180, Y: high.Y}), r2.RectFromPoints(r2.Point{X: -180, Y: low.Y}, high)}
	}
	return []r2.Rect{r2.RectFromPoints(low, high)}
}

// onPlane makes r a shape that only lone points can lie within.
func (r *Region) onPlane(bound r2.Rect, contains func(r2.Point) bool) {
	r.boxes = []r2.Rect{bound}
	r.passes = func(g *Geometry) bool { return g.isPoint && bound.ContainsPoint(g.pair) && contains(g.pair) }
}

func (r *Region) withinCircle(v bson.Value) error {
	center, radius, err := circle(v)
	const rounding = 1e-12
	bound := r2.RectFromPoints(center).ExpandedByMargin(radius + rounding*(radius+center.Norm()))
	r.onPlane(bound, func(p r2.Point) bool { return planeDistance(center, p) <= radius })
	return err
}

// planeDistance rounds as MongoDB does, which math.Hypot and a fused multiply-add would not.
func planeDistance(a, b r2.Point) float64 {
	d := a.Sub(b)
	return math.Sqrt(float64(d.X*d.X) + float64(d.Y*d.Y))
}

func exactPairs(values []bson.Value) (pairs []r2.Point, err error) {
	pairs = make([]r2.Point, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		pairs[i], err = exactPair(values[i])
	}
	return pairs, err
}

func (r *Region) withinBox(v bson.Value) error {
	values := v.Doc().Values()
	if len(values) < 2 {
		return invalid("$box needs two corners, not %s", v)
	}
	corners, err := exactPairs(values[:2])
	r.onPlane(r2.RectFromPoints(corners...), func(r2.Point) bool { return true })
	return err
}

func (r *Region) withinOutline(v bson.Value) error {
	vertices, err := exactPairs(v.Doc().Values())
	if err == nil && len(vertices) < 3 {
		err = invalid("Polygon must have at least 3 points, unlike %s", v)
	}
	r.onPlane(r2.RectFromPoints(vertices...), func(p r2.Point) bool { return encloses(vertices, p) })
	return err
}

// encloses reports whether a ray from p to the right meets an odd number of edges. As in MongoDB,
// vertices and level or upright edges are inside, and a slanted edge only if the inside is to its left.
func encloses(vertices []r2.Point, p r2.Point) (inside bool) {
	a := vertices[len(vertices)-1]
	for _, b := range vertices {
		if p == b || (a.X == b.X || a.Y == b.Y) && r2.RectFromPoints(a, b).ContainsPoint(p) {
			return true
		}
		if (a.Y < p.Y) != (b.Y < p.Y) && p.X <= (p.Y-a.Y)*(b.X-a.X)/(b.Y-a.Y)+a.X {
			inside = !inside
		}
		a = b
	}
	return inside
}
