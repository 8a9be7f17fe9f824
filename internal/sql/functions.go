//go:build gms_pure_go

package sql

import (
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression/function"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"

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
	case "get_lock", "release_lock", "release_all_locks", "is_free_lock", "is_used_lock":
		if !p.engine.snapshots {
			return refused("%s on a store that nodes share")
		}
		if s, ours := ctx.Session.(*state); ours && name == "get_lock" {
			s.trace.Waits = true
		}
		for _, f := range function.GetLockingFuncs(ctx, p.engine.namedLocks) {
			if f.FunctionName() == name {
				return f, true
			}
		}
	}
	if _, grows := growers[name]; grows {
		return boundedFunction(name), true
	}
	return amend.Function(name)
}
