package term

import (
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// fit is how well an expression suits a type. The fit of several is the least of theirs.
type fit uint8

const (
	unfit fit = iota
	weak
	exact
)

// readableAs lists, for a native type, the others whose bytes it reads as its own.
var readableAs = map[*types.Type][]*types.Type{
	types.Text:      {types.ASCII},
	types.Varint:    {types.Int, types.Bigint, types.Timestamp},
	types.Bigint:    {types.Timestamp},
	types.Timestamp: {types.Bigint},
	types.Date:      {types.Int},
	types.Time:      {types.Bigint},
	types.UUID:      {types.TimeUUID},
}

func typeFit(from, to *types.Type) fit {
	switch {
	case from.Like(to):
		return exact
	case to == types.Blob, to.IsNative() && slices.Contains(readableAs[to], from):
		return weak
	case to.IsNative(), from.Kind != to.Kind, from.Name != to.Name, from.Size != to.Size, len(from.Elems) > len(to.Elems):
		return unfit
	}
	for i, e := range from.Elems {
		if typeFit(e, to.Elems[i]) == unfit {
			return unfit
		}
	}
	return weak
}

// constantTypes lists the types that each class of constant can spell.
var constantTypes = [...][]*types.Type{
	syntax.String: {types.Text, types.ASCII, types.Inet, types.Date, types.Time, types.Timestamp},
	syntax.Integer: {
		types.Int, types.Bigint, types.Counter, types.Date, types.Decimal, types.Double, types.Duration, types.Float,
		types.Smallint, types.Time, types.Timestamp, types.Tinyint, types.Varint,
	},
	syntax.Float:    {types.Double, types.Decimal, types.Float},
	syntax.Boolean:  {types.Boolean},
	syntax.Duration: {types.Duration},
	syntax.UUID:     {types.UUID, types.TimeUUID},
	syntax.Hex:      {types.Blob},
}

func constantFit(e *syntax.Constant, t *types.Type) fit {
	if t.Kind == types.KindTuple || slices.Contains(constantTypes[e.Kind], t) {
		return weak
	}
	return unfit
}

// maxDoubleText is more than any double needs, even written with no exponent.
const maxDoubleText = 400

// preferredType returns the type that a constant has where nothing else decides.
func preferredType(e *syntax.Constant) *types.Type {
	switch e.Kind {
	case syntax.String:
		if types.ASCII.Validate([]byte(e.Text)) == nil {
			return types.ASCII
		}
	case syntax.Integer:
		if n, err := strconv.ParseInt(e.Text, 10, 64); err != nil {
			return types.Varint
		} else if n != int64(int32(n)) {
			return types.Bigint
		}
	case syntax.Float:
		if len(e.Text) > maxDoubleText {
			return types.Decimal
		}
		written, err := types.Decimal.Parse(e.Text)
		if err != nil {
			break
		}
		f, _ := strconv.ParseFloat(e.Text, 64)
		if nearest, err := decimalOf(types.Double, types.DoubleValue(f)); err != nil || types.Decimal.Compare(written, nearest.value()) != 0 {
			return types.Decimal
		}
	}
	return constantTypes[e.Kind][0]
}

// fit reports how well e suits t. It fails only for what could suit no type, such as an unknown column.
func (c *compiler) fit(e syntax.Expr, t *types.Type) (fit, error) {
	switch e := e.(type) {
	case *syntax.Null, *syntax.Marker:
		return weak, nil
	case *syntax.Constant:
		f := constantFit(e, t)
		if f == weak && preferredType(e) == t {
			f = exact
		}
		return f, nil
	case *syntax.List, *syntax.Set, *syntax.Map, *syntax.Tuple, *syntax.UserValue:
		if inner := parenthesized(e, t); inner != nil {
			return c.fit(inner, t)
		}
		return c.literalFit(e, t)
	case *syntax.Call, *syntax.Binary, *syntax.Negate, *syntax.Cast:
		if c.selection != nil {
			break
		}
		// A call that cannot be resolved passes here, so that compiling it says why.
		if fn, _ := c.resolve(e, t); fn != nil && !fn.adapts {
			return typeFit(fn.returns, t), nil
		}
		return weak, nil
	}
	own, err := c.infer(e, false)
	if err != nil {
		return unfit, err
	}
	return typeFit(own, t), nil
}

func (c *compiler) literalFit(e syntax.Expr, t *types.Type) (fit, error) {
	parts, ok := partsOf(e, t)
	if !ok || t.Kind == types.KindVector && len(parts) != t.Size {
		return unfit, nil
	}
	result := exact
	if len(parts) == 0 || !t.IsCollection() {
		result = weak
	}
	for i, part := range parts {
		f, err := c.fit(part, t.PartType(i))
		if err != nil || f == unfit {
			return unfit, err
		}
		result = min(result, f)
	}
	return result, nil
}

// infer returns the type that e has by itself, or nil. If guess is set, constants have their preferred types.
func (c *compiler) infer(e syntax.Expr, guess bool) (*types.Type, error) {
	switch e := e.(type) {
	case *syntax.Constant:
		if guess {
			return preferredType(e), nil
		}
	case *syntax.Hint:
		return c.hintType(e)
	case *syntax.Call, *syntax.Binary, *syntax.Negate, *syntax.Cast:
		fn, refuse := c.resolve(e, nil)
		if fn == nil {
			return nil, refuse()
		}
		return fn.returns, nil
	case *syntax.Column, *syntax.Field, *syntax.Element, *syntax.Slice, *syntax.CellInfo:
		l := c.leaf(e)
		if l.err != nil {
			return nil, l.err
		}
		return l.term.Type(), nil
	case *syntax.List:
		return c.inferElement(e.Elems, guess, types.ListOf)
	case *syntax.Set:
		return c.inferElement(e.Elems, guess, types.SetOf)
	case *syntax.Map:
		return c.inferMap(e, guess)
	case *syntax.Tuple:
		return c.inferTuple(e, guess)
	}
	return nil, nil
}

// inferElement builds a type from that of the first element that has one.
func (c *compiler) inferElement(elems []syntax.Expr, guess bool, build func(*types.Type) *types.Type) (*types.Type, error) {
	for _, e := range elems {
		if t, err := c.infer(e, guess); err != nil {
			return nil, err
		} else if t != nil {
			return build(t), nil
		}
	}
	return nil, nil
}

func (c *compiler) inferMap(e *syntax.Map, guess bool) (*types.Type, error) {
	guess = guess && c.selection == nil
	if _, ambiguous := e.Keys[0].(*syntax.Column); ambiguous {
		return nil, nil // it may be a user type
	}
	key, err := c.inferElement(e.Keys, guess, (*types.Type).Freeze)
	if key == nil {
		return nil, err
	}
	return c.inferElement(e.Values, guess, func(value *types.Type) *types.Type { return types.MapOf(key, value) })
}

func (c *compiler) inferTuple(e *syntax.Tuple, guess bool) (*types.Type, error) {
	if len(e.Elems) == 1 {
		return nil, nil // it may be mere parentheses
	}
	fields := make([]*types.Type, len(e.Elems))
	for i, elem := range e.Elems {
		var err error
		if fields[i], err = c.infer(elem, guess); fields[i] == nil {
			return nil, err
		}
	}
	return types.TupleOf(fields...), nil
}
