package pipeline

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Tally is what the queries of one stage have read.
type Tally struct {
	keys, docs, collectionScans int64
	indexes                     []string
}

// Add counts one query.
func (t *Tally) Add(keys, docs int64, indexes []string) {
	t.keys, t.docs = t.keys+keys, t.docs+docs
	if len(indexes) == 0 {
		t.collectionScans++
	}
	for _, name := range indexes {
		if !slices.Contains(t.indexes, name) {
			t.indexes = append(t.indexes, name)
		}
	}
}

// Explain returns the collection and the query that feed the pipeline, which is nil if a source
// stage does, and the stages that run after that query. With Options.Counts it runs those
// stages, short of one that writes.
func (p *Pipeline) Explain() (ns Namespace, q *Query, stages []bson.Doc, err error) {
	var returned []int64
	if p.Counts && len(p.stages) > 0 && p.stages[0].traits&tails == 0 {
		if returned, err = p.count(); err != nil {
			return ns, nil, nil, err
		}
	}
	for i, s := range p.stages {
		b := bson.NewBuilder(nil)
		if b.Add(s.name, s.spec); i < len(returned) {
			if t := s.tally; t != nil {
				names := make([]bson.Value, len(t.indexes))
				for i, name := range t.indexes {
					names[i] = bson.String(name)
				}
				b.AddAll(bson.D("totalDocsExamined", t.docs, "totalKeysExamined", t.keys, "collectionScans", t.collectionScans, "indexesUsed", names))
			}
			b.Add("nReturned", bson.Int64(returned[i]))
		}
		stages = append(stages, b.Doc())
	}
	if p.hasSource() {
		return p.ns, nil, stages, nil
	}
	query, err := p.currentQuery()
	return p.ns, &query, stages, err
}

// count runs the pipeline, and returns how many documents each stage gave.
func (p *Pipeline) count() ([]int64, error) {
	stages := p.stages
	if p.Writes() {
		stages = stages[:len(stages)-1]
	}
	out, _, err := p.openSource()
	if err != nil {
		return nil, err
	}
	returned := make([]int64, len(stages))
	for i, s := range stages {
		if s.source == nil {
			out = s.open(out)
		}
		out = &mapped{Stream: out, env: p.Env, apply: func(doc bson.Doc) (bson.Doc, error) {
			returned[i]++
			return doc, nil
		}}
	}
	defer out.Close()
	return returned, Drain(out, func(bson.Doc) error { return nil })
}
