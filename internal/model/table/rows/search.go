package rows

import (
	"context"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/postings"
	"github.com/steledb/stele/internal/text"
	"github.com/steledb/stele/internal/text/ngram"
)

// Buckets is how many runs of tokens an index is kept in.
const Buckets = 1 << bucketBits

// Search reads the rows that an index made in SQL finds, each once. It may visit more, and never a
// partition's static cells alone. The index is readable.
type Search struct {
	Index *schema.Index
	// Ranges are of an ordered index's parts, in its order, and do not overlap. A nil value is null.
	Ranges []Slice
	// Reverse reads an ordered index from its last entry to its first.
	Reverse bool
	// Keys, when set, are read in place of Ranges. Each has a value for all parts of a unique index.
	Keys [][][]byte
	// Words asks a full-text index for rows with any of them, and Grams an n-gram index for rows with all.
	Words []string
	Grams []ngram.Gram
}

// ReadFrom is [Store.Read] through a snapshot or a transaction.
func (s *Store) ReadFrom(ctx context.Context, from kv.Reader, q *Query, visit func(*Row) (Step, error)) error {
	if _, live := from.(kv.Store); live {
		return s.Read(ctx, q, visit)
	}
	return read(ctx, q, visit, func(r *reader) error {
		r.from = from
		return r.run()
	})
}

// PositionOf returns what [Row.AppendPosition] gives for a row, or with nil for its clustering, for static cells alone.
func PositionOf(table *schema.Table, partition []byte, clustering [][]byte) []byte {
	row := Row{Partition: partition, suffix: staticSuffix}
	if clustering != nil {
		row.suffix = appendSuffix(nil, table, clustering)
	}
	return row.AppendPosition(nil)
}

// QueryAt returns the query of the row at a [Row.AppendPosition].
func QueryAt(table *schema.Table, position []byte) *Query {
	return &Query{Table: table, Slices: AllRows, at: position}
}

func (r *reader) readAt(position []byte) error {
	partition, suffix, ok := cutPosition(position)
	if !ok {
		return record.ErrDamaged
	}
	r.beginAt(partition)
	r.keys = r.keys[:0]
	if r.addHeadKeys(r.prefix, r.token); suffix[0] == rowKind {
		r.keys = append(r.keys, r.key(suffix...))
	}
	if err := r.fetchAndTake(); err != nil || suffix[0] == rowKind {
		return err
	}
	return r.finish()
}

func allBuckets(first, last kv.Token) (buckets []kv.Token) {
	for i := first >> (64 - bucketBits); i <= last>>(64-bucketBits); i++ {
		buckets = append(buckets, i<<(64-bucketBits))
	}
	return buckets
}

// search reads the buckets that the query's tokens touch. It fetches few rows at first, as the visitor may want few.
func (r *reader) search() error {
	r.begin(0, nil)
	var places [][]byte
	var kept arena
	wanted := keysPerFetch / 4
	err := r.findPlaces(allBuckets(storeToken(r.q.Tokens.First), storeToken(r.q.Tokens.Last)), func(place []byte) error {
		if places = append(places, kept.clone(place)); len(places) < wanted {
			return nil
		}
		err := r.followRows(places)
		places, wanted = places[:0], min(2*wanted, 4*keysPerFetch)
		kept.reset()
		return err
	})
	if err != nil {
		return err
	}
	return r.followRows(places)
}

func (r *reader) findPlaces(buckets []kv.Token, visit func(place []byte) error) error {
	search := r.q.Search
	switch {
	case search.Index.Searches():
		return r.findPostings(buckets, visit)
	case search.Keys != nil:
		return r.findClaimed(visit)
	}
	spans := entrySpans(r.table, search.Index, search.Ranges)
	if search.Reverse {
		slices.Reverse(spans)
	}
	for _, s := range spans {
		if err := r.walkOrdered(s, buckets, visit); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) findPostings(buckets []kv.Token, visit func(place []byte) error) error {
	search := r.q.Search
	q := postings.Query{Terms: slices.Clip(search.Grams), Any: search.Index.Kind == schema.FullText}
	for _, word := range search.Words {
		q.Terms = append(q.Terms, text.Hash(word))
	}
	for _, bucket := range buckets {
		for found := (postings.Index{Space: search.Index.Space, Token: bucket}).Search(q, nil, nil); ; {
			places, err := found.Next(r.ctx, r.from)
			for i := 0; i < len(places) && err == nil; i++ {
				err = visit(places[i])
			}
			if err != nil {
				return err
			}
			if len(places) == 0 {
				break
			}
		}
	}
	return nil
}

// findClaimed needs one key for each value, where the entries need a scan in each bucket.
func (r *reader) findClaimed(visit func(place []byte) error) error {
	for some := range slices.Chunk(r.q.Search.Keys, keysPerFetch) {
		var keys []kv.Key
		for _, values := range some {
			if key, ok := claimKey(&r.arena, r.table, r.q.Search.Index, func(part int) []byte { return values[part] }); ok {
				keys = append(keys, key)
			}
		}
		items, err := r.from.MultiGet(r.ctx, keys, nil)
		for i := 0; i < len(items) && err == nil; i++ {
			if len(items[i].Value) > tokenBytes {
				err = visit(items[i].Value)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
