package pebblekv

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
)

// A reservation reaches this far past the wall clock, or past the last time if that is ahead of
// it. After a crash the clock may be as much ahead, until the wall clock catches up.
const (
	reservedWall  = 5 * time.Second
	reservedTicks = 1 << 24
)

// clock hands out commit times. None is handed out before a limit at or above it is durable,
// and a restart goes on from that limit, so no time repeats whatever the wall clock does.
type clock struct {
	last      atomic.Uint64
	limit     atomic.Uint64
	reserving sync.Mutex
}

func wallTime(t time.Time) uint64 { return uint64(max(t.Unix(), 0)) << 32 }

// Now implements [kv.Store]. It is the last time handed out.
func (s *Store) Now() kv.Time { return kv.Time(s.clock.last.Load()) }

func (s *Store) loadClock() error {
	last, found, err := s.loadTime(clockKey)
	if err == nil && !found {
		last = kv.Time(wallTime(s.options.Now()))
		err = s.saveTime(clockKey, last)
	}
	s.clock.last.Store(uint64(last))
	s.clock.limit.Store(uint64(last))
	s.syncs.durable.Store(uint64(last))
	return err
}

// tick returns a new time. The caller shares the gate.
func (s *Store) tick() (kv.Time, error) {
	wall := wallTime(s.options.Now())
	for {
		last := s.clock.last.Load()
		next := max(last, wall) + 1
		if next > s.clock.limit.Load() {
			if err := s.reserve(next); err != nil {
				return 0, err
			}
		}
		if s.clock.last.CompareAndSwap(last, next) {
			return kv.Time(next), nil
		}
	}
}

// renewReservation spares the commits of a busy store the wait for a new one.
func (s *Store) renewReservation() error {
	return s.reserve(wallTime(s.options.Now().Add(reservedWall / 2)))
}

// reserve raises the limit to next or higher.
func (s *Store) reserve(next uint64) error {
	s.clock.reserving.Lock()
	defer s.clock.reserving.Unlock()
	if next <= s.clock.limit.Load() {
		return nil
	}
	limit := max(next+reservedTicks, wallTime(s.options.Now().Add(reservedWall)))
	if err := s.saveTime(clockKey, kv.Time(limit)); err != nil {
		return err
	}
	s.clock.limit.Store(limit)
	return nil
}

// saveTime makes a time durable as the version of an empty value.
func (s *Store) saveTime(key kv.Key, t kv.Time) error {
	defer s.haltOnPanic()
	return s.db.Set(appendKey(nil, key), binary.BigEndian.AppendUint64(nil, uint64(t)), pebble.Sync)
}

func (s *Store) loadTime(key kv.Key) (t kv.Time, found bool, err error) {
	record, closer, err := s.db.Get(appendKey(nil, key))
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	item, err := decodeItem(record)
	return kv.Time(item.Version), true, errors.Join(err, closer.Close())
}
