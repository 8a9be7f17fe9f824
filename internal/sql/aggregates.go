//go:build gms_pure_go

package sql

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/cockroachdb/apd/v3"
	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// averageDigits is how many more decimals an average has than what it is an average of.
const averageDigits = 4

// exactSum is a SUM or an AVG of integers or decimals. As in MySQL it is a decimal, where go-mysql-server's is a float.
type exactSum struct {
	gms.Aggregation
	typ gms.Type
}

func newSum(ctx *gms.Context, inexact gms.Aggregation) gms.Expression {
	scale, of := uint8(0), inexact.Children()[0].Type(ctx)
	if decimal, ok := of.(gms.DecimalType); ok {
		scale = decimal.Scale()
	} else if !types.IsInteger(of) && of != types.Boolean {
		return inexact
	}
	if _, average := inexact.(*aggregation.Avg); average {
		scale = min(scale+averageDigits, types.DecimalTypeMaxScale)
	}
	return &exactSum{inexact, types.MustCreateDecimalType(types.DecimalTypeMaxPrecision, scale)}
}

func (s *exactSum) Type(*gms.Context) gms.Type   { return s.typ }
func (s *exactSum) IsNullable(*gms.Context) bool { return true }

func (s *exactSum) WithId(id gms.ColumnId) gms.IdExpression {
	return &exactSum{s.Aggregation.WithId(id).(gms.Aggregation), s.typ}
}

func (s *exactSum) WithChildren(ctx *gms.Context, children ...gms.Expression) (gms.Expression, error) {
	inner, err := s.Aggregation.WithChildren(ctx, children...)
	if err != nil {
		return nil, err
	}
	return &exactSum{inner.(gms.Aggregation), s.typ}, nil
}

type foldKind uint8

const (
	foldFirst foldKind = iota
	foldAny
	foldCount
	foldSum
	foldAverage
	foldMin
	foldMax
	// foldOther is left to go-mysql-server. Its state cannot be merged, so it neither spills nor is folded by part.
	foldOther
)

// fold is one of the values that a GROUP BY makes for each group.
type fold struct {
	kind foldKind
	of   gms.Expression
	// first and last bound its arguments among the grouping's expressions.
	first, last int
	typ         gms.Type
	exact       bool
	// distinct, if set, makes the key by which it tells the values that it has seen.
	distinct *keyMaker
}

// partial is the state of a fold over some of a group's rows.
type partial struct {
	count int64
	whole int64
	real  float64
	// value is the one chosen so far, or the part of an exact sum that whole cannot hold, or go-mysql-server's state.
	value any
}

func newFold(ctx *gms.Context, e gms.Expression) (f fold, arguments []gms.Expression) {
	f = fold{kind: foldOther, of: e, typ: e.Type(ctx)}
	if sum, ok := e.(*exactSum); ok {
		e, f.exact = sum.Aggregation, true
	}
	arguments, distinct := e.Children(), false
	switch e.(type) {
	case *aggregation.CountDistinct:
		f.kind, distinct = foldCount, true
	case *aggregation.Count:
		f.kind = foldCount
	case *aggregation.Sum:
		f.kind = foldSum
	case *aggregation.Avg:
		f.kind = foldAverage
	case *aggregation.Min:
		f.kind = foldMin
	case *aggregation.Max:
		f.kind = foldMax
	case *aggregation.AnyValue:
		f.kind = foldAny
	case gms.Aggregation:
		return f, nil
	default:
		f.kind = foldFirst
		return f, []gms.Expression{e}
	}
	switch argument := arguments[0].(type) {
	case *expression.Star:
		if distinct {
			f.kind = foldOther
			return f, nil
		}
		arguments = []gms.Expression{literal(int64(1))}
	case *expression.DistinctExpression:
		arguments, distinct = []gms.Expression{argument.Child}, true
	}
	if distinct {
		keys := newKeyMaker(ctx, arguments)
		f.distinct = &keys
	}
	return f, arguments
}

// add folds in a value that is not NULL.
func (f *fold) add(ctx *gms.Context, p *partial, value any) error {
	switch f.kind {
	case foldSum, foldAverage:
		if err := f.addNumber(ctx, p, value); err != nil {
			return err
		}
	case foldAny:
		if p.count == 0 {
			p.value = value
		}
	case foldMin, foldMax:
		if p.count > 0 {
			order, err := f.compare(ctx, value, p.value)
			if err != nil || order == 0 || (order < 0) != (f.kind == foldMin) {
				return err
			}
		}
		p.value = value
	}
	p.count++
	return nil
}

