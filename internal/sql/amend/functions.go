//go:build gms_pure_go

package amend

import (
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
)

// Function returns a function that [Dialect] calls, that the library lacks, or whose answers there are not MySQL's.
func Function(name string) (sql.Function, bool) {
	switch name {
	case assignName, variableName:
		return variableFunction(name), true
	case "regexp_instr", "regexp_substr", "regexp_replace":
		return regexpFunction(name), true
	case "insert":
		return textFunction{name, types.LongText, []sql.Type{types.LongText, types.Int64, types.Int64, types.LongText}, 4, insertText, nil}.function(), true
	case "std", "stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp":
		return withFirst(name, func(ctx *sql.Context, e sql.Expression) sql.Expression { return cast(ctx, e, double) }), true
	case "abs", "lag", "lead":
		return withFirst(name, widen), true
	case "floor", "ceil", "ceiling":
		return rounding(name), true
	case "locate":
		return textFunction{name, types.Int64, []sql.Type{longAnyText, longAnyText, types.Int64}, 2, locate, nil}.function(), true
	case "lpad", "rpad":
		return textFunction{name, types.LongText, []sql.Type{types.LongText, types.Int64, types.LongText}, 3, pad(name == "lpad"), nil}.function(), true
	}
	return timeFunction(name)
}

// textFunction gives NULL if any argument is. Its compute returns a value or an error.
type textFunction struct {
	name       string
	result     sql.Type
	parameters []sql.Type
	required   int
	compute    func(values []any) any
	arguments  []sql.Expression
}

func (f textFunction) function() sql.Function {
	return sql.FunctionN{Name: f.name, Fn: f.WithChildren}
}

func (f *textFunction) Resolved() bool             { return expression.Tuple(f.arguments).Resolved() }
func (f *textFunction) Children() []sql.Expression { return f.arguments }
func (f *textFunction) String() string             { return f.name + expression.Tuple(f.arguments).String() }
func (f *textFunction) Type(*sql.Context) sql.Type { return f.result }
func (*textFunction) IsNullable(*sql.Context) bool { return true }

func (f *textFunction) CollationCoercibility(ctx *sql.Context) (sql.CollationID, byte) {
	return sql.GetCoercibility(ctx, f.arguments[0])
}

func (f textFunction) WithChildren(_ *sql.Context, arguments ...sql.Expression) (sql.Expression, error) {
	if len(arguments) < f.required || len(arguments) > len(f.parameters) {
		return nil, sql.ErrInvalidArgumentNumber.New(f.name, len(f.parameters), len(arguments))
	}
	f.arguments = arguments
	return &f, nil
}

func (f *textFunction) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	values := make([]any, len(f.arguments))
	for i, argument := range f.arguments {
		v, err := argument.Eval(ctx, row)
		if err == nil && f.parameters[i] == types.Int64 {
			v, _, err = types.ConvertOrTruncate(ctx, v, types.Int64)
		} else if err == nil {
			v, _, err = types.TypeAwareConversion(ctx, v, argument.Type(ctx), f.parameters[i])
		}
		if values[i] = v; err != nil || v == nil {
			return nil, err
		}
	}
	result := f.compute(values)
	if err, failed := result.(error); failed {
		return nil, err
	}
	return result, nil
}

func locate(values []any) any {
	text, from := values[1].(string), int64(1)
	if len(values) > 2 {
		from = values[2].(int64)
	}
	for skipped := int64(1); skipped < from; skipped++ {
		_, width := utf8.DecodeRuneInString(text)
		if text = text[width:]; width == 0 {
			return int64(0)
		}
	}
	before, _, found := strings.Cut(text, values[0].(string))
	if !found || from < 1 {
		return int64(0)
	}
	return from + int64(utf8.RuneCountInString(before))
}

// pad leaves it to its caller to bound the length.
func pad(left bool) func([]any) any {
	return func(values []any) any {
		text, length, filler := []rune(values[0].(string)), int(values[1].(int64)), []rune(values[2].(string))
		missing := length - len(text)
		switch {
		case length < 0:
			return nil
		case missing <= 0:
			return string(text[:length])
		case len(filler) == 0:
			return ""
		}
		padding := strings.Repeat(string(filler), missing/len(filler)) + string(filler[:missing%len(filler)])
		if left {
			return padding + string(text)
		}
		return string(text) + padding
	}
}

// checked is the sum, difference or product of integers. The library's wraps round where it should fail.
type checked struct {
	expression.BinaryExpressionStub
	operator string
}

// checkArithmetic returns nil unless a side has 64 bits, and the result is a signed integer.
func checkArithmetic(ctx *sql.Context, e *expression.Arithmetic) sql.Expression {
	a, b := e.LeftChild.Type(ctx), e.RightChild.Type(ctx)
	if !types.IsInteger(a) || !types.IsInteger(b) || a != types.Int64 && b != types.Int64 || a == types.Uint64 || b == types.Uint64 {
		return nil
	}
	return &checked{e.BinaryExpressionStub, e.Op}
}

func (*checked) Type(*sql.Context) sql.Type { return types.Int64 }

func (c *checked) String() string {
	return fmt.Sprintf("(%s %s %s)", c.LeftChild, c.operator, c.RightChild)
}

func (c *checked) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &checked{expression.BinaryExpressionStub{LeftChild: children[0], RightChild: children[1]}, c.operator}, nil
}

func (c *checked) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	var sides [2]int64
	for i, child := range [...]sql.Expression{c.LeftChild, c.RightChild} {
		v, err := child.Eval(ctx, row)
		if _, is := v.(int64); !is && err == nil {
			v, _, err = types.Int64.Convert(ctx, v)
		}
		if err != nil || v == nil {
			return nil, err
		}
		sides[i] = v.(int64)
	}
	a, b := sides[0], sides[1]
	switch c.operator {
	case "+":
		if sum := a + b; (sum > a) == (b > 0) {
			return sum, nil
		}
	case "-":
		if difference := a - b; (difference < a) == (b > 0) {
			return difference, nil
		}
	default:
		// The high half of the signed product must be nothing but the sign of the low.
		high, low := bits.Mul64(uint64(a), uint64(b))
		if int64(high)-a>>63&b-b>>63&a == int64(low)>>63 {
			return int64(low), nil
		}
	}
	const outOfRange = 1690
	return nil, mysql.NewSQLError(outOfRange, "22003", "BIGINT value is out of range in '%s'", c)
}
