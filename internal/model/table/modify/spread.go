package modify

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/types"
)

// Cassandra's default limits on a batch over several partitions.
const (
	batchWarnBytes      = 5 << 10
	batchFailBytes      = 50 << 10
	batchWarnPartitions = 10
)

// What Cassandra counts for the timestamps and such of a row, a cell and a deletion.
const rowBytes, cellBytes, deletionBytes = 38, 20, 12

// checkSpread refuses, or warns of, a large batch over several partitions.
func checkSpread(kind stmt.BatchKind, mutations []rows.Mutation) (warnings []string, err error) {
	size, spread := 0, false
	for i := range mutations {
		m := &mutations[i]
		size += dataSize(m)
		spread = spread || m.Table.Keyspace != mutations[0].Table.Keyspace || !bytes.Equal(m.Partition, mutations[0].Partition)
	}
	switch {
	case !spread:
		return nil, nil
	case size > batchFailBytes:
		return nil, cqlerr.Invalid("Batch too large")
	case size > batchWarnBytes:
		warnings = append(warnings, fmt.Sprintf("Batch for [%s] is of size %d, exceeding specified threshold of %d by %d.",
			tableNames(mutations), size, batchWarnBytes, size-batchWarnBytes))
	}
	if kind != stmt.Logged && len(mutations) > batchWarnPartitions {
		partitions := map[string]bool{}
		for i := range mutations {
			partitions[string(mutations[i].Partition)] = true
		}
		if len(partitions) > batchWarnPartitions {
			warnings = append(warnings, fmt.Sprintf("Unlogged batch covering %d partitions detected against [%s]. Separate writes may be faster.",
				len(partitions), tableNames(mutations)))
		}
	}
	return warnings, nil
}

func tableNames(mutations []rows.Mutation) string {
	names := map[string]bool{}
	for i := range mutations {
		names[mutations[i].Table.Keyspace+"."+mutations[i].Table.Name] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), ", ")
}

// dataSize is at most what Cassandra counts for a mutation, so that a batch that it takes is taken here.
func dataSize(m *rows.Mutation) int {
	if m.Kind == rows.DeletePartition || m.Kind == rows.DeleteRange {
		return deletionBytes
	}
	size := rowBytes + totalLen(m.Clustering)
	for i := range m.Ops {
		op := &m.Ops[i]
		if t := op.Column.Type; t.MultiCell() && t.IsCollection() && op.Key == nil && op.Kind != rows.SetIndex {
			size += max(len(op.Value)-4, 0) + types.Count(op.Value)*(cellBytes-4*len(t.Elems))
		} else {
			size += cellBytes + len(op.Key) + len(op.Value)
		}
	}
	return size
}
