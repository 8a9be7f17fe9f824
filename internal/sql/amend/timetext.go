//go:build gms_pure_go

package amend

import (
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// timeText is a date or a time as a result would show it. The library gives every date a time of day when it needs text.
type timeText struct{ wrapper }

func (*timeText) Type(*sql.Context) sql.Type { return types.LongText }

func (*timeText) CollationCoercibility(*sql.Context) (sql.CollationID, byte) {
	const ofNumbers = 5
	return sql.Collation_Default, ofNumbers
}

func (*timeText) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &timeText{wrapper{children[0]}}, nil
}

func (t *timeText) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	value, err := t.child.Eval(ctx, row)
	switch v := value.(type) {
	case types.Timespan:
		return strings.TrimSuffix(v.String(), ".000000"), err
	case time.Time:
		typ, dated := t.child.Type(ctx).(sql.DatetimeType)
		if dated && types.IsDateType(typ) {
			return v.Format(time.DateOnly), err
		} else if dated {
			return v.Format(time.DateTime + ".000000"[:typ.Precision()+min(typ.Precision(), 1)]), err
		}
	}
	return value, err
}

var (
	// takeText are the functions whose arguments, if times, are read as text.
	takeText = strings.Fields(`char_length character_length concat concat_ws crc32 group_concat hex instr left length locate lower lpad md5
		quote regexp_instr regexp_like regexp_replace regexp_substr repeat replace reverse right rpad sha1 sha2 substring substring_index
		to_base64 trim upper`)
	// choosers give one of their arguments.
	choosers = strings.Fields(`coalesce if ifnull`)
)

// timesAsText returns nil unless an expression reads a time as text.
func timesAsText(ctx *sql.Context, e sql.Expression) sql.Expression {
	children := e.Children()
	from, to, isTime := 0, len(children), func(t sql.Type) bool { return types.IsTime(t) || types.IsTimespan(t) }
	switch e := e.(type) {
	case *expression.Like:
	case *expression.Convert:
		if classOf(e.Type(ctx)) != text {
			return nil
		}
	case sql.FunctionExpression:
		switch name := strings.ToLower(e.FunctionName()); {
		case name == "json_array" || name == "json_object" || name == "json_set" || name == "json_insert" || name == "json_replace":
			isTime = types.IsDateType // the others have six digits there
		case name == "group_concat":
			from = to - 1 // the rest are its order
		case slices.Contains(choosers, name) && classOf(e.Type(ctx)) == text:
			if name == "if" {
				from = 1
			}
		case !slices.Contains(takeText, name):
			return nil
		}
	default:
		return nil
	}
	var changed []sql.Expression
	for i := from; i < to; i++ {
		if children[i] != nil && isTime(children[i].Type(ctx)) {
			if changed == nil {
				changed = slices.Clone(children)
			}
			changed[i] = &timeText{wrapper{children[i]}}
		}
	}
	if changed == nil {
		return nil
	}
	return withChildren(ctx, e, changed...)
}
