package geo

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golang/geo/r2"
	"github.com/golang/geo/s2"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

func value(json string) bson.Value { return bson.MustJSON(`{"v": ` + json + `}`).Get("v") }

func pairOf(x, y float64) bson.Value { return bson.ArrayOf(bson.Double(x), bson.Double(y)) }

func geoJSON(kind string, coordinates ...bson.Value) bson.Value {
	return bson.Document(bson.D("type", kind, "coordinates", bson.ArrayOf(coordinates...)))
}

// star returns a closed ring of many vertices around (10, 10).
func star(random *rand.Rand, vertices int) (ring []bson.Value) {
	for i := range vertices {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(vertices))
		radius := 4 + random.Float64()/4
		ring = append(ring, pairOf(10+radius*cos, 10+radius*sin))
	}
	return append(ring, ring[0])
}

func intersecting(t testing.TB, shape bson.Value, env *eval.Env) *Region {
	r, err := Intersecting(bson.Document(bson.D("$geometry", shape)), env)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// The distances are mongod's.
func TestDistance(t *testing.T) {
	const from = `{"$near": {"$geometry": {"type": "Point", "coordinates": [1, 1]}}}`
	for _, test := range []struct {
		search, to string
		want       float64
	}{
		{`{"$near": [1, 1]}`, `[3, 100]`, 99.02019995940222},
		{`{"$nearSphere": [1, 1]}`, `[2, 2]`, 0.024678297290546682},
		{from, `{"x": 4, "y": 4}`, 472034.013822376},
		{from, `{"type": "LineString", "coordinates": [[0, 3], [3, 3]]}`, 222739.23821417548},
		{from, `{"type": "MultiPoint", "coordinates": [[7, 7], [3, 3]]}`, 314753.3294496598},
		{from, `{"type": "Polygon", "coordinates": [[[0, 0], [0, 5], [5, 0], [0, 0]]]}`, 0},
	} {
		var g Geometry
		n, err := ParseNear(bson.MustJSON(test.search))
		if err != nil || g.Parse(value(test.to)) != nil {
			t.Fatalf("cannot parse %v", test)
		}
		if got, ok := n.Distance(&g); !ok || math.Abs(got-test.want) > 1e-13*test.want {
			t.Errorf("got %v for %v", got, test)
		}
	}
}

// Past a few dozen edges s2 stops trying them all, and searches an index of them.
func TestShapesOfManyEdges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ring := star(random, 500)
	line := geoJSON("LineString", ring...)
	r := intersecting(t, line, &eval.Env{})
	var whole Geometry
	if err := whole.Parse(line); err != nil {
		t.Fatal(err)
	}
	cover := s2.CellUnion(Sphere{}.AppendCells(nil, &whole))
	for i := range whole.lines[0].NumEdges() {
		on := s2.Interpolate(random.Float64(), whole.lines[0][i], whole.lines[0][i+1])
		at := s2.LatLngFromPoint(on)
		hit, _ := r.Test(pairOf(at.Lng.Degrees(), at.Lat.Degrees()))
		miss, _ := r.Test(pairOf(at.Lng.Degrees()+1e-4, at.Lat.Degrees()+1e-4))
		if !hit || miss || !cover.ContainsPoint(on) {
			t.Fatalf("edge %d: a point on it passes: %t, one beside it: %t, covered: %t", i, hit, miss, cover.ContainsPoint(on))
		}
	}
	if err := whole.Parse(geoJSON("Polygon", bson.ArrayOf(ring...))); err != nil {
		t.Error(err)
	}
	for range 20 {
		twisted, at := slices.Clone(ring), 1+random.IntN(400)
		slices.Reverse(twisted[at : at+50])
		if whole.Parse(geoJSON("Polygon", bson.ArrayOf(twisted...))) == nil {
			t.Errorf("a ring that crosses itself at vertex %d is accepted", at)
		}
	}
}

// A comb has so many edges side by side that a sweep gives up on it.
func TestFindsACrossingInAComb(t *testing.T) {
	const teeth = 400
	for _, lastTip := range []float64{teeth - 1, teeth - 3} {
		ring := []bson.Value{pairOf(-1, -1)}
		for i := range teeth - 1 {
			ring = append(ring, pairOf(float64(i)/1e4, 0), pairOf(float64(i)/1e4, 5))
		}
		ring = append(ring, pairOf((teeth-1)/1e4, 0), pairOf(lastTip/1e4, 5), pairOf(1, -1), ring[0])
		if err := new(Geometry).Parse(geoJSON("Polygon", bson.ArrayOf(ring...))); (err == nil) != (lastTip == teeth-1) {
			t.Errorf("with the last tip at %v: %v", lastTip, err)
		}
	}
}

