package geo

import (
	"math"

	"github.com/golang/geo/r1"
	"github.com/golang/geo/r2"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// Plane is the [Grid] of a 2d index: a square whose cells are numbered like those of S2's first
// face, but along a Z curve.
type Plane struct {
	extent r1.Interval
	level  int
}

// NewPlane divides the coordinates from low to high into 2^bits steps, or 2^30 if that is fewer.
func NewPlane(low, high float64, bits int64) (Plane, error) {
	switch width := high - low; {
	case bits < 1 || bits > 32:
		return Plane{}, errcode.New(errcode.InvalidOptions, "a 2d index takes from 1 to 32 bits, not %d", bits)
	case !isFinite(width) || width <= 0:
		return Plane{}, errcode.New(errcode.InvalidOptions, "a 2d index needs a finite min below its max, not [%g, %g]", low, high)
	}
	return Plane{r1.Interval{Lo: low, Hi: high}, min(int(bits), s2.MaxLevel)}, nil
}

// Roots implements [Grid].
func (Plane) Roots() []Cell { return []Cell{s2.CellIDFromFace(0)} }

// PointLevel implements [Grid].
func (p Plane) PointLevel() int { return p.level }

// Locate implements [Grid]. It finds a pair or a list of pairs, and ignores a scalar.
func (p Plane) Locate(v bson.Value, g *Geometry, visit func(bson.Value) error) error {
	if !v.IsContainer() {
		return nil
	}
	if _, first := v.Doc().First(); first.IsNumber() {
		return p.locatePair(v, g, visit)
	}
	for _, element := range v.Doc().All() {
		if !element.IsContainer() {
			return errcode.New(16804, "location object expected, location array not in correct format: %s", v)
		}
		if err := p.locatePair(element, g, visit); err != nil {
			return err
		}
	}
	return nil
}

func (p Plane) locatePair(v bson.Value, g *Geometry, visit func(bson.Value) error) error {
	fields := v.Doc().Fields()
	_, x := fields.Next()
	switch _, y := fields.Next(); {
	case x.IsMissing():
		return nil
	case y.IsMissing():
		return errcode.New(13068, "geo field only has 1 element: %s", v)
	case !x.IsNumber() || !y.IsNumber():
		return errcode.New(13026, "geo values must be legacy coordinate pairs for 2d indexes, unlike %s", v)
	case g.Parse(v) != nil || !p.holds(g.pair):
		return errcode.New(13027, "point not in interval of [ %g, %g ]: %s", p.extent.Lo, p.extent.Hi, v)
	}
	if err := checkTail(v); err != nil {
		return err
	}
	return visit(v)
}

func (p Plane) holds(pair r2.Point) bool {
	return p.extent.Contains(pair.X) && p.extent.Contains(pair.Y)
}

// step returns which of the finest rows or columns a coordinate lies in, or is nearest to.
func (p Plane) step(coordinate float64) uint32 {
	const steps = 1 << s2.MaxLevel
	return uint32(min((p.extent.ClampPoint(coordinate)-p.extent.Lo)/p.extent.Length()*steps, steps-1))
}

// cellAt returns the cell of a level that holds the finest column x and row y.
func cellAt(x, y uint32, level int) Cell {
	return Cell(spread(x)<<2 | spread(y)<<1 | 1).Parent(level)
}

// spread moves each bit of x to twice its position.
func spread(x uint32) uint64 {
	bits := uint64(x)
	for i, mask := range [...]uint64{0x0000FFFF0000FFFF, 0x00FF00FF00FF00FF, 0x0F0F0F0F0F0F0F0F, 0x3333333333333333, 0x5555555555555555} {
		bits = (bits | bits<<(16>>i)) & mask
	}
	return bits
}

// square returns the coordinates within a cell, and a little more for rounding.
func (p Plane) square(c Cell) r2.Rect {
	var x, y uint64
	position := uint64(c.RangeMin()) >> 1
	for bit := range s2.MaxLevel {
		x, y = x|position>>(2*bit+1)&1<<bit, y|position>>(2*bit)&1<<bit
	}
	width, rounding := p.extent.Length(), 1e-14*max(math.Abs(p.extent.Lo), math.Abs(p.extent.Hi))
	side := func(step uint64) r1.Interval {
		low := p.extent.Lo + math.Ldexp(float64(step), -s2.MaxLevel)*width
		return r1.Interval{Lo: low - rounding, Hi: low + math.Ldexp(width, -c.Level()) + rounding}
	}
	return r2.Rect{X: side(x), Y: side(y)}
}

// AppendCells implements [Grid].
func (p Plane) AppendCells(dst []Cell, g *Geometry) []Cell {
	return append(dst, cellAt(p.step(g.pair.X), p.step(g.pair.Y), p.level))
}

// Serves implements [Grid].
func (Plane) Serves(r *Region) bool { return r.boxes != nil }

// Cover implements [Grid]. It tiles each box at the finest level that takes few enough cells.
func (p Plane) Cover(r *Region) (cells []Cell) {
	const maxTiles = 2 * queryCells // tiles that follow each other are read as one
	for _, box := range r.boxes {
		left, right, bottom, top := p.step(box.X.Lo), p.step(box.X.Hi), p.step(box.Y.Lo), p.step(box.Y.Hi)
		shift := s2.MaxLevel - p.level
		for uint64(right>>shift-left>>shift+1)*uint64(top>>shift-bottom>>shift+1) > maxTiles {
			shift++
		}
		for x := left >> shift; x <= right>>shift; x++ {
			for y := bottom >> shift; y <= top>>shift; y++ {
				cells = append(cells, cellAt(x<<shift, y<<shift, s2.MaxLevel-shift))
			}
		}
	}
	return cells
}

// Searches implements [Grid].
func (p Plane) Searches(n *Near) (bool, error) {
	if n.metric != meters && !p.holds(n.pair) {
		return false, errcode.New(16433, "point not in interval of [ %g, %g ]", p.extent.Lo, p.extent.Hi)
	}
	return n.metric != meters, nil
}

var lngLats = r2.RectFromPoints(r2.Point{X: -180, Y: -90}, r2.Point{X: 180, Y: 90})

// Reach implements [Grid].
func (p Plane) Reach(n *Near, c Cell) (least, most float64) {
	square := p.square(c)
	if n.metric == flat {
		return planeDistance(n.pair, square.ClampPoint(n.pair)), planeDistance(n.pair, square.Center()) + square.Size().Norm()
	}
	if square = square.Intersection(lngLats); square.IsEmpty() {
		return math.Inf(1), math.Inf(1)
	}
	nearest := s1.InfAngle()
	for _, lng := range [...]float64{square.X.Lo, square.X.Hi, square.X.ClampPoint(n.pair.X)} {
		// Along a meridian the distance is least at this latitude, or else at one of the ends.
		from := s2.LatLngFromDegrees(n.pair.Y, lng-n.pair.X)
		foot := s1.Angle(math.Atan2(math.Tan(from.Lat.Radians()), math.Cos(from.Lng.Radians()))).Degrees()
		for _, lat := range [...]float64{square.Y.Lo, square.Y.Hi, square.Y.ClampPoint(foot)} {
			nearest = min(nearest, n.center.Distance(onSphere(r2.Point{X: lng, Y: lat})))
		}
	}
	across := s1.Angle(square.X.Length()+square.Y.Length()) * s1.Degree
	return n.measure(max(nearest-tolerance, 0)), n.measure(nearest + across + tolerance)
}
