package term

import (
	"errors"
	"math"
	"math/big"
	"slices"

	"github.com/steledb/stele/internal/model/table/types"
)

const negateName = "_negate"

//nolint:misspell // Cassandra's spelling, which is in the names of markers
var operatorNames = map[byte]string{'+': "_add", '-': "_substract", '*': "_multiply", '/': "_divide", '%': "_modulo"}

var numberTypes = []*types.Type{
	types.Tinyint, types.Smallint, types.Int, types.Bigint, types.Float, types.Double, types.Decimal, types.Varint, types.Counter,
}

func operators() []*function {
	var functions []*function
	add := func(op byte, left, right, returns *types.Type, run func(a, b []byte) ([]byte, error)) {
		fn := &function{name: operatorNames[op], args: []*types.Type{left, right}, returns: returns}
		fn.run = func(args [][]byte) ([]byte, error) {
			v, err := run(args[0], args[1])
			if err != nil {
				return nil, fn.failure("the operation '%s %c %s' failed: %v", left, op, right, err)
			}
			return v, nil
		}
		functions = append(functions, fn)
	}
	for _, left := range numberTypes {
		for _, right := range numberTypes {
			returns := wider(left, right)
			for op := range operatorNames {
				add(op, left, right, returns, func(a, b []byte) ([]byte, error) { return operate(op, returns, left, right, a, b) })
			}
		}
		functions = append(functions, unary(negateName, left, left, func(v []byte) []byte { return negate(left, v) }))
	}
	for _, t := range []*types.Type{types.Timestamp, types.Date} {
		add('+', t, types.Duration, t, func(a, b []byte) ([]byte, error) { return addDuration(t, a, b, 1) })
		add('-', t, types.Duration, t, func(a, b []byte) ([]byte, error) { return addDuration(t, a, b, -1) })
	}
	concat := func(a, b []byte) ([]byte, error) {
		return append(append(make([]byte, 0, len(a)+len(b)), a...), b...), nil
	}
	add('+', types.Text, types.Text, types.Text, concat)
	add('+', types.Text, types.ASCII, types.Text, concat)
	add('+', types.ASCII, types.Text, types.Text, concat)
	add('+', types.ASCII, types.ASCII, types.ASCII, concat)
	return functions
}

// wider returns the type of arithmetic on two numbers: as wide as the wider, and whole only if both are.
func wider(a, b *types.Type) *types.Type {
	choices := []*types.Type{types.Float, types.Double, types.Decimal}
	if a.IsInteger() && b.IsInteger() {
		choices = []*types.Type{types.Tinyint, types.Smallint, types.Int, types.Bigint, types.Varint}
	}
	if a.Width() == 0 || b.Width() == 0 {
		return choices[len(choices)-1]
	}
	return choices[slices.IndexFunc(choices, func(t *types.Type) bool { return t.Width() >= max(a.Width(), b.Width()) })]
}

func operate(op byte, returns, left, right *types.Type, a, b []byte) ([]byte, error) {
	switch returns {
	case types.Decimal:
		x, errX := operandOf(left, a)
		y, errY := operandOf(right, b)
		if err := errors.Join(errX, errY); err != nil {
			return nil, err
		}
		d, err := operateDecimals(op, x, y)
		if err != nil {
			return nil, err
		}
		return d.checked()
	case types.Varint:
		return operateVarints(op, types.BigInt(a), types.BigInt(b))
	case types.Float, types.Double:
		x, y := floatOf(left, a, returns), floatOf(right, b, returns)
		if op == '%' {
			return fromFloat(returns, math.Mod(x, y)), nil
		}
		return fromFloat(returns, arithmetic(op, x, y)), nil
	}
	x, y := types.Int64(a), types.Int64(b)
	switch {
	case y == 0 && (op == '/' || op == '%'):
		return nil, errors.New("/ by zero")
	case op == '%':
		return returns.SizedValue(x % y), nil
	}
	return returns.SizedValue(arithmetic(op, x, y)), nil
}

// operandOf widens a number of a fixed size to a double first, which a cast does not. That decides the scale
// of the result. Unlike Cassandra, it spares a bigint that would lose digits.
func operandOf(t *types.Type, v []byte) (decimal, error) {
	const maxExact = 1 << 53
	if t == types.Float {
		t, v = types.Double, types.DoubleValue(types.Float64(v))
	} else if t.IsInteger() && t != types.Varint {
		if n := types.Int64(v); -maxExact <= n && n <= maxExact {
			t, v = types.Double, types.DoubleValue(float64(n))
		}
	}
	return decimalOf(t, v)
}

func arithmetic[T int64 | float64](op byte, x, y T) T {
	switch op {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	}
	return x / y
}

var varintOperations = map[byte]func(z, x, y *big.Int) *big.Int{
	'+': (*big.Int).Add, '-': (*big.Int).Sub, '*': (*big.Int).Mul, '/': (*big.Int).Quo, '%': (*big.Int).Rem,
}

func operateVarints(op byte, x, y *big.Int) ([]byte, error) {
	if y.Sign() == 0 && (op == '/' || op == '%') {
		return nil, errBigZero
	}
	return accept(types.Varint, types.VarintValue(varintOperations[op](x, x, y)))
}

func negate(t *types.Type, v []byte) []byte {
	switch t {
	case types.Float, types.Double:
		return fromFloat(t, -types.Float64(v))
	case types.Decimal:
		return append(v[:4:4], negate(types.Varint, v[4:])...)
	case types.Varint:
		n := types.BigInt(v)
		return types.VarintValue(n.Neg(n))
	}
	return t.SizedValue(-types.Int64(v))
}
