package rows

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// errStop ends a read that its visitor has stopped.
var errStop = errors.New("stop")

// span is a slice as suffixes of keys.
type span struct {
	start, end []byte
	// single means that start is a whole row's suffix, and no other row is in the span.
	single bool
}

// reader is the working memory of one read.
type reader struct {
	ctx   context.Context
	from  kv.Reader
	q     *Query
	table *schema.Table
	visit func(*Row) (Step, error)
	spans []span
	arena arena // lasts for the read

	// The partition that the read resumes in, and the suffix of the row to go past. It is nil to pass them all.
	resumes                     bool
	afterPartition, afterSuffix []byte

	// The partition that is being read.
	token   kv.Token
	prefix  []byte
	pending record.Ranges
	visited bool // a row of it has been, by this read or the one that it resumes
	passed  bool // the visitor wants no more of it
	heads   arena

	values rowValues
	base   record.Row // of a view's row

	row             Row
	static, current record.Row
	keys            []kv.Key
	items           []kv.Item
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// Read implements [Source]. The caller holds a lease on the definition of the table, or of its base.
func (s *Store) Read(ctx context.Context, q *Query, visit func(*Row) (Step, error)) error {
	return read(ctx, q, visit, func(r *reader) error {
		r.from = s.kv
		if done, err := r.withoutSnapshot(s.kv); done || err != nil {
			return err
		}
		snapshot, err := kv.Glance(ctx, s.kv)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		r.from = snapshot
		return r.run()
	})
}

func read(ctx context.Context, q *Query, visit func(*Row) (Step, error), run func(*reader) error) error {
	r := readers.Get().(*reader)
	defer r.release()
	r.ctx, r.q, r.table, r.visit = ctx, q, q.Table, visit
	for i := range q.Slices {
		r.addSpan(&q.Slices[i])
	}
	if r.resumes = len(q.After) > 0; r.resumes {
		var ok bool
		if r.afterPartition, r.afterSuffix, ok = cutPosition(q.After); !ok {
			return cqlerr.Protocol("Invalid value for the paging state")
		}
		if q.AfterPartition || r.afterSuffix[0] == staticKind || len(r.table.Clustering) == 0 {
			r.afterSuffix = nil
		}
	}
	if err := run(r); err != errStop {
		return err
	}
	q.Stopped = true
	return nil
}

// maxKeptItems is the longest list that pooled working memory may hold.
const maxKeptItems = 4 << 10

func (r *reader) release() {
	if max(cap(r.spans), cap(r.current.Cells), cap(r.static.Cells)) > maxKeptItems {
		return
	}
	r.ctx, r.from, r.q, r.table, r.visit = nil, nil, nil, nil, nil
	r.spans, r.prefix = r.spans[:0], nil
	r.arena.reset()
	readers.Put(r)
}

func (r *reader) addSpan(slice *Slice) {
	start := r.arena.keep(appendBound(r.arena.tail(), r.table, &slice.Start, false))
	end := r.arena.keep(appendBound(r.arena.tail(), r.table, &slice.End, true))
	if bytes.Compare(start, end) >= 0 {
		return
	}
	n := len(r.table.Clustering)
	single := n == 0 || len(slice.Start.Values) == n && !slice.Start.Exclusive && !slice.End.Exclusive &&
		slices.EqualFunc(slice.Start.Values, slice.End.Values, bytes.Equal)
	r.spans = append(r.spans, span{start, end, single})
}

// spanFrom returns the index of the first span that ends after a suffix.
func (r *reader) spanFrom(suffix []byte) int {
	return sort.Search(len(r.spans), func(i int) bool { return bytes.Compare(r.spans[i].end, suffix) > 0 })
}

func (r *reader) inSpans(suffix []byte) bool {
	i := r.spanFrom(suffix)
	return i < len(r.spans) && bytes.Compare(r.spans[i].start, suffix) <= 0
}

// mayBePending reports whether a table can have deletions that are not yet purged.
func mayBePending(table *schema.Table) bool { return len(table.Clustering) > 0 && table.View == nil }

func (r *reader) run() error {
	switch {
	case r.q.at != nil:
		return r.readAt(r.q.at)
	case r.q.Search != nil:
		return r.search()
	case r.q.Tokens != nil:
		return r.readTokens()
	}
	partitions := r.q.Partitions
	if r.resumes {
		at := slices.IndexFunc(partitions, func(p []byte) bool { return bytes.Equal(p, r.afterPartition) })
		if at < 0 {
			return nil
		}
		if partitions = partitions[at+1:]; r.afterSuffix != nil {
			if err := r.readPartition(r.afterPartition, r.afterSuffix); err != nil {
				return err
			}
		}
	}
	if len(r.table.Clustering) == 0 {
		return r.readSingleRows(partitions)
	}
	for _, partition := range partitions {
		if err := r.readPartition(partition, nil); err != nil {
			return err
		}
	}
	return nil
}

// readPartition reads a partition, or its rows past the suffix after.
func (r *reader) readPartition(partition, after []byte) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	r.beginAt(partition)
	r.visited = after != nil
	if r.narrowsPartitions() {
		return r.lookUpInPartition(after)
	}
	return r.readSpans(after)
}

