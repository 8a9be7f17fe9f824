package geohash

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// The figures are those of Redis 8.8.
func TestSameAsRedis(t *testing.T) {
	score := Point{13.361389, 38.115556}.Score()
	palermo, catania := FromScore(score), FromScore(Point{15.087269, 37.502669}.Score())
	got := fmt.Sprintf("%.0f %v %v %s %.4f", score, palermo.Longitude, palermo.Latitude, palermo, Distance(palermo, catania))
	if want := "3479099956230698 13.361389338970184 38.1155563954963 sqc8b49rny0 166274.1516"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAnyScoreIsAPlace(t *testing.T) {
	for _, score := range []float64{0, -1, 0.5, 1 << 52, 1e300, math.Inf(1), math.Inf(-1)} {
		if p := FromScore(score); !p.Valid() {
			t.Errorf("%v is at %v, %v", score, p.Longitude, p.Latitude)
		}
	}
}

func TestCoverHoldsEachPointOnce(t *testing.T) {
	random, inside := rand.New(rand.NewPCG(1, 2)), 0
	within := func(limit float64) float64 { return (2*random.Float64() - 1) * limit }
	for range 20_000 {
		center, meters := Point{within(maxLongitude), within(maxLatitude)}, math.Pow(10, 7.4*random.Float64())
		shape := Circle(center, meters)
		if random.IntN(2) == 0 {
			shape = Box(center, 2*meters*random.Float64(), 2*meters*random.Float64())
		}
		cover, degrees := shape.Cover(), meters/earthRadiusMeters/radiansPerDegree
		for range 10 {
			across := within(degrees / math.Cos(radians(center.Latitude)))
			p := Point{math.Remainder(center.Longitude+across, 360), center.Latitude + within(degrees)}
			if _, ok := shape.Contains(FromScore(p.Score())); !p.Valid() || !ok {
				continue
			}
			holders := 0
			for _, r := range cover {
				if r.Min <= p.Score() && p.Score() < r.Max {
					holders++
				}
			}
			if inside++; holders != 1 {
				t.Fatalf("%#v is in %d ranges of %#v", p, holders, shape)
			}
		}
	}
	if inside < 50_000 {
		t.Errorf("only %d points were inside", inside)
	}
}
