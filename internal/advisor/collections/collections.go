// Package collections has the advisor's rules for MongoDB. Its fixes are for mongosh.
package collections

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/usage"
)

// Model has a subject for each collection, and another for the values of a shard key. CacheBytes is the server's
// budget of memory, or 0 if another program caches its indexes.
func Model(engine *document.Engine, cacheBytes int64) advisor.Model {
	m := &model{engine: engine, cacheBytes: cacheBytes, learnt: map[usage.ID]*learnt{}}
	return m.subjects
}

type model struct {
	engine     *document.Engine
	cacheBytes int64

	mu     sync.Mutex
	learnt map[usage.ID]*learnt
}

// learnt is what has been worked out from a collection's documents.
type learnt struct {
	mu sync.Mutex
	// indexBytes is replaced, and never changed.
	indexBytes map[kv.Space]int64
	trials     map[*document.Waste]trial
}

// collection is one version of a collection, for one request for advice.
type collection struct {
	advisor.Subject
	document.Handle
	*learnt
	model *model
	// all has every collection, this one included.
	all *listing
	// sampled is some of its documents, once a trial has needed them.
	sampled []bson.Doc
}

type listing struct {
	collections []*collection
	// heaviest returns the collection with the largest indexes, and the size of all indexes.
	heaviest func() (*collection, int64)
}

func (m *model) subjects(ctx context.Context) (subjects []advisor.Subject, _ error) {
	all := &listing{}
	all.heaviest = sync.OnceValues(all.weighIndexes)
	m.mu.Lock()
	defer m.mu.Unlock()
	present := map[usage.ID]bool{}
	for _, h := range m.engine.Handles() {
		id := h.UsageID()
		if present[id] = true; m.learnt[id] == nil {
			m.learnt[id] = &learnt{}
		}
		c := &collection{Handle: h, learnt: m.learnt[id], model: m, all: all}
		name := auth.Collection(h.Namespace().DB, h.Namespace().Collection)
		c.Subject = advisor.Subject{
			ID: id, Target: name.Database + "." + name.Table, Name: name, Unit: "document", KeyText: keyText, Walk: c.walk,
			Judge: func(e advisor.Evidence) []advisor.Finding { return c.judge(ctx, e) },
		}
		if h.FindsByID() {
			c.Measure = c.measure
		}
		all.collections, subjects = append(all.collections, c), append(subjects, c.Subject)
		if id, recorded := h.ShardUsageID(); recorded {
			subjects = append(subjects, c.shardKeys(id))
		}
	}
	maps.DeleteFunc(m.learnt, func(id usage.ID, _ *learnt) bool { return !present[id] })
	return subjects, nil
}

func (c *collection) judge(ctx context.Context, e advisor.Evidence) []advisor.Finding {
	shapes := e.Usage.Shapes()
	return slices.Concat(
		c.missingIndexes(ctx, e, shapes), c.unusedIndexes(e, shapes), c.indexesExceedCache(),
		e.EachLargest(func(size usage.Size) (advisor.Finding, bool) { return c.growingDocument(e, shapes, size) }),
		c.frequentJoins(e), c.HotKeyFindings(e, hotDocumentFix),
	)
}
