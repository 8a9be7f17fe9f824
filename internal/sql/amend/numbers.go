//go:build gms_pure_go

package amend

import (
	"context"
	"math"
	"slices"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// BuiltIn returns one of the library's functions, which must exist.
func BuiltIn(name string) sql.Function {
	return function.BuiltIns[slices.IndexFunc(function.BuiltIns, func(f sql.Function) bool { return f.FunctionName() == name })]
}

// widen makes a BIGINT of a narrower integer. The library gives some results the type of an argument, which may not hold them.
func widen(ctx *sql.Context, e sql.Expression) sql.Expression {
	if t := e.Type(ctx); types.IsInteger(t) && t != types.Int64 && t != types.Uint64 {
		return expression.NewConvert(e, expression.ConvertToSigned)
	}
	return e
}

// negated stands in a statement for what a minus sign is put before, until that is bound and has a type.
type negated struct{ text string }

func (n negated) String() string { return n.text }

func (negated) WithResolvedChildren(ctx context.Context, children []any) (any, error) {
	e, session := children[0].(sql.Expression), ctx.(*sql.Context)
	if e.Type(session) == types.Uint64 {
		return cast(session, e, decimal), nil
	}
	return widen(session, e), nil
}

// withFirst returns one of the library's functions, with a change to its first argument.
func withFirst(name string, change func(*sql.Context, sql.Expression) sql.Expression) sql.Function {
	return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, arguments ...sql.Expression) (sql.Expression, error) {
		if len(arguments) > 0 {
			arguments[0] = change(ctx, arguments[0])
		}
		return BuiltIn(name).NewInstance(ctx, arguments)
	}}
}

// rounding is FLOOR or CEIL. The library's always gives a BIGINT, and the largest one for what is larger.
func rounding(name string) sql.Function {
	const bigintDigits = 18
	float, exact := math.Floor, apd.BaseContext.Floor
	if name != "floor" {
		name, float, exact = "ceil", math.Ceil, apd.BaseContext.Ceil
	}
	return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, arguments ...sql.Expression) (sql.Expression, error) {
		if len(arguments) != 1 {
			return BuiltIn(name).NewInstance(ctx, arguments)
		}
		t := arguments[0].Type(ctx)
		_, computed := arguments[0].(expression.BinaryExpression) // its type has every digit, whatever its sides have
		f := textFunction{name, types.Float64, []sql.Type{types.Float64}, 1, func(v []any) any { return float(v[0].(float64)) }, nil}
		if d, is := t.(sql.DecimalType); is && !computed && d.Precision()-d.Scale() > bigintDigits {
			f.result, f.parameters = types.MustCreateDecimalType(types.DecimalTypeMaxPrecision, 0), []sql.Type{types.InternalDecimalType}
			f.compute = func(v []any) any {
				whole := new(apd.Decimal)
				if _, err := exact(whole, v[0].(*apd.Decimal)); err != nil {
					return err
				}
				whole.Negative = whole.Negative && !whole.IsZero()
				return whole
			}
		} else if !types.IsFloat(t) {
			return BuiltIn(name).NewInstance(ctx, arguments)
		}
		return f.WithChildren(ctx, arguments...)
	}}
}
