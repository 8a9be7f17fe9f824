package pipeline

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/order"
	"github.com/steledb/stele/internal/model/document/pipeline/window"
)

type windowFields struct {
	*compiler
	partitionBy expr.Expr // nil for one partition
	sortBy      *order.Sort
	functions   []*window.Function
	// results holds each function's value for the document that assign is given.
	results []*eval.Variable
	assign  func(bson.Doc) (bson.Doc, error)
}

func compileSetWindowFields(c *compiler, s *stage) error {
	var partitionBy, sortBy, outputs bson.Value
	if err := s.options(errcode.FailedToParse, option{"partitionBy", bson.TypeMissing, false, &partitionBy},
		option{"sortBy", bson.TypeDoc, false, &sortBy}, option{"output", bson.TypeDoc, true, &outputs}); err != nil {
		return err
	}
	return c.setWindowFields(s, partitionBy, sortBy.Doc(), outputs.Doc())
}

var errArrayPartition = errcode.New(errcode.TypeMismatch, "An expression used to partition cannot evaluate to value of type array")

func (c *compiler) setWindowFields(s *stage, partitionBy bson.Value, sortBy, outputs bson.Doc) (err error) {
	w := &windowFields{compiler: c}
	if !partitionBy.IsMissing() {
		if w.partitionBy, err = c.expression(s, partitionBy); err != nil {
			return err
		}
		if v, _ := expr.Constant(w.partitionBy); isArray(v) {
			return errArrayPartition
		}
	}
	if w.sortBy, err = c.compileOrder(s, sortBy); err != nil {
		return err
	}
	for path, spec := range outputs.All() {
		f, err := window.Compile(spec, w.sortBy, c.Env)
		if err := cmp.Or(expr.CheckPath(path), err); err != nil {
			return err
		}
		s.reads.add(f.Fields())
		w.functions = append(w.functions, f)
	}
	defer c.restoreScope(c.Env.Variables)
	assignments := bson.NewBuilder(nil)
	for i, path := range fieldNames(outputs) {
		w.results = append(w.results, c.define("window"+strconv.Itoa(i)))
		assignments.Add(path, bson.String("$$"+w.results[i].Name))
	}
	if w.assign, err = c.addFields(s, assignments.Doc()); err != nil {
		return errcode.New(6307900, "$setWindowFields 'output' specification contains two conflicting paths")
	}
	s.open = func(in Stream) Stream {
		if w.partitionBy != nil || len(w.sortBy.Fields) > 0 {
			in = &deferred{in: in, start: func(in Stream) (Stream, error) { return c.sortAll(in, 0, w.appendKey) }}
		}
		return &windower{in: in, windowFields: w, partition: window.NewPartition(w.functions)}
	}
	return nil
}

func (w *windowFields) appendPartition(key []byte, doc bson.Doc) ([]byte, error) {
	if w.partitionBy == nil {
		return key, nil
	}
	v, err := w.partitionBy.Eval(doc)
	if isArray(v) {
		return nil, errArrayPartition
	}
	return bson.AppendKey(key, orNull(v), w.Env.Collator), err
}

func (w *windowFields) appendKey(key []byte, doc bson.Doc) ([]byte, error) {
	key, err := w.appendPartition(key, doc)
	if err != nil {
		return nil, err
	}
	return w.sortBy.AppendKey(key, doc)
}

// windower works on a partition at a time. The functions' inputs are held in memory, and the
// documents in a queue that may spill.
type windower struct {
	*windowFields
	in        Stream
	partition *window.Partition
	queue     *sorted
	// ahead is the first document of the next partition, and meta describes it.
	ahead         bson.Doc
	meta          eval.Meta
	key, aheadKey []byte
}

func (w *windower) Next() (doc bson.Doc, err error) {
	if w.queue == nil {
		err = w.readAhead()
	} else {
		doc, err = w.queue.Next()
	}
	if doc == nil && err == nil && w.ahead != nil {
		if err = w.load(); err == nil {
			doc, err = w.queue.Next()
		}
	}
	if doc == nil || err != nil {
		return nil, err
	}
	if err := w.partition.Next(w.results); err != nil {
		return nil, err
	}
	return w.assign(doc)
}

