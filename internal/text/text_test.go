package text

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// search scores prose as a text index does, or returns false if it does not answer the query.
func search(q *Query, prose string) (total float64, ok bool) {
	var scorer Scorer
	english := LanguageNamed("english")
	scorer.Add(prose, english, 1)
	for _, score := range scorer.Scores() {
		if slices.Contains(q.Terms, score.Term) {
			total += score.Value
		}
	}
	return total, total > 0 && q.Matches(maps.All(map[string]*Language{prose: english}), true)
}

// The file's first line has the prose. Each other has a search, and the scores that mongod gave.
func TestSearchesAsMongoDB(t *testing.T) {
	file, err := os.ReadFile("testdata/searches.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var prose []string
	for line := range strings.Lines(string(file)) {
		test := struct {
			Prose      []string
			Search     string `json:"$search"`
			Language   string `json:"$language"`
			Case       bool   `json:"$caseSensitive"`
			Diacritics bool   `json:"$diacriticSensitive"`
			Scores     map[string]float64
		}{Language: "en"}
		if err := json.Unmarshal([]byte(line), &test); err != nil {
			t.Fatal(err)
		}
		prose = append(prose, test.Prose...)
		q := ParseQuery(test.Search, LanguageNamed(test.Language), Sensitivity{test.Case, test.Diacritics})
		got := map[string]float64{}
		for i, one := range prose {
			if score, ok := search(q, one); ok {
				got[strconv.Itoa(i)] = score
			}
		}
		if !maps.EqualFunc(got, test.Scores, func(a, b float64) bool { return math.Abs(a-b) < 1e-8 }) {
			t.Errorf("got %v for %s", got, line)
		}
	}
}

func TestFindsWordsInUnspacedText(t *testing.T) {
	for _, test := range []struct {
		prose         string
		found, missed []string
	}{
		{"分区是存储数据的原子单位", []string{"数据", "区", "原子单位", "存储 磁盘", `"存储数据"`, "数据 -数据库"}, []string{"数据库", "据数", "数据 -原子", "数据 -原子单位"}},
		{"東京タワーでMongoDBを使うコーヒー好き", []string{"東京", "タワー", "mongodb", "コーヒー"}, []string{"京都", "ダワー"}},
		{"데이터베이스는빠르다", []string{"데이터", "베이스"}, []string{"이터데"}},
	} {
		for _, words := range slices.Concat(test.found, test.missed) {
			if _, ok := search(ParseQuery(words, LanguageNamed("en"), Sensitivity{}), test.prose); ok != slices.Contains(test.found, words) {
				t.Errorf("searching %s for %s gave %t", test.prose, words, ok)
			}
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add(`a -b "c d" -"数据库`, "Running 数据库 \xff café", uint8(3))
	f.Fuzz(func(t *testing.T, words, prose string, pick uint8) {
		l := languages[int(pick)%len(languages)]
		q := ParseQuery(words, l, Sensitivity{})
		var tokenizer Tokenizer
		indexed := slices.ContainsFunc(slices.Collect(tokenizer.Terms(prose, l)), func(term string) bool { return slices.Contains(q.Terms, term) })
		if matches := q.Matches(maps.All(map[string]*Language{prose: l}), false); q.TermsSuffice() && matches != indexed {
			t.Errorf("%q in %q: the prose says %t and the index %t", words, prose, matches, indexed)
		}
	})
}

func TestHashesAreThoseOfTheTerms(t *testing.T) {
	const prose = "The cats were Running to the Café, à 北京大学, running"
	for _, name := range []string{"english", "french", "none", "english"} {
		var tokenizer Tokenizer
		var want []uint64
		for term := range tokenizer.Terms(prose, LanguageNamed(name)) {
			want = append(want, Hash(term))
		}
		if got := AppendHashes(nil, prose, LanguageNamed(name)); !slices.Equal(got, want) {
			t.Errorf("%s: %d hashes differ from those of the %d terms", name, len(got), len(want))
		}
	}
}
