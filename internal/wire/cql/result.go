package cql

import (
	"slices"

	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/types"
)

// The kinds of RESULT.
const (
	resultVoid = iota + 1
	resultRows
	resultKeyspace
	resultPrepared
	resultSchemaChange
)

// The flags of a list of columns.
const (
	oneTable = 1 << iota
	morePages
	noColumns
	columnsChanged
)

func (r *request) appendResult(b []byte) []byte {
	switch r.result.Kind {
	case stmt.Rows:
		return r.appendRows(appendInt(b, resultRows))
	case stmt.SetKeyspace:
		return appendString(appendInt(b, resultKeyspace), r.result.Keyspace)
	case stmt.SchemaChange:
		return appendChange(appendInt(b, resultSchemaChange), r.result.Change)
	}
	return appendInt(b, resultVoid)
}

func (r *request) appendRows(b []byte) []byte {
	result, flags := &r.result, noColumns
	if !r.skipColumns {
		flags = tableFlag(result.Columns)
	}
	if result.PagingState != nil {
		flags |= morePages
	}
	if r.staleColumns {
		flags |= columnsChanged
	}
	b = appendInt(appendInt(b, flags), len(result.Columns))
	if result.PagingState != nil {
		b = appendBytes(b, result.PagingState)
	}
	if r.staleColumns {
		b = appendShortBytes(b, r.prepared.ResultID[:])
	}
	if !r.skipColumns {
		b = r.appendColumns(b, flags, result.Columns)
	}
	return append(appendInt(b, result.RowCount), result.Data...)
}

func (r *request) appendPrepared(b []byte) []byte {
	p := r.prepared
	b = appendShortBytes(appendInt(b, resultPrepared), p.ID[:])
	if r.version >= v5 {
		b = appendShortBytes(b, p.ResultID[:])
	}
	flags := tableFlag(p.Markers)
	b = appendInt(appendInt(b, flags), len(p.Markers))
	if r.version >= v4 {
		b = appendInt(b, len(p.PartitionKeyMarkers))
		for _, index := range p.PartitionKeyMarkers {
			b = appendShort(b, index)
		}
	}
	b = r.appendColumns(b, flags, p.Markers)
	if flags = tableFlag(p.Columns); len(p.Columns) == 0 {
		flags = noColumns
	}
	return r.appendColumns(appendInt(appendInt(b, flags), len(p.Columns)), flags, p.Columns)
}

func tableFlag(columns []stmt.ColumnSpec) int {
	elsewhere := func(c stmt.ColumnSpec) bool { return c.Keyspace != columns[0].Keyspace || c.Table != columns[0].Table }
	if len(columns) == 0 || slices.ContainsFunc(columns, elsewhere) {
		return 0
	}
	return oneTable
}

func (r *request) appendColumns(b []byte, flags int, columns []stmt.ColumnSpec) []byte {
	for i, c := range columns {
		if i == 0 || flags&oneTable == 0 {
			b = appendString(appendString(b, c.Keyspace), c.Table)
		}
		b = appendType(appendString(b, c.Name), c.Type, r.version)
	}
	return b
}

// firstVersion is that which gave a kind its number. Before it, and always for a vector, the type
// goes by the name of its class.
var firstVersion = [types.KindVector + 1]byte{
	types.KindDate: v4, types.KindTime: v4, types.KindSmallint: v4, types.KindTinyint: v4,
	types.KindDuration: v5, types.KindVector: v5 + 1,
}

func appendType(b []byte, t *types.Type, version byte) []byte {
	const custom = 0
	if version < firstVersion[t.Kind] {
		return appendString(appendShort(b, custom), t.ClassName())
	}
	b = appendShort(b, int(t.Kind.ProtocolID()))
	if t.Kind == types.KindUser {
		b = appendString(appendString(b, t.Keyspace), t.Name)
	}
	if t.Kind == types.KindUser || t.Kind == types.KindTuple {
		b = appendShort(b, len(t.Elems))
	}
	for i, elem := range t.Elems {
		if t.Kind == types.KindUser {
			b = appendString(b, t.Fields[i])
		}
		b = appendType(b, elem, version)
	}
	return b
}

func appendChange(b []byte, change stmt.Change) []byte {
	b = appendString(appendString(appendString(b, string(change.Action)), string(change.Target)), change.Keyspace)
	if change.Target != stmt.KeyspaceTarget {
		b = appendString(b, change.Name)
	}
	return b
}
