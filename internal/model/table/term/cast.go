package term

import (
	"math"
	"math/big"
	"strconv"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/types"
)

const castPrefix = "cast_as_"

func casts() []*function {
	var functions []*function
	for _, from := range numberTypes {
		for _, to := range numberTypes {
			if to != from && to != types.Counter {
				functions = append(functions, &function{
					name: castPrefix + to.String(), args: []*types.Type{from}, returns: to,
					run: func(args [][]byte) ([]byte, error) { return convertNumber(from, to, args[0]) },
				})
			}
		}
	}
	for _, from := range types.Natives {
		for _, to := range []*types.Type{types.ASCII, types.Text} {
			if from != to && from != types.Text && from != types.Blob && from != types.Duration {
				functions = append(functions, unary(castPrefix+to.String(), from, to, func(v []byte) []byte { return from.AppendText([]byte{}, v) }))
			}
		}
	}
	return append(functions,
		convertTime(castPrefix+"date", types.TimeUUID, types.Date),
		convertTime(castPrefix+"date", types.Timestamp, types.Date),
		convertTime(castPrefix+"timestamp", types.TimeUUID, types.Timestamp),
		convertTime(castPrefix+"timestamp", types.Date, types.Timestamp),
	)
}

// convertNumber converts as Java does: an integer that is too large keeps its low bits.
func convertNumber(from, to *types.Type, v []byte) ([]byte, error) {
	switch {
	case to == types.Decimal:
		d, err := decimalOf(from, v)
		if err != nil {
			return nil, err
		}
		return d.checked()
	case !to.IsInteger():
		return fromFloat(to, floatOf(from, v, to)), nil
	case from == types.Varint && to == types.Varint:
		return accept(to, v)
	case from == types.Decimal:
		return fromInt(to, readDecimal(v).low64()), nil
	case from.IsInteger():
		return fromInt(to, types.Int64(v)), nil
	}
	return fromFloat(to, types.Float64(v)), nil
}

// floatOf returns the float or double, as to says, that is nearest to a number.
func floatOf(t *types.Type, v []byte, to *types.Type) float64 {
	switch {
	case t.Width() == 0:
		f, _ := strconv.ParseFloat(string(t.AppendText(nil, v)), 8*to.Width())
		return f
	case !t.IsInteger():
		return types.Float64(v)
	case to == types.Float:
		return float64(float32(types.Int64(v)))
	}
	return float64(types.Int64(v))
}

func fromInt(t *types.Type, n int64) []byte {
	if t == types.Varint {
		return types.VarintValue(big.NewInt(n))
	}
	return t.SizedValue(n)
}

// fromFloat converts to any number but a decimal. Every NaN becomes Java's.
func fromFloat(t *types.Type, f float64) []byte {
	if math.IsNaN(f) {
		f = math.Float64frombits(0x7FF8 << 48)
	}
	switch t {
	case types.Float:
		return types.FloatValue(float32(f))
	case types.Double:
		return types.DoubleValue(f)
	case types.Tinyint, types.Smallint, types.Int:
		return fromInt(t, saturate(f, math.MaxInt32))
	}
	return fromInt(t, saturate(f, math.MaxInt64))
}

// saturate truncates f to the nearest integer from -limit-1 to limit. NaN is 0.
func saturate(f float64, limit int64) int64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f >= float64(limit):
		return limit
	case f <= float64(-limit-1):
		return -limit - 1
	}
	return int64(f)
}

func blobFunctions() []*function {
	var functions []*function
	add := func(name string, t *types.Type) {
		to := unary(name+"_as_blob", t, types.Blob, same)
		to.takesNull = true
		for _, spelling := range []string{"blob_as_" + name, "blobas" + name} {
			functions = append(functions, &function{
				name: spelling, args: []*types.Type{types.Blob}, returns: t, newStyle: true,
				run: func(args [][]byte) ([]byte, error) {
					if t.Validate(args[0]) != nil {
						return nil, cqlerr.Invalid("In call to function system.%s, value 0x%.100x is not a valid binary representation for type %s",
							spelling, args[0], t)
					}
					return args[0], nil
				},
			})
		}
		functions = append(functions, to)
	}
	for _, t := range types.Natives {
		if t != types.Blob {
			add(t.String(), t)
		}
	}
	add("varchar", types.Text)
	return functions
}
