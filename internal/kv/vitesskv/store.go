// Package vitesskv keeps [kv.Store]'s keys in one sharded table of a Vitess keyspace, for any
// number of processes at once. It speaks only SQL, to vtgate.
//   - A commit is durable when it returns, so Sync has nothing to wait for.
//   - What it knows of the shards is a hint for grouping requests. If that is out of date, vtgate
//     still routes each row, and commits over several shards in two phases.
//   - A statement that cannot have taken effect is tried again for [Options.Patience]. One that may
//     have is never sent twice.
//   - The rows are described in docs/format/vitess.md.
package vitesskv

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/upkeep"
)

// The store's own spaces. Their numbers are part of the stored format.
const (
	metaSpace  kv.Space = 0
	logSpace   kv.Space = 1
	pieceSpace kv.Space = 2
	ownerSpace kv.Space = 3
	// inboxSpaces is the first of a space for each microsecond, so that one ordered read of the
	// table gives the notes of every token by time.
	inboxSpaces kv.Space = 1 << 62
)

// Options configures a store.
type Options struct {
	Address Address
	Logger  *slog.Logger
	// Now replaces the wall clock of commit times.
	Now func() time.Time
	// Patience is how long a request waits for a shard that has no primary. It is 5 s by default.
	Patience time.Duration
	// FeedRetention is how long the change feed keeps a note. It is a day by default.
	FeedRetention time.Duration
}

// Store is a [kv.Store] on Vitess.
type Store struct {
	reader
	options Options
	db      *sql.DB
	table   string // quoted
	clock   clock
	shards  atomic.Pointer[shardMap]
	feed    feed
	trips   atomic.Int64

	wideCommits chan struct{} // slots for commits that do not join others
	snapshots   chan struct{}

	ctx        context.Context // ends at Close
	stop       context.CancelFunc
	background sync.WaitGroup
}

var _ kv.Store = (*Store)(nil)

// Open connects to a keyspace, and creates the table if it is missing.
func Open(ctx context.Context, options Options) (*Store, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Patience = cmp.Or(options.Patience, 5*time.Second)
	options.FeedRetention = cmp.Or(options.FeedRetention, 24*time.Hour)
	if options.Now == nil {
		options.Now = time.Now
	}
	db, err := connect(ctx, options.Address, options.Logger)
	if err != nil {
		return nil, err
	}
	s := &Store{
		options:     options,
		db:          db,
		table:       "`" + options.Address.Table + "`",
		wideCommits: make(chan struct{}, maxWideCommits),
		snapshots:   make(chan struct{}, options.Address.Snapshots),
	}
	s.reader = reader{store: s, query: s.queryPatiently}
	s.clock.now = options.Now
	s.feed.init()
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.prepare(ctx); err != nil {
		_ = s.Close() // the first error is the one to act on
		return nil, fmt.Errorf("prepare %s: %w", options.Address, err)
	}
	s.every(shardPeriod, "listing the shards", s.loadShards)
	s.every(sweepPeriod, "deleting replaced large values", s.sweepPieces)
	s.every(sweepPeriod, "trimming the change feed", s.trimFeed)
	s.background.Go(s.sequenceContinually)
	s.background.Go(s.pollHead)
	return s, nil
}

// every runs a chore until Close. Each is safe for several processes to run at once.
func (s *Store) every(period time.Duration, what string, chore func(context.Context) error) {
	s.background.Go(func() {
		for upkeep.Sleep(s.ctx, period) == nil {
			s.report(what, chore(s.ctx))
		}
	})
}

func (s *Store) report(what string, err error) {
	if err != nil && s.ctx.Err() == nil {
		s.options.Logger.Warn(what+" failed", "error", err)
	}
}

// Sync implements [kv.Store].
func (*Store) Sync(context.Context) error { return nil }

// RoundTrips returns how many requests have been sent to vtgate.
func (s *Store) RoundTrips() int64 { return s.trips.Load() }

// Close implements [kv.Store].
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	return s.db.Close()
}
