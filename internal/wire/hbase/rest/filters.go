package rest

import (
	"encoding/json"
	"fmt"

	"github.com/steledb/stele/internal/model/cell/filter"
)

// filterModel is a scanner's filter, in JSON. Each type uses some of the fields.
type filterModel struct {
	Type, Op   string
	Value      json.RawMessage
	Comparator struct{ Type, Op, Value string }
	Filters    oneOrMany[filterModel]

	Limit, Offset                          number
	Family, Qualifier                      blob
	MinColumn, MaxColumn                   blob
	MinColumnInclusive, MaxColumnInclusive bool
	IfMissing, DropDependentColumn         bool
	LatestVersion                          *bool
	Chance                                 float64
	Prefixes                               oneOrMany[blob]
	Timestamps                             []int64
	Ranges                                 []struct {
		StartRow, StopRow blob
		StartRowInclusive *bool
		StopRowInclusive  bool
	}
}

var operators = map[string]filter.Op{
	"LESS": filter.Less, "LESS_OR_EQUAL": filter.LessOrEqual, "EQUAL": filter.Equal,
	"NOT_EQUAL": filter.NotEqual, "GREATER_OR_EQUAL": filter.GreaterOrEqual, "GREATER": filter.Greater,
}

var bitOperators = map[string]func(a, b byte) byte{
	"AND": func(a, b byte) byte { return a & b },
	"OR":  func(a, b byte) byte { return a | b },
	"XOR": func(a, b byte) byte { return a ^ b },
}

func parseFilter(text string, patterns *filter.Patterns) (filter.Filter, error) {
	b := filterBuilder{patterns: patterns}
	var m filterModel
	if len(text) > filter.MaxTextBytes {
		b.fail("its text is over %d bytes", filter.MaxTextBytes)
	} else if nesting(text) > 2*filter.MaxDepth { // a list is an array within an object
		b.fail("it nests over %d deep", filter.MaxDepth)
	} else if b.check(json.Unmarshal([]byte(text), &m)); b.err == nil {
		f := b.build(&m)
		return f, b.err
	}
	return nil, b.err
}

// nesting returns the depth of JSON. Each level of a filter is read once for every level above it.
func nesting(text string) (deepest int) {
	quoted := false
	for i, depth := 0, 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			depth++
			deepest = max(deepest, depth)
		case !quoted && (c == '}' || c == ']'):
			depth--
		}
	}
	return deepest
}

// filterBuilder keeps its first error.
type filterBuilder struct {
	patterns *filter.Patterns
	err      error
}

func (b *filterBuilder) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("%w: %s", filter.ErrInvalid, fmt.Sprintf(format, args...))
	}
}

func (b *filterBuilder) check(err error) {
	if err != nil {
		b.fail("%.500v", err)
	}
}

