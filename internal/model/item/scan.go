package item

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
)

const (
	pageItems = 512
	pageBytes = 4 << 20

	// Up to this much is counted, and more is estimated from it.
	sampleItems = 8 * pageItems
	sampleBytes = 32 << 20
	// sampleParts spreads a sample over the tokens.
	sampleParts = 8
	// estimateLife is how long an estimate is given again.
	estimateLife = second
)

// errEnough ends a walk early.
var errEnough = errors.New("the walk has seen enough")

// walk visits the items of a span, expired or not, whose bytes last only for the visit. It calls
// endPage, if set, after every few, while it has no scan open.
func (e *Engine) walk(ctx context.Context, span kv.Span, visit func(kv.Pair, *Item), endPage func() error) error {
	return e.walkFrom(ctx, e.store, span, visit, endPage)
}

func (e *Engine) walkFrom(ctx context.Context, from kv.Reader, span kv.Span, visit func(kv.Pair, *Item), endPage func() error) error {
	var it Item
	for more := span.Space != 0; more; {
		more = false
		count, size := 0, 0
		for pair, err := range from.Scan(ctx, span) {
			if err == nil {
				err = it.decode(pair.Item)
			}
			if err != nil {
				return err
			}
			e.reads.recall(pair.Key.Token, &it)
			visit(pair, &it)
			if count, size = count+1, size+len(pair.Value); count == pageItems || size >= pageBytes {
				span, more = span.After(pair.Key), true
				break
			}
		}
		if endPage != nil {
			if err := endPage(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Entry is an item and its key.
type Entry struct {
	Key []byte
	Item
}

// Scan yields every item that has not expired, in the order of the keys' hashes. The caller may
// keep them, and take its time. It may or may not see what changes while it runs.
func (e *Engine) Scan(ctx context.Context) iter.Seq2[Entry, error] {
	return e.ScanPart(ctx, e.store, 0, 1)
}

// ScanPart is [Engine.Scan] for one of that many equal parts, through any reader of the store.
func (e *Engine) ScanPart(ctx context.Context, from kv.Reader, part, parts uint64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		now := e.now()
		g, err := e.current(ctx, now)
		var page []Entry
		if err == nil {
			err = e.walkFrom(ctx, from, partOf(g.Space, part, parts), func(pair kv.Pair, it *Item) {
				if !it.expired(now) {
					it.Value = bytes.Clone(it.Value)
					page = append(page, Entry{bytes.Clone(pair.Key.Bytes), *it})
				}
			}, func() error {
				for _, entry := range page {
					if !yield(entry, nil) {
						return errEnough
					}
				}
				page = page[:0]
				return nil
			})
		}
		if err != nil && err != errEnough {
			yield(Entry{}, err)
		}
	}
}

// Usage is how much is stored.
type Usage struct {
	// Items and Bytes leave out what has expired. Bytes is the sum of [Item.Size].
	Items, Bytes int64
	// Estimated means that they come from a sample.
	Estimated bool
	// LimitBytes is the cap, or zero.
	LimitBytes int64
	// Evicted and Reclaimed count the live and the expired items that this node has removed since it started.
	Evicted, Reclaimed int64
}

type census struct {
	evicted, reclaimed atomic.Int64

	mu    sync.Mutex
	last  Usage
	at    Instant
	space kv.Space
}

// Usage reads a bounded number of items. Tokens are hashes, so the first items are a fair sample,
// and the last token among them says what share of the whole they are.
func (e *Engine) Usage(ctx context.Context) (Usage, error) {
	now := e.now()
	g, err := e.current(ctx, now)
	if err != nil {
		return Usage{}, err
	}
	c := &e.census
	c.mu.Lock()
	usage, fresh := c.last, c.last.Estimated && c.space == g.Space && c.at <= now && now < c.at+estimateLife
	c.mu.Unlock()
	if !fresh {
		if usage, err = e.measure(ctx, g.Space, now); err != nil {
			return Usage{}, err
		}
		c.mu.Lock()
		c.last, c.at, c.space = usage, now, g.Space
		c.mu.Unlock()
	}
	usage.LimitBytes, usage.Evicted, usage.Reclaimed = e.options.LimitBytes, c.evicted.Load(), c.reclaimed.Load()
	return usage, nil
}

func (e *Engine) measure(ctx context.Context, space kv.Space, now Instant) (Usage, error) {
	usage, err := e.sample(ctx, kv.Whole(space), 1, now)
	if err != nil || !usage.Estimated || e.evictor == nil || e.evictor.segments == 1 {
		return usage, err
	}
	// Segments are trimmed in turn, so the first is no guide to the rest.
	usage = Usage{Estimated: true}
	for i := range uint64(sampleParts) {
		part, err := e.sample(ctx, partOf(space, i, sampleParts), sampleParts, now)
		if err != nil {
			return Usage{}, err
		}
		usage.Items, usage.Bytes = usage.Items+part.Items, usage.Bytes+part.Bytes
	}
	return usage, nil
}

// partOf returns one of that many equal ranges of tokens.
func partOf(space kv.Space, i, parts uint64) kv.Span {
	span, width := kv.Whole(space), math.MaxUint64/parts
	if span.First = kv.Token(i * width); i < parts-1 {
		span.Last = span.First + kv.Token(width-1)
	}
	return span
}

// sample measures one of that many parts.
func (e *Engine) sample(ctx context.Context, span kv.Span, parts int64, now Instant) (usage Usage, err error) {
	var seenItems, seenBytes int64
	err = e.walk(ctx, span, func(pair kv.Pair, it *Item) {
		switch size := it.Size(pair.Key.Bytes); {
		case usage.Estimated:
		case seenItems == sampleItems/parts || seenBytes >= sampleBytes/parts:
			scale := float64(span.Last-span.First) / (float64(pair.Key.Token-span.First) + 1)
			usage = Usage{Items: int64(float64(usage.Items) * scale), Bytes: int64(float64(usage.Bytes) * scale), Estimated: true}
		default:
			if seenItems, seenBytes = seenItems+1, seenBytes+size; !it.expired(now) {
				usage.Items, usage.Bytes = usage.Items+1, usage.Bytes+size
			}
		}
	}, func() error {
		if usage.Estimated {
			return errEnough
		}
		return nil
	})
	if err == errEnough {
		err = nil
	}
	return usage, err
}

// purge deletes the items of a span that have expired, and those that evict chooses among the rest.
// It leaves any that is written meanwhile.
func (e *Engine) purge(ctx context.Context, span kv.Span, now Instant, evict func(key []byte, it *Item) bool) error {
	var expired, evicted []kv.Condition
	return e.walk(ctx, span, func(pair kv.Pair, it *Item) {
		if it.expired(now) {
			expired = append(expired, kv.Condition{Key: pair.Key.Clone(), Version: pair.Version})
		} else if evict(pair.Key.Bytes, it) {
			evicted = append(evicted, kv.Condition{Key: pair.Key.Clone(), Version: pair.Version})
		}
	}, func() error {
		err := errors.Join(e.remove(ctx, expired, &e.census.reclaimed), e.remove(ctx, evicted, &e.census.evicted))
		expired, evicted = expired[:0], evicted[:0]
		return err
	})
}

// remove deletes the keys that are unchanged, halving the list to find those that are not.
func (e *Engine) remove(ctx context.Context, doomed []kv.Condition, count *atomic.Int64) error {
	if len(doomed) == 0 {
		return nil
	}
	batch := kv.Batch{Conditions: doomed}
	for _, d := range doomed {
		batch.Delete(d.Key)
	}
	switch _, err := e.store.Commit(ctx, &batch); {
	case err == nil:
		count.Add(int64(len(doomed)))
	case !errors.Is(err, kv.ErrConflict):
		return err
	case len(doomed) > 1:
		half := len(doomed) / 2
		return errors.Join(e.remove(ctx, doomed[:half], count), e.remove(ctx, doomed[half:], count))
	}
	return nil
}
