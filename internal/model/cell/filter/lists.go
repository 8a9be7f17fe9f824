package filter

import (
	"bytes"
	"slices"
)

// list is what AND and OR share.
type list struct {
	members []Filter
	reverse bool
}

func (l *list) Reset() {
	for _, member := range l.members {
		member.Reset()
	}
}

// Retains lets any member take a cell out, even under OR, as HBase does.
func (l *list) Retains(c *Cell) bool {
	return !slices.ContainsFunc(l.members, func(member Filter) bool { return !member.Retains(c) })
}

// further reports whether a leads further than b.
func (l *list) further(a, b Verdict) bool {
	if a.Reach != b.Reach {
		return a.Reach > b.Reach
	}
	if a.Reach == ToRow && l.reverse {
		return bytes.Compare(a.To, b.To) < 0
	}
	return bytes.Compare(a.To, b.To) > 0
}

type all struct{ list }

// All passes what every member passes. A member is not shown a cell that an earlier one dropped.
func All(members ...Filter) Filter { return &all{list{members: members}} }

func (f *all) Done() bool { return slices.ContainsFunc(f.members, Filter.Done) }

func (f *all) Accept() bool {
	return !slices.ContainsFunc(f.members, func(member Filter) bool { return !member.Accept() })
}

// Row lets a row that fails through to Cell if a member may seek from there.
func (f *all) Row(key []byte, reverse bool) bool {
	f.reverse = reverse
	passed, maySeek := true, false
	for _, member := range f.members {
		if member.Done() {
			return false
		}
		ok := member.Row(key, reverse)
		passed, maySeek = passed && ok, maySeek || ok && seeks(member)
	}
	return passed || maySeek
}

func (f *all) Cell(c *Cell) Verdict {
	sum := keep
	for _, member := range f.members {
		if !sum.Keep && !seeks(member) {
			continue
		}
		v := Verdict{Reach: NextFamily}
		if !member.Done() {
			v = member.Cell(c)
		}
		if !sum.Keep && v.To == nil {
			continue
		}
		if f.further(v, sum) {
			sum.Reach, sum.To = v.Reach, v.To
		}
		sum.Keep, sum.Strip = sum.Keep && v.Keep, max(sum.Strip, v.Strip)
	}
	return sum
}

type anyOf struct {
	list
	// rests says, for each member, what it has asked to be spared while the others go through it.
	rests []rest
}

type rest struct {
	reach          Reach
	to             []byte
	family, column uint64
}

func (r *rest) covers(c *Cell) bool {
	switch r.reach {
	case NextColumn:
		return r.column == c.ColumnNumber
	case ToColumn:
		return r.family == c.FamilyNumber && bytes.Compare(c.Qualifier, r.to) < 0
	case NextFamily:
		return r.family == c.FamilyNumber
	}
	return r.reach == ToRow
}

// Any passes what any member passes. With no members it passes everything, as HBase's list does.
func Any(members ...Filter) Filter {
	if len(members) == 0 {
		return All()
	}
	return &anyOf{list{members: members}, make([]rest, len(members))}
}

func (f *anyOf) Reset() {
	f.list.Reset()
	clear(f.rests)
}

func (f *anyOf) Accept() bool { return slices.ContainsFunc(f.members, Filter.Accept) }

func (f *anyOf) Done() bool {
	return !slices.ContainsFunc(f.members, func(member Filter) bool { return !member.Done() })
}

func (f *anyOf) Row(key []byte, reverse bool) (passed bool) {
	f.reverse = reverse
	for _, member := range f.members {
		passed = !member.Done() && member.Row(key, reverse) || passed
	}
	return passed
}

func (f *anyOf) Cell(c *Cell) (sum Verdict) {
	first := true
	for i, member := range f.members {
		if member.Done() {
			continue
		}
		r := &f.rests[i]
		v := Verdict{Reach: r.reach, To: r.to}
		if !r.covers(c) {
			v = member.Cell(c)
			*r = rest{v.Reach, v.To, c.FamilyNumber, c.ColumnNumber}
		}
		if first || f.further(sum, v) {
			sum.Reach, sum.To, first = v.Reach, v.To, false
		}
		if v.Keep {
			sum.Keep, sum.Strip = true, max(sum.Strip, v.Strip)
		}
	}
	return sum
}

// wrapper is what SKIP and WHILE share.
type wrapper struct {
	passAll
	inner  Filter
	failed bool
}

func (f *wrapper) Cell(c *Cell) Verdict {
	v := f.inner.Cell(c)
	f.failed = f.failed || !v.isPlain()
	return v
}

type skip struct{ wrapper }

// Skip drops the whole of a row in which a filter drops any cell.
func Skip(inner Filter) Filter { return &skip{wrapper{inner: inner}} }

func (f *skip) Accept() bool { return !f.failed }

func (f *skip) Reset() {
	f.inner.Reset()
	f.failed = false
}

type while struct{ wrapper }

// While ends a read at the first row or cell that a filter drops.
func While(inner Filter) Filter { return &while{wrapper{inner: inner}} }

func (f *while) Reset()     { f.inner.Reset() }
func (f *while) Done() bool { return f.failed || f.inner.Done() }

func (f *while) Row(key []byte, reverse bool) bool {
	f.failed = f.Done() || !f.inner.Row(key, reverse)
	return !f.failed
}

func (f *while) Accept() bool {
	accepted := f.inner.Accept()
	f.failed = f.failed || !accepted
	return accepted
}
