package plan

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/geo"
	"github.com/steledb/stele/internal/model/document/index"
)

func idsOf(rows []Row) (ids []int64) {
	for _, row := range rows {
		ids = append(ids, row.Doc.Get("_id").Int())
	}
	return ids
}

// A line starts a collection with an index or none, adds a document, or tests the field l.
// The codes and the results are mongod's.
func TestGeoAnswersAsMongoDB(t *testing.T) {
	f := newFixture(t)
	for line := range strings.Lines(string(must(os.ReadFile("testdata/geo.jsonl")))) {
		test := bson.MustJSON(line)
		var err error
		switch name, v := test.First(); {
		case v.Type == bson.TypeNull:
			f.create()
		case name == "index":
			f.create(v.Doc().JSON())
		case name == "_id":
			if !f.insert(test) {
				err = f.collection.Indexes[0].Entries(test, nil, new(index.Entries))
			}
		default:
			var p *Plan
			if p, err = f.plan(bson.D("filter", bson.D("l", v))); err != nil {
				break
			}
			got := idsOf(must(drain(p, true)))
			if p.planner.search == nil {
				slices.Sort(got)
			}
			if !slices.EqualFunc(got, test.Get("want").Doc().Values(), func(id int64, want bson.Value) bool { return id == want.Int() }) {
				t.Errorf("got %v for %s", got, line)
			}
		}
		if int64(errcode.Of(err)) != test.Get("code").Int() {
			t.Errorf("got %d %v for %s", errcode.Of(err), err, line)
		}
	}
}

// mapper makes places within some degrees of a spot. Half of them lie on a coarse lattice, so
// that they coincide with each other and with the edges of cells.
type mapper struct {
	generator
	x, y, spread float64
}

func (m mapper) offset() float64 {
	if m.IntN(2) == 0 {
		return float64(m.IntN(5)-2) / 2 * m.spread
	}
	return (2*m.Float64() - 1) * m.spread
}

func (m mapper) pair() string {
	return fmt.Sprintf("[%g, %g]", math.Remainder(m.x+m.offset(), 360), max(min(m.y+m.offset(), 90), -90))
}

func (m mapper) triangle() string {
	return fmt.Sprintf("[[%s, %s, %s, %[1]s]]", m.pair(), m.pair(), m.pair())
}

func (m mapper) geoJSON(types ...string) string {
	kind := m.pick(types...)
	coordinates := map[string]string{
		"Point": m.pair(), "Polygon": m.triangle(), "MultiPolygon": "[" + m.list(1, 2, m.triangle) + "]",
		"LineString": "[" + m.list(2, 3, m.pair) + "]", "MultiPoint": "[" + m.list(1, 3, m.pair) + "]",
	}
	return fmt.Sprintf(`{"type": %q, "coordinates": %s}`, kind, coordinates[kind])
}

func (m mapper) shape() string {
	return m.geoJSON("Point", "Point", "MultiPoint", "LineString", "Polygon", "MultiPolygon")
}

func (m mapper) document(id int, place func() string) bson.Doc {
	one := func() string { return `{"l": ` + place() + `}` }
	at := m.pick(one(), one(), one(), one(), "["+m.list(0, 2, one)+"]", `{"l": [`+m.list(0, 2, m.pair)+`]}`, "null")
	return bson.MustJSON(fmt.Sprintf(`{"_id": %d, "k": %s, "a": %s}`, id, m.pick("1", "2", "3", "[1, 2]"), at))
}

func (m mapper) region() string {
	radius := math.Abs(m.offset())
	return m.pick(
		`{"$geoIntersects": {"$geometry": `+m.shape()+`}}`,
		`{"$geoIntersects": {"$geometry": `+m.shape()+`}}`,
		`{"$geoWithin": {"$geometry": `+m.geoJSON("Polygon", "MultiPolygon")+`}}`,
		fmt.Sprintf(`{"$geoWithin": {"$centerSphere": [%s, %g]}}`, m.pair(), radius*math.Pi/180),
		fmt.Sprintf(`{"$geoWithin": {"$center": [%s, %g]}}`, m.pair(), radius),
		`{"$geoWithin": {"$box": [`+m.list(2, 2, m.pair)+`]}}`,
		`{"$geoWithin": {"$polygon": [`+m.list(3, 5, m.pair)+`]}}`,
	)
}

func (m mapper) search() string {
	operator, point, unit := "$near", m.pair(), 1.0
	switch m.IntN(3) {
	case 0:
		operator, unit = "$nearSphere", math.Pi/180
	case 1:
		point, unit = m.geoJSON("Point"), 111e3
	}
	limit := func(name string) string { return m.pick("", fmt.Sprintf(`, %q: %g`, name, math.Abs(m.offset())*unit)) }
	return fmt.Sprintf(`{%q: %s%s%s}`, operator, point, limit("$minDistance"), limit("$maxDistance"))
}

