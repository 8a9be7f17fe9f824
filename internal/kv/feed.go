package kv

import (
	"context"
	"errors"
)

// Time is a hybrid clock's reading: seconds since 1970 in the high 32 bits, and a counter.
// A commit has a later time than those that ended before it began, across restarts too.
type Time uint64

// Noter is a model's account of a commit. The store asks for it only once the feed is on.
type Noter interface {
	// AppendNote appends the note to dst. An empty note is left out of the feed.
	AppendNote(dst []byte) []byte
}

// Position is a place between two commits in the feed. It is opaque and survives restarts.
// A later position compares higher as bytes.
type Position []byte

// Change is a commit that had a note.
type Change struct {
	// Time is the commit's, or a little later if that would put it out of order.
	Time Time
	Note []byte
	// Before and After are the positions on either side of it.
	Before, After Position
}

// Feed delivers the notes of durable commits, in order for each token, for as long as the
// store is set to keep them. It costs nothing until it is first used, and then stays on.
type Feed interface {
	// Head returns the position after every commit so far.
	Head(ctx context.Context) (Position, error)
	// PositionAt returns the position before the first commit at or after t. Once the feed is
	// on, it reaches back to the present time at least.
	PositionAt(ctx context.Context, t Time) (Position, error)
	// Changes returns the changes that follow a position, stopping once their notes pass
	// maxBytes, and the position to go on from. It does not wait for more.
	Changes(ctx context.Context, from Position, maxBytes int) ([]Change, Position, error)
	// AwaitChange returns once there may be a change after a position, or with ctx's error.
	AwaitChange(ctx context.Context, from Position) error
}

// Errors of [Feed].
var (
	// ErrHistoryLost means that the feed was off at that point, or no longer keeps it.
	ErrHistoryLost = errors.New("the change feed no longer reaches back that far")
	// ErrBadPosition means that the bytes are not a position of this store.
	ErrBadPosition = errors.New("not a position in the change feed")
)
