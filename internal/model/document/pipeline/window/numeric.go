package window

import (
	"math"

	"github.com/steledb/stele/internal/model/document/accum"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/number"
)

func add(a, b bson.Value) bson.Value      { v, _ := number.Add(a, b); return v }
func subtract(a, b bson.Value) bson.Value { v, _ := number.Subtract(a, b); return v }
func multiply(a, b bson.Value) bson.Value { v, _ := number.Multiply(a, b); return v }

// tally is a sum that numbers can be taken out of again. Those that are not finite are only
// counted, since no subtraction would undo them.
type tally struct {
	sum                            number.Sum
	count, doubles, decimals       int
	nans, infinities, negativeInfs int
}

// change adds v if by is 1, and takes it out if by is -1.
func (t *tally) change(v bson.Value, by int) {
	t.count += by
	switch v.Type {
	case bson.TypeDouble:
		t.doubles += by
	case bson.TypeDecimal:
		t.decimals += by
	}
	switch {
	case v.IsNaN():
		t.nans += by
	case number.IsInf(v) && v.AsDouble() > 0:
		t.infinities += by
	case number.IsInf(v):
		t.negativeInfs += by
	case t.count == 0:
		t.sum = number.Sum{}
	case by > 0:
		t.sum.Add(v)
	case number.IsInteger(v):
		t.sum.Add(number.Integer(v.Type, ^v.Int())) // the least long has no negation
		t.sum.Add(bson.Int32(1))
	default:
		t.sum.Add(multiply(v, bson.Int32(-1)))
	}
}

// value returns the sum, in the widest type that is still in it.
func (t *tally) value() bson.Value {
	v := t.sum.Value()
	switch {
	case t.nans > 0 || t.infinities > 0 && t.negativeInfs > 0:
		v = bson.Double(math.NaN())
	case t.infinities+t.negativeInfs > 0:
		v = bson.Double(math.Inf(t.infinities - t.negativeInfs))
	}
	switch {
	case t.decimals > 0:
		return number.AsDecimal(v)
	case t.doubles > 0 || !number.IsInteger(v) && math.Abs(v.AsDouble()) >= 1<<63:
		return bson.Double(v.AsDouble())
	case v.Type == bson.TypeDouble:
		return bson.Int(int64(math.Round(v.Double())))
	}
	return bson.Int(v.AsInt())
}

func (t *tally) mean() bson.Value {
	if t.count == 0 {
		return bson.Null
	}
	return number.Divide(t.value(), bson.Int(t.count))
}

// total is $sum, $count or $avg.
type total struct {
	reduction
	tally
}

func newTotal(r reduction) slider { return &total{reduction: r} }

func (t *total) enter(row int) error {
	if t.inputs[row].IsNumber() {
		t.change(t.inputs[row], 1)
	}
	return nil
}

func (t *total) leave(row int) {
	if t.inputs[row].IsNumber() {
		t.change(t.inputs[row], -1)
	}
}

func (t *total) result(frame) (bson.Value, error) {
	v := t.value()
	switch {
	case t.Name == "$avg":
		return t.mean(), nil
	case t.grows && number.IsInteger(v):
		return t.sum.Value(), nil // a long stays a long, as in $group
	}
	return v, nil
}

// deviation is $stdDevPop or $stdDevSamp, by the updating formula of Youngs and Cramer.
type deviation struct {
	reduction
	sum, squares     number.Sum
	count, notFinite int
}

func newDeviation(r reduction) slider {
	if a, err := r.New(bson.Empty); r.grows && err == nil {
		return &growing{a, r.inputs}
	}
	return &deviation{reduction: r}
}

// growing is an accumulator of $group over a window that no row leaves.
type growing struct {
	accum.Accumulator
	inputs []bson.Value
}

func (g *growing) enter(row int) error              { return g.Add(g.inputs[row]) }
func (g *growing) leave(int)                        {}
func (g *growing) result(frame) (bson.Value, error) { return g.Result() }

func (d *deviation) enter(row int) error {
	d.change(d.inputs[row], 1)
	return nil
}

func (d *deviation) leave(row int) { d.change(d.inputs[row], -1) }

func (d *deviation) change(v bson.Value, by int) {
	if !v.IsNumber() {
		return
	}
	if !number.IsFinite(v) {
		d.notFinite += by
		return
	}
	x, before, sign := v.AsDouble(), float64(d.count), float64(by)
	if d.count += by; d.count == 0 {
		d.sum, d.squares = number.Sum{}, number.Sum{}
		return
	}
	if before > 0 {
		gap := before*x - d.sum.Value().AsDouble()
		d.squares.Add(bson.Double(gap * gap * sign / (float64(d.count) * before)))
	}
	if d.sum.Add(bson.Double(x * sign)); d.count == 1 {
		d.squares = number.Sum{}
	}
}

func (d *deviation) result(frame) (bson.Value, error) {
	n := d.count
	if d.Name == "$stdDevSamp" {
		n--
	}
	if n <= 0 || d.notFinite > 0 {
		return bson.Null, nil
	}
	if d.count == 1 {
		return bson.Int32(0), nil
	}
	return bson.Double(math.Sqrt(max(0, d.squares.Value().AsDouble()) / float64(n))), nil
}

// covariance keeps the means of two series and the sum of the products of their deviations.
type covariance struct {
	inputs         []bson.Value
	sample         bool
	x, y, products tally
}

func compileCovariance(f *Function, arg bson.Value) error {
	f.slide(func(rows *columns) slider {
		return &covariance{inputs: rows.inputs, sample: f.name == "$covarianceSamp"}
	})
	return f.setInput(arg)
}

func (c *covariance) pair(row int) (x, y bson.Value, ok bool) {
	if c.inputs[row].Type != bson.TypeArray {
		return x, y, false
	}
	fields := c.inputs[row].Doc().Fields()
	_, x = fields.Next()
	_, y = fields.Next()
	_, extra := fields.Next()
	return x, y, x.IsNumber() && y.IsNumber() && extra.IsMissing()
}

func (c *covariance) enter(row int) error {
	if x, y, ok := c.pair(row); ok {
		c.change(x, y, 1)
	}
	return nil
}

func (c *covariance) leave(row int) {
	if x, y, ok := c.pair(row); ok {
		c.change(x, y, -1)
	}
}

func (c *covariance) change(x, y bson.Value, by int) {
	if !number.IsFinite(x) || !number.IsFinite(y) {
		for _, v := range []bson.Value{x, y} {
			if !number.IsFinite(v) {
				c.products.change(v, by)
			}
		}
		return
	}
	// The product takes one mean with the pair and the other without it.
	without, with := c.x.mean(), c.y.mean()
	c.x.change(x, by)
	c.y.change(y, by)
	if by > 0 {
		with = c.y.mean()
	} else {
		without = c.x.mean()
	}
	product := bson.Double(0)
	if without.IsNumber() {
		product = multiply(subtract(x, without), subtract(y, with))
	}
	c.products.change(product, by)
}

func (c *covariance) result(frame) (bson.Value, error) {
	n := c.x.count // pairs that are not finite spoil a result, but do not count
	if c.sample {
		n--
	}
	if n <= 0 {
		return bson.Null, nil
	}
	if c.x.count == 1 {
		return bson.Double(0), nil
	}
	return number.Divide(c.products.value(), bson.Double(float64(n))), nil
}
