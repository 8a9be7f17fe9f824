// Package window computes the functions of $setWindowFields over one sorted partition.
//   - Both edges of a window only move forward, so a function adds and removes each row once
//     and never walks the window for a result smaller than the window.
package window

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
	"github.com/steledb/stele/internal/model/document/order"
)

// maxPartitionBytes bounds the inputs of one partition, which cannot spill to disk.
const maxPartitionBytes = 256 << 20

// Function is one compiled output, such as {$sum: "$x", window: {documents: [-1, 1]}}.
type Function struct {
	name   string
	env    *eval.Env
	sortBy *order.Sort
	// input and position give a row's columns. Either may be nil. Position reads the sort field.
	input, position expr.Expr
	paths           []string
	wholeDoc        bool
	bounds          bounds
	// start returns the function's value for each row of a partition, which is asked for in order.
	start func(rows *columns) (rowFunc, error)
}

// columns is what a function has read from the documents of a partition.
type columns struct{ inputs, positions []bson.Value }

type kind struct {
	compile func(f *Function, arg bson.Value) error
	// noWindow is the code for giving a window to a function that takes none.
	noWindow errcode.Code
}

var kinds = map[string]kind{
	"$addToSet": {compile: reducing(newDistinct)}, "$push": {compile: reducing(newSlice)},
	"$avg": {compile: reducing(newTotal)}, "$count": {compile: reducing(newTotal)}, "$sum": {compile: reducing(newTotal)},
	"$first": {compile: reducing(newSlice)}, "$firstN": {compile: reducing(newSlice)},
	"$last": {compile: reducing(newSlice)}, "$lastN": {compile: reducing(newSlice)},
	"$max": {compile: reducing(newExtreme)}, "$maxN": {compile: reducing(newOrdered)},
	"$min": {compile: reducing(newExtreme)}, "$minN": {compile: reducing(newOrdered)},
	"$bottom": {compile: reducing(newOrdered)}, "$bottomN": {compile: reducing(newOrdered)},
	"$top": {compile: reducing(newOrdered)}, "$topN": {compile: reducing(newOrdered)},
	"$median": {compile: reducing(newOrdered)}, "$percentile": {compile: reducing(newOrdered)},
	"$stdDevPop": {compile: reducing(newDeviation)}, "$stdDevSamp": {compile: reducing(newDeviation)},
	"$covariancePop": {compile: compileCovariance}, "$covarianceSamp": {compile: compileCovariance},
	"$derivative": {compile: compileCalculus}, "$integral": {compile: compileCalculus},

	"$denseRank":      {compileRank, 5371601},
	"$documentNumber": {compileRank, 5371601},
	"$rank":           {compileRank, 5371601},
	"$expMovingAvg":   {compileMovingAverage, errcode.FailedToParse},
	"$linearFill":     {compileLinearFill, errcode.FailedToParse},
	"$locf":           {compileCarry, errcode.FailedToParse},
	"$shift":          {compileShift, errcode.FailedToParse},
}

// Names returns the name of every window function, sorted.
func Names() []string { return slices.Sorted(maps.Keys(kinds)) }

func parseError(format string, args ...any) error {
	return errcode.New(errcode.FailedToParse, format, args...)
}

// Compile compiles one output of a stage that sorts by sortBy, which may have no fields.
func Compile(spec bson.Value, sortBy *order.Sort, env *eval.Env) (*Function, error) {
	if spec.Type != bson.TypeDoc {
		return nil, parseError("each output of $setWindowFields must be an object, but found %v", spec)
	}
	f := &Function{env: env, sortBy: sortBy}
	var arg, window bson.Value
	for name, v := range spec.Doc().All() {
		switch _, known := kinds[name]; {
		case kinds[f.name].noWindow != 0:
			return nil, errcode.New(kinds[f.name].noWindow, "%s takes no other field, but found %s", f.name, name)
		case name == "window":
			window = v
		case !known:
			return nil, parseError("Unrecognized window function or argument: %s", name)
		case f.name != "":
			return nil, parseError("Cannot specify two functions in window function spec")
		default:
			f.name, arg = name, v
		}
	}
	if f.name == "" {
		return nil, parseError("Expected a $-prefixed window function")
	}
	if code := kinds[f.name].noWindow; code != 0 && !window.IsMissing() {
		return nil, errcode.New(code, "%s does not accept a 'window' field", f.name)
	}
	if f.name == "$derivative" && window.IsMissing() {
		return nil, parseError("$derivative requires explicit window bounds")
	}
	if err := f.readBounds(window); err != nil {
		return nil, err
	}
	return f, kinds[f.name].compile(f, arg)
}

