// Package pebblekv is the embedded store: package kv's contract on one Pebble database.
//   - A key's version is the time of the commit that wrote it.
//   - A commit holds the latches of its keys from checking its conditions until the hot values
//     agree with Pebble. Readers take no latch.
//   - A commit holds the gate, shared, from taking its time until Pebble has logged it. Whoever
//     holds the gate alone therefore knows that every time handed out so far is in the log.
//   - A failed sync or write to the log halts the store: see [Options.Fatal]. A damaged table fails only the
//     reads that need it, and a damaged log or manifest keeps the store from opening.
//   - The layout of keys and values is in docs/format/store.md.
package pebblekv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// Defaults of [Options].
const (
	DefaultCacheBytes    = 256 << 20
	DefaultFeedRetention = 24 * time.Hour
)

const (
	tidyPeriod = time.Minute
	// urgentTidyPeriod takes its place while the disk is short of space.
	urgentTidyPeriod = 2 * time.Second
)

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
	// ReserveBytes is the free space at which commits that need room are refused. By default it is a
	// twentieth of the disk, and at most 1 GiB.
	ReserveBytes int64
	// ReadOnly opens an existing folder without changing it. Use such a store through [kv.Frozen].
	ReadOnly bool
	// Fatal is told when the store cannot go on, as after a failed sync. Calls that write or sync then
	// never return, and nor may Close. With none, the process panics.
	Fatal  func(error)
	Logger *slog.Logger
	Now    func() time.Time

	// fleeting means that the data is gone at Close.
	fleeting bool
	// blobAge lets a test have blob files rewritten sooner.
	blobAge time.Duration
}

func (o Options) withDefaults() Options {
	switch {
	case o.FS != nil:
	case o.Dir == "":
		o.FS, o.fleeting = vfs.NewMem(), true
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
	rosters   rosters
	gaps      gaps
	deletes   deletes
	// lastAbsent says that the last Get to reach Pebble found nothing.
	lastAbsent atomic.Bool

	gate    sync.RWMutex
	clock   clock
	syncs   syncs
	feed    feed
	room    room
	traffic traffic

	opened        atomic.Bool
	halting       sync.Once
	damaged       sync.Map    // the paths that have been logged
	keepsBlobs    atomic.Bool // a blob file is damaged, so none is rewritten
	readerOptions sstable.ReaderOptions
	checkpoints   checkpoints

	stop       context.CancelFunc
	background sync.WaitGroup
}

var _ kv.Store = (*Store)(nil)

// Open opens the store in a folder, or makes one there if the folder is missing or empty.
func Open(options Options) (*Store, error) {
	options = options.withDefaults()
	if _, err := options.FS.Stat(options.FS.PathJoin(options.Dir, FormatFile)); options.ReadOnly && err != nil {
		return nil, fmt.Errorf("%s is not a data folder: %w", options.Dir, err)
	}
	lock, err := claimFolder(options.FS, options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Store{lock: lock, options: options, seed: maphash.MakeSeed()}
	s.unflushed.init(memtableBytes(options.CacheBytes))
	if err := s.openPebble(); err != nil {
		return nil, errors.Join(fmt.Errorf("the data folder %s cannot be opened: %w", options.Dir, err), lock.Close())
	}
	s.opened.Store(true)
	s.hot.init(hotBytes(options.CacheBytes))
	s.deletes.init()
	s.rosters.init()
	s.syncs.dirty, s.room.fell, s.checkpoints.digests = upkeep.NewSignal(), upkeep.NewSignal(), map[string]string{}
	if err := cmp.Or(s.loadClock(), s.loadFeed()); err != nil {
		return nil, errors.Join(s.named(err), s.db.Close(), lock.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	if s.stop = stop; !options.ReadOnly {
		s.background.Go(func() { s.syncPeriodically(ctx) })
		s.background.Go(func() { s.tidyPeriodically(ctx) })
		s.background.Go(func() { s.keepRosters(ctx) })
	}
	return s, nil
}

func (s *Store) openPebble() (err error) {
	disk, dir := s.options.FS, s.options.Dir
	if err := inspectFolder(disk, dir); err != nil {
		return err
	}
	if !s.options.ReadOnly {
		if err := removeSeal(disk, dir); err != nil {
			return err
		}
	}
	options := s.pebbleOptions()
	careful := &carefulFS{FS: strictFS{countedFS{disk, &s.traffic}, s}, store: s}
	options.EventListener.BlobFileRewriteBegin = careful.noteRewrite
	options.FS, options.ReadOnly, s.unflushed.replayed = careful, s.options.ReadOnly, s.options.ReadOnly
	options.EnsureDefaults()
	s.readerOptions = options.MakeReaderOptions()
	if s.db, err = pebble.Open(dir, options); pebble.IsCorruptionError(err) && strings.Contains(err.Error(), "replaying WAL") {
		return damaged(*careful.lastLog.Load(), err)
	} else if err != nil {
		return s.named(err)
	}
	if err = s.requireBlobs(); err == nil && !s.options.ReadOnly {
		err = writeFile(disk, dir, sealFile, brokenSeal)
	}
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// tidyPeriodically gives back the room of old notes and of deleted keys.
func (s *Store) tidyPeriodically(ctx context.Context) {
	for {
		period := tidyPeriod
		if s.room.short.Load() {
			period = urgentTidyPeriod
		}
		select {
		case <-time.After(period):
		case <-s.room.fell:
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
	if s.options.ReadOnly {
		return errors.Join(s.db.Close(), s.lock.Close())
	}
	// The next start goes on from the exact time, not from the end of the reservation.
	err := s.saveTime(clockKey, s.Now())
	flushed := err == nil && !s.options.fleeting && s.flushForSeal()
	if err = errors.Join(err, s.db.Close()); err == nil && flushed {
		err = writeSeal(s.options.FS, s.options.Dir)
	}
	return errors.Join(err, s.lock.Close())
}
