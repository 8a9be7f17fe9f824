package plan

import (
	"bytes"
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/geo"
	"github.com/steledb/stele/internal/model/document/index"
)

// A search reads a cell whole if it has few enough keys, and otherwise divides it. What counts
// as few grows between these bounds as the search goes on, so that its rings grow too.
const (
	firstCellKeys = 24
	lastCellKeys  = 1024
)

// progress is how much is known about a lead.
type progress uint8

const (
	wholeCell progress = iota // the keys of a cell and of all within it are unread
	ownKeys                   // only those of the cell itself are, which shapes have
	unfetched                 // a record has a key in the cell
	measured                  // a record's document is at exactly this distance
)

// lead is somewhere that a search has yet to look. Nothing there is nearer than its distance.
type lead struct {
	distance float64
	progress progress
	several  bool
	cell     geo.Cell
	record   []byte
}

func (l *lead) precedes(other *lead) bool {
	if l.distance != other.distance {
		return l.distance < other.distance
	}
	return cmp.Or(cmp.Compare(l.progress, other.progress), bytes.Compare(l.record, other.record)) < 0
}

// leads is a heap with the nearest first.
type leads []*lead

func (h leads) Len() int           { return len(h) }
func (h leads) Less(i, j int) bool { return h[i].precedes(h[j]) }
func (h leads) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *leads) Push(l any)        { *h = append(*h, l.(*lead)) }

func (h *leads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// nearSearch yields documents by their distance from a point, and by record where that is equal.
// It always follows its nearest lead, so it reads the index outward, holds only the ring that it
// has reached, and fetches no document much before its turn.
type nearSearch struct {
	*fetch
	near  *geo.Near
	grid  geo.Grid
	whole *access
	field int
	// probe is the access up to the geo field, which each read sets. The fields after it are
	// checked against sieve, so that a read sees how crowded a cell is.
	probe access
	sieve walker
	// divides is false if the fields before the geo field have ranges, which each read would
	// have to cross again.
	divides bool

	leads    leads
	seen     recordSet
	reached  float64
	item     item
	geometry geo.Geometry
	// found and records are the keys of the cell being read.
	found   []lead
	records []byte

	taken       int
	keys, seeks int64
}

// newNearSearch searches one field of an access, and has f load and test the documents.
func newNearSearch(f *fetch, near *geo.Near, a *access, field int) *nearSearch {
	s := &nearSearch{
		fetch: f, near: near, grid: a.index.Grid(), whole: a, field: field, probe: *a, reached: near.Min,
		divides: !slices.ContainsFunc(a.columns[:field], func(c column) bool { return !c.keys.arePoints() }),
	}
	s.probe.columns = slices.Clone(a.columns)
	for i, c := range a.columns {
		if s.sieve.lanes = append(s.sieve.lanes, newLane(c)); i > field {
			s.probe.columns[i].keys = everything
		}
	}
	s.indexNames = append(s.indexNames, a.index.Name)
	for _, root := range s.grid.Roots() {
		s.follow(lead{cell: root})
	}
	return s
}

// follow adds a lead, unless its cell is all too near or all too far.
func (s *nearSearch) follow(l lead) {
	var farthest float64
	if l.distance, farthest = s.grid.Reach(s.near, l.cell); l.distance <= s.near.Max && farthest >= s.near.Min {
		kept := l
		heap.Push(&s.leads, &kept)
	}
}

func (s *nearSearch) run(yield func(*item) bool) (done bool, err error) {
	for len(s.leads) > 0 {
		ready := false
		if l := heap.Pop(&s.leads).(*lead); l.progress < unfetched {
			err = s.read(l)
		} else {
			ready, err = s.measure(l)
		}
		if err != nil {
			return false, err
		}
		if ready {
			if s.returned++; !yield(&s.item) {
				return false, nil
			}
		}
	}
	return true, nil
}

// read turns a cell into a lead for each of its keys, or for each of its parts if it is crowded.
func (s *nearSearch) read(l *lead) error {
	ix, keys, limit := s.whole.index, cellRange(l.cell, l.cell), int64(math.MaxInt64)
	if l.progress == wholeCell {
		keys = cellRange(l.cell.RangeMin(), l.cell.RangeMax())
		if s.divides && l.cell.Level() < s.grid.PointLevel() {
			limit = int64(min(firstCellKeys+s.taken/8, lastCellKeys))
		}
	}
	s.probe.columns[s.field].keys = intervals{keys}
	s.found, s.records = s.found[:0], s.records[:0]
	w, count := s.newWalker(&s.probe, false), int64(0)
	_, err := w.walk(func(key []byte, entry kv.Item) bool {
		if outside, _, _ := s.sieve.locate(key); outside < 0 {
			record, _, several := ix.Split(key, entry.Value)
			for _, f := range ix.Fields[:s.field] {
				key = key[bson.KeyLen(key, f.Flip()):]
			}
			s.records = append(s.records, record...)
			record = s.records[len(s.records)-len(record):]
			s.found = append(s.found, lead{progress: unfetched, several: several, cell: index.CellOfKey(key), record: record})
		}
		count++
		return count <= limit
	})
	s.keys, s.seeks = s.keys+w.examined, s.seeks+w.seeks
	if count > limit {
		s.divide(l.cell)
		return err
	}
	for _, found := range s.found {
		s.follow(found)
	}
	if len(s.found) > 0 {
		s.records = nil // the leads have it now
	}
	s.taken += int(count)
	return err
}

func (s *nearSearch) divide(c geo.Cell) {
	for _, child := range c.Children() {
		s.follow(lead{cell: child})
	}
	if !s.whole.index.OnlyPoints(s.whole.columns[s.field].Path) {
		s.follow(lead{cell: c, progress: ownKeys})
	}
}

// measure fetches a lead's document, and reports whether it is the next result. One that must
// wait is fetched again in its turn, so no document is held.
func (s *nearSearch) measure(l *lead) (ready bool, err error) {
	if l.progress == unfetched && (l.several || s.query.ForWrite) {
		if isNew, err := s.seen.add(s.execution, l.record); !isNew {
			return false, cmp.Or(err, s.env.Step())
		}
	}
	s.item = item{Row: Row{Record: l.record}}
	if ok, err := s.load(&s.item); !ok || err != nil {
		return false, err
	}
	var nearest bson.Value
	err = s.whole.index.Locate(s.item.Doc, s.whole.columns[s.field].Path, &s.geometry, func(v bson.Value) error {
		if d, ok := s.near.Distance(&s.geometry); ok && (nearest.IsMissing() || d < l.distance) {
			nearest, l.distance = v, d
		}
		return nil
	})
	// Besides what is too near, this drops a document that has moved behind the search.
	if err != nil || nearest.IsMissing() || l.distance < s.reached || l.distance > s.near.Max {
		return false, err
	}
	if l.progress = measured; len(s.leads) > 0 && s.leads[0].precedes(l) {
		heap.Push(&s.leads, l)
		return false, nil
	}
	s.reached = l.distance
	s.env.Meta.GeoDistance, s.env.Meta.GeoPoint = bson.Double(l.distance), nearest
	return true, nil
}

func (s *nearSearch) describe() *description {
	name := "GEO_NEAR_2DSPHERE"
	if s.whole.index.Kind == index.Plane {
		name = "GEO_NEAR_2D"
	}
	return &description{
		name: name, access: s.whole, tests: s.shown, returned: s.returned, keys: s.keys, docs: s.examined,
		counts: []any{"keysExamined", s.keys, "seeks", s.seeks, "docsExamined", s.examined},
	}
}
