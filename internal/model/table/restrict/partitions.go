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

var noTokens = rows.TokenRange{First: math.MaxInt64, Last: math.MinInt64}

// ErrEmptyKey is what [CheckPartitionKey] returns for an empty key.
var ErrEmptyKey = cqlerr.Invalid("Key may not be empty")

// CheckPartitionKey refuses a serialized key that is empty or too long.
func CheckPartitionKey(key []byte) error {
	switch {
	case len(key) == 0:
		return ErrEmptyKey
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
	ends, err := w.bindTokens(env, b)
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
		if w.token == nil || ends.admit(types.Token(key)) {
			b.values = append(b.values, key)
		}
	}
	return slices.Clip(b.values[first:]), nil
}

// Tokens returns the range that a [Where.KeyRange] reads. First is above Last if there is none. On a ring the
// lowest token is also the one after the highest, and programs that scan a table in parts end the last part with it.
func (w *Where) Tokens(env *term.Env, b *Buffer) (rows.TokenRange, error) {
	ends, err := w.bindTokens(env, b)
	if err != nil || ends.low.token == math.MaxInt64 && ends.low.exclusive {
		return noTokens, err
	}
	tokens := rows.TokenRange{First: ends.low.token, Last: ends.high.token}
	if ends.low.exclusive {
		tokens.First++
	}
	if ends.high.token == math.MinInt64 {
		tokens.Last = math.MaxInt64
	} else if ends.high.exclusive {
		tokens.Last--
	}
	return tokens, nil
}

type tokenEnd struct {
	token     int64
	exclusive bool
}

// tokenEnds is what a clause asks of token().
type tokenEnds struct{ low, high tokenEnd }

// admit tests the token of a key that the clause names. Only there does Cassandra take ends that cross to go round the ring.
func (e tokenEnds) admit(token int64) bool {
	above := token > e.low.token || token == e.low.token && !e.low.exclusive
	below := token < e.high.token || token == e.high.token && !e.high.exclusive
	if e.low.token > e.high.token {
		return above || below
	}
	return above && below
}

func (w *Where) bindTokens(env *term.Env, b *Buffer) (tokenEnds, error) {
	ends := [...]tokenEnd{{token: math.MinInt64}, {token: math.MaxInt64}}
	if w.token == nil {
		return tokenEnds{ends[0], ends[1]}, nil
	}
	low, high := w.token.low, w.token.high
	if w.token.kind == equal {
		low = &end{w.token.options[0], true}
		high = low
	}
	for i, e := range [...]*end{low, high} {
		if e == nil {
			continue
		}
		values, err := b.bind(env, w.token, e.values, forFilter)
		if err != nil {
			return tokenEnds{}, err
		}
		if len(values[0]) == 0 {
			return tokenEnds{}, cqlerr.Invalid("Invalid empty token value")
		}
		ends[i] = tokenEnd{types.Int64(values[0]), !e.inclusive}
	}
	return tokenEnds{ends[0], ends[1]}, nil
}
