package tables

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/model/table/restrict"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
	"github.com/steledb/stele/internal/sql/source"
)

// key is the stored values of a row's primary key. Static cells alone have nulls for the clustering columns.
type key [][]byte

// keyOf shares the row's memory.
func keyOf(stored *schema.Table, row *rows.Row) key {
	k := make(key, len(stored.PartitionKey)+len(stored.Clustering))
	for i := range k {
		k[i] = row.Value(stored.Columns[i])
	}
	return k
}

// encode returns the value of the hidden column.
func (k key) encode() []byte {
	size := 0
	for _, value := range k {
		size += 4 + len(value)
	}
	encoded := make([]byte, 0, size)
	for _, value := range k {
		encoded = types.AppendValue(encoded, value)
	}
	return encoded
}

func decodeKey(stored *schema.Table, hidden source.Value) (key, error) {
	encoded, ok := hidden.([]byte)
	k := make(key, len(keyColumns(stored)))
	for i := 0; i < len(k) && ok; i++ {
		k[i], encoded, ok = types.CutValue(encoded)
		ok = ok && stored.Columns[i].Type.Validate(k[i]) == nil
	}
	if !ok {
		return nil, fmt.Errorf("%w: a row of %s lacks its hidden key", source.ErrBadValue, stored.Name)
	}
	return k, nil
}

var errLongKey = fmt.Errorf("%w: a primary key's first column may have %d bytes, and the others as many together", source.ErrBadValue, restrict.MaxKeyBytes)

func partitionOf(values [][]byte) ([]byte, error) {
	partition := values[0]
	if len(values) > 1 {
		partition = types.AppendPartitionKey(nil, values)
	}
	if len(partition) > restrict.MaxKeyBytes {
		return nil, errLongKey
	}
	return partition, nil
}

// mutation returns an update of nothing. Its clustering is nil for static cells alone.
func (k key) mutation(stored *schema.Table) (m rows.Mutation, err error) {
	n := len(stored.PartitionKey)
	m = rows.Mutation{Table: stored, Clustering: k[n:]}
	if null := slices.IndexFunc(k, func(value []byte) bool { return value == nil }); null >= 0 {
		rest := !slices.ContainsFunc(k[null:], func(value []byte) bool { return value != nil })
		if rest && null == n && len(stored.Static) > 0 {
			m.Clustering = nil
		} else if !rest || null <= n || !stored.Dense() {
			return m, fmt.Errorf("%w: column %s is in the primary key, and cannot be NULL", source.ErrBadValue, stored.Columns[null].Name)
		}
	}
	size := 0
	for _, value := range m.Clustering {
		size += len(value)
	}
	if m.Partition, err = partitionOf(k[:n]); size > restrict.MaxKeyBytes {
		err = errLongKey
	}
	return m, err
}

// rowsPerGroup is how many rows of a table with a hidden key share a partition. Rows that arrive together
// then lie together, which the store writes fastest, and a large table still spreads over shards and cores.
const rowsPerGroup = 16 << 10

// hiddenKeys makes keys of a random group and a row's number in it, so that nodes need no common counter.
type hiddenKeys struct {
	mu    sync.Mutex
	group []byte
	next  int32
}

func (m *model) newKey(stored *schema.Table) key {
	held, found := m.hiddenKeys.Load(stored.ID)
	if !found {
		held, _ = m.hiddenKeys.LoadOrStore(stored.ID, new(hiddenKeys))
	}
	h := held.(*hiddenKeys)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.next%rowsPerGroup == 0 {
		h.group, h.next = types.BigintValue(rand.Int64()), 0
	}
	h.next++
	return key{h.group, types.IntValue(h.next)}
}

// hiddenKeyColumns returns the columns of a hidden key, with names that are not yet taken.
func hiddenKeyColumns(taken nameSet, firstID schema.ColumnID) []*schema.Column {
	return []*schema.Column{
		{Name: taken.add("stele_group"), ID: firstID, Type: types.Bigint, Kind: schema.PartitionKey},
		{Name: taken.add("stele_row"), ID: firstID + 1, Type: types.Int, Kind: schema.Clustering},
	}
}
