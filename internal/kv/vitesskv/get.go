package vitesskv

import (
	"context"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

const (
	getLaneWidth = 2
	// maxGatheredKeys bounds the requests that share a statement, and so keeps the room for each
	// value at 128 KiB or more.
	maxGatheredKeys = 64
)

// reader reads through the pool, or through a snapshot's connection.
type reader struct {
	store *Store
	query func(context.Context, statement) ([]row, error)
}

// fetch returns a row for each folded key, with no version if it is absent. It leaves out the
// records that are larger than their share of a result.
func (r reader) fetch(ctx context.Context, keys []kv.Key) ([]row, error) {
	all := make([]row, 0, len(keys))
	for some := range slices.Chunk(keys, maxKeys) {
		rows, err := r.query(ctx, r.store.selectKeys(some, maxValueBytes/len(some)))
		if err != nil {
			return nil, err
		}
		sortRows(rows)
		for _, key := range some {
			all = append(all, findRow(rows, key))
		}
	}
	return all, nil
}

func sortRows(rows []row) {
	slices.SortFunc(rows, func(a, b row) int { return a.key.Compare(b.key) })
}

func findRow(sorted []row, key kv.Key) row {
	if i, found := slices.BinarySearchFunc(sorted, key, func(r row, key kv.Key) int { return r.key.Compare(key) }); found {
		return sorted[i]
	}
	return row{}
}

// foldAll copies the keys, since a gathered request may outlast a caller that gave up.
func foldAll(keys []kv.Key) []kv.Key {
	folded := make([]kv.Key, len(keys))
	for i, key := range keys {
		folded[i] = fold(key).Clone()
	}
	return folded
}

func (r reader) appendItems(ctx context.Context, dst []kv.Item, rows []row) ([]kv.Item, error) {
	for _, found := range rows {
		pair, err := r.open(ctx, found)
		if err != nil {
			return dst, err
		}
		dst = append(dst, pair.Item)
	}
	return dst, nil
}

// MultiGet implements [kv.Reader].
func (r reader) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	rows, err := r.fetch(ctx, foldAll(keys))
	if err != nil {
		return dst, err
	}
	return r.appendItems(ctx, dst, rows)
}

func getOne(ctx context.Context, from kv.Reader, key kv.Key) (kv.Item, error) {
	items, err := from.MultiGet(ctx, []kv.Key{key}, nil)
	if err != nil {
		return kv.Item{}, err
	}
	return items[0], nil
}

// get is a read that waits for its shard's next statement. It never joins one already sent, which
// could miss a commit that ended before it began.
type get struct {
	keys []kv.Key
	rows []row
	err  error
	done chan struct{}
}

// Get implements [kv.Reader].
func (s *Store) Get(ctx context.Context, key kv.Key) (kv.Item, error) { return getOne(ctx, s, key) }

// MultiGet implements [kv.Reader].
func (s *Store) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if len(keys) == 0 {
		return dst, nil
	}
	shard := s.shardOf(keys[0].Token)
	if len(keys) > maxGatheredKeys || slices.ContainsFunc(keys, func(k kv.Key) bool { return !shard.holds(k.Token) }) {
		return s.reader.MultiGet(ctx, keys, dst)
	}
	rows, err := shard.fetch(ctx, keys)
	if err != nil {
		return dst, err
	}
	return s.appendItems(ctx, dst, rows)
}

// Gather implements [kv.Gatherer]. One statement is one moment, so only large values need a snapshot.
func (s *Store) Gather(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	if len(keys) > 0 && len(keys) <= maxGatheredKeys {
		rows, err := s.shardOf(keys[0].Token).fetch(ctx, keys)
		if err != nil {
			return dst, err
		}
		if !slices.ContainsFunc(rows, row.needsMore) {
			return s.appendItems(ctx, dst, rows)
		}
	}
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return dst, err
	}
	defer snapshot.Close()
	return snapshot.MultiGet(ctx, keys, dst)
}

func (r row) needsMore() bool {
	return r.version != kv.Absent && (len(r.record) == 0 || r.record[0] != tagWhole)
}

// fetch reads keys in the shard's next statement.
func (s *shard) fetch(ctx context.Context, keys []kv.Key) ([]row, error) {
	g := &get{keys: foldAll(keys), done: make(chan struct{})}
	s.gets.submit(g)
	select {
	case <-g.done:
		return g.rows, g.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Store) newGetLane() lane[*get] {
	return lane[*get]{width: getLaneWidth, split: splitGets, serve: s.serveGets, spawn: s.background.Go}
}

func splitGets(waiting []*get) (group, rest []*get) {
	keys := 0
	for i, g := range waiting {
		if keys += len(g.keys); keys > maxGatheredKeys {
			return waiting[:i:i], waiting[i:]
		}
	}
	return waiting, nil
}

func (s *Store) serveGets(group []*get) {
	var keys []kv.Key
	for _, g := range group {
		keys = append(keys, g.keys...)
	}
	rows, err := s.fetch(s.ctx, keys)
	for _, g := range group {
		if g.err = err; err == nil {
			g.rows, rows = rows[:len(g.keys)], rows[len(g.keys):]
		}
		close(g.done)
	}
}
