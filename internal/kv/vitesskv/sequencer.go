package vitesskv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// A commit leaves its note in an inbox on its own shard, so that commits share no row. Any process
// then moves notes from the inboxes to the one log, in the order of their times, in a commit that
// is conditional on the log's head and on each note. So none is lost or repeated, and a position
// outlives failovers and reshards, which one in the binary log would not.

const (
	// sequenceRest lets notes gather between moves.
	sequenceRest = 10 * time.Millisecond
	// orphanPeriod is how soon the notes of a process that died are moved by another.
	orphanPeriod = time.Second
)

// selectInbox returns a statement whose one row has, as its space, the present inbox of a token's
// shard. Run once a commit has its locks, it gives a later one than to any commit that this one
// waited for or saw there: they are timed by one clock, the shard's, and not by their processes'.
func (s *Store) selectInbox(token kv.Token) statement {
	q := statement("SELECT ").number(uint64(inboxSpaces)).text("+" + shardMicroseconds + ",")
	return q.token(token).text(",x'',0,COUNT(*),NULL FROM ").text(s.table).wherePartition(inboxSpaces, token)
}

// noteSteps gives each noted commit its time, and returns the rows that put its note in an inbox.
func (s *Store) noteSteps(group []*commit, inbox kv.Space) (steps []step) {
	for _, c := range group {
		if !c.isNoted() {
			continue
		}
		c.at = s.clock.tick()
		first := len(steps)
		steps = s.appendSet(steps, kv.Key{Space: inbox, Token: c.token(), Bytes: appendTime(nil, c.at)}, c.note)
		for i := first; i < len(steps); i++ {
			steps[i].owner, steps[i].guarded = c, true // as inserts, they take no lock on a gap
		}
	}
	slices.SortFunc(steps, lockOrder)
	return steps
}

func (s *Store) sequenceContinually() {
	for upkeep.Sleep(s.ctx, sequenceRest) == nil {
		select {
		case <-s.feed.noted:
		case <-time.After(orphanPeriod):
			if s.feed.onSince.Load() == nil {
				continue
			}
		case <-s.ctx.Done():
			return
		}
		_, err := s.sequence(s.ctx)
		s.report("ordering the change feed", err)
	}
}

// sequence moves the notes of all finished commits to the log, and returns its head. It leaves
// those later than any that it saw at first: what they follow may be on a shard that it read too early.
func (s *Store) sequence(ctx context.Context) (kv.Time, error) {
	s.feed.sequencing.Lock()
	defer s.feed.sequencing.Unlock()
	waiting := func(valueBytes int) statement {
		return s.selectRows(valueBytes).text(" WHERE space>").number(uint64(inboxSpaces))
	}
	latest, err := s.query(ctx, waiting(0).text(" ORDER BY space DESC LIMIT 1"))
	if err != nil {
		return 0, err
	}
	if len(latest) == 0 {
		state, err := s.loadFeed(ctx)
		return state.head, err
	}
	q := waiting(maxValueBytes / maxPageRows).text(" AND space<=").number(uint64(latest[0].key.Space))
	q = q.text(" ORDER BY space LIMIT ").number(maxPageRows)
	for attempt := 0; ; attempt++ {
		state, err := s.loadFeed(ctx)
		if err != nil {
			return 0, err
		}
		notes, err := s.query(ctx, q)
		if err != nil || len(notes) == 0 {
			// Another process may have moved notes since the state was read.
			if err == nil {
				state, err = s.loadFeed(ctx)
			}
			return state.head, err
		}
		slices.SortFunc(notes, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.key.Space, b.key.Space), bytes.Compare(a.key.Bytes, b.key.Bytes))
		})
		moved, err := s.move(ctx, &state, notes)
		if errors.Is(err, kv.ErrConflict) {
			err = backOff(ctx, attempt)
		} else if err == nil && moved == len(notes) && moved < maxPageRows {
			return state.head, nil
		}
		if err != nil {
			return 0, err
		}
	}
}

// move logs the first of the notes, as many as one commit should take. One whose time is not after the
// head is logged just after it.
func (s *Store) move(ctx context.Context, state *feedState, notes []row) (moved int, err error) {
	var batch kv.Batch
	for size := 0; moved < len(notes) && size < maxValueBytes; moved++ {
		note, err := s.open(ctx, notes[moved])
		if err != nil {
			return 0, err
		}
		if !note.Exists() {
			return 0, kv.ErrConflict
		}
		batch.Require(note.Key, note.Version)
		batch.Delete(note.Key)
		if state.start != 0 { // or else nobody can have a position yet
			state.head = max(state.head+1, readTime(note.Key.Bytes))
			batch.Set(kv.Key{Space: logSpace, Bytes: appendTime(nil, state.head)}, note.Value)
		}
		size += len(note.Value)
	}
	if state.start != 0 {
		state.write(&batch)
	} else {
		batch.Require(feedKey, state.version)
	}
	if _, err := s.commitAnySize(ctx, &batch); err != nil {
		return 0, err
	}
	s.feed.announce(state.head)
	return moved, nil
}
