package pipeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
)

// binding is one variable of a stage's let.
type binding struct {
	variable *eval.Variable
	value    expr.Expr
}

// compileLet compiles the values of a let and then brings its variables into scope.
func (c *compiler) compileLet(s *stage, let bson.Doc) (bindings []binding, err error) {
	for name, spec := range let.All() {
		if err := expr.CheckVariableName(name); err != nil {
			return nil, err
		}
		value, err := c.expression(s, spec)
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, binding{value: value})
	}
	for i, name := range fieldNames(let) {
		bindings[i].variable = c.define(name)
	}
	return bindings, nil
}

func bind(bindings []binding, doc bson.Doc) (err error) {
	for _, b := range bindings {
		if b.variable.Value, err = b.value.Eval(doc); err != nil {
			return err
		}
	}
	return nil
}

type lookup struct {
	as       string
	bindings []binding
	foreign  *Pipeline
	// If foreignField is set, a joiner finds the documents that have there the value of
	// localField or of key, and they go through stages. Otherwise foreign runs as a whole.
	foreignField, localField string
	key                      expr.Expr
	filter                   bson.Doc
	stages                   []*stage
	// keyIsList means that key gives an array, any of whose elements will do.
	keyIsList bool
	// source is what the joiner reads: foreign's collection, or the result of its first stages.
	source *Pipeline
	// equalities lists every path that the leading filters equate with a key.
	equalities []string
	// fixed means that every input document gets the same result.
	fixed bool
	// noTable means that what the joiner reads may differ from one input document to the next.
	noTable bool
	// unwound means that the next stage takes the matches one at a time, and does not number them.
	unwound bool
}

func compileLookup(c *compiler, s *stage) error {
	spec, err := s.object(errcode.FailedToParse)
	if err != nil {
		return err
	}
	from, as, let, stages := spec.Get("from"), spec.Get("as"), spec.Get("let"), spec.Get("pipeline")
	local, foreign := spec.Get("localField"), spec.Get("foreignField")
	const code = errcode.FailedToParse
	if err := cmp.Or(
		s.expect("from", code, "a string", isString), s.expect("as", code, "a string", isString),
		s.expect("localField", code, "a string", isString), s.expect("foreignField", code, "a string", isString),
		s.expect("let", code, "an object", isObject),
		s.only(code, "from", "as", "let", "pipeline", "localField", "foreignField"),
	); err != nil {
		return err
	}
	switch joins := local.Text() != ""; {
	case as.Text() == "":
		return errcode.New(code, "must specify 'as' field for a $lookup")
	case joins != (foreign.Text() != ""), !joins && stages.IsMissing():
		return errcode.New(code, "$lookup requires a 'pipeline', or both 'localField' and 'foreignField'")
	case stages.IsMissing() && !let.Doc().IsEmpty():
		return errcode.New(code, "$lookup with a 'let' argument must also specify 'pipeline'")
	case joins:
		err = checkPaths(local, foreign)
		s.reads.addPath(local.Text())
	}
	if err := cmp.Or(checkPaths(as), err); err != nil {
		return err
	}

	l := &lookup{as: as.Text(), localField: local.Text(), foreignField: foreign.Text()}
	defer c.restoreScope(c.Env.Variables)
	if l.bindings, err = c.compileLet(s, let.Doc()); err != nil {
		return err
	}
	if l.foreign, err = c.compileForeign(s, from, stages); err != nil {
		return err
	}
	l.fixed = l.localField == "" && len(l.bindings) == 0 && !mentions(stages, isVolatile)
	l.plan(stages.Doc().Len())
	s.reads.addPath(l.as)
	s.keeps = keepsAllBut(l.as)
	s.lookup = l
	s.open = func(in Stream) Stream {
		run := &lookupRun{lookup: l, joiner: joiner{compiler: &l.source.compiler, path: l.foreignField, filter: l.filter}}
		run.joiner.follow(l.stages, l.equalities)
		if run.push = run.pushMatch; l.noTable {
			run.joiner.nextLoad = math.MaxInt64
		}
		if l.unwound {
			return &instalments{Stream: in, run: run}
		}
		return &joining{mapped{Stream: in, env: c.Env, apply: run.apply}, &run.joiner}
	}
	return nil
}

func isVolatile(name string, _ bson.Value) bool {
	return name == "$rand" || name == "$sample" || name == "$sampleRate" || name == "$function"
}

