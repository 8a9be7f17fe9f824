package object

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// Query asks for the entries of an index whose terms are from Min to Max, both included. [BucketIndex] ignores both.
type Query struct {
	Bucket   Bucket
	Index    string
	Min, Max string
	// Regex, if set, must match the term.
	Regex string
	// After, if set, is the last match of the page before.
	After *Match
	Limit int
	// Within, if set, keeps to the objects whose tokens are in one of these ranges, which are in order.
	Within []Range
}

// Match is an entry of an index. In [KeyIndex] and [BucketIndex] the term is the key.
type Match struct{ Term, Key string }

// Compare orders the matches of q, so that the answers of several replicas can be merged.
func (q Query) Compare(a, b Match) int {
	if numeric := strings.HasSuffix(strings.ToLower(q.Index), "_int"); numeric && a.Term != b.Term {
		return bytes.Compare(appendTerm(nil, a.Term, true), appendTerm(nil, b.Term, true))
	}
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Key, b.Key))
}

// search is a query as a range of entries.
type search struct {
	Query
	byKey, numeric bool
	prefix         int
	start, end     []byte
	regex          *regexp.Regexp
}

func (q Query) compile() (s search, err error) {
	if err := checkName("bucket", q.Bucket.Name); err != nil {
		return s, err
	}
	s = search{Query: q, byKey: q.Index == KeyIndex || q.Index == BucketIndex}
	prefix, after := q.Bucket.append([]byte{keyEntry}), *cmp.Or(q.After, &Match{Term: "0"})
	if !s.byKey {
		if s.Index, s.numeric, err = indexName(q.Index); err != nil {
			return s, err
		}
		prefix = keyenc.AppendString(q.Bucket.append([]byte{termEntry}), s.Index)
	}
	if s.numeric {
		for _, term := range []*string{&s.Min, &s.Max, &after.Term} {
			if *term, err = normalInteger(s.Index, *term); err != nil {
				return s, err
			}
		}
	}
	prefix, s.prefix = slices.Clip(prefix), len(prefix)
	last := prefix
	switch q.Index {
	case BucketIndex:
		s.start, s.end = prefix, keyenc.PrefixEnd(prefix)
	case KeyIndex:
		s.start, s.end = append(prefix, s.Min...), append(append(prefix, s.Max...), 0)
	default:
		s.start, s.end = appendTerm(prefix, s.Min, s.numeric), keyenc.PrefixEnd(appendTerm(prefix, s.Max, s.numeric))
		last = appendTerm(prefix, after.Term, s.numeric)
	}
	if next := append(append(last, after.Key...), 0); q.After != nil && bytes.Compare(next, s.start) > 0 {
		s.start = next
	}
	if q.Regex == "" {
		return s, nil
	} else if s.numeric {
		return s, invalid("a regular expression cannot filter an integer index")
	} else if len(q.Regex) > MaxNameBytes {
		return s, invalid("term_regex has more than %d bytes", MaxNameBytes)
	} else if PatternCost(q.Regex) > MaxPatternCost {
		return s, invalid("term_regex has more than %d characters, with repeats written out", MaxPatternCost)
	} else if s.regex, err = regexp.Compile(q.Regex); err != nil {
		return s, invalid("term_regex: %v", err)
	}
	return s, nil
}

// match decodes an entry, and reports whether the search wants it.
func (s *search) match(entry []byte) (m Match, wanted bool) {
	d := decode(entry[s.prefix:])
	if !s.byKey {
		m.Term = d.term(s.numeric)
	}
	if m.Key = string(d.Unread()); s.byKey {
		m.Term = m.Key
	}
	if s.Within != nil {
		token := ID{s.Bucket, m.Key}.Token()
		i, _ := slices.BinarySearchFunc(s.Within, token, func(r Range, t kv.Token) int { return cmp.Compare(r.Last, t) })
		if i == len(s.Within) || token < s.Within[i].First {
			return m, false
		}
	}
	return m, s.regex == nil || s.regex.MatchString(m.Term)
}

// cursor is how far a search has read one part.
type cursor struct {
	span    kv.Span
	entries [][]byte
	matches []Match
	done    bool
}

func (c *cursor) fill(ctx context.Context, from kv.Reader, s *search, count int) error {
	for pair, err := range from.Scan(ctx, c.span) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if m, wanted := s.match(pair.Key.Bytes); wanted {
			if c.entries, c.matches = append(c.entries, bytes.Clone(pair.Key.Bytes)), append(c.matches, m); len(c.matches) == count {
				c.span = c.span.After(pair.Key)
				return nil
			}
		}
	}
	c.done = true
	return nil
}

