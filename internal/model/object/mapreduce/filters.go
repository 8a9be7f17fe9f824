package mapreduce

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/object"
)

// filter changes a key, or tests it. Values are strings, numbers and truths, and nil once a step did not apply.
type filter func(any) any

// These bound the work for one key, which cannot be interrupted.
const (
	maxFilterBytes = 1 << 20
	maxFilterCost  = object.MaxPatternCost
)

// cost returns the steps that filters may take for each byte of a key. It stops counting past maxFilterCost.
func cost(value any) (total int) {
	list, _ := value.([]any)
	if len(list) > 1 {
		switch text, _ := list[1].(string); list[0] {
		case "similar_to", "tokenize":
			total = len(text)
		case "matches":
			total = object.PatternCost(text[:min(len(text), object.MaxNameBytes)])
		}
	}
	for i := 0; i < len(list) && total <= maxFilterCost; i++ {
		total += cost(list[i])
	}
	return total
}

func parseFilters(text []byte) (filter, error) {
	var steps any
	if len(text) > maxFilterBytes || json.Unmarshal(text, &steps) != nil {
		return nil, invalid("key_filters must be a list of at most %d bytes", maxFilterBytes)
	} else if cost(steps) > maxFilterCost {
		return nil, invalid("the patterns of key_filters may have %d characters together, with repeats written out", maxFilterCost)
	}
	return chain(steps)
}

// chain compiles a list of steps. A key passes if the last gives true, or if there are none.
func chain(value any) (filter, error) {
	steps, ok := value.([]any)
	if !ok {
		return nil, invalid("key filters must be a list, and not %.100s", marshal(value))
	}
	var filters []filter
	for _, step := range steps {
		parts, _ := step.([]any)
		var f filter
		if len(parts) > 0 {
			name, _ := parts[0].(string)
			var err error
			if f, err = newFilter(name, parts[1:]); err != nil {
				return nil, err
			}
		}
		if f == nil {
			return nil, invalid("the key filter %.100s is unknown, or has the wrong arguments", marshal(step))
		}
		filters = append(filters, f)
	}
	return func(v any) any {
		for _, f := range filters {
			if v = f(v); v == nil {
				break
			}
		}
		return v == true || len(filters) == 0
	}, nil
}

// on applies a function to the values of its type.
func on[T, R any](f func(T) R) filter {
	return func(v any) any {
		if typed, ok := v.(T); ok {
			return f(typed)
		}
		return nil
	}
}

func orNil[T any](value T, err error) any {
	if err != nil {
		return nil
	}
	return value
}

var transforms = map[string]filter{
	"int_to_string":   on(func(n float64) string { return strconv.FormatFloat(n, 'f', 0, 64) }),
	"float_to_string": on(func(n float64) string { return strconv.FormatFloat(n, 'e', 20, 64) }),
	"string_to_float": on(func(s string) any { return orNil(strconv.ParseFloat(s, 64)) }),
	"string_to_int": on(func(s string) any {
		n, err := strconv.ParseInt(s, 10, 64)
		return orNil(float64(n), err)
	}),
	"to_upper": on(strings.ToUpper), "to_lower": on(strings.ToLower),
	"urldecode": on(func(s string) any { return orNil(url.QueryUnescape(s)) }),
}

// comparisons has the orders that each accepts.
var comparisons = map[string][]int{
	"less_than": {-1}, "less_than_eq": {-1, 0}, "eq": {0}, "neq": {-1, 1}, "greater_than_eq": {0, 1}, "greater_than": {1},
}

// newFilter returns nil for a name or arguments that it does not know.
func newFilter(name string, args []any) (filter, error) {
	if len(args) == 0 {
		return transforms[name], nil
	}
	text, isText := args[0].(string)
	number, isNumber := args[len(args)-1].(float64)
	switch one, pair := isText && len(args) == 1, isText && isNumber && len(args) == 2; {
	case name == "and" || name == "or" || name == "not" && len(args) == 1:
		return logical(name, args)
	case comparisons[name] != nil && len(args) == 1:
		return func(v any) any { return slices.Contains(comparisons[name], compareTerms(v, args[0])) }, nil
	case name == "between" && (len(args) == 2 || len(args) == 3):
		least := 0
		if len(args) == 3 && args[2] == false {
			least = 1
		}
		return func(v any) any { return compareTerms(v, args[0]) >= least && compareTerms(args[1], v) >= least }, nil
	case name == "set_member":
		slices.SortFunc(args, compareTerms)
		return func(v any) any {
			_, found := slices.BinarySearchFunc(args, v, compareTerms)
			return found
		}, nil
	case name == "starts_with" && one:
		return on(func(s string) bool { return strings.HasPrefix(s, text) }), nil
	case name == "ends_with" && one:
		return on(func(s string) bool { return strings.HasSuffix(s, text) }), nil
	case name == "matches" && one && len(text) <= object.MaxNameBytes:
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, invalid("the key filter matches: %v", err)
		}
		return on(pattern.MatchString), nil
	case name == "similar_to" && pair && len(text) <= object.MaxNameBytes:
		return on(func(s string) bool { return float64(editDistance(s, text)) <= number }), nil
	case name == "tokenize" && pair && number >= 1:
		return on(func(s string) any {
			if tokens := strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(text, r) }); number <= float64(len(tokens)) {
				return tokens[int(number)-1]
			}
			return nil
		}), nil
	}
	return nil, nil
}

func logical(name string, args []any) (filter, error) {
	operands := make([]filter, len(args))
	for i, arg := range args {
		var err error
		if operands[i], err = chain(arg); err != nil {
			return nil, err
		}
	}
	// One operand settles it: a false one for and, and a true one for the others.
	return func(v any) any {
		return slices.ContainsFunc(operands, func(f filter) bool { return f(v) == (name != "and") }) == (name == "or")
	}, nil
}

// editDistance is Levenshtein's, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
