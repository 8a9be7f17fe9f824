package pebblekv

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/kv"
)

const positionBytes = 8

// feed is the state of the change feed. A position is a time, and lies after the commit with
// that time. Notes are kept under their commits' times, and read only up to the durable time,
// below which no commit can still arrive. The clock ticks whenever the start moves, so that the
// present time is always within the history.
type feed struct {
	on    atomic.Bool
	start atomic.Uint64 // the earliest position that has every note after it
	noted atomic.Bool   // whether a note has been written since the last sync began

	mu      sync.Mutex
	latest  kv.Time       // no announced note is after it
	arrival chan struct{} // closed when latest moves
}

func positionOf(t kv.Time) kv.Position {
	return binary.BigEndian.AppendUint64(make([]byte, 0, positionBytes), uint64(t))
}

func timeOf(position kv.Position) (kv.Time, error) {
	if len(position) != positionBytes {
		return 0, kv.ErrBadPosition
	}
	return kv.Time(binary.BigEndian.Uint64(position)), nil
}

func changeKey(t kv.Time) kv.Key { return kv.Key{Space: feedSpace, Token: kv.Token(t)} }

// changesIn returns the span of the notes from first to last, both included.
func changesIn(first, last kv.Time) kv.Span {
	return kv.Span{Space: feedSpace, First: kv.Token(first), Last: kv.Token(last)}
}

func (s *Store) loadFeed() error {
	start, on, err := s.loadTime(feedKey)
	s.feed.start.Store(uint64(start))
	s.feed.on.Store(on)
	s.feed.latest, s.feed.arrival = s.Now(), make(chan struct{})
	return err
}

func (f *feed) announce(durable kv.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.arrival)
	f.latest, f.arrival = durable, make(chan struct{})
}

func (s *Store) startFeed() error {
	if s.feed.on.Load() {
		return nil
	}
	s.gate.Lock()
	defer s.gate.Unlock()
	if s.feed.on.Load() {
		return nil
	}
	if err := s.saveTime(feedKey, s.Now()); err != nil {
		return err
	}
	s.feed.start.Store(uint64(s.Now()))
	s.feed.on.Store(true)
	_, err := s.tick()
	return err
}

func (f *feed) reaches(t kv.Time) bool { return uint64(t) >= f.start.Load() }

// Head implements [kv.Feed].
func (s *Store) Head(context.Context) (kv.Position, error) {
	if err := s.startFeed(); err != nil {
		return nil, err
	}
	return positionOf(s.Now()), nil
}

// PositionAt implements [kv.Feed].
func (s *Store) PositionAt(_ context.Context, t kv.Time) (kv.Position, error) {
	if err := s.startFeed(); err != nil {
		return nil, err
	}
	before := max(t, 1) - 1
	if !s.feed.reaches(before) {
		return nil, kv.ErrHistoryLost
	}
	return positionOf(before), nil
}

// Changes implements [kv.Feed].
func (s *Store) Changes(ctx context.Context, from kv.Position, maxBytes int) ([]kv.Change, kv.Position, error) {
	after, err := timeOf(from)
	if err != nil {
		return nil, nil, err
	}
	if err := s.startFeed(); err != nil {
		return nil, nil, err
	}
	var changes []kv.Change
	reached := max(after, kv.Time(s.syncs.durable.Load()))
	if after < reached {
		for pair, err := range s.Scan(ctx, changesIn(after+1, reached)) {
			if err != nil {
				return nil, nil, err
			}
			at := kv.Time(pair.Version)
			changes = append(changes, kv.Change{
				Time: at, Note: bytes.Clone(pair.Value), Before: positionOf(at - 1), After: positionOf(at),
			})
			if maxBytes -= len(pair.Value); maxBytes < 0 {
				reached = at
				break
			}
		}
	}
	// Trimming moves the start before it deletes, so asking last catches one that ran meanwhile.
	if !s.feed.reaches(after) {
		return nil, nil, kv.ErrHistoryLost
	}
	return changes, positionOf(reached), nil
}

// AwaitChange implements [kv.Feed].
func (s *Store) AwaitChange(ctx context.Context, from kv.Position) error {
	after, err := timeOf(from)
	if err != nil {
		return err
	}
	if err := s.startFeed(); err != nil {
		return err
	}
	for {
		s.feed.mu.Lock()
		latest, arrival := s.feed.latest, s.feed.arrival
		s.feed.mu.Unlock()
		if latest > after {
			return nil
		}
		select {
		case <-arrival:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// trimFeed deletes the notes that are past their retention. The start moves only as far as the
// last of them, so a position on a quiet store stays good.
func (s *Store) trimFeed(ctx context.Context) error {
	if !s.feed.on.Load() {
		return nil
	}
	horizon := kv.Time(wallTime(s.options.Now().Add(-s.options.FeedRetention)))
	expired := changesIn(kv.Time(s.feed.start.Load()), horizon)
	expired.Reverse = true
	var last kv.Time
	for pair, err := range s.Scan(ctx, expired) {
		if err != nil {
			return err
		}
		last = kv.Time(pair.Version)
		break
	}
	if last == 0 {
		return nil
	}
	s.gate.RLock()
	_, err := s.tick()
	s.gate.RUnlock()
	if err != nil {
		return err
	}
	if err := s.saveTime(feedKey, last); err != nil {
		return err
	}
	s.feed.start.Store(uint64(last))
	return s.Reclaim(ctx, changesIn(0, last))
}
