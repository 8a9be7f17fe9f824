package match

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
)

const (
	// minDirectoryClauses is how many clauses make an Or or a Nor worth a directory.
	minDirectoryClauses = 16
	// maxDirectoryPaths bounds the paths that are weighed for one.
	maxDirectoryPaths = 8
)

// directory finds the few clauses of a long Or or Nor that a document can pass, by the values
// that each asks for at one path.
type directory struct {
	// probe stands for the path in a walk.
	probe   Node
	entries []entry // sorted by low
	// unlisted holds the clauses that ask for no such values.
	unlisted []*Node
	// ranges means that some entry is no single value.
	ranges bool

	values []bson.Value
	key    []byte
}

// entry says that a clause may pass a value whose key is from low to high, both included.
type entry struct {
	low, high []byte
	// reach is the greatest high of this entry and those before it.
	reach  []byte
	clause *Node
}

var lowestKey, highestKey = bson.AppendKey(nil, bson.MinKey, nil), bson.AppendKey(nil, bson.MaxKey, nil)

func conjunctsOf(clause *Node) []*Node {
	if clause.Op == And {
		return clause.Children
	}
	return []*Node{clause}
}

// newDirectory returns the directory that tells n's clauses apart best, or nil if none does.
func newDirectory(n *Node) (best *directory) {
	var paths []string
	for _, clause := range n.Children {
		for _, test := range conjunctsOf(clause) {
			if test.Op.HasPath() && len(paths) < maxDirectoryPaths && !slices.Contains(paths, test.Path) {
				paths = append(paths, test.Path)
			}
		}
	}
	most := minDirectoryClauses / 2
	for _, path := range paths {
		d := &directory{probe: Node{Op: Eq, Path: path, env: n.env}}
		for _, clause := range n.Children {
			d.add(clause)
		}
		if distinct := min(d.sort(), len(n.Children)-len(d.unlisted)); distinct > most {
			best, most = d, distinct
		}
	}
	return best
}

// isListable rules out the operands that pass other values than those which their keys say.
func isListable(v bson.Value) bool {
	return !v.IsNullish() && v.Type != bson.TypeArray && v.Type != bson.TypeRegex
}

func (d *directory) add(clause *Node) {
	collator, bounded := d.probe.env.Collator, false
	within := entry{low: lowestKey, high: highestKey, clause: clause}
	for _, test := range conjunctsOf(clause) {
		switch {
		case test.Path != d.probe.Path:
		case test.Op == In && !slices.ContainsFunc(test.Values, func(v bson.Value) bool { return !isListable(v) }):
			for _, v := range test.Values {
				key := bson.AppendKey(nil, v, collator)
				d.entries = append(d.entries, entry{low: key, high: key, clause: clause})
			}
			return
		case !isListable(test.Value):
		case test.Op == Eq:
			key := bson.AppendKey(nil, test.Value, collator)
			d.entries = append(d.entries, entry{low: key, high: key, clause: clause})
			return
		case test.Op == Gt, test.Op == Gte:
			within.low, bounded = bson.AppendKey(nil, test.Value, collator), true
		case test.Op == Lt, test.Op == Lte:
			within.high, bounded = bson.AppendKey(nil, test.Value, collator), true
		}
	}
	if bounded {
		d.entries, d.ranges = append(d.entries, within), true
	} else {
		d.unlisted = append(d.unlisted, clause)
	}
}

// sort orders the entries, and returns how many of them reach further than all before.
func (d *directory) sort() (distinct int) {
	slices.SortFunc(d.entries, func(a, b entry) int { return cmp.Or(bytes.Compare(a.low, b.low), bytes.Compare(a.high, b.high)) })
	var reach []byte
	for i := range d.entries {
		e := &d.entries[i]
		if bytes.Compare(e.high, reach) > 0 {
			reach, distinct = e.high, distinct+1
		}
		e.reach = reach
	}
	return distinct
}

// search reports whether doc passes any of the clauses, unless it cannot tell.
func (d *directory) search(doc bson.Doc) (passed, decided bool, err error) {
	env := d.probe.env
	d.values = d.values[:0]
	if _, _, err := (walker{node: &d.probe, seen: &d.values}).field(doc, d.probe.Path); err != nil {
		return false, true, err
	}
	// Each end of a range may hold for another element, and an extreme one for an array or no value.
	if d.ranges && (len(d.values) != 1 || isInArray(doc, d.probe.Path)) {
		return false, false, nil
	}
	try := func(clause *Node) bool {
		if err = env.Step(); err == nil {
			passed, err = clause.match(doc, nil)
		}
		return passed || err != nil
	}
	for _, v := range d.values {
		d.key = bson.AppendKey(d.key[:0], v, env.Collator)
		end := sort.Search(len(d.entries), func(i int) bool { return bytes.Compare(d.entries[i].low, d.key) > 0 })
		for i := end - 1; i >= 0 && bytes.Compare(d.entries[i].reach, d.key) >= 0; i-- {
			if e := &d.entries[i]; bytes.Compare(e.high, d.key) >= 0 && try(e.clause) {
				return passed, true, err
			}
		}
	}
	for _, clause := range d.unlisted {
		if try(clause) {
			break
		}
	}
	return passed, true, err
}

// isInArray reports whether a path ends at an array or passes through one.
func isInArray(doc bson.Doc, path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		v := doc.Get(name)
		if v.Type != bson.TypeDoc {
			return v.Type == bson.TypeArray
		}
		doc = v.Doc()
	}
	return false
}

// matchMany decides a long Or or Nor. The first few documents do not pay for a directory.
func (n *Node) matchMany(doc bson.Doc) (ok, decided bool, err error) {
	const docsBeforeDirectory = 8
	if n.matched++; n.matched == docsBeforeDirectory {
		n.directory = newDirectory(n)
	}
	if n.directory == nil {
		return false, false, nil
	}
	passed, decided, err := n.directory.search(doc)
	return err == nil && passed == (n.Op == Or), decided, err
}
