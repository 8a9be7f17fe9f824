package term

import (
	"maps"
	"slices"
	"strings"
)

// Functions returns the names of the built-in functions and aggregates in order, without those
// that stand for operators and casts.
func Functions() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(overloads)), maps.Keys(generics))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return name[0] == '_' || strings.HasPrefix(name, castPrefix)
	})
}
