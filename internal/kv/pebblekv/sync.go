package pebblekv

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// syncs lets one caller at a time sync the log, for all who are waiting.
type syncs struct {
	durable atomic.Uint64 // every commit up to this time is synced
	dirty   upkeep.Signal // raised if there has been a commit since the last periodic sync

	mu    sync.Mutex
	round chan struct{} // closed when the sync under way ends; nil if there is none
}

// Sync implements [kv.Store]. A commit takes its time before anyone can read it, so the present
// time covers all that the caller may have seen.
func (s *Store) Sync(ctx context.Context) error {
	target := uint64(s.Now())
	for s.syncs.durable.Load() < target {
		s.syncs.mu.Lock()
		round := s.syncs.round
		if round == nil {
			s.syncs.round = make(chan struct{})
			s.syncs.mu.Unlock()
			return s.leadSync()
		}
		s.syncs.mu.Unlock()
		select {
		case <-round:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *Store) leadSync() error {
	defer func() {
		s.syncs.mu.Lock()
		defer s.syncs.mu.Unlock()
		close(s.syncs.round)
		s.syncs.round = nil
	}()
	// Requests that are ready to run join this round. With one core they could not run during it, and each would sync alone.
	runtime.Gosched()
	s.gate.Lock()
	logged, noted := s.Now(), s.feed.noted.Swap(false)
	s.gate.Unlock()
	defer s.haltOnPanic()
	if err := s.db.LogData(nil, pebble.Sync); err != nil {
		return fmt.Errorf("sync the log: %w", err)
	}
	s.syncs.durable.Store(uint64(logged))
	s.traffic.syncs.Add(1)
	if noted {
		s.feed.announce(logged)
	}
	return nil
}

func (s *Store) markDirty() { s.syncs.dirty.Raise() }

// syncPeriodically syncs the commits that nobody waits for. It sleeps while there are none.
func (s *Store) syncPeriodically(ctx context.Context) {
	var quiet <-chan time.Time
	for {
		select {
		case <-s.syncs.dirty:
		case <-quiet:
			if err := s.flushIfWorthIt(); err != nil {
				s.options.Logger.Error("flushing failed", "error", err)
			}
			continue
		case <-ctx.Done():
			return
		}
		if upkeep.Sleep(ctx, kv.SyncPeriod) != nil {
			return
		}
		if err := errors.Join(s.renewReservation(), s.Sync(ctx)); err != nil && ctx.Err() == nil {
			s.options.Logger.Error("periodic sync failed", "error", err)
		}
		s.room.credit.Store(0)
		quiet = time.After(quietTime)
	}
}