func (f *fold) compare(ctx *gms.Context, a, b any) (int, error) {
	if _, ok := a.(int64); ok && f.typ == types.Int64 {
		return compareStored(a, b), nil
	}
	if types.IsEnum(f.typ) || types.IsSet(f.typ) { // unlike ORDER BY, MIN and MAX go by the members' names
		x, err := appendText(ctx, nil, f.typ, a)
		y, failure := appendText(ctx, nil, f.typ, b)
		return bytes.Compare(x, y), cmp.Or(err, failure)
	}
	return f.typ.Compare(ctx, a, b)
}

func (f *fold) addNumber(ctx *gms.Context, p *partial, value any) (err error) {
	n, whole := wholeNumber(value)
	if sum := p.whole + n; whole && f.exact && (sum > p.whole) == (n > 0) {
		p.whole = sum
		return nil
	}
	if f.exact {
		return p.addDecimal(ctx, value)
	}
	real, ok := value.(float64)
	if !ok {
		value, _, _ = types.Float64.Convert(ctx, value) // what is not a number counts as its first digits, or 0
		real, _ = value.(float64)
	}
	p.real += real
	return nil
}

func (p *partial) addDecimal(ctx *gms.Context, value any) (err error) {
	if _, ok := value.(*apd.Decimal); !ok {
		if value, _, err = types.InternalDecimalType.Convert(ctx, value); err != nil {
			return err
		}
	}
	if p.value == nil {
		p.value = new(apd.Decimal)
	}
	sum := p.value.(*apd.Decimal)
	_, err = apd.BaseContext.Add(sum, sum, value.(*apd.Decimal))
	return err
}

// merge folds in the state of later rows.
func (f *fold) merge(ctx *gms.Context, p *partial, later partial) (err error) {
	switch {
	case later.count == 0:
		return nil
	case p.count == 0:
		*p = later
		return nil
	case f.kind == foldMin || f.kind == foldMax:
		return f.add(ctx, p, later.value)
	case f.exact:
		if err = f.addNumber(ctx, p, later.whole); err == nil && later.value != nil {
			err = p.addDecimal(ctx, later.value)
		}
	}
	p.count, p.real = p.count+later.count, p.real+later.real
	return err
}

func (f *fold) result(ctx *gms.Context, p *partial) (any, error) {
	switch {
	case f.kind == foldOther:
		value, err := p.value.(gms.AggregationBuffer).Eval(ctx)
		_, concatenates := f.of.(*aggregation.GroupConcat)
		if text, ok := value.(string); ok && concatenates && int64(len(text)) == ctx.Session.(*state).number("group_concat_max_len") {
			ctx.Warn(codeCut, "A result of GROUP_CONCAT() reached group_concat_max_len, and is cut there")
			if !types.IsBinaryType(f.of.Type(ctx)) {
				value = strings.ToValidUTF8(text, "") // the cut may fall within a character
			}
		}
		return value, err
	case f.kind == foldCount:
		return p.count, nil
	case f.kind != foldSum && f.kind != foldAverage || p.count == 0:
		return p.value, nil
	case !f.exact && f.kind == foldSum:
		return p.real, nil
	case !f.exact:
		return p.real / float64(p.count), nil
	}
	if err := p.addDecimal(ctx, apd.New(p.whole, 0)); err != nil || f.kind == foldSum {
		return p.value, err
	}
	sum := p.value.(*apd.Decimal)
	if sum.Form != apd.Finite {
		return sum, nil
	}
	decimals := min(max(-sum.Exponent, 0)+averageDigits, types.DecimalTypeMaxScale)
	arithmetic := apd.BaseContext.WithPrecision(uint32(sum.NumDigits()+int64(max(sum.Exponent, 0))) + 2*types.DecimalTypeMaxScale)
	arithmetic.Rounding = apd.RoundHalfUp
	if _, err := arithmetic.Quo(sum, sum, apd.New(p.count, 0)); err != nil {
		return nil, err
	}
	_, err := arithmetic.Quantize(sum, sum, -decimals)
	sum.Negative = sum.Negative && !sum.IsZero()
	return sum, err
}
