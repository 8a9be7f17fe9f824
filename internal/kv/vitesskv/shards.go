package vitesskv

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/steledb/stele/internal/kv"
)

const shardPeriod = 5 * time.Second

// shard is a range of tokens, and the requests that wait for it. Each has its own queues so that
// one with no primary holds up no other.
type shard struct {
	first, last kv.Token
	gets        lane[*get]
	commits     lane[*commit]
}

// shardMap is sorted, and covers every token.
type shardMap []*shard

func (m shardMap) of(token kv.Token) *shard {
	return m[sort.Search(len(m), func(i int) bool { return m[i].last >= token })]
}

func (s *shard) holds(token kv.Token) bool { return s.first <= token && token <= s.last }

func (s *Store) shardOf(token kv.Token) *shard { return s.shards.Load().of(token) }

// ShardStarts returns the first token of each shard, in order.
func (s *Store) ShardStarts() []kv.Token {
	var starts []kv.Token
	for _, shard := range *s.shards.Load() {
		starts = append(starts, shard.first)
	}
	return starts
}

func (s *Store) loadShards(ctx context.Context) error {
	rows, err := s.show(ctx, "SHOW VITESS_SHARDS")
	if err != nil {
		return err
	}
	var starts []kv.Token
	for _, row := range rows {
		if name, ours := strings.CutPrefix(row[0], s.options.Address.Keyspace+"/"); ours {
			starts = append(starts, firstToken(name))
		}
	}
	if slices.Sort(starts); len(starts) == 0 || starts[0] != 0 {
		return fmt.Errorf("vtgate serves no keyspace %s", s.options.Address.Keyspace)
	}
	if starts = slices.Compact(starts); s.shards.Load() != nil && slices.Equal(starts, s.ShardStarts()) {
		return nil
	}
	shards := make(shardMap, len(starts))
	for i, first := range starts {
		shards[i] = &shard{first: first, last: math.MaxUint64, gets: s.newGetLane(), commits: s.newCommitLane()}
		if i > 0 {
			shards[i-1].last = first - 1
		}
	}
	s.shards.Store(&shards)
	return nil
}

// firstToken reads a shard's name, such as "40-80". One named "0" is a keyspace's only shard.
func firstToken(name string) kv.Token {
	from, _, _ := strings.Cut(name, "-")
	start, _ := hex.DecodeString(from)
	var token [8]byte
	copy(token[:], start)
	return kv.Token(binary.BigEndian.Uint64(token[:]))
}
