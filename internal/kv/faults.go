package kv

import (
	"context"
	"errors"
	"slices"
)

// The ways in which a store's disk, or its owner, keeps it from working.
var (
	// ErrNoSpace means that a batch that [Batch.NeedsRoom] was refused. Nothing was written.
	ErrNoSpace = errors.New("the disk is nearly full, so writes are refused until data is deleted or space is added")
	// ErrDamaged means that a file failed its checksums. The error that wraps it names the file.
	ErrDamaged = errors.New("a file of the store is damaged")
	// ErrReadOnly is how a store from [Frozen] refuses every change.
	ErrReadOnly = errors.New("the store is open only for reading")
)

// NeedsRoom reports whether a store that is short of space refuses b. It takes those that only delete,
// and those that set keys in the fixed spaces alone, as a drop does.
func (b *Batch) NeedsRoom() bool {
	return !b.Frees && slices.ContainsFunc(b.Writes, func(w Write) bool { return !w.Delete && w.Key.Space >= FirstDataSpace })
}

// Frozen returns a view of a store that refuses every change, for models that are opened only to be
// checked. Nothing else may write to the store meanwhile, so its snapshots are the store itself, and
// have no limit on their age.
func Frozen(store Store) Store { return frozen{store} }

type frozen struct{ Store }

func (frozen) Commit(context.Context, *Batch) (Time, error) { return 0, ErrReadOnly }
func (frozen) Reclaim(context.Context, Span) error          { return ErrReadOnly }
func (frozen) Sync(context.Context) error                   { return nil }
func (f frozen) Snapshot(context.Context) (Snapshot, error) { return standing{f.Store}, nil }

type standing struct{ Reader }

func (standing) Global() bool { return true }
func (standing) Close()       {}
