//go:build gms_pure_go

package amend

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
)

// class is the types that compare alike.
type class uint8

const (
	other class = iota
	signed
	unsigned
	decimal
	double
	text
	binary
)

func classOf(t sql.Type) class {
	switch {
	case types.IsText(t) && types.IsBinaryType(t):
		return binary
	case types.IsText(t):
		return text
	case types.IsUnsigned(t):
		return unsigned
	case types.IsInteger(t):
		return signed
	case types.IsDecimal(t):
		return decimal
	case types.IsFloat(t):
		return double
	}
	return other
}

func (c class) exact() bool { return signed <= c && c <= decimal }

func (c class) numeric() bool { return signed <= c && c <= double }

// cast converts a literal at once, so that it stays one.
func cast(ctx *sql.Context, e sql.Expression, to class) sql.Expression {
	converted := expression.NewConvert(e, expression.ConvertToDouble)
	if to == decimal {
		const wholeDigits = 20
		converted = expression.NewConvertWithLengthAndScale(e, expression.ConvertToDecimal, wholeDigits, 0)
	}
	if _, is := e.(*expression.Literal); is {
		if v, err := converted.Eval(ctx, nil); err == nil {
			return expression.NewLiteral(v, converted.Type(ctx))
		}
	}
	return converted
}

// refit gives an integer literal the sign of the integers that it is compared with, if it can have that.
func refit(ctx *sql.Context, e sql.Expression, to class) sql.Expression {
	if literal, is := e.(*expression.Literal); is {
		t := map[class]sql.Type{signed: types.Int64, unsigned: types.Uint64}[to]
		if v, inRange, err := t.Convert(ctx, literal.Value()); err == nil && inRange == sql.InRange {
			return expression.NewLiteral(v, t)
		}
	}
	return e
}

// align converts what the library would otherwise compare in another way than MySQL, which compares integers and
// decimals exactly, and any other number with a number or a string as a double.
func align(ctx *sql.Context, a, b sql.Expression) (sql.Expression, sql.Expression) {
	x, y := classOf(a.Type(ctx)), classOf(b.Type(ctx))
	if x > y {
		b, a = align(ctx, b, a)
		return a, b
	}
	_, literal := b.(*expression.Literal)
	switch {
	case x == signed && y == unsigned:
		if b = refit(ctx, b, signed); classOf(b.Type(ctx)) == unsigned {
			if a = refit(ctx, a, unsigned); classOf(a.Type(ctx)) == signed {
				b = cast(ctx, b, decimal)
			}
		}
	case x.numeric() && (y == text || y == binary && !literal): // a literal such as 0x10 is a number there
		return align(ctx, a, cast(ctx, b, double))
	case x == decimal && y == decimal: // the right side would be rounded to the scale of the left
		if a.Type(ctx).(sql.DecimalType).Scale() < b.Type(ctx).(sql.DecimalType).Scale() {
			a = &retyped{wrapper{a}, types.InternalDecimalType}
		}
	case x == decimal && y == double:
		a = cast(ctx, a, double)
	}
	return a, b
}

// alignList splits a list by the classes of its values. The library would convert them all as it does the first.
func alignList(ctx *sql.Context, in *expression.InTuple) sql.Expression {
	list, is := in.Right().(expression.Tuple)
	if is && types.IsTimespan(in.Left().Type(ctx)) {
		return anyEqual(ctx, in.Left(), list)
	} else if !is || classOf(in.Left().Type(ctx)) == other {
		return in
	}
	if classOf(in.Left().Type(ctx)) == text && collated(ctx, in.Left()) {
		return anyEqual(ctx, in.Left(), list)
	}
	type group struct {
		classes [2]class
		bare    bool
		left    sql.Expression
		values  expression.Tuple
	}
	var groups []group
	var nulls expression.Tuple
	for _, value := range list {
		if value.Type(ctx) == types.Null {
			nulls = append(nulls, value)
			continue
		}
		left, value := align(ctx, in.Left(), value)
		classes := [2]class{classOf(left.Type(ctx)), classOf(value.Type(ctx))}
		at := slices.IndexFunc(groups, func(g group) bool { return g.classes == classes && g.bare == (left == in.Left()) })
		if at < 0 {
			at, groups = len(groups), append(groups, group{classes: classes, bare: left == in.Left(), left: left})
		}
		groups[at].values = append(groups[at].values, value)
	}
	if len(groups) == 0 {
		return in
	}
	either := expression.NewInTuple(groups[0].left, append(groups[0].values, nulls...))
	alternatives := []sql.Expression{either}
	for _, g := range groups[1:] {
		alternatives = append(alternatives, expression.NewInTuple(g.left, g.values))
	}
	return expression.JoinOr(alternatives...)
}

