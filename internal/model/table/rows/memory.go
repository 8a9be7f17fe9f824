package rows

import (
	"context"
	"iter"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// Memory is a [Source] whose rows are given to it, for tables that are computed.
// It is safe for concurrent reads once the last row is added.
type Memory struct {
	table *schema.Table
	pairs sortedPairs
}

// NewMemory returns an empty table. It has no static columns.
func NewMemory(table *schema.Table) *Memory { return &Memory{table: table} }

// Add adds a row, in any order. It has a value for each column, by [schema.Column.Ordinal].
func (m *Memory) Add(values [][]byte) {
	table := m.table
	partition := types.AppendPartitionKey(nil, values[:len(table.PartitionKey)])
	clustering := values[len(table.PartitionKey):][:len(table.Clustering)]
	b := changeBuilder{arena: new(arena)}
	b.start(nil, 0)
	b.changes = append(b.changes, record.Change{Cell: Cell{Slot: record.MarkerSlot}})
	for _, column := range table.Regular {
		b.column = column
		b.set(values[column.Ordinal])
	}
	row := record.Row{Clustering: storedClustering(table, clustering), Cells: record.Merge(nil, nil, b.changes, record.Never)}
	key := kv.Key{Space: table.Rows, Token: tokenOf(partition), Bytes: appendSuffix(appendPrefix(nil, partition), table, clustering)}
	pair := kv.Pair{Key: key, Item: kv.Item{Value: row.Append(nil), Version: 1}}
	if at, found := m.pairs.find(key); found {
		m.pairs[at] = pair
	} else {
		m.pairs = slices.Insert(m.pairs, at, pair)
	}
}

// Read implements [Source].
func (m *Memory) Read(ctx context.Context, q *Query, visit func(*Row) (Step, error)) error {
	return read(ctx, q, visit, func(r *reader) error {
		r.from = m.pairs
		return r.run()
	})
}

// sortedPairs implements [kv.Reader].
type sortedPairs []kv.Pair

func (s sortedPairs) find(key kv.Key) (int, bool) {
	return slices.BinarySearchFunc(s, key, func(pair kv.Pair, key kv.Key) int { return pair.Key.Compare(key) })
}

func (s sortedPairs) Get(_ context.Context, key kv.Key) (kv.Item, error) {
	if at, found := s.find(key); found {
		return s[at].Item, nil
	}
	return kv.Item{}, nil
}

func (s sortedPairs) MultiGet(ctx context.Context, keys []kv.Key, dst []kv.Item) ([]kv.Item, error) {
	for _, key := range keys {
		item, _ := s.Get(ctx, key)
		dst = append(dst, item)
	}
	return dst, nil
}

func (s sortedPairs) Scan(_ context.Context, keys kv.Span) iter.Seq2[kv.Pair, error] {
	start, _ := s.find(kv.Key{Space: keys.Space, Token: keys.First, Bytes: keys.Start})
	end := start
	for end < len(s) && keys.Contains(s[end].Key) {
		end++
	}
	pairs := slices.All(s[start:end])
	if keys.Reverse {
		pairs = slices.Backward(s[start:end])
	}
	return func(yield func(kv.Pair, error) bool) {
		pairs(func(_ int, pair kv.Pair) bool { return yield(pair, nil) })
	}
}
