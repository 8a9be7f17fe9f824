package structures

import (
	"fmt"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

// The columns of hashes, and of sets and sorted sets.
const (
	hashField, hashValue      = 1, 2
	memberColumn, scoreColumn = 1, 2
)

var hashes = shape{
	kind: structure.HashKind,
	definition: source.Definition{
		Columns: []source.Column{sieve.TextColumn("key"), sieve.TextColumn("field"), sieve.TextColumn("value")},
		Indexes: []source.Index{primary("field")},
	},
	identity: 2,
	plan: func(s *sieve.Sieve) (reader, []source.Order, string) {
		send := func(feed *sieve.Feed, name []byte, f structure.Field) bool {
			feed.SetText(hashField, name)
			feed.SetText(hashValue, f.Value)
			return feed.Send()
		}
		if s.Bounds[hashField].Listed {
			return eachPoint(s, hashField, func(feed *sieve.Feed, key structure.Key, name []byte) bool {
				f, found := structure.Hash(key).Get(name)
				return !found || send(feed, name, f)
			})
		}
		return func(feed *sieve.Feed, key structure.Key) bool {
			for name, f := range structure.Hash(key).All() {
				if !send(feed, name, f) {
					return false
				}
			}
			return true
		}, nil, ""
	},
	insert: func(tx *structure.Tx, key structure.Key, row source.Row) error {
		if f, found := structure.Hash(key).Get(sieve.Bytes(row, hashField)); found {
			return sieve.Duplicate(2, row[keyColumn], row[hashField], string(f.Value))
		}
		setField(tx, key, row, 0)
		return nil
	},
	update: func(tx *structure.Tx, key structure.Key, old, updated source.Row) error {
		f, found := structure.Hash(key).Get(sieve.Bytes(old, hashField))
		if !found {
			return errExpired
		}
		setField(tx, key, updated, f.ExpireAt)
		return nil
	},
	remove: func(tx *structure.Tx, key structure.Key, old source.Row) {
		if structure.Hash(key).Delete(sieve.Bytes(old, hashField)) {
			notify(tx, structure.EventHash, "hdel", key)
		}
	},
}

func setField(tx *structure.Tx, key structure.Key, row source.Row, expireAt int64) {
	structure.Hash(key).Set(sieve.Bytes(row, hashField), structure.Field{Value: sieve.Bytes(row, hashValue), ExpireAt: expireAt})
	notify(tx, structure.EventHash, "hset", key)
}

var sets = shape{
	kind: structure.SetKind,
	definition: source.Definition{
		Columns: []source.Column{sieve.TextColumn("key"), sieve.TextColumn("value")}, Indexes: []source.Index{primary("value")},
	},
	identity: 2,
	plan: func(s *sieve.Sieve) (reader, []source.Order, string) {
		send := func(feed *sieve.Feed, member []byte) bool {
			feed.SetText(memberColumn, member)
			return feed.Send()
		}
		if s.Bounds[memberColumn].Listed {
			return eachPoint(s, memberColumn, func(feed *sieve.Feed, key structure.Key, member []byte) bool {
				return !structure.Set(key).Has(member) || send(feed, member)
			})
		}
		return func(feed *sieve.Feed, key structure.Key) bool {
			for member := range structure.Set(key).All() {
				if !send(feed, member) {
					return false
				}
			}
			return true
		}, nil, ""
	},
	insert: func(tx *structure.Tx, key structure.Key, row source.Row) error {
		if !structure.Set(key).Add(sieve.Bytes(row, memberColumn)) {
			return sieve.Duplicate(2, slices.Clone(row)...)
		}
		notify(tx, structure.EventSet, "sadd", key)
		return nil
	},
	update: func(*structure.Tx, structure.Key, source.Row, source.Row) error { return nil }, // every column is the same
	remove: func(tx *structure.Tx, key structure.Key, old source.Row) {
		if structure.Set(key).Remove(sieve.Bytes(old, memberColumn)) {
			notify(tx, structure.EventSet, "srem", key)
		}
	},
}

const scoreIndex = "score"

var sortedSets = shape{
	kind: structure.SortedSetKind,
	definition: source.Definition{
		Columns: []source.Column{sieve.TextColumn("key"), sieve.TextColumn("value"), {Name: "score", Kind: source.Float, NotNull: true}},
		Indexes: []source.Index{primary("value"), {Name: scoreIndex, Columns: []string{"key", "score", "value"}, Hashed: 1}},
	},
	identity: 2,
	plan:     planSortedSet,
	insert: func(tx *structure.Tx, key structure.Key, row source.Row) error {
		if score, found := structure.SortedSet(key).Score(sieve.Bytes(row, memberColumn)); found {
			return sieve.Duplicate(2, row[keyColumn], row[memberColumn], score)
		}
		return setScore(tx, key, nil, row)
	},
	update: setScore,
	remove: func(tx *structure.Tx, key structure.Key, old source.Row) {
		if structure.SortedSet(key).Remove(sieve.Bytes(old, memberColumn)) {
			notify(tx, structure.EventSortedSet, "zrem", key)
		}
	},
}

func setScore(tx *structure.Tx, key structure.Key, _, row source.Row) error {
	score := row[scoreColumn].(float64)
	if math.IsNaN(score) {
		return fmt.Errorf("%w: a score must be a number", source.ErrBadValue)
	}
	structure.SortedSet(key).Put(sieve.Bytes(row, memberColumn), score)
	notify(tx, structure.EventSortedSet, "zadd", key)
	return nil
}

func planSortedSet(s *sieve.Sieve) (read reader, order []source.Order, index string) {
	send := func(feed *sieve.Feed, member []byte, score float64) bool {
		feed.SetText(memberColumn, member)
		feed.Row[scoreColumn] = score
		return feed.Send()
	}
	if s.Bounds[memberColumn].Listed {
		return eachPoint(s, memberColumn, func(feed *sieve.Feed, key structure.Key, member []byte) bool {
			score, found := structure.SortedSet(key).Score(member)
			return !found || send(feed, member, score)
		})
	}
	reverse := s.Descends(scoreColumn) && !s.Single(scoreColumn) || s.Single(scoreColumn) && s.Descends(memberColumn)
	if s.Bounds[scoreColumn].Narrowed() || !s.Follows() {
		index = scoreIndex
	}
	scores := sieve.Intervals(&s.Bounds[scoreColumn], math.Inf(-1), math.Inf(1), reverse)
	return func(feed *sieve.Feed, key structure.Key) bool {
		for _, in := range scores {
			low, high := structure.ScoreCut(in.Low, !in.WithLow), structure.ScoreCut(in.High, in.WithHigh)
			for member, score := range structure.SortedSet(key).Between(low, high, reverse) {
				if !send(feed, member, score) {
					return false
				}
			}
		}
		return true
	}, []source.Order{{Column: scoreColumn, Descending: reverse}, {Column: memberColumn, Descending: reverse}}, index
}
