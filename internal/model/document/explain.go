package document

import (
	"bytes"
	"cmp"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/plan"
)

// Explanation is how a query would run and, unless only its plan was asked for, how it did.
type Explanation struct {
	planner, stats bson.Doc
	// stages are those of a pipeline that run after the query, which one with a source stage lacks.
	stages []bson.Doc
	shape  bson.Value
}

// Fields returns the explanation as the fields of explain's reply.
func (e Explanation) Fields() bson.Doc {
	query := bson.D("queryPlanner", e.planner, "executionStats", e.stats)
	switch {
	case len(e.stages) == 0:
		return withField(query, "queryShapeHash", e.shape)
	case e.planner == nil:
		return bson.D("stages", e.stages)
	}
	return bson.D("stages", append([]bson.Doc{bson.D("$cursor", query)}, e.stages...), "queryShapeHash", e.shape)
}

// Returned is how many documents the query gave.
func (e Explanation) Returned() int64 { return e.stats.Get("nReturned").AsInt() }

// Under returns e with one more stage on top, which returns nothing and has these counts.
func (e Explanation) Under(stage string, counts bson.Doc) Explanation {
	e.planner = withField(e.planner, "winningPlan", bson.Document(bson.D("stage", stage, "inputStage", e.planner.Get("winningPlan"))))
	if e.stats != nil {
		b := bson.NewBuilder(nil)
		b.AddAll(bson.D("stage", stage, "nReturned", 0))
		b.AddAll(counts)
		b.Add("inputStage", e.stats.Get("executionStages"))
		e.stats = withField(withField(e.stats, "executionStages", bson.Document(b.Doc())), "nReturned", bson.Int32(0))
	}
	return e
}

// Explain plans a query and, unless verbosity is "queryPlanner", runs it for its counts.
func (op *Op) Explain(ns Namespace, q *Query, verbosity string) (Explanation, error) {
	return op.explain(ns, q, verbosity, nil, nil)
}

// ExplainFields is Explain for a command that reads only the given fields.
func (op *Op) ExplainFields(ns Namespace, q *Query, verbosity string, fields ...string) (Explanation, error) {
	return op.explain(ns, q, verbosity, func(q *plan.Query) error {
		q.Partial, q.Fields = true, fields
		return nil
	}, nil)
}

// ExplainModify is Explain for a write. It changes nothing, and returns what it would do.
func (op *Op) ExplainModify(ns Namespace, mod *Modification, verbosity string) (Explanation, WriteResult, error) {
	m := modifier{Modification: mod, op: op}
	e, err := op.explain(ns, &mod.Query, verbosity, func(q *plan.Query) (err error) {
		m.useQuery(*q)
		*q = m.query
		m.update, err = op.compileUpdate(mod)
		return err
	}, func(before bson.Doc) error {
		m.result.Matched++
		if m.update == nil {
			return nil
		}
		position, _, err := m.query.Filter.Position(before)
		if err != nil {
			return err
		}
		after, err := m.update.Apply(nil, before, position)
		if !bytes.Equal(before, after) {
			m.result.Modified++
		}
		return err
	})
	return e, m.result, err
}

func (op *Op) explain(ns Namespace, q *Query, verbosity string, adjust func(*plan.Query) error, visit func(bson.Doc) error) (e Explanation, err error) {
	c, err := op.lookup(ns)
	if err != nil {
		return e, err
	}
	if c != nil && c.isView() {
		return op.explainOnView(ns, q, verbosity)
	}
	compiled, err := op.compile(c, q)
	if err == nil && adjust != nil {
		err = adjust(&compiled)
	}
	if err != nil {
		return e, err
	}
	p, err := plan.New(op.readerOf(c), op.plannable(c), compiled, &op.Env)
	if err != nil {
		return e, err
	}
	defer p.Close()
	if verbosity != "queryPlanner" {
		var failure error
		_, err := p.Run(func(row *plan.Row) bool {
			if visit != nil {
				failure = visit(row.Doc)
			}
			return failure == nil
		})
		if err := cmp.Or(err, failure); err != nil {
			return e, err
		}
	}
	e.planner, e.stats = p.Explain(verbosity)
	e.shape = bson.String(p.ShapeHash(ns.String()))
	e.planner = withField(e.planner, "namespace", bson.String(ns.String()))
	return e, nil
}
