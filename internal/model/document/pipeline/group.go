package pipeline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/order"
	"github.com/steledb/stele/internal/model/document/pipeline/reduce"
)

// grouping is what $group and the stages built on it compute.
type grouping struct {
	*compiler
	// key gives a document's group. The value lasts until the next call.
	key      func(bson.Doc) (bson.Value, error)
	names    []string
	reducers []*reduce.Reducer
	grows    bool
}

var countOutput = bson.MustJSON(`{"count": {"$sum": 1}}`)

func compileGroup(c *compiler, s *stage) error {
	spec, err := s.object(15947)
	if err != nil {
		return err
	}
	g := &grouping{compiler: c}
	for name, v := range spec.All() {
		if name == "_id" && g.key == nil {
			err = g.compileKey(s, v)
		} else {
			err = g.addOutput(s, name, v)
		}
		if err != nil {
			return err
		}
	}
	if g.key == nil {
		return errcode.New(15955, "a group specification must include an _id")
	}
	s.hides = true
	s.open = blocking(func(in Stream) (Stream, error) {
		groups, err := g.run(in)
		if e, ok := errors.AsType[*errcode.Error](err); ok && s.leads {
			err = leadingGroupError(e)
		}
		return groups, err
	})
	return nil
}

// leadingGroupError gives a failure the code that it has in MongoDB's other query engine, which
// runs a $group that reads straight from a collection.
func leadingGroupError(e *errcode.Error) error {
	code := map[errcode.Code]errcode.Code{16610: 4848403, 40400: 5911200}[e.Code]
	if errors.Is(e, expr.ErrDivideByZero) {
		code = 4848401
	}
	return &errcode.Error{Code: cmp.Or(code, e.Code), Message: e.Message, Extra: e.Extra}
}

func (g *grouping) compileKey(s *stage, spec bson.Value) error {
	if !isObject(spec) || isOperator(spec) {
		key, err := g.expression(s, spec)
		g.key = func(doc bson.Doc) (bson.Value, error) {
			v, err := key.Eval(doc)
			return orNull(v), err
		}
		return err
	}
	// A compound key is built here, in one buffer, where an expression would allocate each.
	names, parts := fieldNames(spec.Doc()), spec.Doc().Values()
	if slices.ContainsFunc(parts, func(v bson.Value) bool { return v.IsNumber() || isBool(v) }) {
		return errcode.New(17390, "$group does not support inclusion-style expressions")
	}
	if _, err := g.expression(s, spec); err != nil {
		return err
	}
	compiled := make([]expr.Expr, len(parts))
	for i, part := range parts {
		var err error
		if compiled[i], err = expr.Compile(part, g.Env); err != nil {
			return err
		}
	}
	var b bson.Builder
	g.key = func(doc bson.Doc) (bson.Value, error) {
		b = bson.NewBuilder(b.Buf[:0])
		for i, part := range compiled {
			v, err := part.Eval(doc)
			if err != nil {
				return v, err
			}
			if len(compiled) == 1 {
				v = orNull(v)
			}
			b.Add(names[i], v)
		}
		return bson.Document(b.Doc()), nil
	}
	return nil
}

func (g *grouping) addOutputs(s *stage, outputs bson.Doc) error {
	for name, v := range outputs.All() {
		if err := g.addOutput(s, name, v); err != nil {
			return err
		}
	}
	return nil
}

func (g *grouping) addOutput(s *stage, name string, spec bson.Value) error {
	switch {
	case name == "_id":
		return errcode.New(15948, "a group's _id may only be specified once")
	case !isOperator(spec):
		return errcode.New(40234, "The field '%s' must be an accumulator object", name)
	case name == "":
		return errcode.New(40352, "The name of an accumulated field cannot be empty")
	case strings.Contains(name, "."):
		return errcode.New(40235, "The field name '%s' cannot contain '.'", name)
	case name[0] == '$':
		return errcode.New(40236, "The field name '%s' cannot be an operator name", name)
	case spec.Doc().Len() > 1:
		return errcode.New(40238, "The field '%s' must specify one accumulator", name)
	case slices.Contains(g.names, name):
		return errcode.New(16406, "The field '%s' is specified twice", name)
	}
	operator, arg := spec.Doc().First()
	if isArray(arg) {
		return errcode.New(40237, "The %s accumulator is a unary operator", operator)
	}
	r, err := reduce.Compile(operator, arg, g.Env)
	if err != nil {
		return err
	}
	if r.N != nil {
		if n, ok := expr.Constant(r.N); ok && (!isInteger(n) || n.AsInt() <= 0) {
			return errcode.New(7548606, "parameter 'n' of %s must be a positive integer, but found %v", operator, n)
		}
	}
	s.reads.add(r.Paths, r.WholeDoc)
	g.names, g.reducers, g.grows = append(g.names, name), append(g.reducers, r), g.grows || r.Grows
	return nil
}

