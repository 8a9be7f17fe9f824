//go:build gms_pure_go

package sql

import (
	"context"
	"iter"
	"sync/atomic"
	"testing"

	"github.com/steledb/stele/internal/courtesy"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

// courteousStore notes whether any scan of its snapshots was allowed to rest.
type courteousStore struct {
	kv.Store
	allowed atomic.Bool
}

type courteousSnapshot struct {
	kv.Snapshot
	store *courteousStore
}

func (s *courteousStore) Snapshot(ctx context.Context) (kv.Snapshot, error) {
	snapshot, err := s.Store.Snapshot(ctx)
	return courteousSnapshot{snapshot, s}, err
}

func (s courteousSnapshot) Scan(ctx context.Context, span kv.Span) iter.Seq2[kv.Pair, error] {
	if courtesy.Allowed(ctx) {
		s.store.allowed.Store(true)
	}
	return s.Snapshot.Scan(ctx, span)
}

func TestOnlyStatementsThatWriteNothingGiveWay(t *testing.T) {
	embedded, err := pebblekv.Open(pebblekv.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, embedded.Close()) })
	store := &courteousStore{Store: embedded}
	u := connect(t, newEngine(t, store, Options{}))
	u.do("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 1)")
	for text, want := range map[string]bool{
		"SELECT SUM(n) FROM t":                  true,
		"UPDATE t SET n = n + 1":                false,
		"INSERT INTO t SELECT id + 1, n FROM t": false,
		"CREATE TABLE c AS SELECT * FROM t":     false,
	} {
		store.allowed.Store(false)
		if u.do(text); store.allowed.Load() != want {
			t.Errorf("that %s may rest is %v", text, !want)
		}
	}
	store.allowed.Store(false)
	if u.do("SET stele_give_way = 0", "SELECT SUM(n) FROM t"); store.allowed.Load() {
		t.Error("a session that has opted out may still rest")
	}
}