// plan decides how to reach the foreign documents. The last own stages of the foreign pipeline
// were written in the $lookup, and those before them come from a view.
func (l *lookup) plan(own int) {
	p := l.foreign
	if l.source = p; l.localField == "" {
		if !slices.ContainsFunc(p.stages, (*stage).searchesText) {
			l.planEquality()
		}
		p.pushDown()
		return
	}
	at := len(p.written) - own
	if own > 0 && p.written[at].traits&first != 0 {
		at, l.noTable = at+1, len(l.bindings) > 0
	}
	// The equality applies after the stages before at. It may go first if they leave its field alone.
	direct := !slices.ContainsFunc(p.written[:at], func(s *stage) bool {
		return s.filter == nil && (s.keeps == nil || !s.keeps(topField(l.foreignField)))
	})
	if direct {
		l.stages = p.stages
		if len(l.stages) > 0 && l.stages[0].searchesText() {
			l.filter, l.stages, l.noTable = l.stages[0].spec.Doc(), l.stages[1:], true
		}
		return
	}
	// Otherwise the joiner reads the result of those stages as if it were a collection.
	l.source, l.stages = p.asCollection(p.written[:at]), p.written[at:]
}

// planEquality looks for a join in the leading filters, or else in those that follow the stages
// which depend on no input document. The result of those stages is then made only once.
func (l *lookup) planEquality() {
	p := l.foreign
	if l.findEquality(p.stages); l.key != nil {
		return
	}
	at := slices.IndexFunc(p.stages, func(s *stage) bool {
		return s.traits&first != 0 || mentions(bson.ArrayOf(s.spec), l.isCorrelated) || isVolatile(s.name, s.spec)
	})
	if at > 0 {
		if l.findEquality(p.stages[at:]); l.key != nil {
			l.source = p.asCollection(p.stages[:at])
		}
	}
}

// isCorrelated reports whether a field of a stage may differ from one input document to the next.
func (l *lookup) isCorrelated(name string, v bson.Value) bool {
	return isVolatile(name, v) || isString(v) && slices.ContainsFunc(l.bindings, func(b binding) bool {
		return within(v.Text(), "$$"+b.variable.Name)
	})
}

// findEquality looks among the filters that stages start with for {$expr: {$eq: ["$field", <no field>]}},
// or the same with $in. The filter itself still runs, so the joiner need only find a superset.
func (l *lookup) findEquality(stages []*stage) {
	l.stages = stages
	for _, s := range stages {
		if s.filter == nil {
			return
		}
		for _, condition := range expressionsOf(s.spec.Doc()) {
			e, err := expr.Compile(condition, l.foreign.Env)
			if err != nil {
				return
			}
			for _, conjunct := range expr.Conjuncts(e) {
				if op, left, right, _ := expr.Comparison(conjunct); op == "$eq" {
					l.joinOn(left, right, false)
					l.joinOn(right, left, false)
				} else if field, keys, ok := expr.Membership(conjunct); ok {
					l.joinOn(field, keys, true)
				}
			}
		}
	}
}

// expressionsOf returns the arguments of those $expr that a filter requires to be true.
func expressionsOf(filter bson.Doc) (found []bson.Value) {
	for name, v := range filter.All() {
		switch name {
		case "$expr":
			found = append(found, v)
		case "$and":
			for _, clause := range v.Doc().All() {
				found = append(found, expressionsOf(clause.Doc())...)
			}
		}
	}
	return found
}

func (l *lookup) joinOn(field, key expr.Expr, list bool) {
	path, isPath := expr.FieldPath(field)
	reads, whole := expr.Fields(key)
	if !isPath || whole || len(reads) > 0 || expr.Volatile(key) || len(expr.Variables(key)) == 0 {
		return
	}
	if l.equalities = append(l.equalities, path); l.key == nil {
		l.foreignField, l.key, l.keyIsList = path, key, list
	}
}

// derived is a store whose only collection is the result of a pipeline, and has no index.
type derived struct {
	Store
	pipeline *Pipeline
}

// asCollection returns a pipeline of no stages whose queries filter what stages make of p's collection.
func (p *Pipeline) asCollection(stages []*stage) *Pipeline {
	inner := &Pipeline{compiler: p.compiler, stages: slices.Clone(stages)}
	inner.optimize()
	inner.pushDown()
	options := *p.Options
	options.Store = derived{p.Store, inner}
	outer := &Pipeline{compiler: p.compiler}
	outer.Options = &options
	return outer
}

func (derived) Indexes(Namespace) ([]Index, error) { return nil, nil }
func (derived) Joined(Namespace, JoinEffort)       {}

func (d derived) Find(_ Namespace, q Query) (Stream, error) {
	filter := &stage{spec: bson.Document(q.Filter)}
	if err := compileMatch(&d.pipeline.compiler, filter); err != nil {
		return nil, err
	}
	all, err := d.pipeline.Open()
	if err != nil {
		return nil, err
	}
	return filter.open(all), nil
}
