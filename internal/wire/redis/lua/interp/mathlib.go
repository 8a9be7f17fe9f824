package interp

import "math"

func mathLibrary() *Table {
	natives := map[string]Native{
		"random":     random,
		"randomseed": func(c Call) int { c.random = uint64(uint32(c.Int(1)))<<16 | 0x330e; return 0 },
		"min":        extreme(func(a, b float64) bool { return a < b }),
		"max":        extreme(func(a, b float64) bool { return a > b }),
		"ldexp":      func(c Call) int { return c.Return(math.Ldexp(c.Number(1), c.Int(2))) },
		"frexp": func(c Call) int {
			fraction, exponent := math.Frexp(c.Number(1))
			return c.Return(fraction, Int(exponent))
		},
		"modf": func(c Call) int {
			whole, fraction := math.Modf(c.Number(1))
			if math.IsInf(whole, 0) {
				fraction = 0
			}
			return c.Return(whole, fraction)
		},
	}
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt,
		"exp": exp, "log": log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		natives[name] = func(c Call) int { return c.Return(box(f(c.Number(1)))) }
	}
	for name, f := range map[string]func(x, y float64) float64{
		"atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": pow,
	} {
		natives[name] = func(c Call) int { return c.Return(box(f(c.Number(1), c.Number(2)))) }
	}
	library := NewLibrary(natives)
	library.Set("pi", math.Pi)
	library.Set("huge", math.Inf(1))
	return library
}

func extreme(better func(a, b float64) bool) Native {
	return func(c Call) int {
		best := c.Number(1)
		for n := 2; n <= len(c.Args); n++ {
			if x := c.Number(n); better(x, best) {
				best = x
			}
		}
		return c.Return(box(best))
	}
}

// random draws from POSIX's lrand48, so that a seed gives the same numbers as in Redis.
func random(c Call) int {
	c.random = (c.random*0x5deece66d + 11) & (1<<48 - 1)
	r := float64(c.random>>17%math.MaxInt32) / math.MaxInt32
	low := 1
	switch len(c.Args) {
	case 0:
		return c.Return(r)
	case 1:
	case 2:
		low = c.Int(1)
	default:
		c.Fail("wrong number of arguments")
	}
	high := c.Int(len(c.Args))
	c.Check(low <= high, len(c.Args), "interval is empty")
	return c.Return(Int(int(r*float64(high-low+1)) + low))
}
