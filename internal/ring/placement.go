package ring

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/steledb/stele/internal/frame"
)

// layout says where each partition, or virtual node, lies. Each partition ranks the members by a hash of the two, so a
// member that comes or goes moves no data between the others. The ranking then takes the sites in turns.
type layout struct {
	// ranked has the placed members of each partition, and then those that can only stand in for them.
	ranked [][]string
	placed int
}

func newLayout(partitions int, placed, spare []member) layout {
	type entry struct {
		member
		score uint64
		turn  int
	}
	l, entries, turns := layout{make([][]string, partitions), len(placed)}, make([]entry, len(placed)), map[string]int{}
	var seed []byte
	for p := range l.ranked {
		for i, m := range placed {
			seed = append(frame.Word(seed[:0], uint64(p)), m.name...)
			entries[i] = entry{member: m, score: xxhash.Sum64(seed)}
		}
		slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.score, a.score) })
		clear(turns)
		for i := range entries {
			entries[i].turn = turns[entries[i].site]
			turns[entries[i].site]++
		}
		slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.turn, b.turn) })
		l.ranked[p] = make([]string, 0, len(placed)+len(spare))
		for _, e := range entries {
			l.ranked[p] = append(l.ranked[p], e.name)
		}
		for _, m := range spare {
			l.ranked[p] = append(l.ranked[p], m.name)
		}
	}
	return l
}

func (l layout) owners(partition, copies int) []string {
	return l.ranked[partition][:min(copies, l.placed)]
}

// placement is what a roster means for the data.
type placement struct {
	// layouts has one, or while members move the one before and the one after.
	layouts []layout
	// moved is what the moving members become once the data is where the second layout wants it.
	moved []member
}

// movers returns the next states of the members whose turn it is: all that were removed, or else the one that has
// waited longest. With several at a time, one that finished first could own what it had not been sent.
func (r roster) movers() (next []member) {
	var first *member
	staying := 0
	for i, m := range r.members {
		switch m.state {
		case Removed:
			next = append(next, m.become(Gone))
		case Active, Refilling, Leaving:
			staying++
		}
		if (m.state == Joining || m.state == Leaving) && (first == nil || m.since < first.since) {
			first = &r.members[i]
		}
	}
	joiner := slices.IndexFunc(r.members, func(m member) bool { return m.state == Joining })
	switch {
	case staying == 0 && joiner >= 0:
		return append(next, r.members[joiner].become(Active))
	case len(next) > 0 || first == nil:
		return next
	case first.state == Joining || staying == 1: // members that all chose to leave keep the last of them
		return []member{first.become(Active)}
	}
	return []member{first.become(Draining)}
}

func (r roster) layout(partitions int) layout {
	var placed, spare []member
	for _, m := range r.members {
		switch m.state {
		case Refilling, Active, Leaving, Removed:
			placed = append(placed, m)
		case Joining:
			spare = append(spare, m)
		}
	}
	return newLayout(partitions, placed, spare)
}

func (r roster) place(partitions int) placement {
	p := placement{[]layout{r.layout(partitions)}, r.movers()}
	if len(p.moved) > 0 {
		if p.layouts = append(p.layouts, r.with(p.moved...).layout(partitions)); p.layouts[0].placed == 0 {
			p.layouts = p.layouts[1:]
		}
	}
	return p
}

// owners returns the members that should hold a partition's keys of one n_val, in any layout. It must not be changed.
func (p placement) owners(partition, copies int) []string {
	names := slices.Clip(p.layouts[0].owners(partition, copies))
	for _, l := range p.layouts[1:] {
		for _, name := range l.owners(partition, copies) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (p placement) owns(name string, partition, copies int) bool {
	return slices.Contains(p.owners(partition, copies), name)
}

// gains reports whether a member owns a partition's keys only once the present move is over.
func (p placement) gains(name string, partition, copies int) bool {
	return p.owns(name, partition, copies) && !slices.Contains(p.layouts[0].owners(partition, copies), name)
}
