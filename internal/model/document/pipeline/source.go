package pipeline

import (
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
)

// compileSource leaves a stage to the store, which also checks its argument.
func compileSource(c *compiler, s *stage) error {
	s.source = func() (Stream, error) { return c.Store.Source(c.ns, s.name, s.spec) }
	return nil
}

func compileClusterCatalog(c *compiler, s *stage) error {
	if c.ns.Collection != "" {
		return errcode.New(9621301, "%s must be run against a database, with {aggregate: 1}", s.name)
	}
	return compileSource(c, s)
}

func compileDocuments(c *compiler, s *stage) error {
	array, err := expr.Compile(s.spec, c.Env)
	s.source = func() (Stream, error) {
		v, err := array.Eval(bson.Empty)
		if err != nil {
			return nil, err
		}
		if !isArray(v) {
			return nil, errcode.New(5858203, "error during aggregation :: caused by :: an array is expected")
		}
		var docs listed
		for _, element := range v.Doc().All() {
			doc, err := asRoot(s, element)
			if err != nil {
				return nil, err
			}
			docs = append(docs, doc)
		}
		return &docs, nil
	}
	return err
}

// compileSplitEvent passes the events that need no splitting, and refuses the others.
func compileSplitEvent(c *compiler, s *stage) error {
	if !isObject(s.spec) || !s.spec.Doc().IsEmpty() {
		return errcode.New(7182800, "%s takes an empty object", s.name)
	}
	c.each(s, func(event bson.Doc) (bson.Doc, error) {
		if len(event) > bson.MaxDocBytes {
			return nil, errcode.Unsupported("splitting a change event of over 16 MB")
		}
		return event, nil
	})
	return nil
}

func compileUnionWith(c *compiler, s *stage) error {
	var from, stages bson.Value
	if isString(s.spec) {
		from = s.spec
	} else if err := s.options(errcode.FailedToParse,
		option{"coll", bson.TypeString, false, &from}, option{"pipeline", bson.TypeMissing, false, &stages},
	); err != nil {
		return err
	}
	other, err := c.compileForeign(s, from, stages)
	if err != nil {
		return err
	}
	other.pushDown()
	s.open = func(in Stream) Stream { return &union{Stream: in, other: other} }
	return nil
}

// compileForeign compiles the pipeline that s runs on another collection. Either may be missing.
func (c *compiler) compileForeign(s *stage, from, stages bson.Value) (p *Pipeline, err error) {
	var specs []bson.Doc
	if !stages.IsMissing() {
		if specs, err = ParseStages(stages); err != nil {
			return nil, err
		}
	}
	ns := Namespace{c.ns.DB, from.Text()}
	if !from.IsMissing() {
		err = ns.check(s.name)
	} else if len(specs) == 0 || specs[0].Get("$documents").IsMissing() {
		err = errcode.New(errcode.FailedToParse, "%s without a collection must have a pipeline that starts with $documents", s.name)
	}
	if err != nil {
		return nil, err
	}
	inner, err := c.nested(s.name, ns, writes|tails)
	if err != nil {
		return nil, err
	}
	if c.Counts && c.tally == nil {
		s.tally = &Tally{}
		inner.tally = s.tally
	}
	if p, err = inner.compile(specs); err == nil {
		p.optimize()
	}
	return p, err
}

// union is its input and then another pipeline.
type union struct {
	Stream
	other *Pipeline
}

func (u *union) Next() (bson.Doc, error) {
	doc, err := u.Stream.Next()
	if doc != nil || err != nil || u.other == nil {
		return doc, err
	}
	u.other.Env.Meta = eval.Meta{}
	second, err := u.other.Open()
	if err != nil {
		return nil, err
	}
	u.Close()
	u.Stream, u.other = second, nil
	return second.Next()
}
