package pebblekv

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/steledb/stele/internal/kv"
)

const (
	keyHeadBytes = 16 // the space and the token
	versionBytes = 8
)

// The store's own spaces.
const (
	stateSpace kv.Space = 0
	feedSpace  kv.Space = 1
)

var (
	clockKey = kv.Key{Space: stateSpace, Bytes: []byte("clock")}
	feedKey  = kv.Key{Space: stateSpace, Bytes: []byte("feed")}
)

var errCorrupt = errors.New("the store holds a record that is too short to be one of its own")

func appendKey(dst []byte, key kv.Key) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(key.Space))
	dst = binary.BigEndian.AppendUint64(dst, uint64(key.Token))
	return append(dst, key.Bytes...)
}

func decodeKey(key []byte) kv.Key {
	return kv.Key{
		Space: kv.Space(binary.BigEndian.Uint64(key)),
		Token: kv.Token(binary.BigEndian.Uint64(key[8:])),
		Bytes: key[keyHeadBytes:len(key):len(key)],
	}
}

func decodeItem(record []byte) (kv.Item, error) {
	if len(record) < versionBytes {
		return kv.Item{}, errCorrupt
	}
	return kv.Item{
		Version: kv.Version(binary.BigEndian.Uint64(record)),
		Value:   record[versionBytes:len(record):len(record)],
	}, nil
}

// bounds returns the first key of a span and the first key after it.
func bounds(span kv.Span) (lower, upper []byte) {
	end := kv.Key{Space: span.Space, Token: span.Last, Bytes: span.End}
	if span.End == nil {
		end.Token++
		if span.Last == math.MaxUint64 {
			end.Space++
		}
	}
	both := make([]byte, 0, 2*keyHeadBytes+len(span.Start)+len(span.End))
	lower = appendKey(both, kv.Key{Space: span.Space, Token: span.First, Bytes: span.Start})
	return lower, appendKey(lower[len(lower):], end)
}
