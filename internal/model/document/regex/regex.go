// Package regex matches text as MongoDB's PCRE patterns do.
//   - A pattern is translated for Go's regexp, which runs in linear time, wherever that means
//     the same. Only look-around, back-references and the like need a backtracking engine.
//   - A match ends soon after its operation does, and backtracking also has a limit of its own.
//   - A [Regex] is safe for concurrent use, and keeps no reference to the strings it was made from.
package regex

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

const (
	// maxPatternBytes is MongoDB's limit.
	maxPatternBytes = 32764
	// maxLinearCost bounds the memory of a linear program. Backtracking does not write repeats out.
	maxLinearCost = 1 << 15
	// maxUnwatchedWork is the product of a pattern's cost and a text's length past which even a linear
	// match may take long enough that it must watch for the end of its operation.
	maxUnwatchedWork = 1 << 22

	maxCachedPatterns     = 256
	maxCachedPatternBytes = 1024
	maxCachedCost         = 2048
)

// The codes that [Compile] and the matching methods fail with.
const (
	CodeInvalidPattern errcode.Code = 51091
	CodeInvalidOption  errcode.Code = 51108
	CodeLimitExceeded  errcode.Code = 51156
)

// Regex is a compiled pattern.
type Regex struct {
	// linear is nil if the pattern needs backtracking.
	linear *regexp.Regexp
	// finalNewline is set if linear is wrong for a text that ends with a newline.
	finalNewline bool
	// resumed is linear behind one character of context, for a search that starts within a text.
	resumed      func() (*regexp.Regexp, error)
	backtracking func() (*regexp2.Regexp, error)
	groups       int
	cost         int
}

type cacheKey struct{ pattern, options string }

var cache = struct {
	sync.RWMutex
	entries map[cacheKey]*Regex
}{entries: map[cacheKey]*Regex{}}

// Compile prepares a pattern. The options are letters of "imsux".
func Compile(pattern, options string) (*Regex, error) {
	cache.RLock()
	r := cache.entries[cacheKey{pattern, options}]
	cache.RUnlock()
	if r != nil {
		return r, nil
	}
	key := cacheKey{strings.Clone(pattern), strings.Clone(options)}
	r, err := compile(key.pattern, key.options)
	if err != nil || len(pattern)+len(options) > maxCachedPatternBytes || r.cost > maxCachedCost {
		return r, err
	}
	cache.Lock()
	defer cache.Unlock()
	if len(cache.entries) >= maxCachedPatterns {
		for victim := range cache.entries { // a map's order is random, and so is the eviction
			delete(cache.entries, victim)
			break
		}
	}
	cache.entries[key] = r
	return r, nil
}

func compile(pattern, options string) (*Regex, error) {
	t, err := translate(pattern, options, forLinear)
	if err != nil {
		return nil, err
	}
	r := &Regex{finalNewline: t.finalNewline, groups: t.groups, cost: t.cost}
	r.backtracking = sync.OnceValues(func() (*regexp2.Regexp, error) {
		t, err := translate(pattern, options, forBacktracking)
		if err != nil {
			return nil, err
		}
		return compileBacktracking(string(t.out), firstAttempt)
	})
	if !t.backtracks && t.cost <= maxLinearCost {
		source := string(t.out)
		if linear, err := regexp.Compile(source); err == nil { // Go refuses very large repeats
			r.linear = linear
			r.resumed = sync.OnceValues(func() (*regexp.Regexp, error) {
				return regexp.Compile(`(?s:.)(` + source + `)`)
			})
			return r, nil
		}
	}
	if _, err := r.backtracking(); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Regex) isLinearFor(s string) bool {
	return r.linear != nil && (!r.finalNewline || !strings.HasSuffix(s, "\n"))
}

// Match reports whether the pattern is found in s.
func (r *Regex) Match(env *eval.Env, s string) (bool, error) {
	switch {
	case !r.isLinearFor(s):
		return backtrack(r, env, func(re *regexp2.Regexp) (bool, error) { return re.MatchString(s) })
	case len(s)*r.cost > maxUnwatchedWork:
		text := watchedText{env: env, rest: s}
		found := r.linear.MatchReader(&text)
		return found && text.err == nil, text.err
	}
	return r.linear.MatchString(s), nil
}

// Search looks for matches in one text, one after another.
type Search struct {
	*Regex
	env  *eval.Env
	text string
	// last is the backtracking engine's latest match. It ends at byte end, and holds the decoded text.
	last *regexp2.Match
	end  int
}

// Search starts a search of a text.
func (r *Regex) Search(env *eval.Env, text string) *Search {
	return &Search{Regex: r, env: env, text: text}
}

// Find returns the first match that starts at or after a byte of the text, or nil. The match and
// each of its groups are a pair of byte offsets, both -1 for a group that took no part.
func (r *Search) Find(from int) ([]int, error) {
	env, s := r.env, r.text
	if from > len(s) {
		return nil, nil
	}
	if !r.isLinearFor(s) {
		return r.findBacktracking(from)
	}
	if from == 0 {
		return r.findLinear(env, r.linear, s)
	}
	resumed, err := r.resumed()
	if err != nil {
		return r.findBacktracking(from)
	}
	_, context := utf8.DecodeLastRuneInString(s[:from])
	groups, err := r.findLinear(env, resumed, s[from-context:])
	if groups == nil {
		return nil, err
	}
	for i, offset := range groups {
		if offset >= 0 {
			groups[i] += from - context
		}
	}
	return groups[2:], nil
}

func (r *Regex) findLinear(env *eval.Env, re *regexp.Regexp, s string) ([]int, error) {
	if len(s)*r.cost <= maxUnwatchedWork {
		return re.FindStringSubmatchIndex(s), nil
	}
	text := watchedText{env: env, rest: s}
	groups := re.FindReaderSubmatchIndex(&text)
	if text.err != nil {
		return nil, text.err
	}
	return groups, nil
}

// watchedText is a text that ends early if the operation does.
type watchedText struct {
	env  *eval.Env
	rest string
	err  error
}

func (w *watchedText) ReadRune() (rune, int, error) {
	if w.err == nil {
		w.err = w.env.Step()
	}
	if w.rest == "" || w.err != nil {
		return 0, 0, io.EOF
	}
	c, size := utf8.DecodeRuneInString(w.rest)
	w.rest = w.rest[size:]
	return c, size, nil
}

// Prefix returns what every string that the pattern matches starts with. If exact is set, the
// pattern matches every string that starts so.
func Prefix(pattern, options string) (prefix string, exact bool) {
	if !strings.Contains(pattern, "^") && !strings.Contains(pattern, `\A`) {
		return "", false
	}
	t, err := translate(pattern, options, forLinear)
	if err != nil || t.backtracks {
		return "", false
	}
	tree, err := syntax.Parse(string(t.out), syntax.Perl)
	if err != nil || tree.Op != syntax.OpConcat || tree.Sub[0].Op != syntax.OpBeginText {
		return "", false
	}
	literal, rest := tree.Sub[1], tree.Sub[2:]
	if literal.Op != syntax.OpLiteral || literal.Flags&syntax.FoldCase != 0 {
		return "", false
	}
	// The replacement character also matches bytes that are not UTF-8.
	prefix, _, cut := strings.Cut(string(literal.Rune), string(utf8.RuneError))
	return prefix, !cut && (len(rest) == 0 || len(rest) == 1 && rest[0].Op == syntax.OpStar)
}
