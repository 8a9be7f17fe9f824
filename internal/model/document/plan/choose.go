package plan

import (
	"errors"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/model/document/index"
)

const (
	// Candidates run with a budget of work that grows by rounds from the first to the last.
	firstTrialBudget = 256
	lastTrialBudget  = 16 << 10
	// lastDuelBudget is the last for a wasteful winner and an intersection, if neither can be trusted.
	lastDuelBudget = 256 << 10
	// trialRows is how many rows show that a candidate is doing well.
	trialRows = 101
	// replanRatio is how many times the work of its trial a cached choice may take for as many rows.
	replanRatio = 10
	// minWastedFetches is how many documents must be read in vain before an intersection is tried.
	minWastedFetches = 8
	// maxCachedShapes bounds a collection's cache.
	maxCachedShapes = 1024
)

// Cache remembers which candidate won for each shape of query. Its zero value is ready, and it
// is safe for concurrent use.
type Cache struct {
	mu      sync.RWMutex
	choices map[uint64]choice

	once    sync.Once
	primary *index.Index
}

type choice struct {
	label     string
	intersect bool
	// work is what the choice took to finish or to give trialRows rows.
	work int64
}

func (c *Cache) get(shape uint64) (choice, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found, ok := c.choices[shape]
	return found, ok
}

func (c *Cache) put(shape uint64, chosen choice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.choices == nil || len(c.choices) >= maxCachedShapes {
		c.choices = map[uint64]choice{}
	}
	c.choices[shape] = chosen
}

// Clear forgets every choice.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.choices = nil
}

// recall returns the candidate that won the last trial of this shape, if it is among the list.
func (p *planner) recall(shape uint64, list []candidate) (_ candidate, work int64, ok bool) {
	chosen, ok := p.collection.Cache.get(shape)
	at := slices.IndexFunc(list, func(c candidate) bool { return c.label == chosen.label })
	if !ok || at < 0 {
		return candidate{}, 0, false
	}
	found := list[at]
	if chosen.intersect {
		found, ok = p.intersectionCandidate(found, list)
	}
	return found, chosen.work, ok
}

// trial is how a candidate did within a budget.
type trial struct {
	candidate
	*execution
	root stage
	rows int64
	// finished means that it gave all that the query wants, and enough that it gave trialRows.
	finished, enough bool
}

func (p *planner) try(c candidate, budget int64) (*trial, error) {
	t := &trial{candidate: c, execution: p.fork(budget)}
	defer t.close()
	wanted, streams := p.query.wanted(), c.ordered || p.query.Sort == nil
	t.root = c.build(t.execution)
	done, err := t.root.run(func(*item) bool {
		t.rows++
		return !streams || t.rows != wanted
	})
	t.finished, t.enough = done || streams && t.rows > 0 && t.rows == wanted, streams && t.rows >= trialRows
	if errors.Is(err, errOverBudget) {
		err = nil
	}
	return t, err
}

// beats compares two trials that had the same budget.
func (t *trial) beats(other *trial) bool {
	switch {
	case t.finished != other.finished:
		return t.finished
	case t.finished:
		return t.cost() < other.cost()
	}
	return t.yield() > other.yield()
}

// cost is the work of a finished trial, with that of the sort which it still needs.
func (t *trial) cost() int64 {
	if t.query.Sort != nil && !t.ordered {
		return t.work + t.rows*keyCost
	}
	return t.work
}

// yield values the rows of an unfinished trial. Rows in order are worth more, since they need
// no sort, and far more under a limit, which the others cannot stop at.
func (t *trial) yield() int64 {
	switch {
	case t.ordered && t.query.Limit > 0:
		return t.rows * 16
	case t.ordered:
		return t.rows * 2
	}
	return t.rows
}

// race tries the candidates, which come with the most promising first, and returns the trials
// with the winner first.
func (p *planner) race(shape uint64, list []candidate) ([]*trial, error) {
	trials := make([]*trial, len(list))
	for budget := int64(firstTrialBudget); ; budget *= 4 {
		best := 0
		for i, c := range list {
			allowed := budget
			if i > 0 && trials[best].finished {
				allowed = max(trials[best].cost(), 1)
			}
			var err error
			if trials[i], err = p.try(c, allowed); err != nil {
				return nil, err
			}
			if trials[i].beats(trials[best]) {
				best = i
			}
		}
		if winner := trials[best]; winner.finished || winner.enough || budget >= lastTrialBudget {
			trials[0], trials[best] = winner, trials[0]
			return p.settle(shape, list, trials)
		}
	}
}

// settle puts an intersection ahead of a winner that fetched mostly in vain, and records the choice.
func (p *planner) settle(shape uint64, list []candidate, trials []*trial) ([]*trial, error) {
	winner := trials[0]
	chosen := choice{label: winner.label, work: winner.work}
	if both, ok := p.intersectionCandidate(winner.candidate, list); ok && winner.isWasteful() {
		t, err := p.duel(winner, both)
		if err != nil {
			return nil, err
		}
		if chosen.work, chosen.intersect = t.work, t.intersects; chosen.intersect {
			trials = slices.Insert(trials, 0, t)
		}
	}
	// A choice that wins again after it was doubted is simply slow for such queries, and gets longer.
	if earlier, ok := p.collection.Cache.get(shape); ok && earlier.label == chosen.label && earlier.intersect == chosen.intersect {
		chosen.work = max(chosen.work, p.work)
	}
	p.collection.Cache.put(shape, chosen)
	return trials, nil
}

func (t *trial) isWasteful() bool { return t.fetched-t.kept >= max(t.kept, minWastedFetches) }

// duel returns a trial of the better of a race's winner and an intersection. An intersection gives
// nothing until it has read its inputs, and gives up on long ones itself. So it is taken on trust
// if the winner must fetch to its end. One that can stop early, saves a sort or scans is run further.
func (p *planner) duel(winner *trial, both candidate) (*trial, error) {
	cheap := winner.ordered || winner.access != nil && winner.access.index == p.collection.primary()
	for budget := winner.work; ; budget *= 4 {
		t, err := p.try(both, budget)
		if err == nil && budget > winner.work {
			winner, err = p.try(winner.candidate, t.work)
		}
		switch {
		case err != nil:
			return nil, err
		case winner.finished && winner.work < t.work:
			return winner, nil
		case t.finished, !cheap && p.query.Limit == 0:
			return t, nil
		case winner.finished, winner.enough, cheap && budget >= lastDuelBudget:
			return winner, nil
		case budget >= lastDuelBudget:
			return t, nil
		}
	}
}
