package term

import (
	"math"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// site is a call of a function that is made for the types that it meets.
type site struct {
	*compiler
	name   string
	args   []syntax.Expr
	wanted *types.Type
	// first is the type of the first argument, if the generic says that it needs it.
	first *types.Type
}

// generic makes a function for each call.
type generic struct {
	// needs describes the first argument, and accepts tests its type. Without needs that is not inferred.
	needs   string
	accepts func(*types.Type) bool
	build   func(s *site) (*function, error)
}

const stringArgument = "an argument of type [text|varchar|ascii]"

var generics map[string]*generic

// The table's functions compile their arguments, which refers to the table, so it cannot be an initializer.
func init() {
	const anything, listOrSet = "an argument", "a set or list argument"
	isMap := func(t *types.Type) bool { return t.Kind == types.KindMap }
	hasElements := func(t *types.Type) bool { return t.IsCollection() && !isMap(t) }
	hasNumbers := func(t *types.Type) bool { return hasElements(t) && t.Elems[0].IsNumber() }
	generics = map[string]*generic{
		"token":     {build: token},
		"to_json":   {needs: anything, build: toJSON},
		"tojson":    {needs: anything, build: toJSON},
		"from_json": {build: fromJSON},
		"fromjson":  {build: fromJSON},
		"min":       {needs: anything, build: func(s *site) (*function, error) { return extremeOf(s.first, -1), nil }},
		"max":       {needs: anything, build: func(s *site) (*function, error) { return extremeOf(s.first, 1), nil }},

		"map_keys":         {"a map argument", isMap, mapHalf(0, types.SetOf)},
		"map_values":       {"a map argument", isMap, mapHalf(1, types.ListOf)},
		"collection_count": {"a collection argument", (*types.Type).IsCollection, collectionCount},
		"collection_min":   {listOrSet, hasElements, overElements(func(t *types.Type) *function { return extremeOf(t, -1) })},
		"collection_max":   {listOrSet, hasElements, overElements(func(t *types.Type) *function { return extremeOf(t, 1) })},
		"collection_sum":   {"a numeric set/list argument", hasNumbers, overElements(sumOf)},
		"collection_avg":   {"a numeric set/list argument", hasNumbers, overElements(averageOf)},

		"mask_null":    {needs: anything, build: maskNull},
		"mask_default": {needs: anything, build: maskDefault},
		"mask_replace": {needs: anything, build: maskReplace},
		"mask_hash":    {needs: anything, build: maskHash},
		"mask_inner":   {stringArgument, (*types.Type).IsString, maskPart(true)},
		"mask_outer":   {stringArgument, (*types.Type).IsString, maskPart(false)},

		"similarity_cosine":      {build: similarity(cosine)},
		"similarity_euclidean":   {build: similarity(euclidean)},
		"similarity_dot_product": {build: similarity(dotProduct)},
	}
}

func (c *compiler) instantiate(g *generic, s *site) (*function, error) {
	s.compiler = c
	if g.needs != "" {
		if len(s.args) == 0 {
			return nil, cqlerr.Invalid("Invalid number of arguments for function system.%s", s.name)
		}
		var err error
		if s.first, err = c.infer(s.args[0], true); err != nil {
			return nil, err
		}
		if s.first == nil && isMarker(s.args[0]) && g.needs == stringArgument {
			s.first = types.Text
		}
		if s.first == nil {
			return nil, s.errInfer()
		}
		if g.accepts != nil && !g.accepts(s.first) {
			return nil, cqlerr.Invalid("Function system.%s requires %s, but found argument %s of type %s", s.name, g.needs, s.args[0], s.first)
		}
		if s.first.Kind == types.KindUser {
			s.first = s.first.Freeze()
		}
	}
	fn, err := g.build(s)
	if err != nil {
		return nil, err
	}
	fn.name = s.name
	return fn, nil
}

func (s *site) errInfer() error {
	if s.selection == nil && (s.name == "tojson" || s.name == "to_json") {
		return cqlerr.Invalid("Cannot infer type of argument %s in call to function system.%s: "+
			"outside the selection clause it needs a type cast", s.args[0], s.name)
	}
	return cqlerr.Invalid("Cannot infer type of argument %s in call to function system.%s: use type casts to disambiguate", s.args[0], s.name)
}

func token(s *site) (*function, error) {
	return &function{args: s.scope.PartitionKey, returns: types.Bigint, takesNull: true, run: func(args [][]byte) ([]byte, error) {
		for _, v := range args {
			if v == nil {
				return nil, nil
			}
			if len(args) > 1 && len(v) > math.MaxUint16 {
				return nil, cqlerr.Invalid("Key length of %d is longer than maximum of %d", len(v), math.MaxUint16)
			}
		}
		return types.BigintValue(types.Token(types.AppendPartitionKey(nil, args))), nil
	}}, nil
}

func toJSON(s *site) (*function, error) {
	t := s.first
	fn := unary("", t, types.Text, func(v []byte) []byte {
		if isMissing(t, v) {
			v = nil
		}
		return t.AppendJSON(nil, v)
	})
	fn.takesNull = true
	return fn, t.CheckJSON()
}

func fromJSON(s *site) (*function, error) {
	if s.wanted == nil {
		spelling := "from_json"
		if s.name != spelling {
			spelling = "fromJson"
		}
		return nil, cqlerr.Invalid("%s() cannot be used in the selection clause of a SELECT statement", spelling)
	}
	fn := &function{args: []*types.Type{types.Text}, returns: s.wanted, adapts: true}
	fn.run = func(args [][]byte) ([]byte, error) {
		value, err := types.DecodeJSON(args[0])
		if err != nil {
			return nil, fn.failure("Could not decode JSON string '%.200s': %v", args[0], err)
		}
		v, err := fn.returns.FromJSON(value)
		if err != nil {
			return nil, fn.failure("execution of 'system.%s[text]' failed: %v", fn.name, err)
		}
		return v, nil
	}
	return fn, nil
}

// mapHalf makes a collection of a map's keys, if half is 0, or of its values.
func mapHalf(half int, collect func(*types.Type) *types.Type) func(*site) (*function, error) {
	return func(s *site) (*function, error) {
		from, to := s.first, collect(s.first.Elems[half])
		return unary("", from, to, func(v []byte) []byte {
			parts := from.Split(v)
			for i := range len(parts) / 2 {
				parts[i] = parts[2*i+half]
			}
			return to.Join(parts[:len(parts)/2])
		}), nil
	}
}

func collectionCount(s *site) (*function, error) {
	return unary("", s.first, types.Int, func(v []byte) []byte { return types.IntValue(int32(types.Count(v))) }), nil
}

// overElements applies an aggregate to the elements of one collection.
func overElements(aggregateOf func(*types.Type) *function) func(*site) (*function, error) {
	return func(s *site) (*function, error) {
		t := s.first
		inner := aggregateOf(t.Elems[0])
		return &function{args: []*types.Type{t}, returns: inner.returns, run: func(args [][]byte) ([]byte, error) {
			state := inner.aggregate()
			for _, element := range t.Split(args[0]) {
				if err := state.Add(element); err != nil {
					return nil, err
				}
			}
			return state.Result()
		}}, nil
	}
}
