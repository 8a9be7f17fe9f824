package text

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Query is a search. Prose answers it if it has any of its words and all of its "phrases", and
// none of those that follow a minus sign. It is not safe for concurrent use.
type Query struct {
	// Terms are those under which an index has every document that answers, sorted.
	Terms []string
	// Phrases and NegatedPhrases are folded, and are looked for anywhere within a string.
	Phrases, NegatedPhrases []string

	words, negatedWords map[string]bool
	// runs are the words of unspaced scripts that are too long to be terms.
	runs      []string
	language  *Language
	tokenizer Tokenizer
}

// ParseQuery reads a search as a user types it.
func ParseQuery(search string, l *Language, counts Sensitivity) *Query {
	q := &Query{
		words: map[string]bool{}, negatedWords: map[string]bool{},
		language: l, tokenizer: Tokenizer{Sensitivity: counts},
	}
	// A minus sign counts only at the start of a word, and then lasts until the next space.
	negated, atStart := false, true
	for search != "" {
		r, size := utf8.DecodeRuneInString(search)
		phrase, closed := "", false
		if r == '"' {
			phrase, _, closed = strings.Cut(search[1:], `"`)
		}
		switch {
		case closed:
			q.addPhrase(phrase, negated)
			size = len(phrase) + 2
		case unicode.IsSpace(r):
			negated = false
		case r == '-':
			negated = negated || atStart
		case r != '"':
			if size = strings.IndexFunc(search, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }); size < 0 {
				size = len(search)
			}
			q.addWords(search[:size], negated)
		}
		search, atStart = search[size:], unicode.IsSpace(r)
	}
	for _, list := range []*[]string{&q.Terms, &q.Phrases, &q.NegatedPhrases, &q.runs} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return q
}

func (q *Query) fold(s string) string { return q.language.fold(s, q.tokenizer.Sensitivity) }

func (q *Query) addPhrase(phrase string, negated bool) {
	if negated {
		q.NegatedPhrases = append(q.NegatedPhrases, q.fold(phrase))
		return
	}
	q.Phrases = append(q.Phrases, q.fold(phrase))
	q.addWords(phrase, false)
}

func (q *Query) addWords(s string, negated bool) {
	for word, c := range q.language.words(s) {
		term, indexed := word, word
		if c == letter {
			term, indexed = q.language.term(word, q.tokenizer.Sensitivity), q.language.term(word, Sensitivity{})
		}
		switch long := c == unspaced && utf8.RuneCountInString(word) > 2; {
		case term == "":
		case long && negated:
			q.NegatedPhrases = append(q.NegatedPhrases, q.fold(word))
		case long:
			q.runs = append(q.runs, q.fold(word))
			eachGram(word, 2, func(pair string) bool {
				q.Terms = append(q.Terms, pair)
				return true
			})
		case negated:
			q.negatedWords[term] = true
		default:
			q.words[term], q.Terms = true, append(q.Terms, indexed)
		}
	}
}

// NegatedTerms returns the terms that prose must not have, sorted.
func (q *Query) NegatedTerms() []string { return slices.Sorted(maps.Keys(q.negatedWords)) }

// Size counts the parts of the search that each cost a scan, of an index or of the prose.
func (q *Query) Size() int {
	return len(q.Terms) + len(q.Phrases) + len(q.NegatedPhrases) + len(q.runs)
}

// termsProveWord reports whether prose that has one of Terms has one of the query's words.
func (q *Query) termsProveWord() bool {
	return q.tokenizer.Sensitivity == Sensitivity{} && len(q.runs) == 0
}

// TermsSuffice reports whether all prose that has one of Terms answers the query.
func (q *Query) TermsSuffice() bool {
	return q.termsProveWord() && len(q.Phrases)+len(q.NegatedPhrases)+len(q.negatedWords) == 0
}

// Matches reports whether the strings of a document answer the query. HasTerm says that they
// are known to have one of Terms.
func (q *Query) Matches(prose iter.Seq2[string, *Language], hasTerm bool) bool {
	found := hasTerm && q.termsProveWord()
	lacking := slices.Clone(q.Phrases)
	for s, l := range prose {
		if !found || len(q.negatedWords) > 0 {
			for term := range q.tokenizer.Terms(s, l) {
				if q.negatedWords[term] {
					return false
				}
				found = found || q.words[term]
			}
		}
		if len(lacking)+len(q.NegatedPhrases)+len(q.runs) == 0 {
			continue
		}
		folded := q.fold(s)
		holds := func(part string) bool { return strings.Contains(folded, part) }
		if slices.ContainsFunc(q.NegatedPhrases, holds) {
			return false
		}
		found, lacking = found || slices.ContainsFunc(q.runs, holds), slices.DeleteFunc(lacking, holds)
	}
	return found && len(lacking) == 0
}