func (w *windower) readAhead() (err error) {
	if w.ahead, err = w.in.Next(); w.ahead != nil && err == nil {
		w.meta = w.Env.Meta
		w.aheadKey, err = w.appendPartition(w.aheadKey[:0], w.ahead)
	}
	return err
}

func (w *windower) load() (err error) {
	if w.queue != nil {
		w.queue.Close()
	}
	w.queue, w.key, w.Env.Meta = w.newSorted(0), append(w.key[:0], w.aheadKey...), w.meta
	w.partition.Reset()
	for err == nil && w.ahead != nil && bytes.Equal(w.key, w.aheadKey) {
		if err = cmp.Or(w.partition.Add(w.ahead), w.queue.add(nil, w.ahead)); err == nil {
			err = w.readAhead()
		}
	}
	return err
}

func (w *windower) Close() {
	if w.in.Close(); w.queue != nil {
		w.queue.Close()
	}
}

// compileFill builds $fill from window functions, for the methods, and $ifNull, for the values.
func compileFill(c *compiler, s *stage) error {
	var partitionBy, partitionFields, sortBy, outputs bson.Value
	if err := s.options(errcode.FailedToParse,
		option{"partitionBy", bson.TypeMissing, false, &partitionBy}, option{"partitionByFields", bson.TypeArray, false, &partitionFields},
		option{"sortBy", bson.TypeDoc, false, &sortBy}, option{"output", bson.TypeDoc, true, &outputs},
	); err != nil {
		return err
	}
	if !partitionBy.IsNullish() && !isString(partitionBy) && !isObject(partitionBy) {
		return errcode.New(errcode.TypeMismatch, "the partitionBy of $fill must be a string or an object, but found %s", partitionBy.Type)
	}
	if !partitionFields.IsMissing() {
		if !partitionBy.IsNullish() {
			return errcode.New(6050204, "Maximum one of 'partitionBy' and 'partitionByFields' can be specified in '$fill'")
		}
		fields, err := paths("$fill.partitionByFields", partitionFields)
		if err != nil {
			return err
		}
		b := bson.NewBuilder(nil)
		for i, path := range fields {
			b.Add("f"+strconv.Itoa(i), bson.String("$"+path))
		}
		partitionBy = bson.Document(b.Doc())
	}
	methods, constants, err := readFillOutputs(outputs.Doc())
	if err != nil {
		return err
	}
	apply, err := c.addFields(s, constants)
	if err != nil {
		return err
	}
	if methods.IsEmpty() {
		c.each(s, apply)
		s.traits |= reshapes | streams
		return nil
	}
	err = c.setWindowFields(s, partitionBy, sortBy.Doc(), methods)
	windows := s.open
	s.open = func(in Stream) Stream { return &mapped{Stream: windows(in), env: c.Env, apply: apply} }
	return err
}

var fillMethods = map[string]string{"locf": "$locf", "linear": "$linearFill"}

func readFillOutputs(outputs bson.Doc) (_, _ bson.Doc, err error) {
	if outputs.IsEmpty() {
		return nil, nil, errcode.New(6050203, "The output field in '$fill' must contain at least one field")
	}
	methods, constants := bson.NewBuilder(nil), bson.NewBuilder(nil)
	for path, spec := range outputs.All() {
		if !isObject(spec) {
			return nil, nil, errcode.New(6050200, "Each fill output specification must be an object")
		}
		var method, value bson.Value
		switch err := readOptions(path, spec.Doc(), option{"method", bson.TypeString, false, &method}, option{"value", bson.TypeMissing, false, &value}); {
		case err != nil:
			return nil, nil, err
		case !method.IsMissing() && !value.IsMissing():
			return nil, nil, errcode.New(6050201, "Each fill output specification takes a 'method' or a 'value', not both")
		case !value.IsMissing():
			constants.Add(path, bson.Of(bson.D("$ifNull", []any{"$" + path, value})))
		case method.IsMissing():
		case fillMethods[method.Text()] == "":
			return nil, nil, errcode.New(6050202, "Method must be either locf or linear")
		default:
			methods.Add(path, bson.Of(bson.D(fillMethods[method.Text()], "$"+path)))
		}
	}
	return methods.Doc(), constants.Doc(), nil
}
