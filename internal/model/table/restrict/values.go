package restrict

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// MaxCombinations is the most keys that the IN lists of a statement may make.
const MaxCombinations = 100_000

const (
	// maxCombinedValues and maxPartitionBytes bound the memory of those combinations.
	maxCombinedValues = 1 << 20
	maxPartitionBytes = 16 << 20
	// maxKeptValues is the size of the largest buffer that Reset keeps.
	maxKeptValues = 1 << 10
)

// Buffer holds what binding returns, until Reset. The zero value is ready, and one may serve many clauses at once.
// Each list only grows, so parts of it that were handed out stay as they are.
type Buffer struct {
	bytes      []byte
	values     [][]byte
	tuples     [][][]byte
	slices     []rows.Slice
	conditions []condition
}

// Reset frees the buffer for another execution.
func (b *Buffer) Reset() {
	if max(len(b.values), len(b.slices), len(b.conditions), len(b.bytes)/64) > maxKeptValues {
		*b = Buffer{}
	}
	clear(b.values) // they point into a request
	clear(b.conditions)
	b.bytes, b.values, b.tuples, b.slices, b.conditions = b.bytes[:0], b.values[:0], b.tuples[:0], b.slices[:0], b.conditions[:0]
}

// join returns the values of prefix followed by more.
func (b *Buffer) join(prefix [][]byte, more ...[]byte) [][]byte {
	if len(more) == 0 {
		return prefix
	}
	from := len(b.values)
	b.values = append(append(b.values, prefix...), more...)
	return slices.Clip(b.values[from:])
}

// purpose is what values are bound for. It decides whether they may be null, and how a refusal is worded.
type purpose uint8

const (
	forKey purpose = iota
	forEnd
	forFilter
)

func (p purpose) refuse(what string, column *schema.Column) error {
	switch {
	case p == forFilter && what == "null" && column.Type == types.Counter:
		return cqlerr.Invalid("Invalid null value for counter increment/decrement")
	case p == forFilter:
		return cqlerr.Invalid("Unsupported %s value for column %s", what, column.Name)
	case what == "null":
		return cqlerr.Invalid("Invalid null value in condition for column %s", column.Name)
	}
	return cqlerr.Invalid("Invalid %s value for column %s", what, column.Name)
}

// bind returns the values of t, which is one of r's tuples.
func (b *Buffer) bind(env *term.Env, r *restriction, t tuple, p purpose) ([][]byte, error) {
	from := len(b.values)
	for i, o := range t {
		if term.IsUnset(o.Term, env) {
			return nil, p.refuse("unset", r.columns[i])
		}
		value, err := o.Eval(env)
		if err != nil {
			return nil, err
		}
		b.unpack(o.packed, value)
	}
	return b.checked(from, r, p)
}

// unpack adds a plain value, or the fields of a packed one. A packed null is one null.
func (b *Buffer) unpack(packed *types.Type, value []byte) {
	if packed == nil || len(value) == 0 {
		if packed != nil {
			value = nil
		}
		b.values = append(b.values, value)
		return
	}
	for fields := packed.Parts(value); fields.More(); {
		field, _ := fields.Next()
		b.values = append(b.values, field)
	}
}

// checked returns the values that were added since from, if they suit r.
func (b *Buffer) checked(from int, r *restriction, p purpose) ([][]byte, error) {
	values := slices.Clip(b.values[from:])
	for i, value := range values {
		// Cassandra lets the end of a range on one column be null, which comes before every row.
		if value == nil && (p != forEnd || r.multiple) {
			return nil, p.refuse("null", r.columns[i])
		}
	}
	if r.kind != between && !r.onToken && len(values) < len(r.columns) {
		return nil, p.refuse("null", r.columns[len(values)])
	}
	return values, nil
}

// choices returns the values that an = or an IN allows: distinct, and in the table's order.
func (b *Buffer) choices(env *term.Env, r *restriction, p purpose) ([][][]byte, error) {
	first := len(b.tuples)
	for _, option := range r.options {
		values, err := b.bind(env, r, option, p)
		if err != nil {
			return nil, err
		}
		b.tuples = append(b.tuples, values)
	}
	if r.list != nil {
		list, err := r.list.Eval(env)
		switch {
		case err != nil:
			return nil, err
		case list == nil:
			return nil, cqlerr.Invalid("Invalid null value for column %s", r.first().Name)
		case types.Count(list) > MaxCombinations:
			return nil, errTooManyCombinations
		}
		for elements := anyList.Parts(list); elements.More(); {
			element, _ := elements.Next()
			if t := r.first().Type; len(element) == 0 && t.IsNative() && !t.IsString() && t != types.Blob {
				element = nil // as Cassandra reads an empty number in a bound list
			}
			from := len(b.values)
			b.unpack(r.list.packed, element)
			values, err := b.checked(from, r, p)
			if err != nil {
				return nil, err
			}
			b.tuples = append(b.tuples, values)
		}
	}
	choices := slices.Clip(b.tuples[first:])
	if len(choices) > 1 {
		slices.SortStableFunc(choices, func(x, y [][]byte) int { return compareStored(r.columns, x, y) })
		choices = slices.CompactFunc(choices, func(x, y [][]byte) bool { return compareStored(r.columns, x, y) == 0 })
	}
	return choices, nil
}

var (
	anyList                = types.ListOf(types.Blob)
	errTooManyCombinations = cqlerr.Invalid("The IN lists of this statement make too many combinations: the limit is %d", MaxCombinations)
)

// CheckCombinations refuses a read of too many slices in all of its partitions together.
func CheckCombinations(partitions, slicesEach int) error {
	if int64(partitions)*int64(slicesEach) > MaxCombinations {
		return errTooManyCombinations
	}
	return nil
}

// compareStored orders the values of some columns as the table does.
func compareStored(columns []*schema.Column, x, y [][]byte) int {
	for i, column := range columns {
		if order := column.Type.Compare(x[i], y[i]); order != 0 {
			if column.Descending {
				return -order
			}
			return order
		}
	}
	return 0
}

// combinations returns each way to choose a value for all the restrictions, in the table's order.
func (b *Buffer) combinations(env *term.Env, list []*restriction) ([][][]byte, error) {
	var room [8][][][]byte
	lists, count, width := room[:0], 1, 0
	for _, r := range list {
		choices, err := b.choices(env, r, forKey)
		if err != nil {
			return nil, err
		}
		lists, count, width = append(lists, choices), min(count*len(choices), MaxCombinations+1), width+len(r.columns)
	}
	switch {
	case count > MaxCombinations || count*width > maxCombinedValues:
		return nil, errTooManyCombinations
	case len(lists) == 1:
		return lists[0], nil
	}
	first := len(b.tuples)
	for n := range count {
		from, stride := len(b.values), count
		for _, choices := range lists {
			stride /= len(choices)
			b.values = append(b.values, choices[n/stride%len(choices)]...)
		}
		b.tuples = append(b.tuples, slices.Clip(b.values[from:]))
	}
	return slices.Clip(b.tuples[first:]), nil
}
