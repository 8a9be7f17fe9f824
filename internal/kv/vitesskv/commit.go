package vitesskv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/internal/kv"
)

const (
	commitLaneWidth = 2
	// maxWideCommits bounds those that are large or span shards. Two-phase commit needs spare
	// slots in the tablets' transaction pools, and stalls without them.
	maxWideCommits = 4
	// A group of commits that share a transaction stays within these.
	maxGroupSteps = 1024
	maxGroupBytes = 1 << 20
)

type action uint8

const (
	check action = iota
	set
	remove
)

// step is what a commit does to one row.
type step struct {
	key    kv.Key // folded
	action action
	// guarded says that the row must be at want.
	guarded      bool
	want         kv.Version
	tag, payload []byte // the record to set
	owner        *commit
}

func (st *step) inserts() bool { return st.action == set && st.guarded && st.want == kv.Absent }

func (st *step) size() int { return len(st.key.Bytes) + len(st.payload) + 64 }

// lockOrder puts shards in one order for everyone, since nothing detects a deadlock across them.
func lockOrder(a, b step) int {
	return cmp.Or(cmp.Compare(a.key.Token, b.key.Token), a.key.Compare(b.key))
}

type commit struct {
	steps []step // in lock order, one for each row
	bytes int
	note  []byte
	// unnoted is a note that was left out because the feed was off, which holds only until quietUntil.
	unnoted    kv.Noter
	quietUntil time.Time
	version    kv.Version
	// patience is when to stop trying again, and deadline is the batch's.
	patience, deadline time.Time

	at   kv.Time
	err  error
	done chan struct{}
}

func (c *commit) isNoted() bool { return len(c.note) > 0 }

// noteIfNeeded gives their notes to commits that could land after the feed has started, and reports whether any was.
func (s *Store) noteIfNeeded(group ...*commit) (added bool) {
	for _, c := range group {
		if c.unnoted != nil && time.Now().After(c.quietUntil) {
			if c.quietUntil = s.feedOffUntil().Add(offTrust); time.Now().After(c.quietUntil) {
				c.addNote()
				added = true
			}
		}
	}
	return added
}

// addNote puts in a note that was left out. A needless one does no harm.
func (c *commit) addNote() {
	if c.unnoted != nil {
		c.note, c.unnoted = c.unnoted.AppendNote(nil), nil
	}
}

func (c *commit) isLate() bool { return !c.deadline.IsZero() && time.Now().After(c.deadline) }

func (c *commit) finish(err error) {
	c.err = err
	close(c.done)
}

// Commit implements [kv.Store]. Once under way it waits for its outcome, whatever becomes of ctx.
func (s *Store) Commit(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if batch.Size() > kv.MaxBatchBytes {
		return 0, kv.ErrTooLarge
	}
	return s.commitAnySize(ctx, batch)
}

