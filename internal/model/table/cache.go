package table

import "sync"

const (
	maxPreparedBytes = 64 << 20
	maxRecentBytes   = 8 << 20

	// A compiled statement is taken to need statementBytes, and bytesPerCharacter for each of its text.
	statementBytes    = 2 << 10
	bytesPerCharacter = 16
)

// cache keeps statements by ID within a budget. It evicts the oldest that has not been used since
// it was last considered, so that a hit needs only the read lock.
type cache struct {
	mu     sync.RWMutex
	byID   map[ID]*Prepared
	queue  []ID // each key of byID, once
	bytes  int
	budget int
}

func newCache(budget int) *cache { return &cache{byID: map[ID]*Prepared{}, budget: budget} }

func (p *Prepared) weight() int { return statementBytes + bytesPerCharacter*len(p.text) }

func (c *cache) get(id ID) *Prepared {
	c.mu.RLock()
	p := c.byID[id]
	c.mu.RUnlock()
	if p == nil || p.outdated.Load() {
		return nil
	}
	if !p.used.Load() {
		p.used.Store(true)
	}
	return p
}

// put adds or replaces a statement. It reports false for one that would take most of the budget.
func (c *cache) put(id ID, p *Prepared) bool {
	if p.weight() > c.budget/2 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byID[id]; old != nil {
		c.bytes -= old.weight()
	} else {
		c.queue = append(c.queue, id)
	}
	c.byID[id] = p
	c.bytes += p.weight()
	for c.bytes > c.budget {
		first := c.queue[0]
		c.queue = c.queue[1:]
		if oldest := c.byID[first]; oldest.used.Swap(false) || oldest == p {
			c.queue = append(c.queue, first)
		} else {
			delete(c.byID, first)
			c.bytes -= oldest.weight()
		}
	}
	return true
}
