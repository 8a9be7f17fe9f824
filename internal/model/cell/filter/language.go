package filter

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// makers has the filters of the language. Go evaluates the calls in an expression from left to
// right, which is the order of the arguments.
var makers = map[string]func(*arguments) Filter{
	"ColumnCountGetFilter":   func(a *arguments) Filter { return ColumnCount(a.number(32)) },
	"ColumnPaginationFilter": func(a *arguments) Filter { return ColumnPagination(a.number(32), a.number(32)) },
	"ColumnPrefixFilter":     func(a *arguments) Filter { return ColumnPrefixes(a.text()) },
	"ColumnRangeFilter":      func(a *arguments) Filter { return ColumnRanges(NewRange(a.text(), a.flag(), a.text(), a.flag())) },
	"ColumnValueFilter":      func(a *arguments) Filter { return ColumnValue(a.column(), a.test()) },
	"DependentColumnFilter":  makeDependent,
	"FamilyFilter":           func(a *arguments) Filter { return Family(a.test()) },
	"FirstKeyOnlyFilter":     func(*arguments) Filter { return FirstKeyOnly() },
	"InclusiveStopFilter":    func(a *arguments) Filter { return InclusiveStop(a.text()) },
	"KeyOnlyFilter":          func(a *arguments) Filter { return KeyOnly(a.more() && a.flag()) },
	"PageFilter":             func(a *arguments) Filter { return Page(a.number(64)) },
	"PrefixFilter":           func(a *arguments) Filter { return RowRanges(Prefixed(a.text())) },
	"QualifierFilter":        func(a *arguments) Filter { return Qualifier(a.test()) },
	"RowFilter":              func(a *arguments) Filter { return Row(a.test()) },
	"TimestampsFilter":       func(a *arguments) Filter { return Timestamps(each(a, func() int64 { return a.number(64) })) },
	"ValueFilter":            func(a *arguments) Filter { return Value(a.test()) },

	"MultipleColumnPrefixFilter":     func(a *arguments) Filter { return ColumnPrefixes(each(a, a.text)...) },
	"SingleColumnValueFilter":        func(a *arguments) Filter { return makeSingleColumn(a, false) },
	"SingleColumnValueExcludeFilter": func(a *arguments) Filter { return makeSingleColumn(a, true) },
}

// Names returns the names of the language's filters, in order.
func Names() []string { return slices.Sorted(maps.Keys(makers)) }

var operators = map[string]Op{"<": Less, "<=": LessOrEqual, "=": Equal, "!=": NotEqual, ">=": GreaterOrEqual, ">": Greater}

func makeSingleColumn(a *arguments, exclude bool) Filter {
	condition := ColumnTest{Column: a.column(), Test: a.test(), Exclude: exclude}
	if a.more() {
		condition.DropIfMissing, condition.AnyVersion = a.flag(), !a.flag()
	}
	return SingleColumnValue(condition)
}

func makeDependent(a *arguments) Filter {
	column, exclude := a.column(), a.more() && a.flag()
	if a.more() {
		return Dependent(column, a.test(), exclude)
	}
	return Dependent(column, Test{}, exclude)
}

type argument struct {
	text   []byte
	quoted bool
}

// arguments hands out a filter's arguments in turn. It reports a wrong one to the parser.
type arguments struct {
	parser *parser
	filter string
	rest   []argument
}

func (a *arguments) more() bool { return len(a.rest) > 0 }

func (a *arguments) fail(problem string) {
	a.parser.fail(invalid("%s %s", a.filter, problem))
	a.rest = nil
}

func each[T any](a *arguments, next func() T) (values []T) {
	for a.more() {
		values = append(values, next())
	}
	return values
}

func (a *arguments) next(quoted bool, what string) []byte {
	if !a.more() || a.rest[0].quoted != quoted {
		a.fail("needs " + what)
		return nil
	}
	text := a.rest[0].text
	a.rest = a.rest[1:]
	return text
}

func (a *arguments) text() []byte   { return a.next(true, "a quoted string") }
func (a *arguments) column() Column { return Column{a.text(), a.text()} }

func (a *arguments) number(bits int) int64 {
	const what = "a whole number that is not negative"
	n, err := strconv.ParseInt(string(a.next(false, what)), 10, bits)
	if err != nil || n < 0 {
		a.fail("needs " + what)
	}
	return n
}

func (a *arguments) flag() bool {
	word := strings.ToLower(string(a.next(false, "true or false")))
	if word != "true" && word != "false" {
		a.fail("needs true or false")
	}
	return word == "true"
}

func (a *arguments) test() Test {
	const what = "one of <, <=, =, !=, >= and >"
	op := operators[string(a.next(false, what))]
	if op == 0 {
		a.fail("needs " + what)
	}
	comparator, err := a.comparator()
	var test Test
	if err == nil {
		test, err = NewTest(op, comparator)
	}
	if err != nil {
		a.parser.fail(err)
	}
	return test
}

func (a *arguments) comparator() (Comparator, error) {
	kind, operand, found := bytes.Cut(a.text(), []byte(":"))
	if !found {
		return Comparator{}, invalid("%s needs a comparator such as 'binary:value'", a.filter)
	}
	switch string(kind) {
	case "binary":
		return Binary(operand), nil
	case "binaryprefix":
		return BinaryPrefix(operand), nil
	case "substring":
		return Substring(operand), nil
	case "regexstring", "regexstringnocase":
		return a.parser.patterns.Regexp(string(operand), string(kind) == "regexstringnocase")
	}
	return Comparator{}, invalid("Incorrect comparatorType %.100q", kind)
}
