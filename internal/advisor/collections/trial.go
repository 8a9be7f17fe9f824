package collections

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
	"github.com/steledb/stele/internal/model/document/plan"
)

// Before an index is advised it is tried on some documents. That shows whether it could be built, whether it could
// give the sort, and whether it would spare the query enough of its work.

const (
	// A trial reads so much, from the starts of about four spans for each of trialReaders.
	trialDocs, trialBytes, trialReaders = 4000, 8 << 20, 4
	trialLasts                          = 5 * time.Minute
	// An index is advised if it would make the query this many times cheaper.
	leastGain = 10
)

type trial struct {
	at        time.Time
	proposals []proposal
}

// tried returns the indexes that would help a query. A trial that fails is made again at the next request.
func (c *collection) tried(ctx context.Context, e advisor.Evidence, waste *document.Waste) []proposal {
	c.mu.Lock()
	known, found := c.trials[waste]
	c.mu.Unlock()
	if found && e.Now.Sub(known.at) < trialLasts {
		return known.proposals
	}
	docs, err := c.sample(ctx)
	if err != nil || len(docs) == 0 {
		return known.proposals
	}
	order, _ := collation.Parse(waste.Collation) // it was a query's
	env := &eval.Env{Context: ctx, Collator: order.Collator()}
	t := tryout{collection: c, waste: waste, docs: docs, env: env, total: max(e.Sizes.Keys, waste.Examined)}
	known = trial{e.Now, t.best()}
	if ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.trials == nil {
			c.trials = map[*document.Waste]trial{}
		}
		c.trials[waste] = known
	}
	return known.proposals
}

func (c *collection) forgetTrials(e advisor.Evidence) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.trials, func(_ *document.Waste, t trial) bool { return e.Now.Sub(t.at) >= 2*trialLasts })
}

// sample reads the documents once for all the trials of a request. It takes from both ends of each span, since new
// documents often differ from old ones.
func (c *collection) sample(ctx context.Context) (docs []bson.Doc, _ error) {
	if c.sampled != nil {
		return c.sampled, nil
	}
	spans, err := c.Split(ctx, bson.Missing, bson.Missing, trialReaders)
	if err != nil {
		return nil, err
	}
	for _, rest := range spans {
		for more, end := true, 0; more && end < 2; end++ {
			count, size := 0, 0
			rest.Reverse = end == 1
			more, err = c.Page(ctx, &rest, func(_ kv.Token, doc bson.Doc) bool {
				docs, count, size = append(docs, doc.Clone()), count+1, size+len(doc)
				return count < trialDocs/2/len(spans) && size < trialBytes/2/len(spans)
			})
			if err != nil {
				return nil, err
			}
		}
	}
	c.sampled = docs
	return docs, nil
}

// tryout tries the ways to index one query.
type tryout struct {
	*collection
	waste *document.Waste
	docs  []bson.Doc
	env   *eval.Env
	// total is about how many documents the collection has.
	total int64
}

func (t *tryout) best() []proposal {
	for _, way := range t.waste.Ways {
		if proposals := t.try(way); proposals != nil {
			return proposals
		}
	}
	return nil
}

func (t *tryout) try(way []plan.Wanted) (proposals []proposal) {
	found, whole, sorts := make([]bool, len(t.docs)), true, false
	for _, wanted := range way {
		p, ok := t.fit(wanted)
		if !ok {
			return nil
		}
		for i, passes := range t.passing(p.Wanted.Fields...) {
			found[i] = found[i] || passes
		}
		whole, sorts = whole && p.Whole, slices.ContainsFunc(p.Wanted.Fields, isSort)
		if p.Wanted.Fields[0].Path != "_id" { // the collection itself is that index
			proposals = append(proposals, p)
		}
	}
	w := t.waste
	examined := float64(w.Matched)
	if !whole {
		among := t.total
		if w.Scanned {
			among = w.Examined // a limit may have ended the scan early
		}
		examined = max(examined, float64(among)*float64(count(found))/float64(len(found)))
	}
	if sorts && w.Matched > w.Used {
		examined *= float64(w.Used) / float64(w.Matched)
	}
	if examined*leastGain > float64(w.Examined) {
		return nil
	}
	return proposals
}

func isSort(f plan.WantedField) bool { return f.Role == plan.Sort }

