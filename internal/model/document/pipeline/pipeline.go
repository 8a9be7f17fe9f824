// Package pipeline compiles and runs aggregation pipelines.
//   - Stages pull documents from one another. A document's bytes, and the eval.Env's Meta that
//     describes it, last until the next is pulled: whoever keeps either copies it.
//   - A source that tails gives nil while it has nothing, so the stages that may follow one
//     never remember that they saw the end.
//   - A pipeline is compiled once and may be opened many times, one run after another.
//   - Data is reached only through a [Store]. Leading stages become part of its query.
package pipeline

import (
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/spill"
)

const (
	maxStages = 1000
	// maxNesting bounds pipelines within pipelines.
	maxNesting = 20
	// maxSubPipelines bounds them in all, since views that join views can multiply them.
	maxSubPipelines = 10_000
	// maxWorkingDocBytes is the largest document that one stage may make for the next.
	maxWorkingDocBytes = 125 << 20
)

// Options are what a pipeline needs beside its stages.
type Options struct {
	Env       *eval.Env
	Store     Store
	Pool      *spill.Pool
	AllowDisk bool
	// Hint names an index for the query that feeds the first stage.
	Hint bson.Value
	// Counts asks for the counts of a run in [Pipeline.Explain].
	Counts bool
}

// Pipeline is a compiled list of stages.
type Pipeline struct {
	compiler
	// query reads the collection, unless the first stage is a source.
	query  Query
	stages []*stage
	// written is the stages as they were given, with those of a view before them.
	written []*stage
}

// compiler is the setting in which the stages of one pipeline are compiled.
type compiler struct {
	*Options
	ns Namespace
	// scope is the variables that the pipeline sees.
	scope *eval.Variable
	// banned holds the traits of stages that an enclosing one rules out.
	banned  trait
	parent  string
	nesting int
	// meta is the kinds of metadata that the documents carry.
	meta     []string
	compiled *int
	// tally, if set, counts the queries of this pipeline for the stage that it stands in.
	tally *Tally
}

// Compile prepares a pipeline on a collection or a view, or on a whole database if
// ns.Collection is empty. The pipeline points into the stages' bytes.
func Compile(ns Namespace, stages []bson.Doc, opts Options) (*Pipeline, error) {
	c := compiler{Options: &opts, ns: ns, compiled: new(int)}
	p, err := c.compile(stages)
	if err != nil {
		return nil, err
	}
	p.optimize()
	p.pushDown()
	p.query.Hint = opts.Hint
	return p, nil
}

// CheckView reports why stages on ns cannot define a view.
func CheckView(ns Namespace, stages []bson.Doc, opts Options) error {
	c := compiler{Options: &opts, ns: ns, compiled: new(int), parent: "a view", banned: writes | tails}
	_, err := c.compile(stages)
	return err
}

// compile makes a pipeline that reads c.ns.
func (c compiler) compile(specs []bson.Doc) (*Pipeline, error) {
	if c.ns.Collection != "" {
		base, view, err := c.Store.Resolve(c.ns)
		if err != nil {
			return nil, err
		}
		if len(specs) > 0 && base != c.ns {
			if name, _ := specs[0].First(); name == "$changeStream" {
				return nil, errcode.New(errcode.CommandNotSupportedOnView, "$changeStream is not supported on views")
			} else if name == "$collStats" {
				base, view = c.ns, nil
			}
		}
		c.ns, specs = base, slices.Concat(view, specs)
	}
	p, err := c.compileStages(specs)
	if err != nil {
		return nil, err
	}
	return p, p.checkNamespace()
}

func (c compiler) compileStages(specs []bson.Doc) (*Pipeline, error) {
	if len(specs) > maxStages {
		return nil, errcode.New(7749501, "Pipeline length must be no longer than %d stages", maxStages)
	}
	c.scope = c.Env.Variables
	p := &Pipeline{compiler: c}
	for _, spec := range specs {
		s, err := p.compileStage(spec)
		if err != nil {
			return nil, err
		}
		p.stages = append(p.stages, s)
	}
	p.written = slices.Clone(p.stages)
	prepareUnwinds(p.stages)
	return p, p.checkPositions()
}

// nested returns the setting of a pipeline within the stage called parent.
func (c compiler) nested(parent string, ns Namespace, banned trait) (compiler, error) {
	c.parent, c.ns, c.banned, c.meta = parent, ns, banned, nil
	c.nesting++
	if *c.compiled++; c.nesting > maxNesting || *c.compiled > maxSubPipelines {
		return c, errcode.New(232, "Maximum number of nested sub-pipelines exceeded. Limit is %d", maxNesting)
	}
	return c, nil
}

