package rows

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/model/table/types"
)

// A key is a partition's prefix, then a suffix that starts with one of these.
const (
	pendingKind = 0x10 // only among the rows
	staticKind  = 0x20
	rowKind     = 0x30
	rangeKind   = 0x40 // only among the tombstones
	headerKind  = 0x50 // likewise; last, so that a sweep meets it after all that it stands for
)

// Suffixes, which nothing may change.
var (
	staticSuffix = []byte{staticKind}
	rowsEnd      = []byte{rowKind + 1}
)

const (
	signBit    = 1 << 63
	tokenBytes = 8
	// Index entries and notes to sweep are kept for each of 2^bucketBits runs of tokens.
	bucketBits = 4
	bucketRest = kv.Token(1)<<(64-bucketBits) - 1
)

func storeToken(token int64) kv.Token { return kv.Token(uint64(token) ^ signBit) }

func murmurToken(token kv.Token) int64 { return int64(token ^ signBit) }

func tokenOf(partition []byte) kv.Token { return storeToken(types.Token(partition)) }

// bucketOf returns the first token of a token's bucket.
func bucketOf(token kv.Token) kv.Token { return token &^ bucketRest }

func appendPrefix(dst, partition []byte) []byte { return types.Blob.AppendKey(dst, partition) }

func prefixLen(key []byte) int { return keyenc.StringLen(key, 0) }

// appendSuffix appends the suffix of a row, or the start of those of all rows that begin with the values.
func appendSuffix(dst []byte, table *schema.Table, values [][]byte) []byte {
	dst = append(dst, rowKind)
	for i, value := range withoutNulls(table, values) {
		column, start := table.Clustering[i], len(dst)
		if dst = column.Type.AppendKey(dst, value); column.Descending {
			keyenc.Invert(dst[start:])
		}
	}
	return dst
}

// withoutNulls cuts off the last clustering values, which a row of a dense table may leave null.
func withoutNulls(table *schema.Table, values [][]byte) [][]byte {
	for table.Compact && len(values) > 0 && values[len(values)-1] == nil {
		values = values[:len(values)-1]
	}
	return values
}

// appendBound appends the suffix at which a slice starts, or before which it ends.
func appendBound(dst []byte, table *schema.Table, bound *Bound, end bool) []byte {
	dst = appendSuffix(dst, table, bound.Values)
	if exclusive := bound.Exclusive && len(bound.Values) > 0; exclusive != end {
		for dst[len(dst)-1] == 0xFF {
			dst = dst[:len(dst)-1]
		}
		dst[len(dst)-1]++
	}
	return dst
}

// storedClustering returns the values that a row must hold: none, if its key gives them back.
func storedClustering(table *schema.Table, values [][]byte) [][]byte {
	if slices.ContainsFunc(table.Clustering, func(c *schema.Column) bool { return !c.Type.KeyIsExact() }) {
		return withoutNulls(table, values)
	}
	return nil
}

// appendClustering appends a stored row's clustering values.
func appendClustering(dst [][]byte, a *arena, table *schema.Table, suffix []byte, row *record.Row) [][]byte {
	if suffix[0] != rowKind {
		return dst
	}
	if n := len(row.Clustering); n > 0 {
		return append(append(dst, row.Clustering...), make([][]byte, max(0, len(table.Clustering)-n))...)
	}
	suffix = suffix[1:]
	for _, column := range table.Clustering {
		if len(suffix) == 0 {
			dst = append(dst, nil)
			continue
		}
		var flip byte
		if column.Descending {
			flip = 0xFF
		}
		n := column.Type.KeyLen(suffix, flip)
		dst = append(dst, a.keep(column.Type.AppendFromKey(a.tail(), suffix[:n], flip)))
		suffix = suffix[n:]
	}
	return dst
}

// appendPartitionValues undoes types.AppendPartitionKey.
func appendPartitionValues(dst [][]byte, table *schema.Table, partition []byte) [][]byte {
	if len(table.PartitionKey) == 1 {
		return append(dst, partition)
	}
	for len(partition) > 0 {
		end := 2 + int(binary.BigEndian.Uint16(partition))
		dst, partition = append(dst, partition[2:end:end]), partition[end+1:]
	}
	return dst
}

// arena makes byte strings that last until it is reset: append to tail, and pass the result to keep.
type arena struct{ block []byte }

const (
	arenaBlockBytes = 4 << 10
	arenaSpareBytes = 256
	// maxKeptBytes keeps one huge request from pinning its working memory in a pool.
	maxKeptBytes = 1 << 20
)

func (a *arena) tail() []byte {
	if cap(a.block)-len(a.block) < arenaSpareBytes {
		a.block = make([]byte, 0, min(max(arenaBlockBytes, 2*cap(a.block)), maxKeptBytes))
	}
	return a.block[len(a.block):]
}

func (a *arena) keep(b []byte) []byte {
	// A string that outgrew the block has memory of its own. Leaving the block full makes the next one larger.
	a.block = a.block[:min(len(a.block)+len(b), cap(a.block))]
	return b[:len(b):len(b)]
}

func (a *arena) clone(b []byte) []byte { return a.keep(append(a.tail(), b...)) }

func (a *arena) join(prefix []byte, suffix ...byte) []byte {
	return a.keep(append(append(a.tail(), prefix...), suffix...))
}

func (a *arena) reset() { a.block = a.block[:0] }

func sameKey(a, b kv.Key) bool {
	return a.Token == b.Token && a.Space == b.Space && bytes.Equal(a.Bytes, b.Bytes)
}

// grow lengthens a list by one element, which keeps whatever memory it had before.
func grow[T any](list *[]T) *T {
	*list = slices.Grow(*list, 1)[:len(*list)+1]
	return &(*list)[len(*list)-1]
}
