package term

import (
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// ResolveType returns the type that e spells, and refuses those that can never be valid, such as a collection
// that holds a counter or one that is not frozen.
func ResolveType(scope *Scope, e *syntax.Type) (*types.Type, error) {
	return resolveType(scope, e, false)
}

// resolveType is told whether e is within a type that freezes all that it holds.
func resolveType(scope *Scope, e *syntax.Type, frozen bool) (*types.Type, error) {
	switch e.Kind {
	case syntax.NativeType:
		return types.Native(e.Name.Name), nil
	case syntax.CustomType:
		if t := types.NativeOfClass(e.Name.Name); t != nil {
			return t, nil
		}
		return nil, cqlerr.Invalid("Custom types are not supported: %s", e)
	case syntax.UserType:
		return resolveUserType(scope, e.Name)
	}
	frozen = frozen || e.Kind == syntax.FrozenType || e.Kind == syntax.TupleType || e.Kind == syntax.VectorType
	args := make([]*types.Type, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if args[i], err = resolveType(scope, arg, frozen); err != nil {
			return nil, err
		}
		if err := checkPart(e, i, args[i], frozen); err != nil {
			return nil, err
		}
	}
	switch e.Kind {
	case syntax.ListType:
		return types.ListOf(args[0]), nil
	case syntax.SetType:
		return types.SetOf(args[0]), nil
	case syntax.MapType:
		return types.MapOf(args[0], args[1]), nil
	case syntax.TupleType:
		return types.TupleOf(args...), nil
	case syntax.VectorType:
		if e.Size <= 0 {
			return nil, cqlerr.Invalid("vectors may only have positive dimensions; given %d", e.Size)
		}
		return types.VectorOf(args[0], e.Size), nil
	}
	return args[0].Freeze(), nil
}

func checkPart(e *syntax.Type, i int, part *types.Type, frozen bool) error {
	switch {
	case e.Kind == syntax.FrozenType && part.IsNative():
		return cqlerr.Invalid("frozen<> is only allowed on collections, tuples, and user-defined types (got %s)", part)
	case e.Kind == syntax.TupleType && part == types.Counter:
		return cqlerr.Invalid("Counters are not allowed inside tuples")
	case part == types.Counter:
		return cqlerr.Invalid("Counters are not allowed inside collections: %s", e)
	case !frozen && part.MultiCell() && part.IsCollection():
		return cqlerr.Invalid("Non-frozen collections are not allowed inside collections: %s", e)
	case !frozen && part.MultiCell():
		return cqlerr.Invalid("Non-frozen UDTs are not allowed inside collections: %s", e)
	case e.Kind == syntax.SetType && part == types.Duration && frozen:
		return cqlerr.Invalid("Durations are not allowed inside sets: frozen<%s>", e)
	case e.Kind == syntax.SetType && part == types.Duration:
		return cqlerr.Invalid("Durations are not allowed inside sets: %s", e)
	case e.Kind == syntax.MapType && i == 0 && part == types.Duration:
		return cqlerr.Invalid("Durations are not allowed as map keys: %s", e)
	}
	return nil
}

func resolveUserType(scope *Scope, name syntax.Name) (*types.Type, error) {
	if name.Keyspace != "" && name.Keyspace != scope.Keyspace {
		return nil, cqlerr.Invalid("Statement on keyspace %s cannot refer to a user type in keyspace %s; "+
			"user types can only be used in the keyspace they are defined in", scope.Keyspace, name.Keyspace)
	}
	if scope.UserType != nil {
		if t := scope.UserType(name.Name); t != nil {
			return t, nil
		}
	}
	return nil, cqlerr.Invalid("Unknown type %s.%s", scope.Keyspace, name.Name)
}
