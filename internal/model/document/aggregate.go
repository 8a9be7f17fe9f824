package document

import (
	"bytes"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/collation"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/pipeline"
	"github.com/steledb/stele/internal/model/document/plan"
	"github.com/steledb/stele/internal/model/document/update"
)

// Aggregation is a pipeline and the options that it runs with.
type Aggregation struct {
	Stages    []bson.Doc
	Collation bson.Doc
	Hint      bson.Value
	// NoDisk makes a large sort or group fail rather than spill.
	NoDisk bool
	// Source opens a stage that describes the server or its changes, such as $collStats.
	Source func(ns Namespace, name string, spec bson.Value) (Cursor, error)
}

// aggregator is the engine as one pipeline sees it.
type aggregator struct {
	*Aggregation
	op        *Op
	collation *collation.Collation
	// defining is a view whose definition is being checked, and so may not be reached.
	defining Namespace
	// tail is the source of a pipeline that follows changes.
	tail *cursorStream
	// counts is set for an explain that runs the pipeline.
	counts bool
}

// Aggregate runs a pipeline on a collection or a view, or on a database if ns.Collection is empty.
func (op *Op) Aggregate(ns Namespace, spec *Aggregation) (Cursor, error) {
	a := &aggregator{Aggregation: spec, op: op}
	p, err := a.compile(ns)
	if err != nil {
		return nil, err
	}
	if op.engine.usage != nil {
		op.joining, op.joins = Namespace(p.Namespace()), p.Joins()
	}
	stream, err := p.Open()
	if err != nil {
		return nil, err
	}
	cursor := pipelineCursor{stream: stream, tail: a.tail}
	if a.tail != nil {
		return &changeCursor{cursor, a.tail.cursor.(changeSource)}, nil
	}
	return &cursor, nil
}

// ExplainAggregate is Explain for a pipeline. The query that feeds it is counted by itself, to its end.
func (op *Op) ExplainAggregate(ns Namespace, spec *Aggregation, verbosity string) (e Explanation, err error) {
	a := &aggregator{Aggregation: spec, op: op, counts: verbosity != "queryPlanner"}
	p, err := a.compile(ns)
	if err != nil {
		return e, err
	}
	base, q, stages, err := p.Explain()
	if err == nil && q != nil {
		e, err = op.explain(Namespace(base), a.query(*q), verbosity, func(compiled *plan.Query) error {
			compiled.Partial, compiled.Fields = q.Partial, q.Fields
			return nil
		}, nil)
	}
	e.stages = stages
	return e, err
}

func (a *aggregator) compile(ns Namespace) (*pipeline.Pipeline, error) {
	op := a.op
	c, err := op.lookup(ns)
	if err != nil {
		return nil, err
	}
	op.ExpectUUID = bson.Missing // it is for ns alone, not for the others that stages name
	if a.collation, err = op.useCollation(c, a.Collation); err != nil {
		return nil, err
	}
	p, err := pipeline.Compile(pipeline.Namespace(ns), a.Stages, a.options())
	if err == nil && p.Writes() && op.InTransaction() {
		err = errcode.New(errcode.OperationNotSupportedInTransaction, "$out and $merge cannot be used in a transaction")
	}
	return p, err
}

func (a *aggregator) options() pipeline.Options {
	return pipeline.Options{Env: &a.op.Env, Store: a, Pool: a.op.engine.spill, AllowDisk: !a.NoDisk, Hint: a.Hint, Counts: a.counts}
}

var simpleCollation = bson.D("locale", "simple")

// query gives q the pipeline's collation, whatever that of the collection it reads.
func (a *aggregator) query(q pipeline.Query) *Query {
	query := &Query{Filter: q.Filter, Sort: q.Sort, Skip: q.Skip, Limit: q.Limit, Hint: q.Hint, NoDisk: a.NoDisk, Collation: simpleCollation}
	if a.collation != nil {
		query.Collation = a.collation.Spec()
	}
	return query
}

func (a *aggregator) collates(other *collation.Collation) bool {
	return bytes.Equal(a.collation.Spec(), other.Spec())
}

func (a *aggregator) Find(ns pipeline.Namespace, q pipeline.Query) (pipeline.Stream, error) {
	op := a.op
	c, err := op.lookup(Namespace(ns))
	if err != nil {
		return nil, err
	}
	if c != nil && c.isView() {
		return nil, errIsView(c.ns)
	}
	stream := &cursorStream{env: &op.Env, partial: q.Partial, fields: q.Fields}
	plain := Query{Filter: q.Filter, Sort: q.Sort, Skip: q.Skip, Hint: q.Hint}
	if id, ok := plain.pointID(c); ok && a.collates(c.collation) && q.Tally == nil {
		point := &pointCursor{}
		stream.cursor = point
		return stream, op.findPoint(point, c, id)
	}
	compiled, err := op.compile(c, a.query(q))
	if err != nil {
		return nil, err
	}
	compiled.Partial, compiled.Fields = q.Partial, q.Fields
	p, err := op.plan(c, compiled)
	if err != nil {
		return nil, err
	}
	stream.cursor = &planCursor{op: op, collection: c, plan: p}
	if q.Tally != nil {
		stream.cursor = talliedCursor{stream.cursor, p, q.Tally}
	}
	return stream, nil
}

type talliedCursor struct {
	Cursor
	plan  *plan.Plan
	tally *pipeline.Tally
}

func (c talliedCursor) Close() {
	keys, docs := c.plan.Stats()
	c.tally.Add(keys, docs, c.plan.IndexNames())
	c.Cursor.Close()
}

func (a *aggregator) Indexes(ns pipeline.Namespace) ([]pipeline.Index, error) {
	c, err := a.op.lookup(Namespace(ns))
	if err != nil || c == nil || c.isView() {
		return nil, err
	}
	indexes := []pipeline.Index{{Key: c.idIndexSpec().Get("key").Doc(), Unique: true, OtherCollation: !a.collates(c.collation)}}
	if c.sharding != nil {
		key := withField(c.sharding.Pattern, "_id", bson.Int32(1))
		indexes = append(indexes, pipeline.Index{Key: key, Unique: true, OtherCollation: !a.collates(nil)})
	}
	for _, ix := range a.op.plannable(c).Indexes {
		if !ix.Hidden {
			indexes = append(indexes, pipeline.Index{
				Key: ix.Key, Unique: ix.Unique, Sparse: ix.Sparse, Partial: ix.Partial != nil, OtherCollation: !a.collates(ix.Collation),
			})
		}
	}
	return indexes, nil
}

func (a *aggregator) Source(ns pipeline.Namespace, name string, spec bson.Value) (pipeline.Stream, error) {
	if a.Aggregation.Source == nil {
		return nil, errcode.Unsupported(name + " in a view that is not read by aggregate")
	}
	cursor, err := a.Aggregation.Source(Namespace(ns), name, spec)
	if err != nil {
		return nil, err
	}
	stream := &cursorStream{cursor: cursor, env: &a.op.Env}
	if _, stream.tails = cursor.(changeSource); stream.tails {
		a.tail = stream
	}
	return stream, nil
}

// compileUpdatePipeline compiles an update that is an array of stages.
func (op *Op) compileUpdatePipeline(mod *Modification) (*update.Update, error) {
	if mod.change != nil {
		return update.FromFunc(mod.change, &op.Env), nil
	}
	stages, err := pipeline.ParseStages(mod.Update)
	if err != nil {
		return nil, err
	}
	change, err := pipeline.CompileUpdate(stages, &op.Env)
	return update.FromFunc(change, &op.Env), err
}
