package plan

import (
	"errors"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/shard"
	"github.com/steledb/stele/internal/spill"
)

// What reading costs, in units of work.
const (
	keyCost   = 1  // the next key of a scan
	scanCost  = 2  // a document that comes with such a key
	fetchCost = 12 // a key that is looked up by itself
)

// item is what passes from one stage to the next. Its bytes last until the stage that was
// given it returns. Below a fetch it has no Doc or Version.
type item struct {
	Row
	// The entry through which the document was found, if it was found through an index.
	index       *index.Index
	key, detail []byte
	several     bool
	// keyDoc is that entry's key as a document, for a query that returns keys.
	keyDoc bson.Doc
}

// stage is one step of a plan.
type stage interface {
	// run yields items until there are no more, or yield returns false, which still takes that
	// item. A later call goes on from there. A stage that has failed cannot be run again.
	run(yield func(*item) bool) (done bool, err error)
	describe() *description
}

// errOverBudget stops a plan that is on trial.
var errOverBudget = errors.New("a plan used up its budget of work")

// execution is what the stages of one plan share.
type execution struct {
	reader     kv.Reader
	collection *Collection
	query      *Query
	env        *eval.Env
	// buckets are those to read, if the collection is sharded.
	buckets []shard.Bucket

	work int64
	// budget, unless it is 0, is the work after which the plan fails with errOverBudget.
	budget int64
	// fetched and kept count the documents that were read, and those of them that passed.
	fetched, kept int64
	// walked counts the keys that scans have stepped on.
	walked     int64
	closers    []func()
	indexNames []string
	mayRepeat  bool
}

// fork returns an execution of the same query that has done nothing yet.
func (x *execution) fork(budget int64) *execution {
	return &execution{reader: x.reader, collection: x.collection, query: x.query, env: x.env, buckets: x.buckets, budget: budget}
}

func (x *execution) charge(cost int64) error {
	if x.work += cost; x.budget > 0 && x.work > x.budget {
		return errOverBudget
	}
	return x.env.Step()
}

// failure prefers the reason that the operation was stopped for to the store's word for it.
func (x *execution) failure(err error) error {
	if stopped := x.env.Check(); stopped != nil {
		return stopped
	}
	return err
}

// get reads a document, or an entry of a collection that is not sharded.
func (x *execution) get(space kv.Space, key []byte) (kv.Item, error) {
	if err := x.charge(fetchCost); err != nil {
		return kv.Item{}, err
	}
	found, err := x.reader.Get(x.env.Context, x.keyOf(space, key))
	if err != nil {
		return found, x.failure(err)
	}
	return found, nil
}

func (x *execution) close() {
	for _, release := range x.closers {
		release()
	}
	x.closers = nil
}

// passes reports whether doc passes every one of the tests.
func passes(tests []*match.Node, doc bson.Doc) (bool, error) {
	for _, n := range tests {
		if ok, err := n.Matches(doc); !ok || err != nil {
			return false, err
		}
	}
	return true, nil
}

// sift runs a stage and yields the items that keep returns true for, counting them.
func sift(from stage, count *int64, yield func(*item) bool, keep func(*item) (bool, error)) (done bool, err error) {
	var failed error
	done, err = from.run(func(it *item) bool {
		var ok bool
		if ok, failed = keep(it); !ok || failed != nil {
			return failed == nil
		}
		*count++
		return yield(it)
	})
	if failed != nil {
		return false, failed
	}
	return done, err
}

// recordSet remembers which documents have been seen. Its zero value is empty.
type recordSet struct{ set *spill.Set }

// add reports whether the record is new.
func (s *recordSet) add(x *execution, record []byte) (bool, error) {
	if s.set == nil {
		s.set = x.query.Spill.NewSet()
		x.closers = append(x.closers, s.set.Close)
	}
	return s.set.Add(record)
}

// nothing is the stage of a plan that can find no document.
type nothing struct{}

func (nothing) run(func(*item) bool) (bool, error) { return true, nil }
func (nothing) describe() *description             { return &description{name: "EOF"} }
