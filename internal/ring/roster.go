package ring

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/internal/frame"
)

// State is where a member is in its life. Its numbers are part of the stored format.
type State int

// The states.
const (
	// Joining waits for its turn, and then for its share of the data.
	Joining State = iota
	// Refilling has kept its place and lost its folder.
	Refilling
	Active
	// Leaving waits for its turn, and then for the others to take its share.
	Leaving
	// Draining owns nothing, and hands off what it still holds.
	Draining
	// Removed is shut out, and the others are making up for its copies.
	Removed
	Gone
)

func (s State) String() string {
	return [...]string{"joining", "refilling", "active", "leaving", "draining", "removed", "gone"}[s]
}

// MaxMembers bounds a ring.
const MaxMembers = 256

// member is one version of what is known of a node. Of two, the one with the higher [member.compare] wins.
type member struct {
	name, site string
	state      State
	version    uint64
	// folder tells a node from an earlier one of its name.
	folder uint64
	// since orders the members that wait to move. It is zero for the one that founded the ring.
	since uint64
}

// removalStep lets a removal win over whatever its member has said of itself meanwhile.
const removalStep = 1 << 20

func (m member) compare(o member) int {
	return cmp.Or(cmp.Compare(m.version, o.version), cmp.Compare(m.state, o.state), cmp.Compare(m.folder, o.folder),
		cmp.Compare(m.since, o.since), cmp.Compare(m.site, o.site))
}

func (m member) become(state State) member {
	m.state, m.version = state, m.version+1
	return m
}

// present reports whether the member takes part in the ring.
func (m member) present() bool { return m.state < Removed }

// roster is a ring's members, in the order of their names. It is never changed in place.
type roster struct {
	ring    uint64
	members []member
}

func (r roster) search(name string) (int, bool) {
	return slices.BinarySearchFunc(r.members, name, func(m member, name string) int { return cmp.Compare(m.name, name) })
}

func (r roster) find(name string) (member, bool) {
	if i, found := r.search(name); found {
		return r.members[i], true
	}
	return member{}, false
}

// with takes in the members that win over the roster's.
func (r roster) with(members ...member) roster {
	r.members = slices.Clone(r.members)
	for _, m := range members {
		if i, found := r.search(m.name); !found {
			r.members = slices.Insert(r.members, i, m)
		} else if m.compare(r.members[i]) > 0 {
			r.members[i] = m
		}
	}
	return r
}

// others returns the names of the present members but one.
func (r roster) others(self string) (names []string) {
	for _, m := range r.members {
		if m.present() && m.name != self {
			names = append(names, m.name)
		}
	}
	return names
}

// related reports whether two rosters describe one ring. Nodes that join each other at the same moment end up with two
// numbers for it, and with a folder in common.
func (r roster) related(o roster) bool {
	return r.ring == o.ring || slices.ContainsFunc(r.members, func(m member) bool {
		same, _ := o.find(m.name)
		return same.folder == m.folder
	})
}

func (r roster) append(dst []byte) []byte {
	dst = frame.Int(frame.Word(dst, r.ring), len(r.members))
	for _, m := range r.members {
		dst = frame.Int(frame.Bytes(frame.Bytes(dst, m.name), m.site), int(m.state))
		dst = frame.Word(frame.Word(frame.Word(dst, m.version), m.folder), m.since)
	}
	return dst
}

func readRoster(in *frame.Reader) roster {
	r := roster{ring: in.Word()}
	for n := in.Int(); n > 0 && in.Err() == nil; n-- {
		m := member{in.Text(), in.Text(), State(in.Below(int(Gone) + 1)), in.Word(), in.Word(), in.Word()}
		if len(r.members) > 0 && r.members[len(r.members)-1].name >= m.name {
			in.Fail()
		}
		r.members = append(r.members, m)
	}
	return r
}

const savedFormat = 1

// saved is a node's durable record.
type saved struct {
	name   string
	folder uint64
	roster
}

func (s saved) bytes() []byte {
	return s.append(frame.Word(frame.Bytes(frame.Int(nil, savedFormat), s.name), s.folder))
}

func parseSaved(b []byte) (saved, error) {
	in := frame.Read(b)
	format, s := in.Int(), saved{in.Text(), in.Word(), readRoster(&in)}
	if _, found := s.find(s.name); !found || format != savedFormat {
		in.Fail()
	}
	return s, in.Err()
}

// Describe returns the name of the node that saved a record, and whether it is still a member.
func Describe(record []byte) (name string, isMember bool, err error) {
	s, err := parseSaved(record)
	self, _ := s.find(s.name)
	return s.name, self.present(), err
}
