//go:build gms_pure_go

package sql

import (
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/steledb/stele/internal/sql/amend"
)

// pureFunctions depend only on their arguments and on what is fixed for a statement.
var pureFunctions = func() map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(`abs ascii ceil char_length character_length coalesce concat concat_ws curdate current_date
		current_timestamp date date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear exp extract floor
		from_unixtime greatest hex hour if ifnull instr json_contains json_extract json_length json_type json_unquote least left
		length ln locate log log10 log2 lower ltrim md5 minute mod month monthname now nullif pow power quarter regexp_like replace
		reverse right round rtrim second sha1 sign sqrt str_to_date substring substring_index timestampdiff trim truncate unhex
		unix_timestamp upper utc_timestamp week weekday year yearweek`) {
		set[name] = true
	}
	return set
}()

// pure reports whether copies of some expressions may be evaluated on several goroutines, for rows in any order.
func pure(ctx *gms.Context, expressions ...gms.Expression) bool {
	for _, e := range expressions {
		switch e := e.(type) {
		case *expression.GetField, *expression.Literal, *expression.Alias, expression.Tuple, *expression.Star, *match, asJSON,
			*expression.Equals, *expression.NullSafeEquals, *expression.LessThan, *expression.LessThanOrEqual,
			*expression.GreaterThan, *expression.GreaterThanOrEqual, *expression.InTuple, *expression.HashInTuple,
			*expression.Between, *expression.Like, *expression.IsNull, *expression.IsTrue,
			*expression.And, *expression.Or, *expression.Xor, *expression.Not, *expression.Case, *expression.Convert,
			*expression.Arithmetic, *expression.Div, *expression.IntDiv, *expression.Mod, *expression.BitOp,
			*expression.UnaryMinus, *expression.Interval:
		case gms.FunctionExpression:
			if !pureFunctions[strings.ToLower(e.FunctionName())] {
				return false
			}
		default:
			if !amend.Pure(e) {
				return false
			}
		}
		if !pure(ctx, e.Children()...) {
			return false
		}
	}
	return true
}

// copyExpressions makes copies for another goroutine, since expressions cache things.
func copyExpressions(ctx *gms.Context, expressions []gms.Expression) (copies []gms.Expression, err error) {
	copies = make([]gms.Expression, len(expressions))
	for i, e := range expressions {
		if copies[i], err = transform.Clone(ctx, e); err != nil {
			return nil, err
		}
	}
	return copies, nil
}
