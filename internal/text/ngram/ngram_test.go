package ngram

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func TestShortestPatterns(t *testing.T) {
	for pattern, want := range map[string]int{
		"%ab%": 0, "%abc%": 1, "%ab_cd%": 0, `%a\%b%`: 1, "abcd%ABC": 2, "%北%": 1, "%北京%": 3, "%a北%": 2, "%éèà%": 1, `ab\`: 1, "": 0,
	} {
		if got := Required(pattern); len(got) != want {
			t.Errorf("%q requires %d grams, want %d", pattern, len(got), want)
		}
	}
}

func checkNotMissed(t *testing.T, s, pattern string) {
	t.Helper()
	grams := Append(nil, s)
	for _, gram := range Required(pattern) {
		if !slices.Contains(grams, gram) {
			t.Fatalf("%q matches %q, and lacks its gram %x", s, pattern, gram)
		}
	}
}

// patternFor makes a pattern that s matches, but for letter case.
func patternFor(s string, random *rand.Rand) string {
	var pattern strings.Builder
	for _, r := range s {
		switch n := random.IntN(12); {
		case n == 0:
			pattern.WriteByte('%')
		case n == 1:
			pattern.WriteByte('_')
		case n == 2 || strings.ContainsRune(`%_\`, r):
			pattern.WriteString(`\` + string(r))
		case n == 3:
			pattern.WriteString("%" + strings.ToUpper(string(r)))
		default:
			pattern.WriteRune(r)
		}
	}
	return pattern.String()
}

func TestNoMatchIsMissed(t *testing.T) {
	alphabet := []rune("abAB %_\\\x00éÉſςK北京の한😀𠀀\U0010FFFF")
	random := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		s := make([]rune, random.IntN(16))
		for i := range s {
			s[i] = alphabet[random.IntN(len(alphabet))]
		}
		checkNotMissed(t, string(s), patternFor(string(s), random))
	}
}

func TestEveryCaseOfALetterHasTheSameGrams(t *testing.T) {
	for r := range unicode.MaxRune {
		for _, other := range []rune{unicode.ToUpper(r), unicode.ToLower(r), unicode.ToTitle(r)} {
			if other != r && !slices.Equal(Append(nil, "ab"+string(r)), Append(nil, "ab"+string(other))) {
				t.Errorf("%U and %U differ", r, other)
			}
		}
	}
}

func FuzzRequired(f *testing.F) {
	f.Add("100% 北京_x", uint64(1))
	f.Fuzz(func(t *testing.T, s string, seed uint64) {
		checkNotMissed(t, s, patternFor(s, rand.New(rand.NewPCG(seed, 0))))
	})
}
