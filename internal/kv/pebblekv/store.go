// Package pebblekv is the embedded store: package kv's contract on one Pebble database.
//   - A key's version is the time of the commit that wrote it.
//   - A commit holds the latches of its keys from checking its conditions until the hot values
//     agree with Pebble. Readers take no latch.
//   - A commit holds the gate, shared, from taking its time until Pebble has logged it. Whoever
//     holds the gate alone therefore knows that every time handed out so far is in the log.
//   - The layout of keys and values is in docs/format/store.md.
package pebblekv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
)

// Defaults of [Options].
const (
	DefaultCacheBytes    = 256 << 20
	DefaultFeedRetention = 24 * time.Hour
)

const tidyPeriod = time.Minute

// Options configures a store. The zero value is a store in memory.
type Options struct {
	// Dir is the data folder, which is made if it is missing. With no Dir and no FS, the data
	// lies in memory.
	Dir string
	// FS is the file system that holds Dir, by default the machine's.
	FS vfs.FS
	// CacheBytes is the server's whole memory budget. The store leaves [QueryBytes] of it unused.
	CacheBytes int64
	// FeedRetention is how long the change feed keeps a commit.
	FeedRetention time.Duration
	// MaxOpenFiles is about how many files the store keeps open, by default 1,000.
	MaxOpenFiles int
	Logger       *slog.Logger
	Now          func() time.Time
}

func (o Options) withDefaults() Options {
	switch {
	case o.FS != nil:
	case o.Dir == "":
		o.FS = vfs.NewMem()
	default:
		o.FS = vfs.Default
	}
	o.Dir = cmp.Or(o.Dir, "data")
	o.CacheBytes = cmp.Or(o.CacheBytes, DefaultCacheBytes)
	o.FeedRetention = cmp.Or(o.FeedRetention, DefaultFeedRetention)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

// Store implements [kv.Store].
type Store struct {
	db      *pebble.DB
	lock    *pebble.Lock
	options Options

	seed      maphash.Seed // of the hash that picks a key's latch and its place among the hot values
	latches   [latchCount]latch
	hot       hotValues
	unflushed unflushed
	gaps      gaps
	deletes   deletes
	// lastAbsent says that the last Get to reach Pebble found nothing.
	lastAbsent atomic.Bool

	gate  sync.RWMutex
	clock clock
	syncs syncs
	feed  feed

	stop       context.CancelFunc
	background sync.WaitGroup
}

var _ kv.Store = (*Store)(nil)

// Open opens the store in a folder, or makes one there if the folder is missing or empty.
func Open(options Options) (*Store, error) {
	options = options.withDefaults()
	lock, err := claimFolder(options.FS, options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Store{lock: lock, options: options, seed: maphash.MakeSeed()}
	s.unflushed.init(memtableBytes(options.CacheBytes))
	s.db, err = pebble.Open(options.Dir, s.pebbleOptions())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the data folder %s cannot be opened: %w", options.Dir, err), lock.Close())
	}
	s.hot.init(hotBytes(options.CacheBytes))
	s.deletes.init()
	s.syncs.dirty = make(chan struct{}, 1)
	if err := errors.Join(s.loadClock(), s.loadFeed()); err != nil {
		return nil, errors.Join(err, s.db.Close(), lock.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.background.Go(func() { s.syncPeriodically(ctx) })
	s.background.Go(func() { s.tidyPeriodically(ctx) })
	return s, nil
}

// tidyPeriodically gives back the room of old notes and of deleted keys.
func (s *Store) tidyPeriodically(ctx context.Context) {
	for {
		select {
		case <-time.After(tidyPeriod):
		case <-ctx.Done():
			return
		}
		if err := errors.Join(s.trimFeed(ctx), s.compactIfQuiet(ctx)); err != nil && ctx.Err() == nil {
			s.options.Logger.Error("giving back disk space failed", "error", err)
		}
	}
}

// Close implements [kv.Store].
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	// The next start goes on from the exact time, not from the end of the reservation.
	err := s.saveTime(clockKey, s.Now())
	return errors.Join(err, s.db.Close(), s.lock.Close())
}
