package object

import (
	"iter"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
)

// Kind is a data type. Its numbers are part of the stored format.
type Kind byte

// The data types. Registers and flags exist only in maps, and grow-only sets and HyperLogLogs only outside them.
const (
	Counter Kind = iota + 1
	Set
	Register
	Flag
	Map
	HLL
	GSet
	member // of a set. An enabled flag has one too.
)

var kindNames = []string{"", "counter", "set", "register", "flag", "map", "hll", "gset", "member"}

func (k Kind) String() string { return kindNames[min(k, member)] }

// KindNamed returns the data type of a name, or zero.
func KindNamed(name string) Kind { return Kind(max(slices.Index(kindNames[:member], name), 0)) }

// Path is a place in a data type: its kind, and then the kind and name of each field on the way down.
type Path []byte

// Root returns the path of a whole value.
func Root(kind Kind) Path { return Path{byte(kind)} }

// Field returns the path of a map's field.
func (p Path) Field(kind Kind, name string) Path {
	return keyenc.AppendString(append(append(make(Path, 0, len(p)+len(name)+3), p...), byte(kind)), name)
}

// Member returns the path of a set's member. A flag is enabled while it has the empty one.
func (p Path) Member(name string) Path { return p.Field(member, name) }

// holds reports whether a kind may lie directly in another. Zero holds the roots.
func (k Kind) holds(inner Kind) bool {
	switch k {
	case 0:
		return inner == Counter || inner == Set || inner == Map || inner == HLL || inner == GSet
	case Map:
		return Counter <= inner && inner <= Map
	}
	return inner == member && (k == Set || k == GSet || k == Flag)
}

// prefixes yields the path of each place on the way down to p, with its kind. It stops early if p is malformed.
func (p Path) prefixes() iter.Seq2[Path, Kind] {
	return func(yield func(Path, Kind) bool) {
		d := decode(p)
		for outer := Kind(0); d.More(); {
			kind := Kind(d.Byte())
			if outer != 0 {
				d.ordered()
			}
			if d.Failed() || !outer.holds(kind) || !yield(p[:len(p)-len(d.Unread())], kind) {
				return
			}
			outer = kind
		}
	}
}

// Kind returns the kind of what lies at p, or zero if p is malformed or too deep.
func (p Path) Kind() Kind {
	depth := 0
	for prefix, kind := range p.prefixes() {
		if kind == Map {
			depth++
		}
		if len(prefix) == len(p) && depth <= MaxDepth {
			return kind
		}
	}
	return 0
}

// nameAfter returns the name of the field or member of p that follows its first n bytes, and the path that ends with it.
func (p Path) nameAfter(n int) (name string, path Path) {
	d := decode(p[n+1:])
	name = string(d.ordered())
	return name, p[:len(p)-len(d.Unread())]
}
