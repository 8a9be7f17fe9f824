package vitesskv

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// snapshotAge is when a tablet ends a transaction, unless its operator has said otherwise.
const snapshotAge = 30 * time.Second

var (
	errSnapshotEnded = fmt.Errorf("%w: a snapshot lasts at most %v", kv.ErrRetryable, snapshotAge)
	errSnapshotsBusy = errors.New("too many snapshots are open")
)

// snapshot is a read-only transaction, which vtgate opens on each shard as it is first read.
type snapshot struct {
	reader
	expiry *time.Timer

	mu   sync.Mutex
	conn *sql.Conn // nil before the first read, and after the end
	// err ends it for good: after an error vtgate may quietly start a newer transaction.
	err error
}

// Snapshot implements [kv.Store]. It takes no connection until it is read.
func (s *Store) Snapshot(context.Context) (kv.Snapshot, error) {
	snap := new(snapshot)
	snap.reader = reader{store: s, query: snap.queryWithin}
	return snap, nil
}

func (*snapshot) Global() bool { return false }

func (snap *snapshot) Get(ctx context.Context, key kv.Key) (kv.Item, error) {
	return getOne(ctx, snap, key)
}

func (snap *snapshot) queryWithin(ctx context.Context, q statement) ([]row, error) {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	if snap.err != nil {
		return nil, snap.err
	}
	var rows []row
	var err error
	if snap.conn == nil {
		err = snap.begin(ctx)
		q = append(statement("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY;"), q...)
	}
	if err == nil {
		rows, err = snap.store.queryOnce(ctx, snap.conn, q)
	}
	if err == nil {
		return rows, nil
	}
	snap.end(retryable(err))
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, snap.err
}

func (snap *snapshot) begin(ctx context.Context) (err error) {
	s := snap.store
	select {
	case s.snapshots <- struct{}{}:
	case <-time.After(s.options.Patience):
		return errSnapshotsBusy
	case <-ctx.Done():
		return ctx.Err()
	}
	if snap.conn, err = s.db.Conn(ctx); err != nil {
		<-s.snapshots
		return err
	}
	snap.expiry = time.AfterFunc(snapshotAge, snap.Close)
	return nil
}

func (snap *snapshot) end(cause error) {
	if snap.err = cause; snap.conn != nil {
		snap.expiry.Stop()
		snap.store.release(snap.conn, true)
		snap.conn = nil
		<-snap.store.snapshots
	}
}

func (snap *snapshot) Close() {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	snap.end(errSnapshotEnded)
}
