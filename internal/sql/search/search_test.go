package search

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/text"
)

var rows = []string{"apple juice", "apples and bananas", "banana bread", "some apple pie, with juice", "分布式数据库", "数据和仓库"}

// answers returns the rows that answer, best first.
func answers(s *Search) (found []int) {
	score := func(i int) float64 { return s.Score(rows[i : i+1]) }
	for i := range rows {
		if score(i) > 0 {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return int(1e6 * (score(b) - score(a))) })
	return found
}

var cases = []struct {
	search  string
	boolean bool
	want    []int
}{
	{"Apples -banana", false, []int{1, 0, 2, 3}},
	{`"apple juice" bread`, false, []int{0, 2}},
	{"the", false, nil},
	{"数据库", false, []int{4}},
	{"+apple +juice", true, []int{0, 3}},
	{"+apple -juice +the", true, []int{1}},
	{"+apple pie", true, []int{3, 0, 1}},
	{"+apple ~juice", true, []int{1, 0, 3}},
	{"+banana +(<apple >bread)", true, []int{2, 1}},
	{"-apple", true, nil},
	{"BAN* -brea*", true, []int{1}},
	{`+"apple pie"`, true, []int{3}},
	{"+数据 -仓库", true, []int{4}},
}

func TestAnswers(t *testing.T) {
	for _, c := range cases {
		s, err := Parse(c.search, c.boolean)
		if err != nil {
			t.Fatal(err)
		}
		if got := answers(s); !slices.Equal(got, c.want) {
			t.Errorf("%s gave rows %v, want %v", c.search, got, c.want)
		}
	}
	if _, err := Parse(strings.Repeat("(", 100), true); !errors.Is(err, ErrTooLarge) {
		t.Errorf("deep parentheses gave %v", err)
	}
}

// FuzzTerms checks that an index would find every row that answers.
func FuzzTerms(f *testing.F) {
	for _, c := range cases {
		f.Add(c.search, c.boolean)
	}
	f.Fuzz(func(t *testing.T, search string, boolean bool) {
		s, err := Parse(search, boolean)
		if err != nil {
			return
		}
		terms, indexed := s.Terms()
		for _, i := range answers(s) {
			has := slices.Collect(new(text.Tokenizer).Terms(rows[i], english))
			if indexed && !slices.ContainsFunc(has, func(term string) bool { return slices.Contains(terms, term) }) {
				t.Errorf("%q answers %q, and has none of %q", rows[i], search, terms)
			}
		}
	})
}