func TestGeoIndexesNeverChangeAResult(t *testing.T) {
	indexes := []string{
		`{"key": {"a.l": "2dsphere"}}`, `{"key": {"a.l": "2d"}}`, `{"key": {"k": -1, "a.l": "2dsphere"}}`,
		`{"key": {"a.l": "2dsphere", "k": 1}}`, `{"key": {"a.l": "2d", "k": -1}, "bits": 9, "min": -200, "max": 1000}`,
	}
	spots := [][3]float64{{0, 0, 1}, {180, 0, 2}, {0, 89, 2}, {45, 35.26, 1e-4}, {0, 0, 170}, {-73.9, 40.7, 1e-7}}
	f, seen := newFixture(t), map[string]int{}
	for seed := range len(indexes) * len(spots) {
		spot := spots[seed%len(spots)]
		m := mapper{generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}, spot[0], spot[1], spot[2]}
		f.create(indexes[seed%len(indexes)])
		place := m.pair
		if f.collection.Indexes[0].Kind == index.Sphere && seed%4 > 0 {
			place = m.shape
		}
		for id := range 100 {
			f.insert(m.document(id, place))
		}
		for range 12 {
			other := m.pick(`"k": 1`, `"k": {"$in": [2, 3]}`, `"k": {"$gt": 1}`, `"_id": {"$ne": 7}`)
			for _, problem := range []string{f.checkRegion(other, m.region(), seen), f.checkSearch(other, m.search(), seen)} {
				if problem != "" {
					t.Fatalf("seed %d: %s", seed, problem)
				}
			}
		}
	}
	for _, stage := range []string{"IXSCAN", "GEO_NEAR_2D", "GEO_NEAR_2DSPHERE"} {
		if seen[stage] < 500 {
			t.Errorf("only %d documents came through %s", seen[stage], stage)
		}
	}
}

func (f *fixture) scanFor(filter string) []Row {
	_, rows := f.run(`{"hint": {"$natural": 1}, "filter": ` + filter + `}`)
	return rows
}

func (f *fixture) checkRegion(other, region string, seen map[string]int) string {
	filter := fmt.Sprintf(`{%s, "a.l": %s}`, other, region)
	p, err := f.plan(bson.MustJSON(`{"filter": ` + filter + `}`))
	if err != nil {
		return "" // a polygon with no area
	}
	got, want := slices.Sorted(slices.Values(idsOf(must(drain(p, true))))), idsOf(f.scanFor(filter))
	if slices.Contains(p.IndexNames(), "i0") {
		seen["IXSCAN"] += len(got)
	}
	if !slices.Equal(got, want) {
		return fmt.Sprintf("%s gives %v, and a scan %v", filter, got, want)
	}
	return ""
}

// checkSearch compares a search with measuring every document.
func (f *fixture) checkSearch(other, search string, seen map[string]int) string {
	p, err := f.plan(bson.MustJSON(fmt.Sprintf(`{"filter": {%s, "a.l": %s}}`, other, search)))
	if errcode.Of(err) == errcode.NoQueryExecutionPlans {
		return ""
	}
	near, distances := must(geo.ParseNear(bson.MustJSON(search))), map[int64]float64{}
	var want []int64
	for _, row := range f.scanFor("{" + other + "}") {
		id, least, g := row.Doc.Get("_id").Int(), math.Inf(1), new(geo.Geometry)
		err = cmp.Or(err, f.collection.Indexes[0].Locate(row.Doc, "a.l", g, func(bson.Value) error {
			if d, ok := near.Distance(g); ok {
				least = min(least, d)
			}
			return nil
		}))
		if near.Min <= least && least <= min(near.Max, math.MaxFloat64) {
			want, distances[id] = append(want, id), least
		}
	}
	slices.SortStableFunc(want, func(a, b int64) int { return cmp.Compare(distances[a], distances[b]) })
	got := idsOf(must(drain(must(p, err), true)))
	if seen[stages(p)[0]] += len(got); !slices.Equal(got, want) {
		return fmt.Sprintf("%s, %s gives %v, want %v", other, search, got, want)
	}
	return ""
}

func TestASearchReadsLittleMoreThanItReturns(t *testing.T) {
	f := newFixture(t)
	f.create(`{"key": {"l": "2dsphere"}}`)
	random := rand.New(rand.NewPCG(1, 1))
	for id := range 5000 {
		f.insert(bson.D("_id", id, "l", bson.D("x", 2+random.Float64(), "y", 48+random.Float64())))
	}
	p, rows := f.run(`{"filter": {"l": {"$near": {"$geometry": {"type": "Point", "coordinates": [2.5, 48.5]}}}}, "limit": 10,
		"projection": {"d": {"$meta": "geoNearDistance"}, "at": {"$meta": "geoNearPoint"}}}`)
	if keys, docs := p.Stats(); len(rows) != 10 || keys > 600 || docs > 11 {
		t.Errorf("%d rows took %d keys and %d documents", len(rows), keys, docs)
	}
	for _, row := range rows {
		if d := row.Doc.Get("d").Double(); d <= 0 || d > 5000 || !bson.Identical(row.Doc.Get("at"), row.Doc.Get("l")) {
			t.Errorf("got %v", row.Doc)
		}
	}
}
