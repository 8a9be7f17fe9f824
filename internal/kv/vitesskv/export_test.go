package vitesskv

import (
	"math"

	"github.com/steledb/stele/internal/kv"
)

var (
	SweepPieces = (*Store).sweepPieces
	TrimFeed    = (*Store).trimFeed
)

// NoteToken returns where a batch's note would go.
func NoteToken(s *Store, batch *kv.Batch) (kv.Token, error) {
	c, err := s.newCommit(batch)
	if err != nil {
		return 0, err
	}
	return c.token(), nil
}

// HaveSplit reports whether a store that last saw one shard takes two tokens for parted.
func HaveSplit(s *Store, first, last kv.Token) bool {
	s.shards.Store(&shardMap{{last: math.MaxUint64, gets: s.newGetLane(), commits: s.newCommitLane()}})
	return s.mayHaveSplit([]step{{key: kv.Key{Token: first}}, {key: kv.Key{Token: last}}})
}
