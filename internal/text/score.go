package text

import (
	"slices"
	"strings"
)

// wholeStringBonus raises the score of a term that is all of its string.
const wholeStringBonus = 1.1

// Score is how well a term describes a document.
type Score struct {
	Term  string
	Value float64
}

// Scorer scores the terms of one document at a time, as MongoDB does. Its zero value is ready.
type Scorer struct {
	tokenizer Tokenizer
	terms     []string
	scores    []Score
}

// Reset starts a document.
func (s *Scorer) Reset() {
	clear(s.scores)
	s.scores = s.scores[:0]
}

// Add scores one of the document's strings. Each repeat of a term counts half as much as the
// one before, and a term counts more the more of the string it makes up.
func (s *Scorer) Add(str string, l *Language, weight float64) {
	s.terms = slices.AppendSeq(s.terms[:0], s.tokenizer.Terms(str, l))
	slices.Sort(s.terms)
	for rest := s.terms; len(rest) > 0; {
		term, count, frequency := rest[0], 0, 0.0
		for worth := 1.0; count < len(rest) && rest[count] == term; worth /= 2 {
			count, frequency = count+1, frequency+worth
		}
		score := weight * frequency * (0.5*float64(count)/float64(len(s.terms)) + 0.5)
		if len(str) == len(term) && strings.EqualFold(str, term) {
			score *= wholeStringBonus
		}
		s.scores, rest = append(s.scores, Score{term, score}), rest[count:]
	}
	clear(s.terms)
}

// Scores returns each term of the document once. The list lasts until Reset.
func (s *Scorer) Scores() []Score {
	slices.SortStableFunc(s.scores, func(a, b Score) int { return strings.Compare(a.Term, b.Term) })
	sums := s.scores[:0]
	for _, score := range s.scores {
		if last := len(sums) - 1; last >= 0 && sums[last].Term == score.Term {
			sums[last].Value += score.Value
		} else {
			sums = append(sums, score)
		}
	}
	return sums
}
