//go:build gms_pure_go

package amend

import (
	"math"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
)

// timeFunction returns one of MySQL's functions that the library lacks, or its UTC_TIMESTAMP without the digits not asked for.
func timeFunction(name string) (sql.Function, bool) {
	whole, real := sql.Type(types.Int64), sql.Type(types.Float64)
	switch name {
	case "sec_to_time":
		return textFunction{name, types.Time, []sql.Type{real}, 1, func(v []any) any { return span(v[0].(float64)) }, nil}.function(), true
	case "maketime":
		return textFunction{name, types.Time, []sql.Type{whole, whole, real}, 3, makeTime, nil}.function(), true
	case "makedate":
		return textFunction{name, types.Date, []sql.Type{whole, whole}, 2, makeDate, nil}.function(), true
	case "addtime", "subtime":
		return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, arguments ...sql.Expression) (sql.Expression, error) {
			f := textFunction{name, types.LongText, []sql.Type{types.LongText, types.LongText}, 2, addTime(ctx, name == "subtime"), nil}
			return f.WithChildren(ctx, arguments...)
		}}, true
	case "utc_date", "utc_time", "utc_timestamp":
		return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, arguments ...sql.Expression) (sql.Expression, error) {
			return utcNow(ctx, name, arguments)
		}}, true
	}
	return nil, false
}

// span stops at the ends of the type's range, as MySQL does.
func span(seconds float64) types.Timespan {
	const longest = 839*3600 - 1
	return types.Timespan(math.Round(max(min(seconds, longest), -longest) * 1e6))
}

func makeTime(values []any) any {
	hours, minutes, seconds := float64(values[0].(int64)), float64(values[1].(int64)), values[2].(float64)
	if min(minutes, seconds) < 0 || max(minutes, seconds) >= 60 {
		return nil
	}
	return span(math.Copysign(math.Abs(hours)*3600+minutes*60+seconds, hours))
}

func makeDate(values []any) any {
	year, day := values[0].(int64), values[1].(int64)
	switch {
	case year < 0 || year > 9999 || day < 1 || day > 366*9999:
		return nil
	case year < 70:
		year += 2000
	case year < 100:
		year += 1900
	}
	if date := time.Date(int(year), 1, int(day), 0, 0, 0, 0, time.UTC); date.Year() <= 9999 {
		return date
	}
	return nil
}

// addTime gives text, since its first argument may be a time of day or have a date too.
func addTime(ctx *sql.Context, subtract bool) func([]any) any {
	return func(values []any) any {
		added, err := types.Time.ConvertToTimespan(values[1])
		if err != nil {
			return nil
		} else if subtract {
			added = -added
		}
		if strings.Count(values[0].(string), "-") < 2 {
			from, err := types.Time.ConvertToTimespan(values[0])
			if err != nil {
				return nil
			}
			return strings.TrimSuffix(span((from + added).AsTimeDuration().Seconds()).String(), ".000000")
		}
		from, _, err := types.DatetimeMaxPrecision.Convert(ctx, values[0])
		if err != nil {
			return nil
		}
		return strings.TrimSuffix(from.(time.Time).Add(added.AsTimeDuration()).Format(time.DateTime+".000000"), ".000000")
	}
}

// utc is the time at which the statement began.
type utc struct {
	*expression.Literal
	call string
}

func (u utc) String() string                                                       { return u.call }
func (u utc) IsNonDeterministic() bool                                             { return true }
func (u utc) WithChildren(*sql.Context, ...sql.Expression) (sql.Expression, error) { return u, nil }

func utcNow(ctx *sql.Context, name string, arguments []sql.Expression) (sql.Expression, error) {
	digits := 0
	if len(arguments) > 0 {
		text := arguments[0].String()
		if digits = strings.Index("0123456", text); len(arguments) > 1 || len(text) != 1 || digits < 0 || name == "utc_date" {
			return nil, sql.ErrInvalidArgument.New(name)
		}
	}
	now := ctx.QueryTime().UTC().Truncate(time.Second / time.Duration(math.Pow10(digits)))
	value, midnight := expression.NewLiteral(now, types.MustCreateDatetimeType(sqltypes.Datetime, digits)), now.Truncate(24*time.Hour)
	switch name {
	case "utc_date":
		value = expression.NewLiteral(midnight, types.Date)
	case "utc_time":
		value = expression.NewLiteral(span(now.Sub(midnight).Seconds()), types.Time)
	}
	return utc{value, strings.ToUpper(name) + expression.Tuple(arguments).String()}, nil
}
