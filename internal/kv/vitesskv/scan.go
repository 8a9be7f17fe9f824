package vitesskv

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// A scan's pages grow, since most scans stop early.
const (
	firstPageRows = 64
	maxPageRows   = 512
)

// Scan implements [kv.Reader]. Folded keys with one stem lie in the order of their hashes, so it
// holds each such run in memory and sorts it.
func (r reader) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	return func(yield func(kv.Pair, error) bool) {
		var run []kv.Pair
		for found, err := range r.rows(ctx, widen(span), maxValueBytes) {
			var pair kv.Pair
			if err == nil {
				pair, err = r.open(ctx, found)
			}
			if err != nil {
				yield(kv.Pair{}, err)
				return
			}
			if len(run) > 0 && !sameStem(run[0].Key, found.key) {
				if !yieldSorted(run, span.Reverse, yield) {
					return
				}
				run = run[:0]
			}
			switch {
			case !pair.Exists() || !span.Contains(pair.Key):
			case isFolded(found.key):
				run = append(run, pair)
			case !yield(pair, nil):
				return
			}
		}
		yieldSorted(run, span.Reverse, yield)
	}
}

func sameStem(long, other kv.Key) bool {
	return long.Token == other.Token && bytes.HasPrefix(other.Bytes, long.Bytes[:stemBytes])
}

func yieldSorted(run []kv.Pair, reverse bool, yield func(kv.Pair, error) bool) bool {
	slices.SortFunc(run, func(a, b kv.Pair) int { return a.Key.Compare(b.Key) })
	if reverse {
		slices.Reverse(run)
	}
	for _, pair := range run {
		if !yield(pair, nil) {
			return false
		}
	}
	return true
}

// widen returns the span of the rows that may hold a span's keys.
func widen(span kv.Span) kv.Span {
	if len(span.Start) > stemBytes {
		span.Start = span.Start[:stemBytes]
	}
	if len(span.End) > stemBytes {
		span.End = keyenc.PrefixEnd(span.End[:stemBytes])
	}
	return span
}

// rows yields a span of rows, a shard at a time. A page's records share pageBytes, and those over
// their share are left out.
func (r reader) rows(ctx context.Context, span kv.Span, pageBytes int) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		limit := firstPageRows
		for more := span.First <= span.Last; more; {
			part, rest, last := r.store.nearestPart(span)
			rows, err := r.query(ctx, r.store.selectPage(part, limit, pageBytes/limit))
			if err != nil {
				yield(row{}, err)
				return
			}
			largest := 1
			for _, found := range rows {
				if largest = max(largest, found.size); !yield(found, nil) {
					return
				}
			}
			if len(rows) < limit {
				span, more = rest, !last
			} else {
				span = span.After(rows[limit-1].key)
				limit = max(rowsAlwaysFitting, min(4*limit, maxPageRows, maxValueBytes/largest))
			}
		}
	}
}

// nearestPart cuts a span where a scan of it leaves its first shard.
func (s *Store) nearestPart(span kv.Span) (part, rest kv.Span, last bool) {
	part, rest = span, span
	if span.Reverse {
		edge := s.shardOf(span.Last).first
		if last = edge <= span.First; !last {
			part.First, part.Start, rest.Last, rest.End = edge, nil, edge-1, nil
		}
	} else {
		edge := s.shardOf(span.First).last
		if last = edge >= span.Last; !last {
			part.Last, part.End, rest.First, rest.Start = edge, nil, edge+1, nil
		}
	}
	return part, rest, last
}

func (s *Store) selectPage(span kv.Span, limit, valueBytes int) statement {
	order := " ORDER BY p,k LIMIT "
	if span.Reverse {
		order = " ORDER BY p DESC,k DESC LIMIT "
	}
	return s.selectRows(valueBytes).whereSpan(span).text(order).number(uint64(limit))
}