// ParseStages returns the stages in the array that a client sent.
func ParseStages(v bson.Value) ([]bson.Doc, error) {
	if v.Type != bson.TypeArray {
		return nil, errcode.New(errcode.TypeMismatch, "A pipeline must be an array of objects, not %s", v.Type)
	}
	specs := []bson.Doc{}
	for _, spec := range v.Doc().All() {
		if spec.Type != bson.TypeDoc {
			return nil, errcode.New(errcode.TypeMismatch, "Each element of the 'pipeline' array must be an object")
		}
		specs = append(specs, spec.Doc())
	}
	return specs, nil
}

// Open starts a run.
func (p *Pipeline) Open() (Stream, error) {
	source, stages, err := p.openSource()
	if err != nil {
		return nil, err
	}
	return chain(source, stages), nil
}

// openSource returns the documents that a run starts with, and the stages that they go through.
func (p *Pipeline) openSource() (Stream, []*stage, error) {
	if p.hasSource() {
		source, err := p.stages[0].source()
		return source, p.stages[1:], err
	}
	q, err := p.currentQuery()
	if err != nil {
		return nil, nil, err
	}
	source, err := p.find(q)
	return source, p.stages, err
}

func (p *Pipeline) hasSource() bool { return len(p.stages) > 0 && p.stages[0].source != nil }

func (p *Pipeline) currentQuery() (q Query, err error) {
	if q = p.query; len(p.stages) > 0 && p.stages[0].near != nil {
		q.Filter, err = p.stages[0].near()
	}
	return q, err
}

// find runs a query whose filter may use the pipeline's variables.
func (c *compiler) find(q Query) (Stream, error) {
	defer c.restoreScope(c.Env.Variables)
	c.Env.Variables, q.Tally = c.scope, c.tally
	return c.Store.Find(c.ns, q)
}

func (c *compiler) restoreScope(scope *eval.Variable) { c.Env.Variables = scope }

// define brings a new variable into scope.
func (c *compiler) define(name string) *eval.Variable {
	c.Env.Variables = &eval.Variable{Name: name, Outer: c.Env.Variables}
	return c.Env.Variables
}

func chain(in Stream, stages []*stage) Stream {
	for _, s := range stages {
		in = s.open(in)
	}
	return in
}

// Writes reports whether the pipeline ends in $out or $merge.
func (p *Pipeline) Writes() bool {
	return len(p.written) > 0 && p.written[len(p.written)-1].traits&writes != 0
}

// Namespace returns the collection that the pipeline reads, which for a view is the one under it.
func (p *Pipeline) Namespace() Namespace { return p.ns }

// Join describes a $lookup of another collection.
type Join struct {
	From, As string
	// LocalField and ForeignField are set if they say all that it does, and the documents come to it as they are stored.
	LocalField, ForeignField string
}

// Joins lists the pipeline's own $lookup stages. The names point into the stages' bytes.
func (p *Pipeline) Joins() (joins []Join) {
	stored := true
	for _, s := range p.written {
		if l := s.lookup; l != nil && l.foreign.ns != p.ns && l.foreign.ns.Collection != "" {
			join := Join{From: l.foreign.ns.Collection, As: l.as}
			if stored && len(l.foreign.written) == 0 {
				join.LocalField, join.ForeignField = l.localField, l.foreignField
			}
			joins = append(joins, join)
		}
		stored = stored && (s.name == "$match" || s.name == "$sort" || s.name == "$skip" || s.name == "$limit")
	}
	return joins
}

// CompileUpdate prepares the pipeline of an update. The result of the function that it returns
// lasts until the next call.
func CompileUpdate(stages []bson.Doc, env *eval.Env) (func(bson.Doc) (bson.Doc, error), error) {
	for _, spec := range stages {
		name, _ := spec.First()
		if kind, ok := stageKinds[name]; ok && kind.traits&reshapes == 0 && spec.Len() == 1 && name != "$fill" {
			return nil, errNotInUpdate(name)
		}
	}
	p, err := compiler{Options: &Options{Env: env}}.compileStages(stages)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p.stages, func(s *stage) bool { return s.traits&reshapes == 0 }) {
		return nil, errNotInUpdate("$fill with a method")
	}
	return func(doc bson.Doc) (_ bson.Doc, err error) {
		for _, s := range p.stages {
			if doc, err = s.apply(doc); err != nil {
				return nil, err
			}
		}
		return doc, nil
	}, nil
}

func errNotInUpdate(stage string) error {
	return errcode.New(errcode.InvalidOptions, "%s is not allowed to be used within an update", stage)
}
