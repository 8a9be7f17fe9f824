//go:build gms_pure_go

package amend

import (
	"fmt"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// commonType returns the type in which the values of two others are equal if MySQL finds them so. It is nil where
// the library's choice is right.
func commonType(a, b sql.Type) sql.Type {
	x, y := classOf(a), classOf(b)
	switch {
	case types.IsTime(a) && (types.IsTime(b) || y == text), types.IsTime(b) && x == text:
		return types.DatetimeMaxPrecision
	case x == other || y == other:
		return nil
	case x == y && (x == signed || x == unsigned):
		return a.Promote()
	case x.exact() && y.exact():
		return types.InternalDecimalType
	case x.numeric() || y.numeric():
		return types.Float64
	case IsAnyText(a) || IsAnyText(b):
		return longAnyText
	}
	return nil
}

// keyOf returns what equal values of a [commonType] share, as the key of a map. It is nil for NULL.
func keyOf(ctx *sql.Context, t sql.Type, v any) (any, error) {
	if v == nil {
		return nil, nil
	}
	if bytes, is := v.([]byte); is {
		v = string(bytes) // or it would be read as a hexadecimal number
	}
	v, _, err := types.ConvertOrTruncate(ctx, v, t)
	switch v := v.(type) {
	case *apd.Decimal:
		var reduced apd.Decimal
		if reduced.Reduce(v); reduced.IsZero() {
			return "0", err
		}
		return reduced.String(), err
	case time.Time:
		return v.UnixMicro(), err
	case float64:
		if v == 0 {
			return 0.0, err // and never the negative zero
		}
	}
	return v, err
}

// hashKey is one side of a hash join, as bytes that are equal wherever the two sides are.
type hashKey struct {
	parts  []sql.Expression
	common []sql.Type
}

func (k *hashKey) Resolved() bool             { return true }
func (k *hashKey) Children() []sql.Expression { return k.parts }
func (k *hashKey) String() string             { return expression.Tuple(k.parts).String() }
func (*hashKey) Type(*sql.Context) sql.Type   { return types.LongBlob }
func (*hashKey) IsNullable(*sql.Context) bool { return true }

func (k *hashKey) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &hashKey{children, k.common}, nil
}

func (k *hashKey) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	key := make([]byte, 0, 32)
	for i, part := range k.parts {
		v, err := part.Eval(ctx, row)
		if err == nil {
			v, err = keyOf(ctx, k.common[i], v)
		}
		if err != nil {
			return nil, err
		}
		key = append(fmt.Append(key, v), 0) // the join's condition tells apart whatever this confuses
	}
	return key, nil
}

// rekey returns nil if the library's keys are right.
func rekey(ctx *sql.Context, lookup *plan.HashLookup) sql.Node {
	partsOf := func(e sql.Expression) []sql.Expression {
		if tuple, is := e.(expression.Tuple); is {
			return tuple
		}
		return []sql.Expression{e}
	}
	left, right := partsOf(lookup.LeftProbeKey), partsOf(lookup.RightEntryKey)
	common, needed := make([]sql.Type, len(left)), false
	for i := range left {
		a, b := left[i].Type(ctx), right[i].Type(ctx)
		if common[i] = commonType(a, b); common[i] == nil && comparesAsBytes(a) && comparesAsBytes(b) {
			common[i] = longAnyText
		} else if common[i] == nil {
			return nil
		}
		needed = needed || !a.Equals(b) && (len(left) > 1 || classOf(a) != classOf(b)) || IsAnyText(a) || IsAnyText(b)
	}
	if !needed {
		return nil
	}
	return plan.NewHashLookup(ctx, lookup.Child, &hashKey{right, common}, &hashKey{left, common}, lookup.JoinType)
}

func comparesAsBytes(t sql.Type) bool {
	text, is := t.(sql.StringType)
	return is && (text.Collation() == sql.Collation_utf8mb4_0900_bin || text.Collation() == sql.Collation_binary)
}
