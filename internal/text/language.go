// Package text turns prose into the terms that a text index holds, and decides whether prose
// answers a search. It knows nothing of documents or of storage.
//   - A term is a word's stem, in lower case and without diacritics. Stop words have none.
//   - Chinese, Japanese and Korean need no spaces: each character is a term, and so is each
//     pair of neighbours.
//   - Indexes store terms, so the rules here are part of the stored format.
package text

import (
	"embed"
	"strings"
	"sync"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/turkish"
)

//go:embed stopwords
var stopWordFiles embed.FS

// Language is a stemmer and a list of stop words. It is safe for concurrent use.
type Language struct {
	name, code string
	stem       func(*snowballstem.Env) bool

	load      sync.Once
	stopWords map[string]bool
}

var languages = []*Language{
	{name: "none", code: "none"},
	{name: "danish", code: "da", stem: danish.Stem},
	{name: "dutch", code: "nl", stem: dutch.Stem},
	{name: "english", code: "en", stem: english.Stem},
	{name: "finnish", code: "fi", stem: finnish.Stem},
	{name: "french", code: "fr", stem: french.Stem},
	{name: "german", code: "de", stem: german.Stem},
	{name: "hungarian", code: "hu", stem: hungarian.Stem},
	{name: "italian", code: "it", stem: italian.Stem},
	{name: "norwegian", code: "nb", stem: norwegian.Stem},
	{name: "portuguese", code: "pt", stem: portuguese.Stem},
	{name: "romanian", code: "ro", stem: romanian.Stem},
	{name: "russian", code: "ru", stem: russian.Stem},
	{name: "spanish", code: "es", stem: spanish.Stem},
	{name: "swedish", code: "sv", stem: swedish.Stem},
	{name: "turkish", code: "tr", stem: turkish.Stem},
}

// LanguageNamed finds a language by its English name or its two-letter code, or returns nil.
func LanguageNamed(name string) *Language {
	for _, l := range languages {
		if strings.EqualFold(name, l.name) || strings.EqualFold(name, l.code) {
			return l
		}
	}
	return nil
}

func (l *Language) isStopWord(lower string) bool {
	l.load.Do(func() {
		list, _ := stopWordFiles.ReadFile("stopwords/" + l.name + ".txt") // "none" has no list
		l.stopWords = map[string]bool{}
		for word := range strings.FieldsSeq(string(list)) {
			l.stopWords[word] = true
		}
	})
	return l.stopWords[lower]
}
