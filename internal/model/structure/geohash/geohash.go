// Package geohash keeps places in sorted sets, as Redis does.
//
// A place's score interleaves 26 bits of longitude with 26 of latitude, so that each cell of a grid
// is a range of scores. The earth is a sphere. Products are converted before they are added, which
// stops a compiler from fusing the two and rounding differently on another processor.
package geohash

import "math"

const (
	maxLongitude = 180
	// maxLatitude is where the Web Mercator map ends.
	maxLatitude = 85.05112878
	maxSteps    = 26

	earthRadiusMeters = 6372797.560856
	radiansPerDegree  = math.Pi / 180
)

// Point is a place, in degrees.
type Point struct{ Longitude, Latitude float64 }

// Valid reports whether a point can be given a score.
func (p Point) Valid() bool {
	return math.Abs(p.Longitude) <= maxLongitude && math.Abs(p.Latitude) <= maxLatitude
}

// cell is a square of the grid that has been halved so many steps.
type cell struct {
	x, y  uint32
	steps int
}

func (p Point) cell(steps int, latitudes float64) cell {
	offset := func(degrees, limit float64) uint32 {
		return uint32(math.Ldexp((degrees+limit)/(2*limit), steps))
	}
	return cell{offset(p.Longitude, maxLongitude), offset(p.Latitude, latitudes), steps}
}

func (c cell) bits() (bits uint64) {
	for i := range 32 {
		bits |= uint64(c.x>>i&1)<<(2*i+1) | uint64(c.y>>i&1)<<(2*i)
	}
	return bits
}

func (c cell) corners() (low, high Point) {
	edge := func(n uint32, limit float64) float64 {
		return -limit + float64(float64(n)/float64(int(1)<<c.steps)*(2*limit))
	}
	return Point{edge(c.x, maxLongitude), edge(c.y, maxLatitude)}, Point{edge(c.x+1, maxLongitude), edge(c.y+1, maxLatitude)}
}

// Score returns a valid point's score.
func (p Point) Score() float64 { return float64(p.cell(maxSteps, maxLatitude).bits()) }

// evenBits gathers every other bit.
func evenBits(bits uint64) uint32 {
	bits &= 0x5555555555555555
	for i, mask := range [...]uint64{0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff} {
		bits = (bits | bits>>(1<<i)) & mask
	}
	return uint32(bits | bits>>16)
}

// FromScore returns the middle of the smallest cell that has a score. Any score gives a valid point.
func FromScore(score float64) Point {
	bits := uint64(int64(min(max(score, -(1<<62)), 1<<62)))
	low, high := cell{evenBits(bits >> 1), evenBits(bits), maxSteps}.corners()
	return Point{min((low.Longitude+high.Longitude)/2, maxLongitude), min((low.Latitude+high.Latitude)/2, maxLatitude)}
}

// String returns the standard geohash, whose grid reaches the poles. The last letter carries nothing.
func (p Point) String() string {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	bits, text := p.cell(maxSteps, 90).bits(), []byte("00000000000")
	for i := range len(text) - 1 {
		text[i] = alphabet[bits>>(2*maxSteps-5*(i+1))&31]
	}
	return string(text)
}

func radians(degrees float64) float64 { return float64(degrees * radiansPerDegree) }

// Distance returns the meters between two points, by the haversine formula.
func Distance(a, b Point) float64 {
	from, to := radians(a.Latitude), radians(b.Latitude)
	across := math.Sin((radians(b.Longitude) - radians(a.Longitude)) / 2)
	if across == 0 {
		return earthRadiusMeters * math.Abs(to-from)
	}
	up := math.Sin((to - from) / 2)
	haversine := float64(up*up) + float64(math.Cos(from)*math.Cos(to)*across*across)
	return 2 * earthRadiusMeters * math.Asin(math.Sqrt(min(haversine, 1)))
}
