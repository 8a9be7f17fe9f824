//go:build gms_pure_go

package sql

import (
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/sql/amend"
)

// Function returns the functions that Stele adds to go-mysql-server's, or puts in their place.
func (p provider) Function(ctx *gms.Context, _, name string) (gms.Function, bool) {
	name = strings.ToLower(name)
	refused := func(format string) (gms.Function, bool) {
		return gms.FunctionN{Name: name, Fn: func(*gms.Context, ...gms.Expression) (gms.Expression, error) {
			return nil, unsupported(format, strings.ToUpper(name))
		}}, true
	}
	switch name {
	case "version":
		return gms.NewFunction0(name, func(*gms.Context) gms.Expression { return literal(Version) }), true
	case "load_file":
		return refused("%s: no SQL reads the server's files")
	case naturalMatch, booleanMatch:
		return gms.FunctionN{Name: name, Fn: func(_ *gms.Context, arguments ...gms.Expression) (gms.Expression, error) {
			return newMatch(name == booleanMatch, arguments)
		}}, true
	case "sum":
		return gms.Function1{Name: name, Fn: func(ctx *gms.Context, e gms.Expression) gms.Expression {
			return newSum(ctx, aggregation.NewSum(e))
		}}, true
	case "avg":
		return gms.Function1{Name: name, Fn: func(ctx *gms.Context, e gms.Expression) gms.Expression {
			return newSum(ctx, aggregation.NewAvg(e))
		}}, true
	case "repeat", "space", "lpad", "rpad":
		return boundedFunction(name), true
	case "get_lock", "release_lock", "release_all_locks", "is_free_lock", "is_used_lock":
		if !p.engine.snapshots {
			return refused("%s on a store that nodes share")
		}
		for _, f := range function.GetLockingFuncs(ctx, p.engine.namedLocks) {
			if f.FunctionName() == name {
				return f, true
			}
		}
	}
	return amend.Function(name)
}

// bounded is a function that makes a string as long as it is told to. Past the size of a packet it gives NULL, as in MySQL.
type bounded struct {
	gms.Expression
	name string
}

func boundedFunction(name string) gms.Function {
	return gms.FunctionN{Name: name, Fn: func(ctx *gms.Context, arguments ...gms.Expression) (gms.Expression, error) {
		builtIns := function.BuiltIns
		if amended, found := amend.Function(name); found {
			builtIns = []gms.Function{amended}
		}
		for _, f := range builtIns {
			if f.FunctionName() == name {
				inner, err := f.NewInstance(ctx, arguments)
				return &bounded{inner, name}, err
			}
		}
		return nil, gms.ErrFunctionNotFound.New(name)
	}}
}

func (b *bounded) IsNullable(*gms.Context) bool { return true }

func (b *bounded) CollationCoercibility(ctx *gms.Context) (gms.CollationID, byte) {
	return gms.GetCoercibility(ctx, b.Expression)
}

func (b *bounded) WithChildren(ctx *gms.Context, children ...gms.Expression) (gms.Expression, error) {
	inner, err := b.Expression.WithChildren(ctx, children...)
	return &bounded{inner, b.name}, err
}

func (b *bounded) Eval(ctx *gms.Context, row gms.Row) (any, error) {
	// Each argument is evaluated once, since it may differ the next time.
	arguments := b.Children()
	fixed, values := make([]gms.Expression, len(arguments)), make([]any, len(arguments))
	for i, argument := range arguments {
		var err error
		if values[i], err = argument.Eval(ctx, row); err != nil {
			return nil, err
		}
		fixed[i] = expression.NewLiteral(values[i], argument.Type(ctx))
	}
	count, _, _ := types.Float64.Convert(ctx, values[min(1, len(values)-1)])
	size, _ := count.(float64)
	if b.name == "repeat" {
		text, err := evalText(ctx, fixed[0], nil)
		if size *= float64(len(text)); err != nil {
			return nil, err
		}
	}
	if size > MaxStatementBytes {
		ctx.Warn(codeResultTooLarge, "Result of %s() was larger than max_allowed_packet (%d) - truncated", b.name, MaxStatementBytes)
		return nil, nil
	}
	inner, err := b.Expression.WithChildren(ctx, fixed...)
	if err != nil {
		return nil, err
	}
	return inner.Eval(ctx, row)
}
