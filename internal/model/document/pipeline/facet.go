package pipeline

import (
	"context"
	"iter"
	"slices"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// maxGatheredBytes is the most that $facet, $lookup or $graphLookup may gather into one document.
const maxGatheredBytes = 100 << 20

type facet struct {
	name   string
	stages []*stage
}

func compileFacet(c *compiler, s *stage) error {
	if !isObject(s.spec) || s.spec.Doc().IsEmpty() {
		return errcode.New(40169, "the $facet specification must be a non-empty object, but found %v", s.spec)
	}
	var facets []facet
	for name, v := range s.spec.Doc().All() {
		if err := checkFieldName(name); err != nil {
			return err
		}
		if !isArray(v) {
			return errcode.New(40170, "arguments to $facet must be arrays, but %s is a %s", name, v.Type)
		}
		specs, err := ParseStages(v)
		if err != nil {
			return errcode.New(40171, "the elements of the $facet called %s must be objects", name)
		}
		inner, err := c.nested(s.name, c.ns, noFacet)
		if err != nil {
			return err
		}
		inner.meta, inner.nesting = slices.Clip(c.meta), c.nesting
		p, err := inner.compileStages(specs)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(p.stages, (*stage).searchesText) {
			return errcode.New(40218, "$text is not allowed within $facet")
		}
		p.optimize()
		reads := readsOf(p.stages)
		s.reads.add(reads.names, reads.whole)
		facets = append(facets, facet{name, p.stages})
	}
	s.hides = true
	s.open = blocking(func(in Stream) (Stream, error) { return c.runFacets(in, facets) })
	return nil
}

// facetRun is one facet as a coroutine, which pauses whenever it wants another document.
// All facets thus share one pass over the input, and none of it is stored.
type facetRun struct {
	input  *bson.Doc
	pause  func(struct{}) bool
	resume func() (struct{}, bool)
	ended  bool
	out    bson.Builder
	err    error
}

func (f *facetRun) Next() (bson.Doc, error) {
	if f.ended {
		return nil, nil
	}
	if !f.pause(struct{}{}) {
		return nil, context.Canceled
	}
	f.ended = *f.input == nil
	return *f.input, nil
}

func (*facetRun) Close() {}

func (f *facetRun) gather(stages []*stage, total *int) {
	out := chain(f, stages)
	defer out.Close()
	n := 0
	f.err = Drain(out, func(doc bson.Doc) error {
		if *total += len(doc); *total > maxGatheredBytes {
			return errcode.New(4031700, "the document constructed by $facet exceeds the limit of %d bytes", maxGatheredBytes)
		} else if headroom.Short(*total) {
			return headroom.ErrShort
		}
		f.out.Push(n, bson.Document(doc))
		n++
		return nil
	})
}

func (c *compiler) runFacets(in Stream, facets []facet) (_ Stream, err error) {
	var doc bson.Doc
	total := 0
	runs := make([]*facetRun, len(facets))
	for i, f := range facets {
		run := &facetRun{input: &doc, out: bson.NewBuilder(nil)}
		resume, stop := iter.Pull(func(pause func(struct{}) bool) {
			run.pause = pause
			run.gather(f.stages, &total)
		})
		defer stop()
		run.resume, runs[i] = resume, run
	}
	// The first round only brings each facet to its first request.
	for waiting := true; waiting; {
		waiting = false
		meta := c.Env.Meta
		for _, run := range runs {
			c.Env.Meta = meta
			_, paused := run.resume()
			if waiting = waiting || paused; run.err != nil {
				return nil, run.err
			}
		}
		if waiting {
			if doc, err = in.Next(); err != nil {
				return nil, err
			}
		}
	}
	b := bson.NewBuilder(nil)
	for i, f := range facets {
		b.Add(f.name, bson.Array(runs[i].out.Doc()))
	}
	return &listed{b.Doc()}, nil
}
