package term

import (
	"math"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/types"
)

// products holds the sums over two vectors from which each similarity follows. They are as wide as Cassandra's.
type products struct{ ab, aa, bb, distance float32 }

// A measure scales its similarity so that for unit vectors it lies between 0 and 1.
type measure func(products) (float32, error)

func cosine(p products) (float32, error) {
	if p.aa == 0 || p.bb == 0 {
		return 0, cqlerr.Invalid("Function system.similarity_cosine doesn't support all-zero vectors.")
	}
	return (1 + float32(float64(p.ab)/math.Sqrt(float64(p.aa)*float64(p.bb)))) / 2, nil
}

func euclidean(p products) (float32, error)  { return 1 / (1 + p.distance), nil }
func dotProduct(p products) (float32, error) { return (1 + p.ab) / 2, nil }

func similarity(score measure) func(*site) (*function, error) {
	return func(s *site) (*function, error) {
		t, err := s.vectorType()
		if err != nil {
			return nil, err
		}
		return &function{args: []*types.Type{t, t}, returns: types.Float, run: func(args [][]byte) ([]byte, error) {
			var p products
			for i := 0; i < len(args[0]); i += 4 {
				a, b := float32(types.Float64(args[0][i:i+4])), float32(types.Float64(args[1][i:i+4]))
				// The conversions keep a compiler from fusing the operations, which would round differently.
				p = products{p.ab + float32(a*b), p.aa + float32(a*a), p.bb + float32(b*b), p.distance + float32((a-b)*(a-b))}
			}
			f, err := score(p)
			return types.FloatValue(f), err
		}}, nil
	}
}

// vectorType returns the vector of floats that all the arguments are.
func (s *site) vectorType() (*types.Type, error) {
	if len(s.args) != 2 {
		return nil, cqlerr.Invalid("Invalid number of arguments for function system.%s", s.name)
	}
	size := 0
	for _, arg := range s.args {
		t, err := s.infer(arg, false)
		if err != nil {
			return nil, err
		}
		if list, ok := arg.(*syntax.List); ok {
			t = types.VectorOf(types.Float, len(list.Elems))
		}
		switch {
		case t == nil:
		case t.Kind != types.KindVector || t.Elems[0] != types.Float:
			return nil, cqlerr.Invalid("Function system.%s requires a float vector argument, but found argument %s of type %s", s.name, arg, t)
		case size != 0 && size != t.Size:
			return nil, cqlerr.Invalid("All arguments must have the same vector dimensions")
		default:
			size = t.Size
		}
	}
	if size == 0 {
		return nil, s.errInfer()
	}
	return types.VectorOf(types.Float, size), nil
}
