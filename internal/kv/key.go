package kv

import (
	"bytes"
	"cmp"

	"github.com/cespare/xxhash/v2"
)

// TokenOf spreads names evenly over the tokens. It is XXH64 with seed 0, and part of the
// stored format.
func TokenOf(b []byte) Token { return Token(xxhash.Sum64(b)) }

// Compare orders keys as a store does.
func (k Key) Compare(other Key) int {
	if k.Space != other.Space {
		return cmp.Compare(k.Space, other.Space)
	}
	if k.Token != other.Token {
		return cmp.Compare(k.Token, other.Token)
	}
	return bytes.Compare(k.Bytes, other.Bytes)
}

// Clone returns k with bytes of its own.
func (k Key) Clone() Key { return Key{k.Space, k.Token, bytes.Clone(k.Bytes)} }

// Contains reports whether key lies in s.
func (s Span) Contains(key Key) bool {
	if key.Compare(Key{s.Space, s.First, s.Start}) < 0 {
		return false
	}
	if s.End == nil {
		return key.Space == s.Space && key.Token <= s.Last
	}
	return key.Compare(Key{s.Space, s.Last, s.End}) < 0
}

// keyID is a Key that can index a map.
type keyID struct {
	space Space
	token Token
	bytes string
}

func (k Key) id() keyID { return keyID{k.Space, k.Token, string(k.Bytes)} }

func (id keyID) key() Key { return Key{id.space, id.token, []byte(id.bytes)} }

// Sharded is a store that spreads over machines.
type Sharded interface {
	// ShardStarts returns the first token of each shard, in order.
	ShardStarts() []Token
}

// ShardStarts is [Sharded.ShardStarts] for any store.
func ShardStarts(store Store) []Token {
	if sharded, ok := store.(Sharded); ok {
		return sharded.ShardStarts()
	}
	return []Token{0}
}