func TestReachBoundsTheDistance(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	plane, _ := NewPlane(-180, 180, 32)
	for i := range 20_000 {
		from := r2.Point{X: 360*random.Float64() - 180, Y: 180*random.Float64() - 90}
		to := r2.Point{X: 360*random.Float64() - 180, Y: 180*random.Float64() - 90}
		if i%5 == 0 {
			to = r2.Point{X: math.Remainder(from.X+180, 360), Y: -from.Y * (1 - 1e-8*random.Float64())}
		}
		n, grid := &Near{metric: metric(i % 3), pair: from, center: onSphere(from)}, Grid(plane)
		if n.metric == meters {
			grid = Sphere{}
		}
		var g Geometry
		g.setPair(to)
		cell := grid.AppendCells(nil, &g)[0].Parent(random.IntN(s2.MaxLevel + 1))
		d, _ := n.Distance(&g)
		if least, most := grid.Reach(n, cell); d < least || d > most {
			t.Fatalf("from %v to %v is %v, but its cell %v is from %v to %v away", from, to, d, cell, least, most)
		}
	}
}

func TestAPointIsTestedWithoutAllocating(t *testing.T) {
	r := intersecting(t, value(`{"type": "Polygon", "coordinates": [[[0, 0], [0, 5], [5, 0], [0, 0]]]}`), &eval.Env{})
	point := value(`{"type": "Point", "coordinates": [50, 50, 7]}`)
	if n := testing.AllocsPerRun(10, func() { _, _ = r.Test(point) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestStopsWithItsOperation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := intersecting(t, pairOf(0, 0), &eval.Env{Context: ctx})
	if ok, err := r.Test(geoJSON("MultiPoint", star(rand.New(rand.NewPCG(5, 6)), 500)...)); ok || errcode.Of(err) != errcode.Interrupted {
		t.Errorf("got %t, %v", ok, err)
	}
}

// FuzzRegion reads the field q as each operator's operand, and v as a stored value. Whatever
// passes a region must be found through its cells.
func FuzzRegion(f *testing.F) {
	const holed = `{"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [0, 9], [0, 0]], [[1, 1], [2, 1], [1, 2], [1, 1]]]}`
	const line = `{"type": "LineString", "coordinates": [[0, 0], [3, 3], [0, 4]]}`
	for _, q := range []string{
		`{"$geometry": ` + holed + `}`, `{"$geometry": ` + line + `}`, `{"$centerSphere": [[1, 1], 0.5]}`, `{"$center": [[1, 1], 5]}`,
		`{"$box": [[0, 0], [4, 4]]}`, `{"$polygon": [[0, 0], [9, 0], [0, 9]]}`, `{"$near": [1, 2], "$maxDistance": 3}`,
	} {
		for _, v := range []string{`[3.0, 3.0]`, line, `{"type": "GeometryCollection", "geometries": [` + holed + `]}`} {
			f.Add([]byte(bson.MustJSON(`{"q": ` + q + `, "v": ` + v + `}`)))
		}
	}
	plane, _ := NewPlane(-180, 180, 26)
	f.Fuzz(func(t *testing.T, input []byte) {
		doc, err := bson.Validate(input)
		if err != nil || doc.Get("q").Type != bson.TypeDoc {
			return
		}
		q, v := doc.Get("q"), doc.Get("v")
		var g Geometry
		if n, err := ParseNear(q.Doc()); err == nil && g.Parse(v) == nil {
			if d, ok := n.Distance(&g); ok && (d < 0 || math.IsNaN(d)) {
				t.Errorf("the distance is %v in %v", d, doc)
			}
		}
		for _, compile := range []func(bson.Value, *eval.Env) (*Region, error){Within, Intersecting} {
			r, err := compile(q, &eval.Env{})
			if err != nil {
				continue
			}
			passes, _ := r.Test(v)
			for _, grid := range []Grid{Sphere{}, plane} {
				var cells []Cell
				collect := func(bson.Value) error {
					cells = grid.AppendCells(cells, &g)
					return nil
				}
				if !passes || !grid.Serves(r) || grid.Locate(v, &g, collect) != nil {
					continue
				}
				if !slices.ContainsFunc(grid.Cover(r), func(c Cell) bool { return slices.ContainsFunc(cells, c.Intersects) }) {
					t.Errorf("%T loses %v", grid, doc)
				}
			}
		}
	})
}
