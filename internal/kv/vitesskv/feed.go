package vitesskv

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

const (
	// offTrust is how long a process goes on believing that the feed is off.
	offTrust = 500 * time.Millisecond
	// startDelay lets every process hear that it is on. A commit with no note then has as long again
	// to be sent, and as long again to land.
	startDelay = 3 * offTrust
	pollPeriod = 25 * time.Millisecond
	timeBytes  = 8
)

// feedKey holds a [feedState], once the feed is on.
var feedKey = kv.Key{Space: metaSpace, Bytes: []byte("feed")}

// feedState says that the log has every change after start, up to head. As in the embedded
// store, a position is a time, and lies after the change with that time.
type feedState struct {
	start, head kv.Time
	version     kv.Version
}

func (f feedState) write(batch *kv.Batch) {
	batch.Require(feedKey, f.version)
	batch.Set(feedKey, appendTime(appendTime(nil, f.start), f.head))
}

// feed is what this process knows of the change feed.
type feed struct {
	onSince  atomic.Pointer[time.Time] // when this process first saw it on
	offUntil atomic.Pointer[time.Time]
	noted    upkeep.Signal // wakes the sequencer
	awaited  upkeep.Signal // wakes the poller
	// sequencing keeps this process from racing itself.
	sequencing sync.Mutex

	mu      sync.Mutex
	head    kv.Time
	arrival chan struct{} // closed when head moves
	waiters int
}

func (f *feed) init() {
	f.offUntil.Store(new(time.Time))
	f.noted, f.awaited, f.arrival = upkeep.NewSignal(), upkeep.NewSignal(), make(chan struct{})
}

func (f *feed) wakeSequencer() { f.noted.Raise() }

func (f *feed) announce(head kv.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if head > f.head {
		close(f.arrival)
		f.head, f.arrival = head, make(chan struct{})
	}
}

func appendTime(dst []byte, t kv.Time) []byte { return binary.BigEndian.AppendUint64(dst, uint64(t)) }

func readTime(b []byte) kv.Time { return kv.Time(binary.BigEndian.Uint64(b)) }

// logAfter returns the span of the changes after one time, up to and including another.
func logAfter(after, last kv.Time) kv.Span {
	return kv.Range(logSpace, 0, append(appendTime(nil, after), 0), append(appendTime(nil, last), 0))
}

func (s *Store) loadFeed(ctx context.Context) (feedState, error) {
	until := time.Now().Add(offTrust)
	item, err := s.Get(ctx, feedKey)
	switch {
	case err != nil:
		return feedState{}, err
	case !item.Exists():
		s.feed.offUntil.Store(&until)
		return feedState{}, nil
	case len(item.Value) < 2*timeBytes:
		return feedState{}, errDamaged
	}
	state := feedState{readTime(item.Value), readTime(item.Value[timeBytes:]), item.Version}
	s.feed.onSince.CompareAndSwap(nil, new(time.Now()))
	s.feed.announce(state.head)
	return state, nil
}

// feedOffUntil returns how long the feed may be taken for off. That is past if it is on, or if the
// shard that knows is down.
func (s *Store) feedOffUntil() time.Time {
	if s.feed.onSince.Load() == nil && time.Now().After(*s.feed.offUntil.Load()) {
		short, cancel := context.WithTimeout(s.ctx, offTrust)
		defer cancel()
		if _, err := s.loadFeed(short); err != nil {
			return time.Time{}
		}
	}
	if s.feed.onSince.Load() != nil {
		return time.Time{}
	}
	return *s.feed.offUntil.Load()
}

// startFeed returns the feed's state, once it is on for every process.
func (s *Store) startFeed(ctx context.Context) (feedState, error) {
	for {
		state, err := s.loadFeed(ctx)
		if err != nil || state.start != 0 {
			return state, err
		}
		if state.version != kv.Absent {
			if left := startDelay - time.Since(*s.feed.onSince.Load()); left > 0 {
				if err := upkeep.Sleep(ctx, left); err != nil {
					return state, err
				}
				continue
			}
			state.start = s.Now()
			state.head = state.start
		}
		var batch kv.Batch
		state.write(&batch)
		if _, err := s.Commit(ctx, &batch); err != nil && !errors.Is(err, kv.ErrConflict) {
			return state, err
		}
	}
}

