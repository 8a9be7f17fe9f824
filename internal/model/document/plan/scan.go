package plan

import (
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

// documentScan reads documents where they lie: all of them, or some ranges of _id.
type documentScan struct {
	walker
	access   *access // nil for a scan of the whole collection
	tests    []*match.Node
	item     item
	returned int64
}

func (x *execution) scanCollection(tests []*match.Node, reverse bool) *documentScan {
	s := &documentScan{tests: tests}
	s.walker = walker{execution: x, tail: x.query.Tailable}
	if sharding := x.collection.Sharding; sharding != nil && len(x.buckets) == len(sharding.Buckets) {
		s.span = kv.Whole(x.collection.Space) // one bucket after another
	} else {
		s.cover(x.collection.Space, nil, nil)
	}
	s.span.Reverse = reverse
	return s
}

func (s *documentScan) run(yield func(*item) bool) (done bool, err error) {
	if err := s.checkPlace(); err != nil {
		return false, err
	}
	var failed error
	done, err = s.walk(func(key []byte, found kv.Item) bool {
		var ok bool
		s.work, s.fetched = s.work+scanCost, s.fetched+1
		if ok, failed = passes(s.tests, found.Value); !ok {
			return failed == nil
		}
		s.returned, s.kept = s.returned+1, s.kept+1
		s.item.Row = Row{Record: key, Version: found.Version, Doc: found.Value}
		if s.query.ReturnKey && s.access != nil {
			s.item.keyDoc = bson.D("_id", s.item.Doc.Get("_id"))
		}
		return yield(&s.item)
	})
	if failed != nil {
		return false, failed
	}
	return done, err
}

// checkPlace fails if a capped collection has dropped the document that a tailing scan stopped
// at, because it may then have dropped later ones too.
func (s *documentScan) checkPlace() error {
	if !s.tail || s.span.Start == nil {
		return nil
	}
	last, err := s.get(s.span.Space, s.span.Start[:len(s.span.Start)-1])
	if err == nil && !last.Exists() {
		return errcode.New(errcode.CappedPositionLost, "the capped collection has overwritten the cursor's position")
	}
	return err
}

func (s *documentScan) describe() *description {
	if s.access == nil {
		return &description{
			name: "COLLSCAN", tests: s.tests, returned: s.returned, docs: s.examined,
			fields: []any{"direction", direction(s.span.Reverse)}, counts: []any{"docsExamined", s.examined},
		}
	}
	keys := s.describeKeys(s.access)
	keys.returned = s.examined
	if s.lookups && s.access.isSingle() && len(s.tests) == 0 {
		keys.name, keys.docs = "EXPRESS_IXSCAN", s.examined
		keys.counts = append(keys.counts, "docsExamined", s.examined)
		return keys
	}
	return &description{
		name: "FETCH", tests: s.tests, returned: s.returned, docs: s.examined,
		counts: []any{"docsExamined", s.examined}, inputs: []*description{keys},
	}
}

// unsettled returns the tests that the bounds of an access do not already decide.
func unsettled(tests []*match.Node, a *access) (left []*match.Node) {
	for _, n := range tests {
		if !slices.Contains(a.settled, n) {
			left = append(left, n)
		}
	}
	return left
}

// indexScan yields the records that an index has within some bounds, each once.
type indexScan struct {
	walker
	access *access
	// tests are those that the indexed fields decide. A document that fails is not fetched.
	tests     []*match.Node
	rebuilder index.Rebuilder

	// repeats means that a document can have several of the wanted keys, at once or in turn.
	repeats bool
	seen    recordSet
	item    item

	returned, dupsTested, dupsDropped int64
}

func (x *execution) scanIndex(a *access, reverse bool) *indexScan {
	s := &indexScan{walker: x.newWalker(a, reverse), access: a}
	s.repeats = !a.isSingle() && a.index != x.collection.primary()
	x.mayRepeat = x.mayRepeat || s.repeats
	s.rebuilder.Index, s.item.index = a.index, a.index
	return s
}

func (s *indexScan) run(yield func(*item) bool) (done bool, err error) {
	var failed error
	it, primary := &s.item, s.access.index == s.collection.primary()
	done, err = s.walk(func(key []byte, found kv.Item) bool {
		if it.key, it.Record, it.Doc = key, key, nil; !primary {
			it.Record, it.detail, it.several = it.index.Split(key, found.Value)
		}
		var ok bool
		if ok, failed = s.admits(it); !ok {
			return failed == nil
		}
		s.returned++
		return yield(it)
	})
	if failed != nil {
		return false, failed
	}
	return done, err
}

func (s *indexScan) admits(it *item) (bool, error) {
	if s.repeats && it.several {
		s.dupsTested++
		if isNew, err := s.seen.add(s.execution, it.Record); !isNew {
			s.dupsDropped++
			return false, err
		}
	}
	if s.rebuilder.Wanted == 0 {
		return true, nil
	}
	doc, ok := s.rebuilder.Rebuild(it.key, it.detail)
	if !ok {
		return true, nil // the document itself will have to tell
	}
	it.Doc = doc
	return passes(s.tests, doc)
}

func (s *indexScan) describe() *description {
	d := s.describeKeys(s.access)
	d.tests, d.returned = s.tests, s.returned
	d.counts = append(d.counts, "dupsTested", s.dupsTested, "dupsDropped", s.dupsDropped)
	return d
}

// fetch reads the document of each record and tests it. The index was read a moment earlier and
// without a snapshot, so every test is made again, and a document that has gone is passed over.
type fetch struct {
	*execution
	input stage
	tests []*match.Node
	// shown is the tests that the input does not already decide.
	shown []*match.Node
	// check, if set, is a further test, which a search makes.
	check func(*item) (bool, error)
	// covered means that the input's entries hold all that the query needs. Only an entry
	// that turns out not to is followed to its document.
	covered, needsNoFields bool
	// ahead, if set, reads many documents at once.
	ahead *prefetch

	examined, returned int64
}

func (f *fetch) run(yield func(*item) bool) (bool, error) {
	if f.ahead != nil && !f.covered {
		return f.runAhead(yield)
	}
	return sift(f.input, &f.returned, yield, f.load)
}

func (f *fetch) load(it *item) (bool, error) {
	if f.covered && f.needsNoFields {
		it.Doc = bson.Empty
	}
	if f.covered && it.Doc != nil {
		it.Version = kv.Absent
		return true, nil
	}
	found, err := f.get(f.collection.Space, it.Record)
	if err != nil {
		return false, err
	}
	return f.test(it, found)
}

func (f *fetch) test(it *item, found kv.Item) (bool, error) {
	if !found.Exists() {
		return false, nil
	}
	f.examined++
	f.fetched++
	it.Doc, it.Version = found.Value, found.Version
	ok, err := passes(f.tests, it.Doc)
	if ok && f.check != nil {
		ok, err = f.check(it)
	}
	if ok {
		f.kept++
		if f.query.ReturnKey && it.index != nil {
			it.keyDoc = it.index.KeyValue(it.Doc, index.Entry{Key: it.key})
		}
	}
	return ok, err
}

func (f *fetch) describe() *description {
	input := f.input.describe()
	if f.covered && f.examined == 0 {
		input.covers = true
		return input
	}
	return &description{
		name: "FETCH", tests: f.shown, returned: f.returned, docs: f.examined,
		counts: []any{"docsExamined", f.examined}, inputs: []*description{input},
	}
}