// start appends the accumulators of a new group.
func (g *grouping) start(dst []accum.Accumulator, id bson.Value) ([]accum.Accumulator, error) {
	key := bson.Empty
	if isObject(id) {
		key = id.Doc()
	}
	for _, r := range g.reducers {
		a, err := r.New(key)
		if err != nil {
			return nil, err
		}
		dst = append(dst, a)
	}
	return dst, nil
}

// appendInputs appends the row of values that the accumulators take from doc.
func (g *grouping) appendInputs(dst []byte, doc bson.Doc) ([]byte, error) {
	for _, r := range g.reducers {
		v, err := r.Input.Eval(doc)
		if err != nil {
			return nil, err
		}
		dst = appendValues(dst, v)
	}
	return dst, nil
}

func addRow(accumulators []accum.Accumulator, row values) error {
	for _, a := range accumulators {
		if err := a.Add(row.next()); err != nil {
			return err
		}
	}
	return nil
}

// result writes a finished group over buf.
func (g *grouping) result(buf []byte, id bson.Value, accumulators []accum.Accumulator) (bson.Doc, error) {
	b := bson.NewBuilder(buf[:0])
	b.Add("_id", id)
	for i, a := range accumulators {
		v, err := a.Result()
		if err != nil {
			return nil, err
		}
		b.Add(g.names[i], v)
	}
	g.Env.Meta = eval.Meta{}
	return b.Doc(), g.Env.Step()
}

func compileCount(_ *compiler, s *stage) error {
	if !isString(s.spec) {
		return errcode.New(40156, "the count field must be a non-empty string")
	}
	name := s.spec.Text()
	switch {
	case name == "":
		return errcode.New(40157, "the count field must be a non-empty string")
	case name[0] == '$':
		return errcode.New(40158, "the count field cannot be a $-prefixed path")
	case strings.Contains(name, "\x00"):
		return errcode.New(40159, "the count field cannot contain a null byte")
	case strings.Contains(name, "."):
		return errcode.New(40160, "the count field cannot contain '.'")
	case name == "_id":
		return errcode.New(15948, "the count field cannot be _id")
	}
	s.hides = true
	s.open = blocking(func(in Stream) (Stream, error) {
		n := 0
		if err := Drain(in, func(bson.Doc) error { n++; return nil }); err != nil || n == 0 {
			return &listed{}, err
		}
		return &listed{bson.D(name, n)}, nil
	})
	return nil
}

var byFallingCount = bson.MustJSON(`{"count": -1}`)

func compileSortByCount(c *compiler, s *stage) error {
	if !isPathOrOperator(s.spec) {
		code := map[bson.Type]errcode.Code{bson.TypeDoc: 40147, bson.TypeString: 40148}[s.spec.Type]
		return errcode.New(cmp.Or(code, 40149), "the sortByCount field must be a $-prefixed path or an expression")
	}
	g := &grouping{compiler: c}
	if err := g.compileKey(s, s.spec); err != nil {
		return err
	}
	return g.thenSort(s, countOutput, byFallingCount)
}

// thenSort makes s compute the outputs for each group, and sort the groups.
func (g *grouping) thenSort(s *stage, outputs, sortBy bson.Doc) error {
	by, err := order.Compile(sortBy, g.Env)
	sort := blocking(func(groups Stream) (Stream, error) { return g.sortAll(groups, 0, by.AppendKey) })
	s.hides, s.open = true, func(in Stream) Stream { return sort(blocking(g.run)(in)) }
	return cmp.Or(err, g.addOutputs(s, outputs))
}
