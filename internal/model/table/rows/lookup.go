package rows

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// The entries of a range of values must be sorted into the order of their rows. Past these limits
// for one bucket, its rows are scanned instead.
const (
	maxSortedEntries = 32 << 10
	maxSortedBytes   = 4 << 20
)

// usesIndex reports whether the query has a lookup that can be followed.
func (r *reader) usesIndex() bool {
	l := r.q.Lookup
	return l != nil && l.Index.State == schema.Readable && !r.q.Reverse
}

// narrowsPartitions reports whether an index finds a given partition's rows faster than reading it.
func (r *reader) narrowsPartitions() bool {
	if !r.usesIndex() || !r.q.Lookup.isEquality() || len(r.spans) == 0 || r.spans[0].single {
		return false
	}
	kind := r.table.ColumnByID(r.q.Lookup.Index.Column).Kind
	return kind == schema.Regular || kind == schema.Clustering
}

// isEquality reports whether all the entries have one term, and so lie in the order of their rows.
func (l *Lookup) isEquality() bool {
	return l.Low != nil && l.High != nil && bytes.Equal(l.Low, l.High) && len(l.Index.Parts) <= 1
}

func (r *reader) term(value []byte) []byte {
	l := r.q.Lookup
	if l.Index.Kind == schema.Ordered {
		term := appendOrderedTerm(nil, r.table, l.Index, [][]byte{value})
		return term[:min(len(term), maxOrderedTermBytes)]
	}
	return appendTerm(nil, l.Index, r.table.ColumnByID(l.Index.Column).Type, l.Key, value)
}

// A place is a row's token and key, as they end an index entry. Places sort as the rows do.
func appendPlace(dst []byte, token kv.Token, key []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(token)), key...)
}

func cutPlace(place []byte) (token kv.Token, key []byte) {
	return kv.Token(binary.BigEndian.Uint64(place)), place[tokenBytes:]
}

// lookUpInPartition reads the matching rows of the partition that has been begun.
func (r *reader) lookUpInPartition(after []byte) error {
	start, end := r.spans[0].start, r.spans[len(r.spans)-1].end
	if after != nil && bytes.Compare(after, start) >= 0 {
		start = r.heads.join(after, 0)
	}
	r.keys = r.keys[:0]
	r.addHeadKeys(r.prefix, r.token)
	if err := r.fetchAndTake(); err != nil {
		return err
	}
	return r.followEqual(bucketOf(r.token), appendPlace(nil, r.token, r.key(start...).Bytes), appendPlace(nil, r.token, r.key(end...).Bytes))
}

// lookUp reads the matching rows of whole partitions, a bucket at a time.
func (r *reader) lookUp(keys kv.Span) error {
	for {
		part := keys
		part.Last = min(keys.Last, keys.First|bucketRest)
		start, end := appendPlace(nil, part.First, part.Start), keyenc.PrefixEnd(appendPlace(nil, part.Last, nil))
		r.begin(0, nil)
		var err error
		if r.q.Lookup.isEquality() {
			err = r.followEqual(bucketOf(part.First), start, end)
		} else {
			err = r.followRange(part, start, end)
		}
		if err != nil || part.Last == keys.Last {
			return err
		}
		keys.First, keys.Start = part.Last+1, nil
	}
}

// followEqual reads the rows that have one value, from the place start to the place end, which may be nil.
func (r *reader) followEqual(bucket kv.Token, start, end []byte) error {
	term := r.term(r.q.Lookup.Low)
	entries := kv.Range(r.q.Lookup.Index.Space, bucket, slices.Concat(term, start), slices.Concat(term, end))
	if end == nil {
		entries.End = keyenc.PrefixEnd(term)
	}
	var places [][]byte
	var kept arena
	for pair, err := range r.from.Scan(r.ctx, entries) {
		if err != nil {
			return err
		}
		if places = append(places, kept.clone(pair.Key.Bytes[len(term):])); len(places) == keysPerFetch {
			if err := r.follow(places); err != nil {
				return err
			}
			places = places[:0]
			kept.reset()
		}
	}
	return r.follow(places)
}

// followRange reads the rows of part, which are those from start to end, that have a value in a range.
func (r *reader) followRange(part kv.Span, start, end []byte) error {
	l := r.q.Lookup
	entries := kv.Range(l.Index.Space, bucketOf(part.First), nil, nil)
	if l.Low != nil {
		entries.Start = r.term(l.Low)
	}
	if l.High != nil {
		entries.End = keyenc.PrefixEnd(r.term(l.High))
	}
	var places [][]byte
	var kept arena
	count, size := 0, 0
	for pair, err := range r.from.Scan(r.ctx, entries) {
		if err != nil {
			return err
		}
		if count, size = count+1, size+len(pair.Key.Bytes); count > maxSortedEntries || size > maxSortedBytes {
			return r.scanPartitions(part)
		}
		termLen, width := binary.Uvarint(pair.Value)
		if width <= 0 || termLen >= uint64(len(pair.Key.Bytes)) {
			return record.ErrDamaged
		}
		place := pair.Key.Bytes[termLen:]
		if bytes.Compare(place, start) >= 0 && (end == nil || bytes.Compare(place, end) < 0) {
			places = append(places, kept.clone(place))
		}
	}
	slices.SortFunc(places, bytes.Compare)
	for chunk := range slices.Chunk(slices.CompactFunc(places, bytes.Equal), keysPerFetch) {
		if err := r.follow(chunk); err != nil {
			return err
		}
	}
	return nil
}

// follow reads the rows at sorted places. A static row stands for its whole partition.
func (r *reader) follow(places [][]byte) error {
	for len(places) > 0 {
		n := slices.IndexFunc(places, func(place []byte) bool {
			_, key := cutPlace(place)
			return key[prefixLen(key)] == staticKind
		})
		if n < 0 {
			return r.followRows(places)
		}
		if err := r.followRows(places[:n]); err != nil {
			return err
		}
		token, key := cutPlace(places[n])
		r.begin(token, key[:prefixLen(key)])
		if err := r.readSpans(nil); err != nil {
			return err
		}
		r.passed, places = true, places[n+1:]
	}
	return nil
}

// followRows fetches rows together, each after the keys ahead of it in its partition.
func (r *reader) followRows(places [][]byte) error {
	defer func(kept arena) { r.arena = kept }(r.arena) // the keys are not needed afterwards
	r.keys = r.keys[:0]
	last, passed := r.prefix, r.passed
	for _, place := range places {
		token, key := cutPlace(place)
		prefix := key[:prefixLen(key)]
		if !r.inSpans(key[len(prefix):]) {
			continue
		}
		if !bytes.Equal(prefix, last) {
			r.addHeadKeys(prefix, token)
			last, passed = prefix, false
		}
		if !passed {
			r.keys = append(r.keys, kv.Key{Space: r.table.Rows, Token: token, Bytes: key})
		}
	}
	if len(r.keys) == 0 {
		return nil
	}
	if err := r.fetch(); err != nil {
		return err
	}
	for i, key := range r.keys {
		if prefix := key.Bytes[:prefixLen(key.Bytes)]; !bytes.Equal(prefix, r.prefix) {
			r.begin(key.Token, prefix)
		}
		if err := r.takeFetched(i, i+1); err != nil {
			return err
		}
	}
	return nil
}
