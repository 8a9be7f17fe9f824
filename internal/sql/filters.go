//go:build gms_pure_go

package sql

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/steledb/stele/internal/sql/amend"
	"github.com/steledb/stele/internal/sql/source"
)

// exactFloats is the size below which a float64 holds every integer.
const exactFloats = 1 << 53

// findFilters puts in the request each condition that has an exact equivalent there.
func (a *access) findFilters(ctx *gms.Context) {
	for i, condition := range a.conditions {
		if a.findSearch(ctx, condition); !a.statement.pushdown {
			continue
		}
		for _, filter := range a.filtersOf(ctx, condition) {
			if filter.Op == source.In {
				slices.SortFunc(filter.Values, compareStored)
				filter.Values = slices.CompactFunc(filter.Values, func(a, b source.Value) bool { return compareStored(a, b) == 0 })
				a.empty = a.empty || len(filter.Values) == 0
			}
			a.request.Filters, a.tests = append(a.request.Filters, filter), append(a.tests, i)
		}
	}
}

// filtersOf returns filters that are together true just when a condition is, or nil. An In may have no values.
func (a *access) filtersOf(ctx *gms.Context, condition gms.Expression) []source.Filter {
	test := func(e gms.Expression, op source.Op) []source.Filter {
		if place := a.columnOf(e); place >= 0 {
			return []source.Filter{{Column: place, Op: op}}
		}
		return nil
	}
	either := func(c expression.BinaryExpression, op, mirrored source.Op) []source.Filter {
		if filters := a.compare(ctx, c.Left(), op, c.Right()); filters != nil {
			return filters
		}
		return a.compare(ctx, c.Right(), mirrored, c.Left())
	}
	switch c := condition.(type) {
	case *expression.Equals:
		return either(c, source.In, source.In)
	case *expression.LessThan:
		return either(c, source.Less, source.Greater)
	case *expression.LessThanOrEqual:
		return either(c, source.LessOrEqual, source.GreaterOrEqual)
	case *expression.GreaterThan:
		return either(c, source.Greater, source.Less)
	case *expression.GreaterThanOrEqual:
		return either(c, source.GreaterOrEqual, source.LessOrEqual)
	case *expression.InTuple, *expression.HashInTuple:
		if list, ok := c.Children()[1].(expression.Tuple); ok {
			return a.compare(ctx, c.Children()[0], source.In, list...)
		}
	case *expression.Between:
		low, high := a.compare(ctx, c.Val, source.GreaterOrEqual, c.Lower), a.compare(ctx, c.Val, source.LessOrEqual, c.Upper)
		if low != nil && high != nil {
			return append(low, high...)
		}
	case *expression.IsNull:
		return test(c.Child, source.IsNull)
	case *expression.Not:
		if null, ok := c.Child.(*expression.IsNull); ok {
			return test(null.Child, source.NotNull)
		}
	case *expression.GetField:
		if place := a.columnOf(c); place >= 0 && a.table.columns[place].Kind == source.Bool {
			return []source.Filter{{Column: place, Op: source.In, Values: []source.Value{true}}}
		}
	case *expression.Or:
		left, right := a.filtersOf(ctx, c.LeftChild), a.filtersOf(ctx, c.RightChild)
		if len(left) == 1 && len(right) == 1 && left[0].Op == source.In && right[0].Op == source.In && left[0].Column == right[0].Column {
			left[0].Values = append(left[0].Values, right[0].Values...)
			return left
		}
	}
	return a.like(ctx, condition)
}

// constant evaluates an expression that is the same for all the table's rows.
func (a *access) constant(ctx *gms.Context, e gms.Expression) (value any, ok bool) {
	if l, ok := e.(*expression.Literal); ok {
		return l.Value(), true
	}
	ok = pure(ctx, e)
	gms.Inspect(ctx, e, func(_ *gms.Context, e gms.Expression) bool {
		if field, is := e.(*expression.GetField); is && (a.byName || field.Index() >= len(a.prefix)) {
			ok = false
		}
		return ok
	})
	if !ok {
		return nil, false
	}
	value, err := e.Eval(ctx, a.prefix)
	return value, err == nil // the scan will meet the error again
}

// comparable returns the column that an expression is, if the source can compare it with another expression.
func (a *access) comparable(ctx *gms.Context, e, other gms.Expression) (*column, int) {
	place := a.columnOf(e)
	if place < 0 || !a.table.columns[place].comparesAsStored() {
		return nil, -1
	}
	c := &a.table.columns[place]
	if c.Kind == source.Text {
		if collation, _ := expression.NewEquals(e, other).CollationCoercibility(ctx); !bytewise(collation) {
			return nil, -1
		}
	}
	return c, place
}

func (a *access) compare(ctx *gms.Context, e gms.Expression, op source.Op, others ...gms.Expression) []source.Filter {
	filter := source.Filter{Op: op}
	for _, other := range others {
		var c *column
		if c, filter.Column = a.comparable(ctx, e, other); c == nil {
			return nil
		}
		value, ok := a.constant(ctx, other)
		if !ok {
			return nil
		}
		if value == nil {
			filter.Op = source.In // nothing compares with NULL
			continue
		}
		stored, fit := c.fit(ctx, other.Type(ctx), value)
		switch {
		case fit == exactFit:
			filter.Values = append(filter.Values, stored)
		case fit == unknownFit || op != source.In:
			return nil
		}
	}
	return []source.Filter{filter}
}

