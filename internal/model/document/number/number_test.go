package number

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/steledb/stele/internal/model/document/bson"
)

// Result types and special values are tested against MongoDB's answers in package expr.

func randomLong(r *rand.Rand) int64 {
	edges := []int64{0, 1, -1, math.MaxInt64, math.MinInt64}
	if r.IntN(4) == 0 {
		return edges[r.IntN(len(edges))]
	}
	return int64(r.Uint64()) >> r.IntN(64)
}

func TestLongsOverflowExactlyWhenTheyMust(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, operation := range []struct {
		ours  func(a, b bson.Value) (bson.Value, bool)
		exact func(z, a, b *big.Int) *big.Int
	}{{Add, (*big.Int).Add}, {Subtract, (*big.Int).Sub}, {Multiply, (*big.Int).Mul}} {
		for range 5000 {
			a, b := randomLong(r), randomLong(r)
			want := operation.exact(new(big.Int), big.NewInt(a), big.NewInt(b))
			got, overflowed := operation.ours(bson.Int64(a), bson.Int64(b))
			if overflowed == want.IsInt64() || !overflowed && !bson.Identical(got, bson.Int64(want.Int64())) {
				t.Fatalf("%d and %d gave %v, %v; want %v", a, b, got, overflowed, want)
			}
		}
	}
}

func TestSumOfLongsIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		var sum Sum
		exact := new(big.Int)
		for range 1 + r.IntN(6) {
			n := randomLong(r)
			sum.Add(bson.Int64(n))
			exact.Add(exact, big.NewInt(n))
		}
		nearest, _ := exact.Float64()
		want := bson.Double(nearest)
		if exact.IsInt64() {
			want = bson.Int64(exact.Int64())
		}
		if got := sum.Value(); !bson.Identical(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestSumCompensates(t *testing.T) {
	var sum Sum
	for _, f := range []float64{1e16, 0.1, 0.1, -1e16} {
		sum.Add(bson.Double(f))
	}
	if got := sum.Value().Double(); got != 0.2 {
		t.Errorf("got %v, want 0.2", got)
	}
}

// The two kinds of function share no code, so each checks the other.
func TestDoubleFunctionsGiveTheNearestDouble(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for name, f := range map[string]Function{
		"exp": Exp, "ln": Ln, "log10": Log10, "sqrt": Sqrt, "sin": Sin, "cos": Cos, "tan": Tan, "asin": Asin, "acos": Acos, "atan": Atan,
	} {
		for range 50 {
			x := bson.Double(r.Float64())
			if name != "asin" && name != "acos" {
				x = bson.Double(math.Ldexp(x.Double(), r.IntN(16)-8))
			}
			if got, want := f.Of(x).Double(), f.Of(FromDecimal(ExactDecimal(x))).AsDouble(); got != want {
				t.Errorf("%s(%v) = %v, want %v", name, x.Double(), got, want)
			}
		}
	}
}

func FuzzParseDecimal(f *testing.F) {
	for _, s := range []string{"1.50", "-0E+9999", "1e-6176", ".5", "Infinity", "12345678901234567890123456789012345678"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		v, ok := ParseDecimal(s)
		if !ok || v.IsNaN() {
			return
		}
		if again, ok := ParseDecimal(Format(v)); !ok || !bson.Identical(v, again) {
			t.Fatalf("%q read as %v, and that as %v", s, v, again)
		}
	})
}
