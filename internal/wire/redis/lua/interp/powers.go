package interp

import "math"

// C's pow, exp and log almost always give the nearest float, and Go's can be several away: by Go's,
// math.floor(8^(1/3)) is 1. These work in twice the precision, and round once.

// wide is the sum of two floats, of which the first is the nearest to that sum.
type wide struct{ high, low float64 }

var (
	ln2    = wide{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}
	log10E = wide{math.Log10E, math.Log10E - 0x1.bcb7b1526e50ep-2}
)

// exactSum keeps what rounding takes from a + b.
func exactSum(a, b float64) wide {
	sum := a + b
	ofB := sum - a
	return wide{sum, a - (sum - ofB) + (b - ofB)}
}

func (a wide) plus(b wide) wide {
	sum := exactSum(a.high, b.high)
	return exactSum(sum.high, sum.low+a.low+b.low)
}

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high)
	return exactSum(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

// expMinusOne takes a number between -1 and 1. It sums the series of a fraction of it, and squares back.
func (a wide) expMinusOne() wide {
	const halvings = 8
	r := wide{a.high / (1 << halvings), a.low / (1 << halvings)}
	x, square := r.high, r.times(r)
	tail := x * x * x * (1.0/6 + x*(1.0/24+x*(1.0/120+x*(1.0/720+x*(1.0/5040+x/40320)))))
	sum := r.plus(wide{square.high / 2, square.low / 2}).plus(wide{tail, 0})
	for range halvings {
		sum = sum.times(sum.plus(wide{2, 0}))
	}
	return sum
}

func (a wide) exp() float64 {
	twos := math.Round(a.high / math.Ln2)
	rest := a.plus(ln2.times(wide{-twos, 0}))
	return math.Ldexp(rest.expMinusOne().plus(wide{1, 0}).high, int(twos))
}

// wideLog improves Go's answer by a step of Newton's method.
func wideLog(x float64) wide {
	fraction, twos := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, twos = 2*fraction, twos-1
	}
	guess := math.Log(fraction)
	step := wide{-guess, 0}.expMinusOne().times(wide{fraction, 0}).plus(wide{fraction - 1, 0})
	return ln2.times(wide{float64(twos), 0}).plus(wide{guess, 0}).plus(step)
}

// ordinary numbers are finite and positive. Go agrees with C on the rest.
func ordinary(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

func pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	size := math.Abs(rough)
	exact := y == math.Trunc(y) && (x == 2 || y >= 0 && x == math.Trunc(x) && size < 1<<53)
	if exact || y == 2 || y == 0.5 || !ordinary(size) || size == 1 {
		return rough
	}
	return math.Copysign(wideLog(math.Abs(x)).times(wide{y, 0}).exp(), rough)
}

func exp(x float64) float64 {
	if rough := math.Exp(x); !ordinary(rough) {
		return rough
	}
	return wide{x, 0}.exp()
}

func log(x float64) float64 {
	if !ordinary(x) {
		return math.Log(x)
	}
	return wideLog(x).high
}

func log10(x float64) float64 {
	if !ordinary(x) {
		return math.Log10(x)
	}
	return wideLog(x).times(log10E).high
}
