package document

import (
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/pipeline"
)

// maxViewDepth is the most namespaces, the collection included, that a view may be made through.
const maxViewDepth = 20

// Resolve implements [pipeline.Store].
func (a *aggregator) Resolve(name pipeline.Namespace) (_ pipeline.Namespace, stages []bson.Doc, _ error) {
	if err := a.op.permit(auth.Read, Namespace(name)); err != nil {
		return name, nil, err
	}
	for range maxViewDepth {
		if Namespace(name) == a.defining {
			return name, nil, errcode.New(errcode.GraphContainsCycle, "View cycle detected: %s is defined in terms of itself", name)
		}
		c, err := a.op.lookup(Namespace(name))
		if err != nil || c == nil || !c.isView() {
			return name, stages, err
		}
		if !a.collates(c.collation) {
			return name, nil, errcode.New(errcode.OptionNotSupportedOnView, "Cannot override the default collation of view %s", name)
		}
		own, err := pipeline.ParseStages(c.options.Get("pipeline"))
		if err != nil {
			return name, nil, err
		}
		name.Collection, stages = c.options.Get("viewOn").Text(), append(own, stages...)
	}
	return name, nil, errcode.New(errcode.ViewDepthLimitExceeded, "View depth limit exceeded; maximum depth is %d", maxViewDepth)
}

// checkView refuses the definition of a view that could never be read.
func (op *Op) checkView(view, on Namespace, stages, collationSpec bson.Doc) (err error) {
	if err := on.Check(); err != nil {
		return err
	}
	a := &aggregator{Aggregation: &Aggregation{}, op: op, defining: view}
	if a.Stages, err = pipeline.ParseStages(bson.Array(stages)); err != nil {
		return err
	}
	if a.collation, err = op.useCollation(nil, collationSpec); err != nil {
		return err
	}
	return pipeline.CheckView(pipeline.Namespace(on), a.Stages, a.options())
}

// onView returns the pipeline that does to a view what q does to a collection.
func (q *Query) onView() (*Aggregation, error) {
	for option, given := range map[string]bool{
		"min": q.Min != nil, "max": q.Max != nil, "returnKey": q.ReturnKey, "showRecordId": q.ShowRecordID, "tailable": q.Tailable,
	} {
		if given {
			return nil, errcode.New(errcode.InvalidPipelineOperator, "Option %s is not supported on a view", option)
		}
	}
	a := &Aggregation{Collation: q.Collation, Hint: q.Hint, NoDisk: q.NoDisk}
	add := func(name string, given bool, spec any) {
		if given {
			a.Stages = append(a.Stages, bson.D(name, spec))
		}
	}
	natural := !q.Sort.Get("$natural").IsMissing()
	if natural {
		a.Hint = bson.Document(q.Sort)
	}
	add("$match", !q.Filter.IsEmpty(), q.Filter)
	add("$sort", !q.Sort.IsEmpty() && !natural, q.Sort)
	add("$skip", q.Skip > 0, q.Skip)
	add("$limit", q.Limit > 0, q.Limit)
	add("$project", !q.Projection.IsEmpty(), q.Projection)
	return a, nil
}

func (op *Op) findOnView(ns Namespace, q *Query) (Cursor, error) {
	a, err := q.onView()
	if err != nil {
		return nil, err
	}
	return op.Aggregate(ns, a)
}

func (op *Op) explainOnView(ns Namespace, q *Query, verbosity string) (Explanation, error) {
	a, err := q.onView()
	if err != nil {
		return Explanation{}, err
	}
	return op.ExplainAggregate(ns, a, verbosity)
}