// Fields returns the paths that f reads beside those of the sort, and whether it reads the whole document.
func (f *Function) Fields() (paths []string, wholeDoc bool) { return f.paths, f.wholeDoc }

func (f *Function) setInput(spec bson.Value) (err error) {
	if f.input, err = expr.Compile(spec, f.env); err == nil {
		f.paths, f.wholeDoc = expr.Fields(f.input)
	}
	return err
}

// usePosition makes f read the sort field, and fails with code unless there is exactly one.
func (f *Function) usePosition(code errcode.Code) (err error) {
	if len(f.sortBy.Fields) != 1 || f.sortBy.Fields[0].Meta != "" {
		return errcode.New(code, "%s requires, with this window, a sortBy of exactly one field", f.name)
	}
	f.position, err = expr.Compile(bson.String("$"+f.sortBy.Fields[0].Path), f.env)
	return err
}

// arguments returns the fields called names, which are all that arg may have. The first is required.
func (f *Function) arguments(arg bson.Value, names ...string) ([]bson.Value, error) {
	if arg.Type != bson.TypeDoc {
		return nil, parseError("%s expects an object, but found %v", f.name, arg)
	}
	values := make([]bson.Value, len(names))
	for name, v := range arg.Doc().All() {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, parseError("%s got an unexpected argument: %s", f.name, name)
		}
		values[i] = v
	}
	if values[0].IsMissing() {
		return nil, parseError("%s requires an '%s' expression", f.name, names[0])
	}
	if len(f.sortBy.Fields) == 0 {
		return nil, parseError("%s requires a sortBy", f.name)
	}
	return values, f.setInput(values[0])
}

// Partition computes functions for documents that are first all added, in order.
type Partition struct {
	functions []*Function
	columns   []columns
	values    []rowFunc
	row       int
	bytes     int
}

// NewPartition returns an empty partition.
func NewPartition(functions []*Function) *Partition {
	return &Partition{functions: functions, columns: make([]columns, len(functions))}
}

// Reset empties the partition.
func (p *Partition) Reset() {
	for i, c := range p.columns {
		p.columns[i] = columns{c.inputs[:0], c.positions[:0]}
	}
	p.values, p.row, p.bytes = p.values[:0], 0, 0
}

// Add reads what the functions need of the next document.
func (p *Partition) Add(doc bson.Doc) error {
	for i, f := range p.functions {
		if err := cmp.Or(p.read(&p.columns[i].inputs, f.input, doc), p.read(&p.columns[i].positions, f.position, doc)); err != nil {
			return err
		}
	}
	if p.bytes > maxPartitionBytes {
		return errcode.New(errcode.ExceededMemoryLimit, "the inputs of one partition of $setWindowFields exceed %d bytes", maxPartitionBytes)
	}
	return headroom.Check(p.bytes)
}

func (p *Partition) read(column *[]bson.Value, e expr.Expr, doc bson.Doc) error {
	if e == nil {
		return nil
	}
	v, err := e.Eval(doc)
	*column, p.bytes = append(*column, v.Clone()), p.bytes+int(unsafe.Sizeof(v))+v.Size()
	return err
}

// Next sets results to each function's value for the next document.
func (p *Partition) Next(results []*eval.Variable) (err error) {
	for i, f := range p.functions {
		if p.row == 0 {
			value, err := f.start(&p.columns[i])
			if err != nil {
				return err
			}
			p.values = append(p.values, value)
		}
		if results[i].Value, err = p.values[i](p.row); err != nil {
			return err
		}
	}
	p.row++
	return nil
}
