// Package plan finds the documents that a query asks for, through indexes where they help.
//   - An index never changes a result, unless the client hints one that lacks documents.
//     Only the order of documents that the sort does not tell apart depends on the plan.
//   - A collection's documents lie in the order of _id, so the index on _id is the collection
//     itself. A capped collection has its own sequence, and an ordinary index on _id.
//   - Plans need no snapshot. A document that nobody changes meanwhile is returned exactly once,
//     and one that is fetched has passed the whole filter as it was then.
//   - Between two calls a plan holds keys to resume from and what it has read ahead, and no iterator.
//   - The buckets of a sharded collection are read as if they were one space (buckets.go).
//
// A filter is read as clauses (clause.go), which give bounds (bounds.go) on the columns of an
// index (access.go). Those make candidates (candidates.go), of which a short race picks one
// (choose.go). Its stages push documents to the caller.
package plan

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/order"
	"github.com/steledb/stele/internal/model/document/project"
	"github.com/steledb/stele/internal/model/document/shard"
	"github.com/steledb/stele/internal/spill"
)

// Collection is one version of a collection's place and indexes. It must not be copied.
type Collection struct {
	Namespace string
	Space     kv.Space
	Token     kv.Token
	Collation *collation.Collation
	Capped    bool
	// Hides says that the reader may withhold a document that has entries, so no index can cover a query.
	Hides bool
	// Sharding, if set, puts the keys under the tokens of its buckets in place of Token.
	Sharding *shard.Key
	// Indexes are those that can be read, hidden ones included. That on _id is among them only
	// if the collection is capped.
	Indexes []*index.Index
	Cache   Cache
}

var primaryKey = bson.D("_id", 1)

// primary returns the collection's own space as an index on _id, or nil if it is capped.
func (c *Collection) primary() *index.Index {
	c.Cache.once.Do(func() {
		if !c.Capped {
			c.Cache.primary = &index.Index{
				Name: index.IDName, Key: primaryKey, Space: c.Space, Unique: true, Collation: c.Collation,
				Fields: []index.Field{{Path: "_id"}},
			}
		}
	})
	return c.Cache.primary
}

// Query is what to find. Its compiled parts belong to the Env that it is planned with.
type Query struct {
	Filter *match.Filter
	Sort   *order.Sort
	// Natural is 1 or -1 for a sort by $natural.
	Natural    int
	Projection *project.Projection
	// Partial says that the caller reads only Fields, which may be none, so an index may cover them.
	Fields  []string
	Partial bool
	Hint    bson.Value
	// Min and Max limit a scan of the hinted index.
	Min, Max    bson.Doc
	Skip, Limit int64
	Collation   *collation.Collation

	ReturnKey, ShowRecordID, AllowDisk, Tailable bool
	// UseHidden lets the query read hidden indexes, as expiry must.
	UseHidden bool
	// ForWrite asks for each row's whole Doc and its Version. See [Plan.MayRepeat].
	ForWrite bool
	// Remote says that each read is a round trip, so that it pays to read ahead.
	Remote bool
	Spill  *spill.Pool
}

// wanted returns how many documents the query reads before it has its limit, or 0 for all.
func (q *Query) wanted() int64 {
	if q.Limit <= 0 || q.Skip > math.MaxInt64-q.Limit {
		return 0
	}
	return q.Skip + q.Limit
}

// neededPaths returns what is read of a document after the filter, or false for all of it.
func (q *Query) neededPaths() (paths []string, ok bool) {
	switch {
	case q.ForWrite || q.ReturnKey:
		return nil, false
	case q.Projection != nil:
		var wholeDoc bool
		if paths, wholeDoc = q.Projection.Fields(); wholeDoc {
			return nil, false
		}
	case q.Partial:
		paths = q.Fields
	default:
		return nil, false
	}
	if q.Sort != nil {
		paths = slices.Clone(paths)
		for _, f := range q.Sort.Fields {
			if f.Meta == "" {
				paths = append(paths, f.Path)
			}
		}
	}
	return paths, true
}

// Row is one result. A row that an index covered has no Version.
type Row struct {
	// Record is the document's key in its collection's space.
	Record  []byte
	Version kv.Version
	Doc     bson.Doc
}

// Plan is a query under way. It is not safe for concurrent use.
type Plan struct {
	query     Query
	execution execution
	planner   planner

	candidates []candidate
	trials     []*trial // the winner first; nil if there was no race
	cacheKey   uint64

	root              stage
	skipped, returned int64
	done              bool
	row               Row
	buf               []byte
	elapsed           time.Duration
}

