package kv

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// ErrRolledBack is what a [Member] is told of a transaction that ended with no attempt to commit.
var ErrRolledBack = errors.New("the transaction was rolled back")

// Member is one model's share of a [Joint]: its leases, its locks, and what it must do once the
// writes are applied. At most one member of a Joint may also be a [Noter].
type Member interface {
	// Mark returns a function that takes the member back to its present state. That may be called
	// any number of times, but not after the function of an earlier Mark.
	Mark() (undo func())
	// Prepare is called once, just before the commit. It takes the model's locks, which a member must not
	// wait for at any other time, checks its definitions, and may stage more. An error ends the transaction.
	Prepare(ctx context.Context) error
	// Finish is called once, whether or not Prepare was. The error is nil if the writes were applied.
	Finish(at Time, err error)
}

// Joint is a [Txn] in which several models write, so that all their writes are one commit.
// Members prepare in the order of their names, so two commits never wait for each other's locks.
type Joint struct {
	*Txn
	members map[string]Member
	// fresh takes each member back to how it joined.
	fresh map[string]func()
}

// BeginJoint starts a transaction. The caller must Close it.
func BeginJoint(ctx context.Context, store Store) (*Joint, error) {
	txn, err := Begin(ctx, store)
	if err != nil {
		return nil, err
	}
	return &Joint{Txn: txn, members: map[string]Member{}, fresh: map[string]func(){}}, nil
}

// Member returns the member of a name, which join makes if there is none.
func (j *Joint) Member(name string, join func() Member) Member {
	member := j.members[name]
	if member == nil {
		member = join()
		j.members[name], j.fresh[name] = member, member.Mark()
	}
	return member
}

// Size returns the [Batch.Size] of what is staged.
func (j *Joint) Size() int { return j.buffer.Size() }

// Mark is [Member.Mark] for the whole transaction. Preconditions outlast an undo, since what was
// read may have been seen.
func (j *Joint) Mark() (undo func()) {
	writes, marks := j.buffer.Clone(), make(map[string]func(), len(j.members))
	for name, member := range j.members {
		marks[name] = member.Mark()
	}
	return func() {
		j.buffer = writes.Clone()
		for name, fresh := range j.fresh {
			if mark := marks[name]; mark != nil {
				mark()
			} else {
				fresh()
			}
		}
	}
}

// Commit applies what was staged, as [Txn.Commit] does, and ends the transaction whatever comes of it.
func (j *Joint) Commit(ctx context.Context) (at Time, err error) {
	err = ErrUnknownOutcome // stands if something panics
	defer func() { j.finish(at, err) }()
	var note Noter
	for _, name := range slices.Sorted(maps.Keys(j.members)) {
		if err := j.members[name].Prepare(ctx); err != nil {
			return 0, err
		}
		if noter, ok := j.members[name].(Noter); ok {
			note = noter
		}
	}
	return j.Txn.Commit(ctx, note)
}

// Close rolls back a transaction that has not ended. It may be called twice.
func (j *Joint) Close() { j.finish(0, ErrRolledBack) }

func (j *Joint) finish(at Time, err error) {
	members := j.members
	j.members, j.fresh = nil, nil
	j.Txn.Close()
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(members))) {
		members[name].Finish(at, err)
	}
}