// eachPart visits the parts, all at once where a read is a round trip.
func (e *Engine) eachPart(from kv.Reader, visit func(part int) error) error {
	var group errgroup.Group
	for part := range parts {
		if e.node != nil && from == kv.Reader(e.store) {
			group.Go(func() error { return contain.Panic(func() error { return visit(part) }) })
		} else if err := visit(part); err != nil {
			return err
		}
	}
	return group.Wait()
}

// Query implements [Store].
func (e *Engine) Query(ctx context.Context, q Query) ([]Match, error) {
	return e.QueryFrom(ctx, e.store, q)
}

// QueryFrom is [Engine.Query] through any reader of the store.
func (e *Engine) QueryFrom(ctx context.Context, from kv.Reader, q Query) (found []Match, err error) {
	s, err := q.compile()
	if err == nil {
		_, err = e.Props(ctx, q.Bucket)
	}
	if err != nil {
		return nil, err
	}
	where, err := e.spaces(ctx)
	if err != nil || where.entries == 0 || bytes.Compare(s.start, s.end) >= 0 {
		return nil, err
	}
	var cursors [parts]cursor
	share := q.Limit/parts + q.Limit/(4*parts) + 4 // enough that few parts are read twice
	err = e.eachPart(from, func(part int) error {
		cursors[part].span = kv.Range(where.entries, partToken(part), s.start, s.end)
		return cursors[part].fill(ctx, from, &s, share)
	})
	for err == nil && len(found) < q.Limit {
		var least *cursor
		for i := range cursors {
			if c := &cursors[i]; len(c.entries) > 0 && (least == nil || bytes.Compare(c.entries[0], least.entries[0]) < 0) {
				least = c
			}
		}
		if least == nil {
			break
		}
		found, least.entries, least.matches = append(found, least.matches[0]), least.entries[1:], least.matches[1:]
		if len(least.entries) == 0 && !least.done {
			err = least.fill(ctx, from, &s, share)
		}
	}
	return found, err
}

// Buckets implements [Store]. It seeks from each bucket to the next.
func (e *Engine) Buckets(ctx context.Context, bucketType, after string, limit int) ([]string, error) {
	if _, err := e.Props(ctx, Bucket{Type: bucketType}); err != nil {
		return nil, err
	}
	where, err := e.spaces(ctx)
	if err != nil || where.entries == 0 {
		return nil, err
	}
	prefix := slices.Clip(keyenc.AppendString([]byte{keyEntry}, bucketType))
	var names [parts][]string
	err = e.eachPart(e.store, func(part int) error {
		for last, more := after, true; more && len(names[part]) < limit; {
			more = false
			start := keyenc.PrefixEnd(keyenc.AppendString(prefix, last))
			for pair, err := range e.store.Scan(ctx, kv.Range(where.entries, partToken(part), start, keyenc.PrefixEnd(prefix))) {
				if err != nil {
					return err
				}
				d := decode(pair.Key.Bytes[len(prefix):])
				last, more = string(d.ordered()), true
				names[part] = append(names[part], last)
				break
			}
		}
		return nil
	})
	all := slices.Concat(names[:]...)
	slices.Sort(all)
	all = slices.Compact(all)
	return all[:min(limit, len(all))], err
}

// PageSize is how many matches or buckets a listing asks for at a time.
const PageSize = 1000

// Matches yields a query's matches a page at a time, up to its limit if it has one. No page is empty.
func Matches(ctx context.Context, store Store, q Query) iter.Seq2[[]Match, error] {
	return func(yield func([]Match, error) bool) {
		for left, limited := q.Limit, q.Limit > 0; !limited || left > 0; left -= q.Limit {
			if q.Limit = PageSize; limited {
				q.Limit = min(left, PageSize)
			}
			page, err := store.Query(ctx, q)
			if err == nil && len(page) == 0 || !yield(page, err) || err != nil || len(page) < q.Limit {
				return
			}
			q.After = new(page[len(page)-1])
		}
	}
}

// AllBuckets yields the buckets of a type that hold an object, a page at a time. No page is empty.
func AllBuckets(ctx context.Context, store Store, bucketType string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		for after := ""; ; {
			page, err := store.Buckets(ctx, bucketType, after, PageSize)
			if err == nil && len(page) == 0 || !yield(page, err) || err != nil || len(page) < PageSize {
				return
			}
			after = page[len(page)-1]
		}
	}
}
