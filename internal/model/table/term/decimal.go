package term

import (
	"errors"
	"math"
	"math/big"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/types"
)

const (
	// maxShiftDigits bounds the zeros that arithmetic may write out to line up two decimals.
	maxShiftDigits = 100_000
	// maxPrecision is the digits to which Cassandra rounds a sum or a product.
	maxPrecision = 10_000
	// A quotient has at least minQuotientScale digits, and as many after the point, but no more there than
	// maxQuotientScale.
	minQuotientScale, maxQuotientScale = 32, 1000
)

// decimal is n / 10^scale. Its operations follow Java's BigDecimal, whose scales clients can see.
type decimal struct {
	n     *big.Int
	scale int64
}

func readDecimal(v []byte) decimal {
	n, scale := types.DecimalParts(v)
	return decimal{n, int64(scale)}
}

// decimalOf converts any number. A float or double gives the digits that it prints as.
func decimalOf(t *types.Type, v []byte) (decimal, error) {
	switch {
	case t.IsInteger():
		return decimal{n: types.BigInt(v)}, nil
	case t == types.Decimal:
		return readDecimal(v), nil
	case math.IsNaN(types.Float64(v)):
		return decimal{}, cqlerr.Invalid("A NaN cannot be converted into a decimal")
	}
	v, err := types.Decimal.Parse(string(t.AppendText(nil, v)))
	if err != nil {
		return decimal{}, cqlerr.Invalid("An infinite number cannot be converted into a decimal")
	}
	return readDecimal(v), nil
}

func (d decimal) value() []byte { return types.DecimalValue(d.n, int32(d.scale)) }

// checked returns d as a value, unless it is too large to be one.
func (d decimal) checked() ([]byte, error) {
	if d.scale != int64(int32(d.scale)) {
		return nil, cqlerr.Invalid("The exponent of a decimal is out of range")
	}
	return accept(types.Decimal, d.value())
}

func (d decimal) digits() int64 { return int64(len(strings.TrimPrefix(d.n.String(), "-"))) }

// shifted returns n * 10^digits, as a new number.
func shifted(n *big.Int, digits int64) (*big.Int, error) {
	switch {
	case digits <= 0 || n.Sign() == 0:
		return new(big.Int).Set(n), nil
	case digits > maxShiftDigits:
		return nil, cqlerr.Invalid("The exponents of two decimals may differ by at most %d", maxShiftDigits)
	}
	power := types.Pow10(digits)
	return power.Mul(power, n), nil
}

// align returns copies of a and b that have the same scale.
func align(a, b decimal) (x, y decimal, err error) {
	x.scale, y.scale = max(a.scale, b.scale), max(a.scale, b.scale)
	if x.n, err = shifted(a.n, b.scale-a.scale); err == nil {
		y.n, err = shifted(b.n, a.scale-b.scale)
	}
	return x, y, err
}

// divideRounding rounds a half away from zero, or to the even neighbour.
func divideRounding(a, b *big.Int, toEven bool) *big.Int {
	q, r := new(big.Int).QuoRem(a, b, new(big.Int))
	if half := r.Lsh(r, 1).CmpAbs(b); half > 0 || half == 0 && (!toEven || q.Bit(0) == 1) {
		q.Add(q, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return q
}

// rounded keeps at most maxPrecision digits.
func (d decimal) rounded() decimal {
	for d.n.BitLen() > 3*maxPrecision {
		extra := d.digits() - maxPrecision
		if extra <= 0 {
			break
		}
		d = decimal{divideRounding(d.n, types.Pow10(extra), false), d.scale - extra}
	}
	return d
}

// trimmed drops trailing zeros, down to a scale.
func (d decimal) trimmed(least int64) decimal {
	if d.n.Sign() == 0 {
		return d
	}
	text := d.n.String()
	zeros := max(0, min(int64(len(text)-len(strings.TrimRight(text, "0"))), d.scale-least))
	return decimal{new(big.Int).Quo(d.n, types.Pow10(zeros)), d.scale - zeros}
}

// low64 returns the low bits of d's whole part.
func (d decimal) low64() int64 {
	switch {
	case d.scale <= -64, d.scale > int64(d.n.BitLen()):
		return 0
	case d.scale <= 0:
		return types.Int64(types.VarintValue(new(big.Int).Mul(d.n, types.Pow10(-d.scale))))
	}
	return types.Int64(types.VarintValue(new(big.Int).Quo(d.n, types.Pow10(d.scale))))
}

var errBigZero = errors.New("BigInteger divide by zero")

func operateDecimals(op byte, a, b decimal) (decimal, error) {
	switch {
	case op == '*':
		return decimal{new(big.Int).Mul(a.n, b.n), a.scale + b.scale}.rounded(), nil
	case op == '/':
		return divideDecimals(a, b)
	case op == '%' && b.n.Sign() == 0:
		return decimal{}, cqlerr.Invalid("Division by zero")
	}
	x, y, err := align(a, b)
	switch {
	case err != nil:
		return decimal{}, err
	case op == '+':
		return decimal{x.n.Add(x.n, y.n), x.scale}.rounded(), nil
	case op == '-':
		return decimal{x.n.Sub(x.n, y.n), x.scale}.rounded(), nil
	}
	whole := decimal{n: x.n.Quo(x.n, y.n)}
	if whole.n.Sign() == 0 {
		return a, nil
	}
	whole = whole.trimmed(a.scale - b.scale)
	x, y, err = align(a, decimal{whole.n.Mul(whole.n, b.n), whole.scale + b.scale})
	if err != nil {
		return decimal{}, err
	}
	return decimal{x.n.Sub(x.n, y.n), x.scale}, nil
}

func divideDecimals(a, b decimal) (decimal, error) {
	if b.n.Sign() == 0 {
		return decimal{}, errBigZero
	}
	firstDigit := (a.digits() - a.scale) - (b.digits() - b.scale)
	scale := min(max(minQuotientScale-firstDigit, a.scale, b.scale, minQuotientScale), maxQuotientScale)
	x, y, err := align(decimal{a.n, a.scale - scale}, b)
	if err != nil {
		return decimal{}, err
	}
	q := divideRounding(x.n, y.n, false)
	if q.Sign() == 0 {
		return decimal{n: q}, nil
	}
	return decimal{q, scale}.trimmed(math.MinInt32), nil
}
