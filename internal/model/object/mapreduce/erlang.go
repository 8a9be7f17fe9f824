package mapreduce

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/object"
)

// ErlangModule is the one module whose functions are answered.
const ErlangModule = "riak_kv_mapreduce"

var erlangMaps = []string{"map_object_value"}

// erlangReduces each take their own last result, and the values that have come since.
var erlangReduces = map[string]func(reduced, fresh [][]byte) ([][]byte, error){
	"reduce_identity": func(reduced, fresh [][]byte) ([][]byte, error) { return append(reduced, fresh...), nil },
	"reduce_sort": func(reduced, fresh [][]byte) ([][]byte, error) {
		return sortTerms(append(reduced, fresh...), false), nil
	},
	"reduce_set_union": func(reduced, fresh [][]byte) ([][]byte, error) {
		return sortTerms(append(reduced, fresh...), true), nil
	},
	"reduce_sum": func(reduced, fresh [][]byte) ([][]byte, error) {
		return sum(append(reduced, slices.DeleteFunc(fresh, isNotFound)...))
	},
	"reduce_count_inputs": func(reduced, fresh [][]byte) ([][]byte, error) {
		return sum(append(reduced, strconv.AppendInt(nil, int64(len(fresh)), 10)))
	},
	"reduce_string_to_integer": func(reduced, fresh [][]byte) ([][]byte, error) {
		for _, value := range slices.DeleteFunc(fresh, isNotFound) {
			n, err := strconv.ParseInt(strings.Trim(string(value), `"`), 10, 64)
			if err != nil {
				return nil, fmt.Errorf("%w: %.100s is not an integer of 64 bits", object.ErrScript, value)
			}
			reduced = append(reduced, strconv.AppendInt(nil, n, 10))
		}
		return reduced, nil
	},
}

// ErlangFunctions names the functions of [ErlangModule] that a phase may ask for.
func ErlangFunctions() []string {
	return slices.Concat(erlangMaps, slices.Sorted(maps.Keys(erlangReduces)))
}

func checkErlang(p *phase) error {
	if p.Module == "" {
		// Clients know that word as Riak's refusal of source, which it too makes by default.
		return invalid("worker_startup_failed: Erlang source is not supported: use JavaScript")
	}
	if p.Module != ErlangModule || p.Kind == "map" && !slices.Contains(erlangMaps, p.Function) || p.Kind == "reduce" && erlangReduces[p.Function] == nil {
		return invalid("the Erlang %s function %.100s:%.100s is not supported: use JavaScript, or one of %s:%s",
			p.Kind, p.Module, p.Function, ErlangModule, strings.Join(ErlangFunctions(), ", "))
	}
	return nil
}

func (p *phase) mapErlang(input object.MapInput, o object.Object) ([][]byte, error) {
	if len(o.Siblings) > 1 {
		return nil, fmt.Errorf("%w: %s needs one value, and %v has siblings", object.ErrScript, p.Function, input.ID)
	}
	return [][]byte{marshal(string(o.Siblings[0].Value))}, nil
}

// sum is exact while the values are integers.
func sum(values [][]byte) ([][]byte, error) {
	var whole big.Int
	fraction, exact := 0.0, true
	for _, value := range values {
		f, err := strconv.ParseFloat(string(value), 64)
		if err != nil {
			return nil, fmt.Errorf("%w: %.100s is not a number", object.ErrScript, value)
		} else if n, ok := new(big.Int).SetString(string(value), 10); ok {
			whole.Add(&whole, n)
		} else {
			fraction, exact = fraction+f, false
		}
	}
	if exact {
		return [][]byte{whole.Append(nil, 10)}, nil
	}
	f, _ := whole.Float64()
	text, err := json.Marshal(f + fraction)
	if err != nil {
		return nil, fmt.Errorf("%w: the sum is too large", object.ErrScript)
	}
	return [][]byte{text}, nil
}

// sortTerms sorts values as Erlang sorts what they decode to.
func sortTerms(values [][]byte, unique bool) [][]byte {
	type term struct {
		text  []byte
		value any
	}
	terms := make([]term, len(values))
	for i, text := range values {
		terms[i].text = text
		_ = json.Unmarshal(text, &terms[i].value) // only a number past the range of floats fails, and sorts as null
	}
	compare := func(a, b term) int { return cmp.Or(compareTerms(a.value, b.value), slices.Compare(a.text, b.text)) }
	if slices.SortFunc(terms, compare); unique {
		terms = slices.CompactFunc(terms, func(a, b term) bool { return compare(a, b) == 0 })
	}
	for i := range terms {
		values[i] = terms[i].text
	}
	return values[:len(terms)]
}

func compareTerms(a, b any) int {
	if order := cmp.Compare(rank(a), rank(b)); order != 0 {
		return order
	}
	switch a := a.(type) {
	case float64:
		return cmp.Compare(a, b.(float64))
	case []any:
		return slices.CompareFunc(a, b.([]any), compareTerms)
	case string:
		return cmp.Compare(a, b.(string))
	}
	return 0
}

// rank puts numbers before the atoms false, null and true, and those before objects, lists and strings.
func rank(value any) int {
	switch value := value.(type) {
	case float64:
		return 0
	case bool:
		return 2 + int(object.ChoiceOf(value))
	case nil:
		return 2
	case map[string]any:
		return 4
	case []any:
		return 5
	}
	return 6
}