// fit returns as much of a wanted index as the documents allow, which cannot have two arrays side by side.
func (t *tryout) fit(wanted plan.Wanted) (p proposal, ok bool) {
	fields := slices.Clone(wanted.Fields)
	if !t.shouldSort(wanted) {
		fields = slices.DeleteFunc(fields, func(f plan.WantedField) bool { return isSort(f) && f.Filters == nil })
		for i := range fields {
			if isSort(fields[i]) {
				fields[i].Role = plan.Range
			}
		}
	}
	if at := slices.IndexFunc(fields, func(f plan.WantedField) bool { return f.Role == plan.Range }); at >= 0 {
		t.sortNarrowestFirst(fields[at:])
	}
	p.Wanted = plan.Wanted{Fields: fields, Sparse: wanted.Sparse, Whole: wanted.Whole}
	if p.Index, _ = t.build(fields, wanted.Sparse); p.Index != nil {
		return p, true
	}
	var kept []plan.WantedField
	for _, f := range t.sortNarrowestFirst(slices.Clone(fields)) {
		if ix, _ := t.build(append(kept, f), wanted.Sparse); ix != nil {
			kept = append(kept, f)
		}
	}
	p.Whole, p.Wanted.Fields = false, slices.DeleteFunc(fields, func(f plan.WantedField) bool {
		return !slices.ContainsFunc(kept, func(k plan.WantedField) bool { return k.Path == f.Path })
	})
	p.Index, _ = t.build(p.Wanted.Fields, wanted.Sparse)
	return p, p.Index != nil
}

func (t *tryout) sortNarrowestFirst(fields []plan.WantedField) []plan.WantedField {
	passed := map[string]int{}
	for _, f := range fields {
		passed[f.Path] = count(t.passing(f))
	}
	slices.SortStableFunc(fields, func(a, b plan.WantedField) int { return cmp.Compare(passed[a.Path], passed[b.Path]) })
	return fields
}

// shouldSort is false if no index could give the sort, since it is by an array. It is also false if the index would
// start with the sort, and so be read from end to end for the few documents that a range picks.
func (t *tryout) shouldSort(wanted plan.Wanted) bool {
	if first := wanted.Fields[0]; isSort(first) && first.Filters == nil && t.waste.IsSelective() {
		return false
	}
	sort := slices.DeleteFunc(slices.Clone(wanted.Fields), func(f plan.WantedField) bool { return !isSort(f) })
	ix, hasArrays := t.build(sort, false)
	return ix != nil && !hasArrays
}

// build returns nil for an index that could not be created.
func (t *tryout) build(fields []plan.WantedField, sparse bool) (_ *index.Index, hasArrays bool) {
	key := bson.NewBuilder(nil)
	for _, f := range fields {
		switch {
		case f.Kind != index.Ordered:
			key.Add(f.Path, bson.String(string(f.Kind)))
		case f.Descending:
			key.Add(f.Path, bson.Int32(-1))
		default:
			key.Add(f.Path, bson.Int32(1))
		}
	}
	spec := bson.D("key", key.Doc(), "name", "trial", "sparse", sparse, "collation", specOf(t.waste.Collation))
	if isID := len(fields) == 1 && fields[0].Path == "_id"; !isID { // which is only ever the start of a longer one
		var err error
		if spec, err = index.Normalize(spec, nil, false); err != nil {
			return nil, false
		}
	}
	ix, err := index.New(spec, 0, nil)
	if err != nil || ix.Kind == index.Wildcard {
		return nil, false
	}
	var entries index.Entries
	for _, doc := range t.docs {
		if ix.Entries(doc, nil, &entries) != nil {
			return nil, false
		}
		hasArrays = hasArrays || len(entries.NewMultikey) > 0
	}
	return ix, hasArrays
}

// passing says of each document whether it passes the tests on some fields.
func (t *tryout) passing(fields ...plan.WantedField) []bool {
	passes := slices.Repeat([]bool{true}, len(t.docs))
	for _, f := range fields {
		for _, source := range f.Filters {
			filter, err := match.Compile(source, t.env)
			for i := 0; i < len(t.docs) && err == nil; i++ {
				if passes[i] {
					passes[i], err = filter.Matches(t.docs[i])
				}
			}
		}
	}
	return passes
}

func count(flags []bool) (n int) {
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}
