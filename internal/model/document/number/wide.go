package number

import "math"

// wide is a real number held as the sum of two doubles, which gives it about 106 bits.
//
// Go's elementary functions are often a unit in the last place from the true value, and further
// near their roots, while the C library under MongoDB nearly always gives the nearest double.
// Working in wides and rounding once gives that same double, on every processor.
type wide struct{ high, low float64 }

var (
	wideOne  = wide{high: 1}
	wideLn2  = wide{math.Ln2, 2.3190468138462996e-17}
	wideLn10 = wide{math.Ln10, -2.1707562233822494e-16}
	// quarterTurn is π/2 in three parts, enough to reduce an angle up to maxAngle.
	quarterTurn = [3]float64{math.Pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33}
)

const maxAngle = 1 << 40

func widen(x float64) wide { return wide{high: x} }

func normalized(high, low float64) wide {
	sum, lost := twoSum(high, low)
	return wide{sum, lost}
}

func (a wide) plus(b wide) wide {
	sum, lost := twoSum(a.high, b.high)
	return normalized(sum, lost+a.low+b.low)
}

func (a wide) minus(b wide) wide { return a.plus(wide{-b.high, -b.low}) }

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high)
	return normalized(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

func (a wide) over(b wide) wide {
	quotient := a.high / b.high
	return normalized(quotient, a.minus(b.times(widen(quotient))).high/b.high)
}

func (a wide) sqrt() wide {
	root := widen(math.Sqrt(a.high))
	if root.high == 0 {
		return root
	}
	return normalized(root.high, a.minus(root.times(root)).high/(2*root.high))
}

// negligible reports whether a series can stop. Some 70 bits all but settle the rounding.
func negligible(term, total wide) bool { return math.Abs(term.high) <= 0x1p-72*math.Abs(total.high) }

// oddSeries sums x + x·ratio/3 + x·ratio²/5 and so on.
func oddSeries(x, ratio wide) wide {
	total := x
	for n := 3.0; !negligible(x, total); n += 2 {
		x = x.times(ratio)
		total = total.plus(x.over(widen(n)))
	}
	return total
}

// wideLog takes a positive, finite number.
func wideLog(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = 2*fraction, exponent-1
	}
	s := widen(fraction - 1).over(normalized(fraction, 1))
	half := oddSeries(s, s.times(s))
	return half.plus(half).plus(wideLn2.times(widen(float64(exponent))))
}

func (a wide) exp() float64 {
	const maxLogarithm = 750
	if !(math.Abs(a.high) < maxLogarithm) {
		return math.Exp(a.high)
	}
	doublings := math.Round(a.high / math.Ln2)
	x := a.minus(wideLn2.times(widen(doublings)))
	total, term := wideOne, wideOne
	for n := 1.0; !negligible(term, total); n++ {
		term = term.times(x).over(widen(n))
		total = total.plus(term)
	}
	return math.Ldexp(total.high, int(doublings))
}

func doubleExp(x float64) float64 { return widen(x).exp() }

func doubleLog(base wide) func(float64) float64 {
	return func(x float64) float64 {
		if math.IsInf(x, 1) {
			return x
		}
		return wideLog(x).over(base).high
	}
}

func doublePower(base, exponent float64) float64 {
	if exponent == 2 {
		return base * base
	}
	rough := math.Pow(base, exponent)
	if rough == 0 || math.IsInf(rough, 0) || math.IsNaN(rough) || exponent == 0 || math.Abs(base) == 1 {
		return rough
	}
	return math.Copysign(wideLog(math.Abs(base)).times(widen(exponent)).exp(), rough)
}

// wideSine returns the sine of an angle and so many quarter turns.
func wideSine(angle float64, quarters int64) wide {
	turns := math.Round(angle / quarterTurn[0])
	x := widen(angle)
	for _, part := range quarterTurn {
		x = x.minus(widen(part).times(widen(turns)))
	}
	quarters += int64(turns)
	term, n := x, 1.0
	if quarters&1 == 1 {
		term, n = wideOne, 0
	}
	total, square := term, x.times(x)
	for ; !negligible(term, total); n += 2 {
		term = term.times(square).over(widen(-(n + 1) * (n + 2)))
		total = total.plus(term)
	}
	if quarters&2 == 2 {
		return wide{}.minus(total)
	}
	return total
}

// refined is precise within a limit, and rough at zero and beyond that limit.
func refined(rough func(float64) float64, limit float64, precise func(x float64) wide) func(float64) float64 {
	return func(x float64) float64 {
		if size := math.Abs(x); size < 0x1p-60 || size >= limit {
			return rough(x)
		}
		return precise(x).high
	}
}

var (
	doubleSin  = refined(math.Sin, maxAngle, func(x float64) wide { return wideSine(x, 0) })
	doubleCos  = refined(math.Cos, maxAngle, func(x float64) wide { return wideSine(x, 1) })
	doubleTan  = refined(math.Tan, maxAngle, func(x float64) wide { return wideSine(x, 0).over(wideSine(x, 1)) })
	doubleAtan = refined(math.Atan, 0x1p60, func(x float64) wide { return widen(x).atan() })
	doubleAsin = refined(math.Asin, 1, func(x float64) wide {
		return widen(x).over(normalized(1, -x).times(normalized(1, x)).sqrt()).atan()
	})
	doubleAcos = refined(math.Acos, 1, func(x float64) wide {
		return normalized(1, -x).over(normalized(1, x)).sqrt().atan().times(widen(2))
	})
)

func (a wide) atan() wide {
	const halvings = 3
	for range halvings {
		a = a.over(wideOne.plus(wideOne.plus(a.times(a)).sqrt()))
	}
	return oddSeries(a, wide{}.minus(a.times(a))).times(widen(1 << halvings))
}

func doubleAtan2(y, x float64) float64 {
	if slope := math.Abs(y / x); !(slope > 0x1p-60 && slope < 0x1p60 && math.Abs(x) > 0x1p-900 && math.Abs(y) < 0x1p900) {
		return math.Copysign(math.Atan2(y, x), y)
	}
	angle := widen(math.Abs(y)).over(widen(math.Abs(x))).atan()
	if x < 0 {
		angle = wide{2 * quarterTurn[0], 2 * quarterTurn[1]}.minus(angle)
	}
	return math.Copysign(angle.high, y)
}
