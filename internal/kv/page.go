package kv

import (
	"bytes"
	"context"
	"iter"
)

// pageBytes is the size of keys and values at which a page is full.
const pageBytes = 4 << 20

// Page returns copies of the first pairs of a span: up to maxPairs, and fewer if they are large. It
// reports whether the page is full, so that more may follow.
func Page(ctx context.Context, from Reader, span Span, maxPairs int) (page []Pair, full bool, err error) {
	size := 0
	for pair, err := range from.Scan(ctx, span) {
		if err != nil {
			return nil, false, err
		}
		pair.Key, pair.Value = pair.Key.Clone(), bytes.Clone(pair.Value)
		page, size = append(page, pair), size+len(pair.Key.Bytes)+len(pair.Value)
		if len(page) == maxPairs || size >= pageBytes {
			return page, true, nil
		}
	}
	return page, false, nil
}

// Paged is a scan that reads a [Page] at a time, and has nothing open while it yields. So the caller may
// keep the pairs, take its time, and write meanwhile.
func Paged(ctx context.Context, from Reader, span Span, maxPairs int) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		for rest := span; ; {
			page, full, err := Page(ctx, from, rest, maxPairs)
			if err != nil {
				yield(Pair{}, err)
				return
			}
			if full {
				rest = rest.After(page[len(page)-1].Key)
			}
			for _, pair := range page {
				if !yield(pair, nil) {
					return
				}
			}
			if !full {
				return
			}
		}
	}
}
