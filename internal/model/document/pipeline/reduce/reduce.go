// Package reduce compiles accumulator specifications, such as {$sum: "$price"}.
//   - An accumulator sees a document only through one value, its [Reducer.Input]. That value can
//     be put aside, on disk too, and added later with the same result.
package reduce

import (
	"maps"
	"slices"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
	"github.com/steledb/stele/internal/model/document/expr"
)

// Reducer is a compiled accumulator specification.
type Reducer struct {
	Name string
	// Input gives what the accumulator takes from a document. The value lasts until the next call.
	Input expr.Expr
	// Paths are the fields that Input reads, unless it reads the WholeDoc.
	Paths    []string
	WholeDoc bool
	// Grows means that an accumulator's memory may rise with the number of values.
	Grows bool
	// N is the argument n, evaluated on the group's key. It is nil if there is none.
	N expr.Expr
	// Fractions are the percentiles wanted.
	Fractions []float64

	env    *eval.Env
	create func(key bson.Doc) (accum.Accumulator, error)
}

// New starts an accumulator for the group whose _id is key, or is no object if key is nil.
func (r *Reducer) New(key bson.Doc) (accum.Accumulator, error) { return r.create(key) }

var compilers = map[string]func(*Reducer, bson.Value) error{
	"$addToSet": growing, "$mergeObjects": growing, "$push": growing,
	"$avg": plain, "$first": plain, "$last": plain, "$max": plain, "$min": plain,
	"$stdDevPop": plain, "$stdDevSamp": plain, "$sum": plain,
	"$accumulator": scripted, "$count": count,
	"$firstN": several, "$lastN": several, "$maxN": several, "$minN": several,
	"$bottom": ranked, "$bottomN": ranked, "$top": ranked, "$topN": ranked,
	"$median": percentile, "$percentile": percentile,
}

// Names returns the name of every accumulator, sorted.
func Names() []string { return slices.Sorted(maps.Keys(compilers)) }

// Compile compiles the accumulator called name.
func Compile(name string, arg bson.Value, env *eval.Env) (*Reducer, error) {
	compile, ok := compilers[name]
	if !ok {
		return nil, errcode.New(15952, "unknown group operator '%s'", name)
	}
	r := &Reducer{Name: name, env: env}
	return r, compile(r, arg)
}

func (r *Reducer) setInput(spec bson.Value) (err error) {
	if r.Input, err = expr.Compile(spec, r.env); err == nil {
		r.Paths, r.WholeDoc = expr.Fields(r.Input)
	}
	return err
}

func plain(r *Reducer, arg bson.Value) error {
	r.create = func(bson.Doc) (accum.Accumulator, error) {
		a, _ := accum.New(r.Name, r.env.Collator)
		return a, nil
	}
	return r.setInput(arg)
}

func growing(r *Reducer, arg bson.Value) error {
	r.Grows = true
	return plain(r, arg)
}

func count(r *Reducer, arg bson.Value) error {
	if arg.Type != bson.TypeDoc || !arg.Doc().IsEmpty() {
		return errcode.New(errcode.TypeMismatch, "$count takes no arguments, i.e. $count:{}")
	}
	r.Name = "$sum"
	return plain(r, bson.Int32(1))
}

// arguments returns the values of the fields called names, which are all that arg may have.
// The codes are for an arg that is no object, for another field, and for each that is missing.
func (r *Reducer) arguments(arg bson.Value, names []string, codes ...errcode.Code) ([]bson.Value, error) {
	if arg.Type != bson.TypeDoc {
		return nil, errcode.New(codes[0], "the specification of %s must be an object; found %v", r.Name, arg)
	}
	values := make([]bson.Value, len(names))
	for name, v := range arg.Doc().All() {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, errcode.New(codes[1], "Unknown argument to %s: '%s'", r.Name, name)
		}
		values[i] = v
	}
	if i := slices.IndexFunc(values, bson.Value.IsMissing); i >= 0 {
		return nil, errcode.New(codes[min(2+i, len(codes)-1)], "%s is missing a value for '%s'", r.Name, names[i])
	}
	return values, nil
}

// Count evaluates the argument n for a group. It is 1 if the accumulator takes none.
func (r *Reducer) Count(key bson.Doc) (int64, error) {
	if r.N == nil {
		return 1, nil
	}
	n, err := r.N.Eval(key)
	if err != nil {
		return 0, err
	}
	return accum.ParseN(n)
}

func several(r *Reducer, arg bson.Value) error {
	notObject := errcode.Code(5787801)
	if r.Name == "$minN" || r.Name == "$maxN" {
		notObject = 5787900
	}
	args, err := r.arguments(arg, []string{"n", "input"}, notObject, 5787901, 5787906, 5787907)
	if err != nil {
		return err
	}
	r.Grows = true
	r.create = func(key bson.Doc) (accum.Accumulator, error) {
		n, err := r.Count(key)
		a, _ := accum.NewN(r.Name, n, r.env.Collator)
		return a, err
	}
	if r.N, err = expr.Compile(args[0], r.env); err != nil {
		return err
	}
	return r.setInput(args[1])
}

func percentile(r *Reducer, arg bson.Value) error {
	median := r.Name == "$median"
	names, notObject := []string{"input", "method", "p"}, errcode.Code(7429703)
	if median {
		names, notObject = names[:2], 7436100
	}
	args, err := r.arguments(arg, names, notObject, errcode.IDLUnknownField, errcode.IDLFailedToParse)
	if err != nil {
		return err
	}
	if method := args[1]; method.Type != bson.TypeString {
		return errcode.New(errcode.TypeMismatch, "the 'method' of %s must be a string", r.Name)
	} else if method.Text() != "approximate" {
		return errcode.New(errcode.BadValue, "Currently only 'approximate' can be used as percentile 'method'.")
	}
	if r.Fractions = []float64{0.5}; !median {
		p, err := Constant(args[2], r.env, 7750300, "the 'p' of $percentile")
		if err != nil {
			return err
		}
		if r.Fractions, err = accum.ParsePercentiles(p); err != nil {
			return err
		}
	}
	r.Grows = true
	r.create = func(bson.Doc) (accum.Accumulator, error) { return accum.NewPercentile(r.Fractions, median), nil }
	return r.setInput(args[0])
}

// Constant evaluates an argument that may not depend on a document, and fails with code if it does.
func Constant(spec bson.Value, env *eval.Env, code errcode.Code, what string) (bson.Value, error) {
	e, err := expr.Compile(spec, env)
	if err != nil {
		return bson.Missing, err
	}
	if paths, whole := expr.Fields(e); whole || len(paths) > 0 || expr.Volatile(e) {
		return bson.Missing, errcode.New(code, "%s must be a constant, but found %v", what, spec)
	}
	return e.Eval(bson.Empty)
}
