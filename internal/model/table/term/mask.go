package term

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"hash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/types"
)

// mask returns a function that is called even for null, so that it can hide that too.
func mask(returns *types.Type, args []*types.Type, run func(args [][]byte) ([]byte, error)) *function {
	return &function{args: args, returns: returns, run: run, takesNull: true}
}

func maskNull(s *site) (*function, error) {
	return unary("", s.first, s.first, func([]byte) []byte { return nil }), nil
}

func maskReplace(s *site) (*function, error) {
	return mask(s.first, []*types.Type{s.first, s.first}, func(args [][]byte) ([]byte, error) { return args[1], nil }), nil
}

func maskDefault(s *site) (*function, error) {
	v, err := defaultValue(s.first)
	return mask(s.first, []*types.Type{s.first}, func([][]byte) ([]byte, error) { return v, nil }), err
}

// defaultValue returns asterisks for text, and for other types what is nearest to zero.
func defaultValue(t *types.Type) ([]byte, error) {
	switch t.Kind {
	case types.KindText, types.KindASCII:
		return []byte("****"), nil
	case types.KindTimeUUID:
		return minTimeUUID(0), nil
	case types.KindDate:
		return types.DateValue(0), nil
	case types.KindVarint, types.KindDecimal, types.KindInet:
		return t.Parse("0")
	case types.KindDuration:
		return types.DurationValue(0, 0, 0), nil
	case types.KindList, types.KindSet, types.KindMap:
		return t.Join(nil), nil
	case types.KindTuple, types.KindUser, types.KindVector:
		parts, size := make([][]byte, len(t.Elems)), 0
		for i, field := range t.Elems {
			var err error
			if parts[i], err = defaultValue(field); err != nil {
				return nil, err
			}
			if size += (4 + len(parts[i])) * max(t.Size, 1); size > maxValueBytes {
				return nil, errValueSize()
			}
		}
		return t.Join(slices.Repeat(parts, max(t.Size, 1))), nil
	}
	return make([]byte, t.Width()), nil
}

var hashes = map[string]func() hash.Hash{
	"MD5": md5.New, "SHA": sha1.New, "SHA1": sha1.New, "SHA-1": sha1.New,
	"SHA-224": sha256.New224, "SHA-256": sha256.New, "SHA-384": sha512.New384, "SHA-512": sha512.New,
	"SHA-512/224": sha512.New512_224, "SHA-512/256": sha512.New512_256,
	"SHA3-224": func() hash.Hash { return sha3.New224() }, "SHA3-256": func() hash.Hash { return sha3.New256() },
	"SHA3-384": func() hash.Hash { return sha3.New384() }, "SHA3-512": func() hash.Hash { return sha3.New512() },
}

func maskHash(s *site) (*function, error) {
	params := []*types.Type{s.first, types.Text}
	return mask(types.Blob, params[:min(len(s.args), 2)], func(args [][]byte) ([]byte, error) {
		newHash := sha256.New
		if len(args) > 1 && args[1] != nil {
			if newHash = hashes[strings.ToUpper(string(args[1]))]; newHash == nil {
				return nil, cqlerr.Invalid("Hash algorithm not found: %.200s", args[1])
			}
		}
		if args[0] == nil {
			return nil, nil
		}
		h := newHash()
		h.Write(args[0])
		return h.Sum(nil), nil
	}), nil
}

// maskPart hides all but the first and last characters of a string, or if inner is false only those.
func maskPart(inner bool) func(*site) (*function, error) {
	return func(s *site) (*function, error) {
		t, name := s.first, s.name
		params := []*types.Type{t, types.Int, types.Int, types.Text}
		return mask(t, params[:min(max(len(s.args), 3), 4)], func(args [][]byte) ([]byte, error) {
			padding := '*'
			if len(args) > 3 && args[3] != nil {
				if n := utf8.RuneCount(args[3]); n != 1 {
					return nil, cqlerr.Invalid("The padding argument for function system.%s should be single-character, but '%.200s' has %d characters.",
						name, args[3], n)
				}
				padding, _ = utf8.DecodeRune(args[3])
			}
			if args[0] == nil {
				return nil, nil
			}
			runes := []rune(string(args[0]))
			begin, end := types.Int64(args[1]), int64(len(runes))-types.Int64(args[2])
			for i := range int64(len(runes)) {
				if (i >= begin && i < end) == inner {
					runes[i] = padding
				}
			}
			return t.Parse(string(runes))
		}), nil
	}
}