func (b *filterBuilder) build(m *filterModel) filter.Filter {
	if m.Limit < 0 || m.Offset < 0 {
		b.fail("a limit or an offset is negative")
	}
	switch column := (filter.Column{Family: m.Family, Qualifier: m.Qualifier}); m.Type {
	case "FilterList", "SkipFilter", "WhileMatchFilter":
		return b.list(m)
	case "ColumnCountGetFilter":
		return filter.ColumnCount(int64(m.Limit))
	case "ColumnPaginationFilter":
		return filter.ColumnPagination(int64(m.Limit), int64(m.Offset))
	case "ColumnPrefixFilter":
		return filter.ColumnPrefixes(b.value(m))
	case "ColumnRangeFilter":
		return filter.ColumnRanges(filter.NewRange(m.MinColumn, m.MinColumnInclusive, m.MaxColumn, m.MaxColumnInclusive))
	case "MultipleColumnPrefixFilter":
		var prefixes [][]byte
		for _, prefix := range m.Prefixes {
			prefixes = append(prefixes, prefix)
		}
		return filter.ColumnPrefixes(prefixes...)
	case "MultiRowRangeFilter":
		var ranges []filter.Range
		for _, r := range m.Ranges {
			ranges = append(ranges, filter.NewRange(r.StartRow, valueOr(r.StartRowInclusive, true), r.StopRow, r.StopRowInclusive))
		}
		return filter.RowRanges(ranges...)
	case "DependentColumnFilter":
		if m.Comparator.Type == "" {
			return filter.Dependent(column, filter.Test{}, m.DropDependentColumn)
		}
		return filter.Dependent(column, b.test(m), m.DropDependentColumn)
	case "SingleColumnValueFilter", "SingleColumnValueExcludeFilter":
		return filter.SingleColumnValue(filter.ColumnTest{
			Column: column, Test: b.test(m), DropIfMissing: m.IfMissing, AnyVersion: !valueOr(m.LatestVersion, true),
			Exclude: m.Type != "SingleColumnValueFilter",
		})
	case "FamilyFilter":
		return filter.Family(b.test(m))
	case "QualifierFilter":
		return filter.Qualifier(b.test(m))
	case "RowFilter":
		return filter.Row(b.test(m))
	case "ValueFilter":
		return filter.Value(b.test(m))
	case "FirstKeyOnlyFilter":
		return filter.FirstKeyOnly()
	case "KeyOnlyFilter":
		return filter.KeyOnly(false)
	case "InclusiveStopFilter":
		return filter.InclusiveStop(b.value(m))
	case "PrefixFilter":
		return filter.RowRanges(filter.Prefixed(b.value(m)))
	case "PageFilter":
		var rows number
		if json.Unmarshal(m.Value, &rows) != nil || rows < 0 {
			b.fail("PageFilter needs a whole number that is not negative")
		}
		return filter.Page(int64(rows))
	case "RandomRowFilter":
		return filter.RandomRow(m.Chance)
	case "TimestampsFilter":
		return filter.Timestamps(m.Timestamps)
	}
	b.fail("the filter type %.100q is not supported", m.Type)
	return nil
}

func (b *filterBuilder) list(m *filterModel) filter.Filter {
	var members []filter.Filter
	for i := 0; i < len(m.Filters) && b.err == nil; i++ {
		members = append(members, b.build(&m.Filters[i]))
	}
	switch {
	case m.Type == "FilterList" && m.Op == "MUST_PASS_ALL":
		return filter.All(members...)
	case m.Type == "FilterList" && m.Op == "MUST_PASS_ONE":
		return filter.Any(members...)
	case m.Type == "FilterList":
		b.fail("a FilterList's op is MUST_PASS_ALL or MUST_PASS_ONE")
	case len(members) != 1:
		b.fail("%s wraps one filter", m.Type)
	case m.Type == "SkipFilter":
		return filter.Skip(members[0])
	default:
		return filter.While(members[0])
	}
	return nil
}

func (b *filterBuilder) value(m *filterModel) (value blob) {
	b.check(json.Unmarshal(m.Value, &value))
	return value
}

func (b *filterBuilder) test(m *filterModel) filter.Test {
	op := operators[m.Op]
	if op == 0 {
		b.fail("the operator %.100q is not supported", m.Op)
	}
	test, err := filter.NewTest(op, b.comparator(m))
	b.check(err)
	return test
}

func (b *filterBuilder) comparator(m *filterModel) (comparator filter.Comparator) {
	c := m.Comparator
	operand := func() (value blob) {
		b.check(value.UnmarshalText([]byte(c.Value)))
		return value
	}
	switch {
	case c.Type == "BinaryComparator":
		return filter.Binary(operand())
	case c.Type == "BinaryPrefixComparator":
		return filter.BinaryPrefix(operand())
	case c.Type == "SubstringComparator":
		return filter.Substring([]byte(c.Value))
	case c.Type == "BitComparator" && bitOperators[c.Op] != nil:
		return filter.Bits(operand(), bitOperators[c.Op])
	case c.Type == "NullComparator":
		return filter.Null()
	case c.Type != "RegexStringComparator":
		b.fail("the comparator %.100q is not supported", c.Type+c.Op)
	default:
		compiled, err := b.patterns.Regexp(c.Value, false)
		b.check(err)
		return compiled
	}
	return comparator
}
