package term

import (
	"math"
	"math/big"

	"github.com/steledb/stele/internal/model/table/types"
)

const countRowsName = "count_rows"

func aggregateOf(name string, t *types.Type, state func() Accumulator) *function {
	return &function{name: name, args: []*types.Type{t}, returns: t, aggregate: state}
}

func numericAggregates() []*function {
	functions := []*function{
		{name: countRowsName, returns: types.Bigint, aggregate: func() Accumulator { return &count{rows: true} }},
		// Any type can be passed as a blob.
		{name: "count", args: []*types.Type{types.Blob}, returns: types.Bigint, aggregate: func() Accumulator { return &count{} }},
	}
	for _, t := range numberTypes {
		functions = append(functions, sumOf(t), averageOf(t))
	}
	return functions
}

type count struct {
	rows bool
	n    int64
}

func (c *count) Add(v []byte) error {
	if c.rows || v != nil {
		c.n++
	}
	return nil
}

func (c *count) Result() ([]byte, error) { return types.BigintValue(c.n), nil }

// extremeOf returns max if sign is 1, and min if it is -1.
func extremeOf(t *types.Type, sign int) *function {
	return aggregateOf("", t, func() Accumulator { return &extreme{typ: t, sign: sign} })
}

type extreme struct {
	typ  *types.Type
	sign int
	best []byte
}

func (e *extreme) Add(v []byte) error {
	if v != nil && (e.best == nil || e.typ.Compare(v, e.best)*e.sign > 0) {
		if e.best = append(e.best[:0], v...); e.best == nil {
			e.best = []byte{}
		}
	}
	return nil
}

func (e *extreme) Result() ([]byte, error) { return e.best, nil }

func sumOf(t *types.Type) *function {
	return aggregateOf("sum", t, func() Accumulator { return newTotal(t, false) })
}

func averageOf(t *types.Type) *function {
	return aggregateOf("avg", t, func() Accumulator { return newTotal(t, true) })
}

// newTotal returns the state of a sum or a mean. Both are zero when there are no values.
func newTotal(t *types.Type, mean bool) Accumulator {
	switch {
	case t.IsInteger():
		return &integerTotal{typ: t, mean: mean}
	case t == types.Decimal:
		return &decimalTotal{mean: mean, total: decimal{n: new(big.Int)}}
	}
	return &floatTotal{typ: t, mean: mean}
}

// integerTotal is exact, so a mean cannot overflow. A sum wraps around to its type, as in Cassandra.
type integerTotal struct {
	typ      *types.Type
	mean     bool
	n, small int64
	large    big.Int // what did not fit in small
}

func (s *integerTotal) Add(v []byte) error {
	if len(v) == 0 {
		return nil
	}
	s.n++
	if x := types.Int64(v); len(v) <= 8 && (s.small+x > s.small) == (x > 0) {
		s.small += x
	} else {
		s.large.Add(&s.large, types.BigInt(v))
	}
	return nil
}

func (s *integerTotal) Result() ([]byte, error) {
	total := big.NewInt(s.small)
	if total.Add(total, &s.large); s.mean && s.n > 0 {
		total.Quo(total, big.NewInt(s.n))
	}
	return convertNumber(types.Varint, s.typ, types.VarintValue(total))
}

// floatTotal uses Kahan's summation.
type floatTotal struct {
	typ       *types.Type
	mean      bool
	n         int64
	sum, lost float64
	// scaled is the plain sum over 2^64, which holds where the other has overflowed.
	scaled float64
}

func (s *floatTotal) Add(v []byte) error {
	if len(v) > 0 {
		x := types.Float64(v)
		corrected := x - s.lost
		next := s.sum + corrected
		s.n, s.sum, s.lost, s.scaled = s.n+1, next, next-s.sum-corrected, s.scaled+x/(1<<64)
	}
	return nil
}

func (s *floatTotal) Result() ([]byte, error) {
	n := 1.0
	if s.mean {
		n = float64(max(s.n, 1))
	}
	result := (s.sum + s.lost) / n
	if math.IsNaN(result) || math.IsInf(result, 0) {
		result = s.scaled / n * (1 << 64)
	}
	return fromFloat(s.typ, result), nil
}

// decimalTotal keeps a running mean at the scale of its inputs, as Cassandra does.
type decimalTotal struct {
	mean  bool
	n     int64
	total decimal
}

func (s *decimalTotal) Add(v []byte) error {
	if len(v) == 0 {
		return nil
	}
	s.n++
	step, total, err := align(readDecimal(v), s.total)
	if err != nil {
		return err
	}
	if s.mean {
		step.n = divideRounding(step.n.Sub(step.n, total.n), big.NewInt(s.n), true)
	}
	s.total = decimal{step.n.Add(step.n, total.n), total.scale}
	return nil
}

func (s *decimalTotal) Result() ([]byte, error) { return s.total.checked() }
