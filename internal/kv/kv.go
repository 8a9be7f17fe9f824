// Package kv is the contract of the ordered, transactional store under every data model.
// It promises only what a store spread over many machines can keep.
//   - Keys sort by space, then token, then bytes. Equal tokens are on one shard.
//   - A commit is atomic, and visible when [Store.Commit] returns. It is durable only after a
//     later [Store.Sync] returns, so nothing is acknowledged to a client before that.
//   - A crash keeps a prefix of each token's commits.
//   - Values from Get and MultiGet may be kept but never changed. Bytes yielded by Scan last
//     until the next iteration.
package kv

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"
)

// Space numbers a collection, an index or a table. The catalog hands the numbers out.
type Space uint64

// FirstSpace is the lowest space open to callers. Those below it are the store's own.
const FirstSpace Space = 8

// FirstDataSpace is the lowest space that the catalog hands out. Those below it have fixed uses.
const FirstDataSpace Space = 64

// Token says where a key lives. A shard is a range of tokens.
type Token uint64

// Key names a value.
type Key struct {
	Space Space
	Token Token
	Bytes []byte
}

// Version tells one write of a key from every other. Versions have no order.
type Version uint64

// Absent is the version of a key that holds nothing.
const Absent Version = 0

// Item is what a key holds.
type Item struct {
	Value   []byte
	Version Version
}

// Exists reports whether the key holds a value, which may be empty.
func (i Item) Exists() bool { return i.Version != Absent }

// Pair is a key and what it holds.
type Pair struct {
	Key Key
	Item
}

// Span is the keys of one space from (First, Start) up to but not including (Last, End).
// A nil End takes in all of Last.
type Span struct {
	Space       Space
	First, Last Token
	Start, End  []byte
	// Reverse makes a scan go from the highest key to the lowest.
	Reverse bool
}

// Range returns the span from start to end within one token.
func Range(space Space, token Token, start, end []byte) Span {
	return Span{Space: space, First: token, Last: token, Start: start, End: end}
}

// Whole returns the span of all the keys of a space.
func Whole(space Space) Span { return Span{Space: space, Last: math.MaxUint64} }

// After returns what is left of s to scan once key has been seen. It copies the key.
func (s Span) After(key Key) Span {
	bound := append(make([]byte, 0, len(key.Bytes)+1), key.Bytes...)
	if s.Reverse {
		s.Last, s.End = key.Token, bound
	} else {
		s.First, s.Start = key.Token, append(bound, 0)
	}
	return s
}

// Reader reads keys.
type Reader interface {
	// Get returns the zero Item for an absent key.
	Get(ctx context.Context, key Key) (Item, error)
	// MultiGet appends an Item for each key to dst.
	MultiGet(ctx context.Context, keys []Key, dst []Item) ([]Item, error)
	// Scan yields the keys of a span in order. An error is the last thing that it yields.
	// Outside a snapshot, it may or may not see commits that are made while it runs.
	Scan(ctx context.Context, span Span) iter.Seq2[Pair, error]
}

// Snapshot reads each token as it was at one moment, no later than its first read.
type Snapshot interface {
	Reader
	// Global reports whether that moment is the same for all tokens. If it is not, a read of
	// several tokens that must be atomic commits a precondition on each key that it read.
	Global() bool
	Close()
}

// Store is a place to keep data. It is safe for concurrent use.
type Store interface {
	Reader
	// Snapshot starts a consistent read, which has every commit up to a time that Now returned
	// before. Close it soon: a store may cap their number and age.
	Snapshot(ctx context.Context) (Snapshot, error)
	// Commit applies the whole batch if its preconditions hold, and returns its time, which is the
	// [Version] of each key that it sets. It keeps none of the batch's bytes.
	Commit(ctx context.Context, batch *Batch) (Time, error)
	// Sync waits until every commit that the caller has made or read is durable.
	// Commits that nobody waits for are synced within [SyncPeriod].
	Sync(ctx context.Context) error
	// Reclaim deletes a span that nothing can reach any more. It is not atomic.
	Reclaim(ctx context.Context, span Span) error
	// Size estimates the bytes that a span takes in storage.
	Size(ctx context.Context, span Span) (int64, error)
	// Now returns a time that no finished commit is after, and every later commit is. For the commits
	// of other processes that holds only as closely as their clocks agree.
	Now() Time
	Feed
	// Close syncs and releases the store. No other call may be under way.
	Close() error
}

// SyncPeriod is how long a commit that nobody waits for may stay unsynced.
const SyncPeriod = 100 * time.Millisecond

// The ways in which [Store.Commit] fails.
var (
	// ErrConflict means that a precondition did not hold. Nothing was written.
	ErrConflict = errors.New("a key changed since it was read")
	// ErrRetryable means that the store is briefly unable to commit. Nothing was written.
	ErrRetryable = errors.New("the store is briefly unavailable")
	// ErrUnknownOutcome means that the commit may have happened, or may yet. Never retry it blindly.
	ErrUnknownOutcome = errors.New("the outcome of a commit is unknown")
	// ErrTooLarge means that the batch is over [MaxBatchBytes]. Nothing was written.
	ErrTooLarge = errors.New("a commit is larger than the store's limit")
)
