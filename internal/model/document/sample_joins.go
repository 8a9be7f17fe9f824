package document

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steledb/stele/internal/model/document/pipeline"
	"github.com/steledb/stele/internal/usage"
)

const (
	maxJoins         = 8
	maxJoinNameBytes = 1 << 10
	// joinHalfLife is how long it takes for a read to count half as much.
	joinHalfLife = 10 * time.Minute
)

// JoinUse is how often a collection's reads have looked another up.
type JoinUse struct {
	pipeline.Join
	Reads int64
	// Since counts the sampled reads after the last that did.
	Since int64
}

// readMix counts a collection's recent reads, and those of them that had each join.
type readMix struct {
	mu     sync.Mutex
	reads  int64
	joins  []JoinUse
	halved time.Time
}

func (op *Op) noteJoins(c *collection, w usage.Weight) {
	if w == 0 {
		return
	}
	m := &c.idUsage.reads
	m.mu.Lock()
	defer m.mu.Unlock()
	m.age(op.engine.usage.Now())
	m.reads += int64(w)
	for i := range m.joins {
		m.joins[i].Since++
	}
	if c.ns == op.joining {
		for _, join := range op.joins {
			m.add(join, int64(w))
		}
	}
}

func (m *readMix) add(join pipeline.Join, reads int64) {
	at := slices.IndexFunc(m.joins, func(use JoinUse) bool { return use.From == join.From })
	if at < 0 && len(m.joins) < maxJoins && len(join.As)+len(join.LocalField)+len(join.ForeignField) <= maxJoinNameBytes {
		for _, name := range []*string{&join.From, &join.As, &join.LocalField, &join.ForeignField} {
			*name = strings.Clone(*name)
		}
		m.joins = append(m.joins, JoinUse{Join: join, Reads: reads})
	} else if at >= 0 && m.joins[at].Since > 0 { // a pipeline may look one collection up twice
		m.joins[at].Reads, m.joins[at].Since = m.joins[at].Reads+reads, 0
	}
}

func (m *readMix) age(now time.Time) {
	halvings := now.Sub(m.halved) / joinHalfLife
	if halvings <= 0 {
		return
	}
	m.reads, m.halved = m.reads>>halvings, now
	for i := range m.joins {
		m.joins[i].Reads >>= halvings
	}
	m.joins = slices.DeleteFunc(m.joins, func(use JoinUse) bool { return use.Reads == 0 })
}

// Joins returns about how many reads the collection has lately had, and the joins among them.
func (h Handle) Joins(now time.Time) (reads int64, joins []JoinUse) {
	m := &h.c.idUsage.reads
	m.mu.Lock()
	defer m.mu.Unlock()
	m.age(now)
	return m.reads, slices.Clone(m.joins)
}