// New plans a query. A nil collection is one that does not exist.
func New(r kv.Reader, c *Collection, q Query, env *eval.Env) (*Plan, error) {
	if q.Sort != nil && len(q.Sort.Fields) == 0 {
		q.Sort = nil
	}
	p := &Plan{query: q, root: nothing{}}
	p.execution = execution{reader: r, collection: c, query: &p.query, env: env}
	p.planner.execution = &p.execution
	if q.Filter != nil {
		p.planner.filter = analyze(q.Filter.Root)
	}
	err := cmp.Or(p.planner.findSearch(p.planner.filter.nodes, match.And), p.planner.checkMetadata())
	if err != nil {
		return nil, err
	}
	if c == nil {
		return p, nil
	}
	if c.Sharding != nil {
		p.execution.buckets = c.Sharding.Target(q.Filter, q.Collation.Collator() != nil)
	}
	if p.candidates, err = p.planner.candidates(); err != nil {
		return nil, err
	}
	first := p.candidates[0]
	if len(p.candidates) == 1 || first.needsNoRace(&q) {
		p.start(first)
		return p, nil
	}
	p.cacheKey = p.planner.cacheKey()
	if chosen, work, ok := p.planner.recall(p.cacheKey, p.candidates); ok {
		p.execution.budget = max(replanRatio*work, firstTrialBudget)
		p.start(chosen)
		if rows := min(cmp.Or(q.wanted(), trialRows), trialRows); rows > 1 && (chosen.ordered || q.Sort == nil) {
			p.root = &probation{stage: p.root, rows: rows}
		}
		return p, nil
	}
	if err := p.choose(); err != nil {
		return nil, err
	}
	return p, nil
}

// needsNoRace reports whether c reads so little that trying others would cost more than it could save.
func (c candidate) needsNoRace(q *Query) bool {
	a := c.access
	return a != nil && (a.index.Unique && a.isSingle() || q.Remote && a.isLookups() && len(a.columns[0].keys) <= maxAheadKeys)
}

func (p *Plan) choose() (err error) {
	p.execution.close()
	p.execution.budget, p.execution.indexNames = 0, nil
	if p.trials, err = p.planner.race(p.cacheKey, p.candidates); err == nil {
		p.start(p.trials[0].candidate)
	}
	return err
}

func (p *Plan) start(c candidate) {
	if p.root = c.build(&p.execution); p.query.Sort != nil && !c.ordered {
		p.root = p.execution.sortByQuery(p.root)
	}
}

// Run yields rows until there are no more or yield returns false, which still takes that row.
// A row's bytes last until yield returns. A later call goes on from the next row, and for
// a tailable query does so even after one that was done.
func (p *Plan) Run(yield func(*Row) bool) (done bool, err error) {
	if p.done {
		return true, nil
	}
	start := time.Now()
	done, err = p.run(yield)
	if errors.Is(err, errOverBudget) {
		// A cached choice did badly before it gave anything, so another can still take its place.
		if err = p.choose(); err == nil {
			done, err = p.run(yield)
		}
	}
	p.elapsed += time.Since(start)
	p.done = p.done || done && !p.query.Tailable
	return p.done || done, err
}

func (p *Plan) run(yield func(*Row) bool) (done bool, err error) {
	var failed error
	done, err = p.root.run(func(it *item) bool {
		p.execution.budget = 0
		if p.skipped < p.query.Skip {
			p.skipped++
			return true
		}
		p.row = it.Row
		if failed = p.shapeRow(it); failed != nil {
			return false
		}
		p.returned++
		p.done = p.returned == p.query.Limit
		return yield(&p.row) && !p.done
	})
	if failed != nil {
		return false, failed
	}
	return done, err
}

// shapeRow turns the row's document into what the client asked to see of it.
func (p *Plan) shapeRow(it *item) (err error) {
	switch q := &p.query; {
	case q.ReturnKey && it.keyDoc.IsEmpty():
		p.row.Doc = bson.Empty
	case q.ReturnKey:
		p.row.Doc = it.keyDoc
	case q.Projection != nil && !q.ForWrite:
		if p.buf, err = q.Projection.Apply(p.buf[:0], it.Doc); err != nil {
			return err
		}
		p.row.Doc = p.buf
	}
	if p.query.ShowRecordID {
		b := bson.NewBuilder(nil)
		b.AddAll(p.row.Doc)
		b.Add("$recordId", bson.Int64(p.recordID(it.Record)))
		p.row.Doc = b.Doc()
	}
	return nil
}

// recordID returns the number that stands for a record: its place in a capped collection, and
// a hash of its _id in any other.
func (p *Plan) recordID(record []byte) int64 {
	if p.execution.collection.Capped {
		return int64(binary.BigEndian.Uint64(record))
	}
	hash := fnv.New64a()
	hash.Write(record)
	return int64(hash.Sum64() >> 1)
}

// Close releases the memory and disk of a sort. It may be called more than once.
func (p *Plan) Close() {
	p.execution.close()
	p.done = true
}