// collated reports whether texts of other bytes may be equal to an expression's.
func collated(ctx *sql.Context, e sql.Expression) bool {
	collation, _ := sql.GetCoercibility(ctx, e)
	return strings.HasSuffix(collation.Name(), "_ci") || strings.HasSuffix(collation.Name(), "_cs")
}

// anyEqual compares with each value in turn, in a shallow tree. The library's IN knows no collation, and no TIME in text.
func anyEqual(ctx *sql.Context, left sql.Expression, list expression.Tuple) sql.Expression {
	if len(list) > 1 {
		return expression.NewOr(anyEqual(ctx, left, list[:len(list)/2]), anyEqual(ctx, left, list[len(list)/2:]))
	}
	equals := expression.NewEquals(left, list[0])
	return orElse(alignComparison(ctx, equals), equals)
}

// alignBytes has both sides compare as bytes if either may not be UTF-8.
func alignBytes(ctx *sql.Context, a, b sql.Expression) (x, y sql.Expression, changed bool) {
	if IsAnyText(b.Type(ctx)) && !IsAnyText(a.Type(ctx)) {
		b, a, changed = alignBytes(ctx, b, a)
		return a, b, changed
	}
	if !IsAnyText(a.Type(ctx)) || IsAnyText(b.Type(ctx)) || classOf(b.Type(ctx)) < text {
		return a, b, false
	}
	if _, collated := b.(*expression.CollatedExpression); collated {
		return a, b, false
	}
	return a, asAnyText(b), true
}

// operands returns the sides of a comparison of two values.
func operands(e sql.Expression) (a, b sql.Expression, is bool) {
	switch e.(type) {
	case *expression.Equals, *expression.NullSafeEquals, *expression.LessThan, *expression.LessThanOrEqual,
		*expression.GreaterThan, *expression.GreaterThanOrEqual:
		return e.Children()[0], e.Children()[1], true
	}
	return nil, nil, false
}

func alignComparison(ctx *sql.Context, e sql.Expression) sql.Expression {
	a, b, is := operands(e)
	if !is || classOf(a.Type(ctx)) == other || classOf(b.Type(ctx)) == other {
		return nil
	} else if x, y := align(ctx, a, b); x != a || y != b {
		return withChildren(ctx, e, x, y)
	}
	return nil
}

// splitBetween makes two comparisons of one whose sides need aligning. If any side is a number, MySQL takes all for numbers.
func splitBetween(ctx *sql.Context, e *expression.Between) sql.Expression {
	sides, same := []sql.Expression{e.Val, e.Lower, e.Upper}, true
	numbers := slices.ContainsFunc(sides, func(side sql.Expression) bool { return classOf(side.Type(ctx)).numeric() })
	for i, side := range sides {
		if classOf(side.Type(ctx)) == text && numbers {
			sides[i], same = cast(ctx, side, double), false
		}
	}
	low, high := expression.NewGreaterThanOrEqual(sides[0], sides[1]), expression.NewLessThanOrEqual(sides[0], sides[2])
	alignedLow, alignedHigh := alignComparison(ctx, low), alignComparison(ctx, high)
	if same && alignedLow == nil && alignedHigh == nil && !IsAnyText(e.Val.Type(ctx)) {
		return nil
	}
	return expression.NewAnd(orElse(alignedLow, low), orElse(alignedHigh, high))
}

// hashBytes has a list hashed as bytes, and not as characters. The left side is changed only for as long as that takes,
// so that a column stays bare.
func hashBytes(ctx *sql.Context, in *expression.HashInTuple) sql.Expression {
	list := in.Right().(expression.Tuple)
	if classOf(list[0].Type(ctx)) < text {
		return nil
	}
	hashed, err := expression.NewHashInTuple(ctx, expression.NewLiteral(nil, types.LongBlob), list)
	if err != nil {
		return nil
	}
	return withChildren(ctx, hashed, in.Left(), list)
}