func (s *Store) commitAnySize(ctx context.Context, batch *kv.Batch) (kv.Time, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	c, err := s.newCommit(batch)
	if err != nil {
		return 0, err
	}
	if len(c.steps) == 0 && !c.isNoted() {
		return c.at, nil
	}
	if shard := s.shardOfCommit(c); shard != nil && len(c.steps) <= maxGroupSteps && c.bytes <= maxGroupBytes {
		shard.commits.submit(c)
	} else {
		select {
		case s.wideCommits <- struct{}{}:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		s.serveCommits([]*commit{c})
		<-s.wideCommits
	}
	if <-c.done; c.err != nil {
		return 0, c.err
	}
	return c.at, nil
}

func (s *Store) newCommit(batch *kv.Batch) (*commit, error) {
	c := &commit{patience: time.Now().Add(s.options.Patience), deadline: batch.Deadline, done: make(chan struct{})}
	c.unnoted = batch.Note
	s.noteIfNeeded(c)
	steps := make([]step, 0, len(batch.Writes)+len(batch.Conditions))
	for _, write := range lastWrites(batch.Writes) {
		if write.Delete {
			steps = append(steps, step{key: fold(write.Key), action: remove})
		} else {
			steps = s.appendSet(steps, write.Key, write.Value)
		}
	}
	for _, condition := range batch.Conditions {
		steps = append(steps, step{key: fold(condition.Key), guarded: true, want: condition.Version})
	}
	slices.SortStableFunc(steps, lockOrder) // a row's write stays ahead of its conditions
	c.steps, c.bytes = steps[:0], len(c.note)
	for _, next := range steps {
		if n := len(c.steps); n == 0 || c.steps[n-1].key.Compare(next.key) != 0 {
			next.owner = c
			c.steps, c.bytes = append(c.steps, next), c.bytes+next.size()
		} else if same := &c.steps[n-1]; same.guarded && same.want != next.want {
			return nil, kv.ErrConflict
		} else {
			same.guarded, same.want = true, next.want
		}
	}
	c.at = s.clock.tick()
	c.version = kv.Version(c.at)
	return c, nil
}

// lastWrites returns the write that wins for each key.
func lastWrites(writes []kv.Write) []kv.Write {
	writes = slices.Clone(writes)
	slices.Reverse(writes)
	slices.SortStableFunc(writes, func(a, b kv.Write) int { return a.Key.Compare(b.Key) })
	return slices.CompactFunc(writes, func(a, b kv.Write) bool { return a.Key.Compare(b.Key) == 0 })
}

// token is where the commit's note goes: on its first shard, which vtgate commits before it unlocks
// any other. So whatever follows the commit finds its note there already.
func (c *commit) token() kv.Token {
	if len(c.steps) == 0 {
		return 0
	}
	return c.steps[0].key.Token
}

// shardOfCommit returns nil if it spans shards.
func (s *Store) shardOfCommit(c *commit) *shard {
	if shard := s.shardOf(c.token()); len(c.steps) == 0 || shard.holds(c.steps[len(c.steps)-1].key.Token) {
		return shard
	}
	return nil
}

func (s *Store) newCommitLane() lane[*commit] {
	return lane[*commit]{width: commitLaneWidth, split: splitCommits, serve: s.serveCommits, spawn: s.background.Go}
}

// splitCommits groups commits of which none writes a row that another touches.
func splitCommits(waiting []*commit) (group, rest []*commit) {
	if len(waiting) == 1 {
		return waiting, nil
	}
	type rowID struct {
		space kv.Space
		token kv.Token
		bytes string
	}
	idOf := func(st step) rowID { return rowID{st.key.Space, st.key.Token, string(st.key.Bytes)} }
	taken, steps, bytes := map[rowID]action{}, 0, 0
	clashes := func(st step) bool {
		other, found := taken[idOf(st)]
		return found && (other != check || st.action != check)
	}
	for i, c := range waiting {
		if steps, bytes = steps+len(c.steps), bytes+c.bytes; steps > maxGroupSteps || bytes > maxGroupBytes {
			return group, append(rest, waiting[i:]...)
		}
		if slices.ContainsFunc(c.steps, clashes) {
			rest = append(rest, c)
			continue
		}
		group = append(group, c)
		for _, st := range c.steps {
			taken[idOf(st)] = st.action
		}
	}
	return group, rest
}

// serveCommits finishes each commit of a group. One that cannot succeed takes no other with it.
func (s *Store) serveCommits(group []*commit) {
	for attempt := 0; len(group) > 0; attempt++ {
		losers, err := s.attempt(group)
		if codeOf(err) == codeOverflow { // with notes, they need not be so prompt by MySQL's clock
			for _, c := range group {
				c.addNote()
			}
		}
		switch {
		case errors.Is(err, errNeedsNote):
		case len(losers) > 0:
			group = finishSome(group, kv.ErrConflict, func(c *commit) bool { return losers[c] })
		case err == nil || errors.Is(err, kv.ErrUnknownOutcome):
			group = finishSome(group, err, func(*commit) bool { return true })
		case codeOf(err) != codeDuplicate && !isPermanent(err):
			now := time.Now()
			group = finishSome(group, retryable(err), func(c *commit) bool { return now.After(c.patience) || c.isLate() || s.ctx.Err() != nil })
			_ = backOff(s.ctx, attempt) // a closed store ends the next round
		case len(group) > 1: // the error does not say whose it is
			s.serveCommits(slices.Clone(group[:len(group)/2]))
			group = group[len(group)/2:]
		case codeOf(err) == codeDuplicate:
			group[0].finish(kv.ErrConflict)
			return
		default:
			group[0].finish(fmt.Errorf("commit: %w", brief(err)))
			return
		}
	}
}

func finishSome(group []*commit, err error, chosen func(*commit) bool) (rest []*commit) {
	for _, c := range group {
		if chosen(c) {
			c.finish(err)
		} else {
			rest = append(rest, c)
		}
	}
	return rest
}