func (r *reader) readSpans(after []byte) error {
	// The keys ahead of the rows come with a scan from the very start, and otherwise with the first fetch.
	fromStart := len(r.spans) > 0 && len(r.spans[0].start) == 1 && after == nil && !r.q.Reverse
	if r.keys = r.keys[:0]; !fromStart {
		r.addHeadKeys(r.prefix, r.token)
	}
	for i := 0; i < len(r.spans) && !r.passed; i++ {
		s := r.spans[i]
		if r.q.Reverse {
			s = r.spans[len(r.spans)-1-i]
		}
		if after != nil && !r.clip(&s, after) {
			continue
		}
		if s.single {
			if r.keys = append(r.keys, r.key(s.start...)); len(r.keys) < keysPerFetch {
				continue
			}
		}
		if err := r.fetchAndTake(); err != nil {
			return err
		}
		if fromStart && i == 0 {
			s.start = nil
		}
		if !s.single {
			if err := r.scanSpan(s); err != nil {
				return err
			}
		}
	}
	if err := r.fetchAndTake(); err != nil {
		return err
	}
	return r.finish()
}

// clip cuts from a span what a read has passed, and reports whether anything is left.
func (r *reader) clip(s *span, after []byte) bool {
	if r.q.Reverse && bytes.Compare(after, s.end) < 0 {
		s.end = after
	} else if !r.q.Reverse && bytes.Compare(after, s.start) >= 0 {
		s.start, s.single = r.heads.join(after, 0), false
	}
	return bytes.Compare(s.start, s.end) < 0
}

func (r *reader) scanSpan(s span) error {
	if r.passed {
		return nil
	}
	keys := kv.Range(r.table.Rows, r.token, r.key(s.start...).Bytes, r.key(s.end...).Bytes)
	keys.Reverse = r.q.Reverse
	for pair, err := range r.from.Scan(r.ctx, keys) {
		if err == nil {
			err = r.take(pair.Key.Bytes[len(r.prefix):], pair.Value)
		}
		if err != nil || r.passed {
			return err
		}
	}
	return nil
}

func (r *reader) key(suffix ...byte) kv.Key {
	return kv.Key{Space: r.table.Rows, Token: r.token, Bytes: r.heads.join(r.prefix, suffix...)}
}

func (r *reader) beginAt(partition []byte) {
	r.begin(tokenOf(partition), r.arena.keep(appendPrefix(r.arena.tail(), partition)))
}

// begin moves to a partition.
func (r *reader) begin(token kv.Token, prefix []byte) {
	r.heads.reset()
	r.token, r.prefix = token, r.heads.clone(prefix)
	r.pending, r.visited, r.passed = nil, false, false
	r.row.Partition, r.row.static = nil, nil
}

// take handles one stored key of the partition.
func (r *reader) take(suffix, value []byte) (err error) {
	switch suffix[0] {
	case pendingKind:
		r.pending, err = record.DecodeRanges(r.heads.clone(value))
	case staticKind:
		if err = r.static.Decode(r.heads.clone(value)); err == nil {
			r.row.static = liveCells(r.table, r.static.Cells, r.pending.Covering(suffix), r.q.Now)
		}
	case rowKind:
		r.q.Examined++
		if err := r.current.Decode(value); err != nil {
			return err
		}
		if r.row.cells = liveCells(r.table, r.current.Cells, r.pending.Covering(suffix), r.q.Now); len(r.row.cells) == 0 {
			return nil
		}
		if r.table.Base().Retention != nil {
			if outdated, err := r.isOutdated(suffix); outdated || err != nil {
				return err
			}
		}
		return r.emit(suffix)
	default:
		err = record.ErrNewer
	}
	return err
}

// finish ends a partition.
func (r *reader) finish() error {
	if r.visited || len(r.row.static) == 0 {
		return nil
	}
	r.row.cells = nil
	r.current.Reset()
	return r.emit(staticSuffix)
}

func (r *reader) emit(suffix []byte) error {
	row := &r.row
	if row.Partition == nil {
		row.Partition, row.Token = r.heads.keep(keyenc.AppendFromString(r.heads.tail(), r.prefix)), murmurToken(r.token)
		row.PartitionKey = appendPartitionValues(row.PartitionKey[:0], r.table, row.Partition)
	}
	row.values.reset()
	row.Clustering = appendClustering(row.Clustering[:0], &row.values, r.table, suffix, &r.current)
	row.suffix, row.First, row.StaticOnly = suffix, !r.visited, suffix[0] == staticKind
	step, err := r.visit(row)
	if r.visited, r.passed = true, step == NextPartition; err == nil && step == Stop {
		return errStop
	}
	return err
}
