package geohash

import (
	"math"
	"slices"
)

// Shape is a circle or a box around a valid point.
type Shape struct {
	center                Point
	halfWidth, halfHeight float64 // meters
	round                 bool
}

// Circle has a radius in meters.
func Circle(center Point, radius float64) Shape { return Shape{center, radius, radius, true} }

// Box has sides in meters.
func Box(center Point, width, height float64) Shape {
	return Shape{center, width / 2, height / 2, false}
}

// Contains reports whether a point is inside and, if it is, how many meters from the center.
func (s Shape) Contains(p Point) (meters float64, inside bool) {
	if s.round {
		meters = Distance(s.center, p)
		return meters, meters <= s.halfWidth
	}
	if Distance(p, Point{p.Longitude, s.center.Latitude}) > s.halfHeight ||
		Distance(p, Point{s.center.Longitude, p.Latitude}) > s.halfWidth {
		return 0, false
	}
	return Distance(s.center, p), true
}

// Range is the scores from Min up to, but not including, Max.
type Range struct{ Min, Max float64 }

// neighbors are in the order in which Redis searches, which is that of an unsorted reply.
var neighbors = [...]struct{ east, north int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// moved returns another cell. The grid wraps round in both directions. A point on its far edge lies
// in a row or column beyond it, and moving along that stays there.
func (c cell) moved(east, north int) cell {
	mask := uint32(1)<<c.steps - 1
	if east != 0 {
		c.x = (c.x + uint32(east)) & mask
	}
	if north != 0 {
		c.y = (c.y + uint32(north)) & mask
	}
	return c
}

// Cover returns at most nine ranges that do not overlap, and that hold every point of the shape.
func (s Shape) Cover() []Range {
	least, most := s.bounds()
	middle := s.center.cell(s.steps(), maxLatitude)
	low, _ := middle.moved(-1, -1).corners()
	_, high := middle.moved(1, 1).corners()
	if middle.steps > 1 && (low.Longitude > least.Longitude || low.Latitude > least.Latitude ||
		high.Longitude < most.Longitude || high.Latitude < most.Latitude) {
		middle = s.center.cell(middle.steps-1, maxLatitude)
	}
	low, high = middle.corners()
	var ranges []Range
	for _, n := range neighbors {
		if middle.steps > 1 && (n.north < 0 && low.Latitude < least.Latitude || n.north > 0 && high.Latitude > most.Latitude ||
			n.east < 0 && low.Longitude < least.Longitude || n.east > 0 && high.Longitude > most.Longitude) {
			continue
		}
		bits, shift := middle.moved(n.east, n.north).bits(), 2*(maxSteps-middle.steps)
		if r := (Range{float64(bits << shift), float64((bits + 1) << shift)}); !slices.Contains(ranges, r) {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// bounds returns the corners of a box of degrees around the shape.
func (s Shape) bounds() (least, most Point) {
	up := s.halfHeight / earthRadiusMeters / radiansPerDegree
	// A degree of longitude is shortest on the side that is nearer to a pole.
	across := s.halfWidth / earthRadiusMeters / math.Cos(radians(math.Abs(s.center.Latitude)+up)) / radiansPerDegree
	return Point{s.center.Longitude - across, s.center.Latitude - up}, Point{s.center.Longitude + across, s.center.Latitude + up}
}

// steps chooses a grid whose cells are about as large as the shape.
func (s Shape) steps() int {
	const halfEquatorMeters = 20037726.37
	reach := s.halfWidth
	if !s.round {
		reach = math.Hypot(s.halfWidth, s.halfHeight)
	}
	if reach == 0 {
		return maxSteps
	}
	steps := -1
	for ; reach < halfEquatorMeters; reach *= 2 {
		steps++
	}
	for _, latitude := range [...]float64{66, 80} {
		if math.Abs(s.center.Latitude) > latitude {
			steps--
		}
	}
	return min(max(steps, 1), maxSteps)
}
