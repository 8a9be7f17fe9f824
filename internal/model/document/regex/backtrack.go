package regex

import (
	"errors"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// The backtracking engine can be given a time limit but cannot be interrupted. So a match
// is tried with a short limit, and again with longer ones while its operation lives.
const (
	firstAttempt = 100 * time.Millisecond
	lastAttempt  = 1600 * time.Millisecond

	maxBacktrackSlots = 4 << 20
)

// keepGroup names the empty group that stands for \K.
const keepGroup = "keep"

func compileBacktracking(source string, limit time.Duration) (*regexp2.Regexp, error) {
	re, err := regexp2.Compile(source, regexp2.RE2, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackSlots))
	if err != nil {
		return nil, invalid(err.Error())
	}
	re.MatchTimeout = limit
	return re, nil
}

func backtrack[T any](r *Regex, env *eval.Env, attempt func(*regexp2.Regexp) (T, error)) (T, error) {
	var none T
	re, err := r.backtracking()
	for err == nil {
		result, failure := attempt(re)
		if err := env.Check(); err != nil {
			return none, err
		}
		if failure == nil {
			return result, nil
		}
		if !errors.Is(failure, regexp2.ErrMatchTimeout) || re.MatchTimeout >= lastAttempt {
			return none, errcode.New(CodeLimitExceeded, "the regular expression backtracks too much: match limit exceeded")
		}
		limit := 2 * re.MatchTimeout
		if env.Context != nil {
			if deadline, ok := env.Context.Deadline(); ok {
				limit = min(limit, max(time.Until(deadline), firstAttempt))
			}
		}
		re, err = compileBacktracking(re.String(), limit)
	}
	return none, err
}

func (r *Search) findBacktracking(from int) ([]int, error) {
	m, err := backtrack(r.Regex, r.env, func(re *regexp2.Regexp) (*regexp2.Match, error) {
		if r.last != nil && from == r.end {
			return re.FindNextMatch(r.last)
		}
		return re.FindStringMatchStartingAt(r.text, from)
	})
	if m == nil {
		return nil, err
	}
	start, size := m.ByteRange()
	if r.last, r.end = m, start+size; size == 0 {
		// The engine goes on one character after an empty match.
		_, next := utf8.DecodeRuneInString(r.text[start:])
		r.end += max(next, 1)
	}
	offsets := make([]int, 0, 2+2*r.groups)
	for i := range 1 + r.groups {
		start, size := -1, 0
		if group := m.GroupByNumber(i); group != nil && len(group.Captures) > 0 {
			start, size = group.ByteRange()
		}
		offsets = append(offsets, start, start+size)
	}
	if keep := m.GroupByName(keepGroup); keep != nil && len(keep.Captures) > 0 {
		start, _ := keep.ByteRange()
		offsets[0] = min(max(start, offsets[0]), offsets[1])
	}
	return offsets, nil
}
