package index

import (
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/postings"
	"github.com/steledb/stele/internal/text"
	"github.com/steledb/stele/internal/text/ngram"
)

// NGram is the kind of index that finds substrings of one field's strings.
const NGram Kind = "ngram"

// checkPacked refuses what package postings cannot keep.
func checkPacked(d *draft) error {
	packed := d.kind == NGram || d.values["packed"].Truthy()
	switch {
	case !packed:
	case d.kind != NGram && d.kind != Text:
		return cannotCreate("only a text index can be packed")
	case d.values["key"].Doc().Len() > 1 && d.kind == NGram, d.values["key"].Doc().Len() > 2:
		return cannotCreate("an ngram index has one field, and a packed text index has only text fields")
	case d.values["unique"].Truthy() || d.has("partialFilterExpression") || d.has("expireAfterSeconds"):
		return cannotCreate("an ngram index or a packed text index cannot be unique, partial or TTL")
	}
	return nil
}

// AppendTerms adds what a document, which may be nil, has in an index that is Packed. A term may repeat.
func (ix *Index) AppendTerms(dst []uint64, doc bson.Doc) ([]uint64, error) {
	if ix.Kind == NGram {
		return appendGramsIn(dst, doc, ix.Fields[0].Path), nil
	}
	err := ix.Prose().Each(doc, func(s string, l *text.Language, _ float64) { dst = text.AppendHashes(dst, s, l) })
	return dst, err
}

// TextQuery asks a packed text index for the documents that have any of some terms.
func TextQuery(terms []string) postings.Query {
	q := postings.Query{Any: true}
	for _, term := range terms {
		q.Terms = append(q.Terms, text.Hash(term))
	}
	return q
}

func appendGramsIn(dst []uint64, doc bson.Doc, path string) []uint64 {
	name, rest, _ := strings.Cut(path, ".")
	return appendGrams(dst, doc.Get(name), rest)
}

// appendGrams takes in all that a filter can find along the rest of a path.
func appendGrams(dst []uint64, v bson.Value, rest string) []uint64 {
	switch {
	case v.IsText() && rest == "":
		return ngram.Append(dst, v.Text())
	case v.Type == bson.TypeRegex && rest == "": // which a filter for the same regex matches
		pattern, _ := v.Regex()
		return ngram.Append(dst, pattern)
	case v.Type == bson.TypeDoc && rest != "":
		return appendGramsIn(dst, v.Doc(), rest)
	case v.Type == bson.TypeArray:
		name, _, _ := strings.Cut(rest, ".")
		if _, err := strconv.Atoi(name); err == nil {
			dst = appendGramsIn(dst, v.Doc(), rest)
		}
		for _, element := range v.Doc().All() {
			if element.Type != bson.TypeArray || rest == "" {
				dst = appendGrams(dst, element, rest)
			}
		}
	}
	return dst
}

// RegexGrams returns grams that every string has which a regular expression matches. It knows only
// plain text, anchors, and dots that may repeat.
func RegexGrams(pattern, options string) (grams []uint64) {
	pattern = strings.NewReplacer(".*", ".", ".+", ".").Replace(pattern)
	if strings.ContainsAny(pattern, `\|()[]{}*+?`) || strings.Contains(options, "x") {
		return nil
	}
	for fixed := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == '.' || r == '^' || r == '$' }) {
		grams = ngram.Append(grams, fixed)
	}
	return grams
}
