package restrict

import (
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/rows"
	"github.com/steledb/stele/internal/model/table/term"
	"github.com/steledb/stele/internal/model/table/types"
)

// MaxKeyBytes is Cassandra's limit on a serialized partition key, and on the clustering values of a row.
const MaxKeyBytes = math.MaxUint16

var (
	allTokens = rows.TokenRange{First: math.MinInt64, Last: math.MaxInt64}
	noTokens  = rows.TokenRange{First: math.MaxInt64, Last: math.MinInt64}
)

// CheckPartitionKey refuses a serialized key that is empty or too long.
func CheckPartitionKey(key []byte) error {
	switch {
	case len(key) == 0:
		return cqlerr.Invalid("Key may not be empty")
	case len(key) > MaxKeyBytes:
		return cqlerr.Invalid("Key length of %d is longer than maximum of %d", len(key), MaxKeyBytes)
	}
	return nil
}

// Partitions returns the serialized keys of a clause that is not a [Where.KeyRange]. They are distinct, in the
// order of their values, and neither empty nor too long.
func (w *Where) Partitions(env *term.Env, b *Buffer) ([][]byte, error) {
	combinations, err := b.combinations(env, w.partition)
	if err != nil {
		return nil, err
	}
	tokens, err := w.Tokens(env, b)
	if err != nil {
		return nil, err
	}
	first, start := len(b.values), len(b.bytes)
	for _, values := range combinations {
		key := values[0]
		if len(values) > 1 {
			from := len(b.bytes)
			b.bytes = types.AppendPartitionKey(b.bytes, values)
			key = slices.Clip(b.bytes[from:])
		}
		if err := CheckPartitionKey(key); err != nil {
			return nil, err
		}
		if len(b.bytes)-start > maxPartitionBytes {
			return nil, cqlerr.Invalid("The IN lists of this statement make more than %d bytes of partition keys", maxPartitionBytes)
		}
		if w.token != nil {
			if token := types.Token(key); token < tokens.First || token > tokens.Last {
				continue
			}
		}
		b.values = append(b.values, key)
	}
	return slices.Clip(b.values[first:]), nil
}

// Tokens returns the range that a [Where.KeyRange] reads. First is above Last if there is none. On a ring the
// lowest token is also the one after the highest, and programs that scan a table in parts end the last part with it.
func (w *Where) Tokens(env *term.Env, b *Buffer) (rows.TokenRange, error) {
	if w.token == nil {
		return allTokens, nil
	}
	low, high := w.token.low, w.token.high
	if w.token.kind == equal {
		low = &end{w.token.options[0], true}
		high = low
	}
	tokens, empty := allTokens, false
	for i, e := range [...]*end{low, high} {
		if e == nil {
			continue
		}
		values, err := b.bind(env, w.token, e.values, forFilter)
		if err != nil {
			return noTokens, err
		}
		if len(values[0]) == 0 {
			return noTokens, cqlerr.Invalid("Invalid empty token value")
		}
		switch token, isLow := types.Int64(values[0]), i == 0; {
		case isLow && e.inclusive:
			tokens.First = token
		case isLow:
			tokens.First, empty = token+1, token == math.MaxInt64
		case token == math.MinInt64:
		case e.inclusive:
			tokens.Last = token
		default:
			tokens.Last = token - 1
		}
	}
	if empty {
		return noTokens, nil
	}
	return tokens, nil
}
