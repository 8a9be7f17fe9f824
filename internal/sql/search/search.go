// Package search reads the searches of MATCH … AGAINST, and scores rows against them.
//   - Words, stop words and scores are those of package text, in English.
//   - A row answers a search just when its score is above 0. The score depends on no other row.
package search

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/steledb/stele/internal/text"
)

// Limits on a search.
const (
	maxBytes = 64 << 10
	maxDepth = 32
)

// ErrTooLarge means that a search is past a limit.
var ErrTooLarge = errors.New("a search may have 64 KiB, and 32 levels of parentheses")

// leastScore is the score of a row that answers, but only with words that count against it.
const leastScore = 1e-6

var english, plain = text.LanguageNamed("english"), text.LanguageNamed("none")

// Search is not safe for concurrent use.
type Search struct {
	root      clause
	scorer    text.Scorer
	tokenizer text.Tokenizer
}

// clause is a word or a phrase, a prefix, or else a group of clauses.
type clause struct {
	operator rune
	query    *text.Query
	prefix   string
	group    []clause
}

// Parse reads a search in natural language mode, or in boolean mode.
func Parse(search string, boolean bool) (*Search, error) {
	if len(search) > maxBytes {
		return nil, ErrTooLarge
	}
	s := &Search{}
	if !boolean {
		// Here a minus sign excludes nothing, and a phrase is one more way to answer.
		for i, part := range strings.Split(search, `"`) {
			if i%2 == 1 {
				s.root.addWords(0, `"`+part+`"`)
			} else {
				s.root.addWords(0, strings.ReplaceAll(part, "-", " "))
			}
		}
		return s, nil
	}
	_, err := s.parseGroup(&s.root, search, 0)
	return s, err
}

// addWords leaves out what has only stop words, as MySQL does.
func (c *clause) addWords(operator rune, words string) {
	if query := text.ParseQuery(words, english, text.Sensitivity{}); len(query.Terms) > 0 {
		c.group = append(c.group, clause{operator: operator, query: query})
	}
}

func (s *Search) parseGroup(into *clause, rest string, depth int) (_ string, err error) {
	if depth > maxDepth {
		return "", ErrTooLarge
	}
	for operator := rune(0); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case strings.ContainsRune("+-~<>", r):
			operator, rest = r, rest[size:]
			continue
		case r == ')' && depth > 0:
			return rest[size:], nil
		case r == ')' || unicode.IsSpace(r):
			rest = rest[size:]
		case r == '(':
			inner := clause{operator: operator}
			if rest, err = s.parseGroup(&inner, rest[size:], depth+1); err != nil {
				return "", err
			}
			if len(inner.group) > 0 {
				into.group = append(into.group, inner)
			}
		case r == '"':
			var phrase string
			phrase, rest, _ = strings.Cut(rest[size:], `"`)
			into.addWords(operator, `"`+phrase+`"`)
		default:
			end := strings.IndexFunc(rest, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`()"`, r) })
			if end < 0 {
				end = len(rest)
			}
			if err := s.addWord(into, operator, rest[:end]); err != nil {
				return "", err
			}
			rest = rest[end:]
		}
		operator = 0
	}
	return "", nil
}

func (s *Search) addWord(into *clause, operator rune, word string) error {
	if distance, ok := strings.CutPrefix(word, "@"); ok && distance != "" && strings.Trim(distance, "0123456789") == "" {
		return errors.New("the operator @distance is not supported")
	}
	if start, ok := strings.CutSuffix(word, "*"); ok {
		// Text with no spaces has several terms, and is found wherever it is with no need of a prefix.
		if terms := slices.Collect(s.tokenizer.Terms(start, plain)); len(terms) == 1 {
			into.group = append(into.group, clause{operator: operator, prefix: terms[0]})
			return nil
		}
	}
	into.addWords(operator, word)
	return nil
}

// Terms returns some terms, of which every row that answers has one. If there are no such terms, ok is false.
func (s *Search) Terms() (terms []string, ok bool) {
	terms, ok = s.root.terms()
	slices.Sort(terms)
	return slices.Compact(terms), ok
}

func (c *clause) terms() (terms []string, ok bool) {
	if c.query != nil || c.prefix != "" {
		if c.query == nil {
			return nil, false
		}
		return slices.Clone(c.query.Terms), true
	}
	required := slices.ContainsFunc(c.group, func(c clause) bool { return c.operator == '+' })
	ok = !required
	for _, inner := range c.group {
		switch own, has := inner.terms(); {
		case inner.operator == '+' && has && (!ok || len(own) < len(terms)):
			terms, ok = own, true
		case !required && inner.operator != '-':
			terms, ok = append(terms, own...), ok && has
		}
	}
	return terms, ok
}

// Score returns how well the strings of a row answer the search.
func (s *Search) Score(prose []string) float64 {
	s.scorer.Reset()
	for _, str := range prose {
		s.scorer.Add(str, english, 1)
	}
	if score, answers := s.score(&s.root, prose, s.scorer.Scores()); answers {
		return max(score, leastScore)
	}
	return 0
}

func (s *Search) score(c *clause, prose []string, scores []text.Score) (score float64, answers bool) {
	switch {
	case c.query != nil:
		for _, term := range scores {
			if _, wanted := slices.BinarySearch(c.query.Terms, term.Term); wanted {
				score += term.Value
			}
		}
		return score, score > 0 && c.query.Matches(func(yield func(string, *text.Language) bool) {
			for i := 0; i < len(prose) && yield(prose[i], english); i++ {
			}
		}, true)
	case c.prefix != "":
		for _, str := range prose {
			for word := range s.tokenizer.Terms(str, plain) {
				if strings.HasPrefix(word, c.prefix) {
					return 1, true
				}
			}
		}
		return 0, false
	}
	for i := range c.group {
		inner := &c.group[i]
		own, found := s.score(inner, prose, scores)
		if found && inner.operator == '-' || !found && inner.operator == '+' {
			return 0, false
		}
		if found {
			score, answers = score+own*weight(inner.operator), true
		}
	}
	return score, answers
}

func weight(operator rune) float64 {
	switch operator {
	case '>':
		return 1.5
	case '<':
		return 0.5
	case '~':
		return -0.5
	}
	return 1
}
