package cell

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/usage"
)

const (
	// A trail has so many rows, and so much of each.
	trailRows, trailRowBytes = 256, 128
	// One row in trailStride is added to it, and no more than half a trail from one request.
	trailStride = 4
)

// UsageID is what the table's requests are recorded under, by row. A truncation changes it.
func (t *Table) UsageID() usage.ID { return usage.ID(t.cells) }

func (e *Engine) sampleReads(t *Table, rows [][]byte) {
	target := e.usage.Target(t.UsageID())
	for _, row := range rows {
		target.Read(target.SampleRead(1), row)
	}
}

func (e *Engine) sampleWrites(t *Table, mutations []Mutation) {
	target := e.usage.Target(t.UsageID())
	if target == nil {
		return
	}
	for i := range mutations {
		m, size := &mutations[i], 0
		for j := range m.Changes {
			size += len(m.Row) + len(m.Changes[j].Qualifier) + len(m.Changes[j].Value)
		}
		target.Write(target.SampleWrite(size), m.Row, size)
	}
}

// sampleOrder adds some of a request's rows to the trail. It needs them in the client's order.
func (e *Engine) sampleOrder(t *Table, mutations []Mutation) {
	stride := max(trailStride, len(mutations)/(trailRows/2))
	for start := 0; start < len(mutations) && e.usage != nil; start += stride {
		// A fixed step could keep to one salt.
		if i := start + rand.N(stride); i < len(mutations) && len(mutations[i].Changes) > 0 && mutations[i].Changes[0].Kind == Put {
			t.activity.trail.add(t.cells, mutations[i].Row, e.usage.Now())
		}
	}
}

// trail has a sample of the rows that were last put, in order.
type trail struct {
	mu    sync.Mutex
	space kv.Space
	rows  [][]byte // a ring, once it is full
	added int
	last  time.Time
}

func (t *trail) add(space kv.Space, row []byte, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.space != space {
		t.space, t.rows, t.added = space, nil, 0
	}
	if row = row[:min(len(row), trailRowBytes)]; t.added > 0 && bytes.Equal(row, t.rows[(t.added-1)%trailRows]) {
		return
	}
	if len(t.rows) < trailRows {
		t.rows = append(t.rows, nil)
	}
	slot := &t.rows[t.added%trailRows]
	*slot, t.added, t.last = append((*slot)[:0], row...), t.added+1, now
}

// Trail returns the starts of some rows that this node has lately put, the oldest first, and the time of the last.
func (t *Table) Trail() (rows [][]byte, last time.Time) {
	trail := &t.activity.trail
	trail.mu.Lock()
	defer trail.mu.Unlock()
	if trail.space != t.cells {
		return nil, last
	}
	for i := trail.added - len(trail.rows); i < trail.added; i++ {
		rows = append(rows, slices.Clone(trail.rows[i%trailRows]))
	}
	return rows, trail.last
}