func (a *access) like(ctx *gms.Context, condition gms.Expression) []source.Filter {
	left, right, isLike := amend.Like(condition)
	if !isLike {
		return nil
	}
	c, place := a.comparable(ctx, left, right)
	if c == nil || c.Kind != source.Text {
		return nil
	}
	value, _ := a.constant(ctx, right)
	if pattern, ok := value.(string); ok && utf8.ValidString(pattern) && !strings.HasSuffix(pattern, `\`) {
		return []source.Filter{{Column: place, Op: source.Like, Values: []source.Value{pattern}}}
	}
	return nil
}

// fit is how a value relates to those that a column can hold.
type fit uint8

const (
	// unknownFit leaves the comparison to SQL's rules.
	unknownFit fit = iota
	// exactFit is a value of the column's kind that compares with its values just as the original does.
	exactFit
	// noFit is a value that equals none of the column's.
	noFit
)

func fitIf(value source.Value, exact bool, otherwise fit) (source.Value, fit) {
	if exact {
		return value, exactFit
	}
	return nil, otherwise
}

// hasOwnRules reports whether the values of a type compare otherwise than as the numbers or text that they are held as.
func hasOwnRules(typ gms.Type) bool {
	return types.IsEnum(typ) || types.IsSet(typ) || types.IsJSON(typ) || types.IsBit(typ) || types.IsYear(typ)
}

func (c *column) fit(ctx *gms.Context, typ gms.Type, value any) (source.Value, fit) {
	if hasOwnRules(typ) {
		return nil, unknownFit
	}
	text, isText := value.(string)
	isText = isText && types.IsText(typ)
	switch c.Kind {
	case source.Text:
		if b, ok := value.([]byte); ok {
			text, isText = string(b), true
		}
		if isText && !c.AnyBytes && !utf8.ValidString(text) {
			return nil, noFit
		}
		return fitIf(text, isText, unknownFit)
	case source.Bytes:
		if b, ok := value.([]byte); ok {
			return b, exactFit
		}
		return fitIf([]byte(text), isText, unknownFit)
	case source.Bool, source.Int, source.Uint:
		return c.fitInteger(typ, value)
	case source.Float:
		f, ok := value.(float64)
		if n, whole := wholeNumber(value); whole {
			f, ok = float64(n), n > -exactFloats && n < exactFloats
		} else if d, decimal := value.(*apd.Decimal); decimal && d.NumDigits() <= 15 {
			f, _ = d.Float64()
			ok = true
		}
		return fitIf(f, ok && types.IsNumber(typ) && !math.IsNaN(f) && (c.Bits != 32 || float64(float32(f)) == f && math.Abs(f) < 1<<24), unknownFit)
	case source.Decimal:
		if n, whole := wholeNumber(value); whole {
			return apd.New(n, 0), exactFit
		}
		d, ok := value.(*apd.Decimal)
		return fitIf(d, ok && d.Form == apd.Finite && -d.Exponent <= int32(c.typ.(gms.DecimalType).Scale()), unknownFit)
	case source.Date, source.DateTime:
		return c.fitTime(ctx, value, isText)
	case source.Time:
		span, ok := value.(types.Timespan)
		return fitIf(span.AsTimeDuration(), ok && c.Digits == types.MaxDatetimePrecision, unknownFit)
	}
	return nil, unknownFit
}

func (c *column) fitInteger(typ gms.Type, value any) (source.Value, fit) {
	n, whole := wholeNumber(value)
	if !whole {
		var f float64
		switch v := value.(type) {
		case uint64:
			return fitIf(v, c.Kind == source.Uint && c.Bits%64 == 0, unknownFit)
		case float64:
			f = v
		case *apd.Decimal:
			var err error
			if n, err = v.Int64(); err != nil {
				return nil, unknownFit
			}
			f = float64(n)
		case string:
			var err error
			if n, err = strconv.ParseInt(v, 10, 64); err != nil || !types.IsText(typ) {
				return nil, unknownFit
			}
			f = float64(n)
		default:
			return nil, unknownFit
		}
		if !(math.Abs(f) < exactFloats) {
			return nil, unknownFit
		}
		if n = int64(f); float64(n) != f {
			return nil, noFit
		}
	}
	spare := 64 - cmp.Or(c.Bits, 64)
	switch c.Kind {
	case source.Bool:
		return fitIf(n == 1, n == 0 || n == 1, noFit)
	case source.Uint:
		return fitIf(uint64(n), n >= 0 && uint64(n)<<spare>>spare == uint64(n), noFit)
	}
	return fitIf(n, n<<spare>>spare == n, noFit)
}

func (c *column) fitTime(ctx *gms.Context, value any, isText bool) (source.Value, fit) {
	if isText {
		var err error
		if value, _, err = types.DatetimeMaxPrecision.Convert(ctx, value); err != nil {
			return nil, unknownFit
		}
	}
	t, ok := value.(time.Time)
	if !ok || t.Location() != time.UTC || t.Year() < 1 {
		return nil, unknownFit
	}
	step := day
	if c.Kind == source.DateTime {
		step = time.Second / time.Duration(math.Pow10(c.Digits))
	}
	return fitIf(t, t.Truncate(step).Equal(t), unknownFit)
}
