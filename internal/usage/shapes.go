package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// MaxShapes is how many shapes of query a target keeps.
	MaxShapes = 64
	// MaxShapeBytes is the longest key of a shape that is recorded.
	MaxShapeBytes = 1 << 10
	// ShapeLasts is how long a shape is remembered after its last run.
	ShapeLasts = 24 * time.Hour
)

// Shape adds up the runs of queries that differ only in their values.
type Shape struct {
	Key string
	// Detail is the model's own description. It never changes.
	Detail                   any
	Runs, Examined, Returned int64
	First, Last              time.Time

	inherited int64 // the worth of the shape that it displaced
}

// worth decides which shape gives way. As in a sketch, a newcomer starts from where the last loser ended, so
// one that keeps running outlasts those that have stopped.
func (s *Shape) worth() int64 { return s.inherited + s.Runs + s.Examined }

// Query adds a sampled run to the shape that has the given key, on which it keeps no hold. For a new shape it
// calls describe, if that is not nil, under the target's lock. The result must be small. No value in it is shown.
func (t *Target) Query(w Weight, key []byte, examined, returned int, describe func() any) {
	if t == nil || w == 0 || len(key) > MaxShapeBytes {
		return
	}
	now := t.recorder.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.shapes[string(key)]
	if s == nil || now.Sub(s.Last) >= ShapeLasts {
		delete(t.shapes, string(key))
		s = &Shape{Key: string(key), First: now, inherited: t.makeRoomForShape()}
		if describe != nil {
			s.Detail = describe()
		}
		t.shapes[s.Key] = s
	}
	s.Runs += int64(w)
	s.Examined += int64(w) * int64(examined)
	s.Returned += int64(w) * int64(returned)
	s.Last = now
}

func (t *Target) makeRoomForShape() (displaced int64) {
	if t.shapes == nil {
		t.shapes = map[string]*Shape{}
	}
	if len(t.shapes) < MaxShapes {
		return 0
	}
	var least *Shape
	for _, s := range t.shapes {
		if least == nil || s.worth() < least.worth() {
			least = s
		}
	}
	delete(t.shapes, least.Key)
	return least.worth()
}

// Shapes returns copies of the shapes, from the one that has examined most.
func (t *Target) Shapes() (shapes []Shape) {
	if t == nil {
		return nil
	}
	now := t.recorder.now()
	t.mu.Lock()
	for s := range maps.Values(t.shapes) {
		if now.Sub(s.Last) < ShapeLasts {
			shapes = append(shapes, *s)
		}
	}
	t.mu.Unlock()
	slices.SortFunc(shapes, func(a, b Shape) int { return cmp.Or(cmp.Compare(b.Examined, a.Examined), cmp.Compare(a.Key, b.Key)) })
	return shapes
}
