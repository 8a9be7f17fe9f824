package collation

import (
	"bytes"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/collate"
)

// nativeScripts holds the languages that sort their own script before Latin, which x/text does not.
var nativeScripts = func() map[string]func() scriptWeights {
	byLanguage := map[string]func() scriptWeights{}
	for script, languages := range map[string]string{
		"Arabic": "ar fa ps ur", "Armenian": "hy", "Bengali": "as bn", "Cherokee": "chr", "Cyrillic": "be bg bs_Cyrl kk mk mn ru sr uk",
		"Devanagari": "hi kok mr ne", "Ethiopic": "am", "Georgian": "ka", "Greek": "el", "Gujarati": "gu", "Gurmukhi": "pa",
		"Han": "zh", "Hangul": "ko", "Hebrew": "he yi", "Kannada": "kn", "Khmer": "km", "Lao": "lo", "Malayalam": "ml",
		"Myanmar": "my", "Oriya": "or", "Sinhala": "si", "Tamil": "ta", "Telugu": "te", "Thai": "th", "Tibetan": "bo dz",
	} {
		for language := range strings.FieldsSeq(languages) {
			byLanguage[language] = sync.OnceValue(func() scriptWeights { return weighScript(language, unicode.Scripts[script]) })
		}
	}
	return byLanguage
}()

// baseLanguage drops the parts of a locale's name that do not change its script.
func baseLanguage(locale string) string {
	locale, _, _ = strings.Cut(locale, "@")
	return strings.TrimSuffix(strings.TrimSuffix(locale, "_Hant"), "_AF")
}

// scriptWeights is the first-level weights at which Latin starts, and between which a script lies.
type scriptWeights struct{ latin, first, last []byte }

// weightLen returns the length of the first-level weight that starts key.
func weightLen(key []byte) int { return 2 + int(key[0]>>7) }

func weighScript(language string, script *unicode.RangeTable) scriptWeights {
	table := collate.New(languageTag(language))
	var buf collate.Buffer
	weigh := func(r rune) []byte {
		buf.Reset()
		key := table.KeyFromString(&buf, string(r))
		return bytes.Clone(key[:weightLen(key)])
	}
	s := scriptWeights{latin: weigh('a')}
	lastLatin := weigh('z')
	for _, span := range script.R16 {
		for r := rune(span.Lo); r <= rune(span.Hi); r += rune(span.Stride) {
			// Letters newer than x/text's tables weigh as Han does, in three bytes.
			weight := weigh(r)
			if !unicode.IsLetter(r) || bytes.Compare(weight, lastLatin) <= 0 || len(weight) > 2 && script != unicode.Han {
				continue
			}
			if s.first == nil || bytes.Compare(weight, s.first) < 0 {
				s.first = weight
			}
			if bytes.Compare(weight, s.last) > 0 {
				s.last = weight
			}
		}
	}
	return s
}

// appendReordered puts a byte before each weight, so that the script follows the digits.
func (s scriptWeights) appendReordered(dst, weights []byte) []byte {
	for len(weights) > 0 {
		weight, group := weights[:weightLen(weights)], byte(3)
		if bytes.Compare(weight, s.latin) < 0 {
			group = 1
		} else if bytes.Compare(s.first, weight) <= 0 && bytes.Compare(weight, s.last) <= 0 {
			group = 2
		}
		dst, weights = append(append(dst, group), weight...), weights[len(weight):]
	}
	return dst
}