// Head implements [kv.Feed].
func (s *Store) Head(ctx context.Context) (kv.Position, error) {
	if _, err := s.startFeed(ctx); err != nil {
		return nil, err
	}
	head, err := s.sequence(ctx)
	return appendTime(nil, head), err
}

// PositionAt implements [kv.Feed].
func (s *Store) PositionAt(ctx context.Context, t kv.Time) (kv.Position, error) {
	state, err := s.startFeed(ctx)
	if err != nil {
		return nil, err
	}
	if t <= state.start {
		return nil, kv.ErrHistoryLost
	}
	return appendTime(nil, t-1), nil
}

// Changes implements [kv.Feed].
func (s *Store) Changes(ctx context.Context, from kv.Position, maxBytes int) ([]kv.Change, kv.Position, error) {
	if len(from) != timeBytes {
		return nil, nil, kv.ErrBadPosition
	}
	after := readTime(from)
	state, err := s.startFeed(ctx)
	if err != nil {
		return nil, nil, err
	}
	var changes []kv.Change
	reached := max(after, state.head)
	if state.start <= after && after < reached {
		for pair, err := range s.Scan(ctx, logAfter(after, reached)) {
			if err != nil {
				return nil, nil, err
			}
			at := readTime(pair.Key.Bytes)
			changes = append(changes, kv.Change{Time: at, Note: pair.Value, Before: appendTime(nil, at-1), After: pair.Key.Bytes})
			if maxBytes -= len(pair.Value); maxBytes < 0 {
				reached = at
				break
			}
		}
		// Trimming moves the start before it deletes, so asking last catches one that ran meanwhile.
		if state, err = s.loadFeed(ctx); err != nil {
			return nil, nil, err
		}
	}
	if after < state.start {
		return nil, nil, kv.ErrHistoryLost
	}
	return changes, appendTime(nil, reached), nil
}

// AwaitChange implements [kv.Feed].
func (s *Store) AwaitChange(ctx context.Context, from kv.Position) error {
	if len(from) != timeBytes {
		return kv.ErrBadPosition
	}
	f := &s.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiters++
	defer func() { f.waiters-- }()
	f.awaited.Raise()
	for f.head <= readTime(from) {
		if err := ctx.Err(); err != nil {
			return err
		}
		arrival := f.arrival
		f.mu.Unlock()
		select {
		case <-arrival:
		case <-ctx.Done():
		}
		f.mu.Lock()
	}
	return nil
}

// pollHead looks for other processes' changes, once for all who wait and only while any does.
func (s *Store) pollHead() {
	for s.feed.awaited.Await(s.ctx) == nil {
		for waiters := 1; waiters > 0 && upkeep.Sleep(s.ctx, pollPeriod) == nil; {
			_, err := s.loadFeed(s.ctx)
			s.report("reading the change feed", err)
			s.feed.mu.Lock()
			waiters = s.feed.waiters
			s.feed.mu.Unlock()
		}
	}
}

// trimFeed deletes the changes that are past their retention. The start moves only as far as the
// last of them, so a position on a quiet store stays good.
func (s *Store) trimFeed(ctx context.Context) error {
	expired := logAfter(0, timeAt(s.options.Now().Add(-s.options.FeedRetention)))
	expired.Reverse = true
	for last, err := range s.rows(ctx, expired, 0) {
		if err != nil {
			return err
		}
		for err = kv.ErrConflict; errors.Is(err, kv.ErrConflict); {
			var state feedState
			if state, err = s.loadFeed(ctx); err == nil {
				var batch kv.Batch
				state.start = max(state.start, readTime(last.key.Bytes))
				state.write(&batch)
				_, err = s.Commit(ctx, &batch)
			}
		}
		if err != nil {
			return err
		}
		return s.Reclaim(ctx, logAfter(0, readTime(last.key.Bytes)))
	}
	return nil
}
