package regex

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/bson/bsontest"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

func mustCompile(t *testing.T, pattern string) *Regex {
	t.Helper()
	r, err := Compile(pattern, "")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// findAll returns each match that starts before the end of a text, with its groups.
func findAll(r *Regex, text string) (bson.Value, error) {
	var matches []bson.Value
	search := r.Search(&eval.Env{}, text)
	for from := 0; from == 0 || from < len(text); {
		offsets, err := search.Find(from)
		if err != nil {
			return bson.Missing, err
		}
		if offsets == nil {
			break
		}
		var groups []bson.Value
		for pair := range slices.Chunk(offsets, 2) {
			if groups = append(groups, bson.Null); pair[0] >= 0 {
				groups[len(groups)-1] = bson.String(text[pair[0]:pair[1]])
			}
		}
		matches = append(matches, bson.ArrayOf(groups...))
		if from = offsets[1]; offsets[0] == offsets[1] {
			_, size := utf8.DecodeRuneInString(text[from:])
			from += max(size, 1)
		}
	}
	return bson.ArrayOf(matches...), nil
}

func TestRecordedPatterns(t *testing.T) {
	for _, engine := range []string{"chosen", "backtracking"} {
		t.Run(engine, func(t *testing.T) {
			bsontest.Cases(t, "testdata/patterns.jsonl", func(c bson.Doc) (bson.Value, error) {
				r, err := compile(c.Get("pattern").Text(), c.Get("options").Text())
				if err != nil {
					return bson.Missing, err
				}
				if engine == "backtracking" {
					r.linear = nil
				}
				matches, err := findAll(r, c.Get("text").Text())
				if found, _ := r.Match(&eval.Env{}, c.Get("text").Text()); found == matches.Doc().IsEmpty() {
					t.Errorf("%v: Match and Find disagree", c)
				}
				return matches, err
			})
		})
	}
}

func TestPrefix(t *testing.T) {
	for _, c := range []struct {
		pattern, options, prefix string
		exact                    bool
	}{
		{"^abc", "", "abc", true},
		{`\Aa\.b.*`, "m", "a.b", true},
		{"^a b # c", "x", "ab", true},
		{`^\Qa*\Eé`, "", "a*é", true},
		{"^abc$", "", "abc", false},
		{"^abc?", "", "ab", false},
		{"^ab[cd]", "", "ab", false},
		{"^abc", "i", "", false},
		{"^abc", "m", "", false},
		{"^abc|d", "", "", false},
		{"abc", "", "", false},
		{"^(", "", "", false},
	} {
		if prefix, exact := Prefix(c.pattern, c.options); prefix != c.prefix || exact != c.exact {
			t.Errorf("/%s/%s gives %q, %v", c.pattern, c.options, prefix, exact)
		}
	}
}

func TestRunawayMatchEndsWithItsOperation(t *testing.T) {
	for pattern, text := range map[string]string{
		`^(a|aa|(?=a)a)+\1$`:      strings.Repeat("a", 80) + "!",
		`(a|b){900}(a|c){900}[x]`: strings.Repeat("a", 4<<20),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		start := time.Now()
		_, err := mustCompile(t, pattern).Match(&eval.Env{Context: ctx}, text)
		if cancel(); errcode.Of(err) != errcode.MaxTimeMSExpired || time.Since(start) > 5*time.Second {
			t.Errorf("%s gave %v after %v", pattern, err, time.Since(start))
		}
	}
}

func TestRecursionIsRefused(t *testing.T) {
	if _, err := Compile(`\((?R)*\)`, ""); errcode.Of(err) != errcode.NotImplemented {
		t.Errorf("got %v", err)
	}
}

func TestLargeRepeatsAreNotWrittenOut(t *testing.T) {
	r := mustCompile(t, "^(?:"+strings.Repeat("ab", 1000)+"){1000}$")
	if found, err := r.Match(&eval.Env{}, strings.Repeat("ab", 1000)); r.linear != nil || found || err != nil {
		t.Errorf("linear: %v, found: %v, error: %v", r.linear != nil, found, err)
	}
}

func TestCacheIsBounded(t *testing.T) {
	for i := range 2 * maxCachedPatterns {
		pattern := fmt.Sprint("a", i)
		if first := mustCompile(t, pattern); mustCompile(t, pattern) != first {
			t.Fatalf("%s was compiled twice", pattern)
		}
	}
	if len(cache.entries) > maxCachedPatterns {
		t.Errorf("the cache holds %d patterns", len(cache.entries))
	}
}

// FuzzCompile checks that whatever a pattern matches starts with its prefix.
func FuzzCompile(f *testing.F) {
	for _, line := range bsontest.Lines(f, "testdata/patterns.jsonl") {
		f.Add(line.Case.Get("pattern").Text(), line.Case.Get("options").Text(), line.Case.Get("text").Text())
	}
	f.Fuzz(func(t *testing.T, pattern, options, text string) {
		r, err := compile(pattern, options)
		if err != nil {
			return
		}
		found, err := r.Match(&eval.Env{}, text)
		prefix, exact := Prefix(pattern, options)
		if starts := strings.HasPrefix(text, prefix); err == nil && (found && !starts || exact && starts && !found) {
			t.Errorf("/%s/%s has the prefix %q, but on %q gives %v", pattern, options, prefix, text, found)
		}
		_, _ = findAll(r, text) // it may give up, but must give offsets within the text
	})
}

// This would take minutes if each match decoded the text again.
func TestManyBacktrackingMatches(t *testing.T) {
	const n = 200_000
	for _, pattern := range []string{`(?<=é)b`, `(?=b)`} {
		if found, err := findAll(mustCompile(t, pattern), strings.Repeat("éb ", n)); found.Doc().Len() != n || err != nil {
			t.Errorf("%s: %d matches, %v", pattern, found.Doc().Len(), err)
		}
	}
}
