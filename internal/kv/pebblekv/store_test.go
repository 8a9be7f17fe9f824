package pebblekv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/kvtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t testing.TB, options Options) *Store {
	s := must(Open(options))
	t.Cleanup(func() { check(s.Close()) })
	return s
}

func testKey(i int) kv.Key { return kv.Key{Space: 100, Bytes: fmt.Appendf(nil, "%09d", i)} }

func put(t testing.TB, s *Store, i int, value string) kv.Time {
	batch := kv.Batch{Note: kvtest.Note(value)}
	batch.Set(testKey(i), []byte(value))
	return must(s.Commit(t.Context(), &batch))
}

// testClock is a wall clock that moves only when told.
type testClock struct{ offset atomic.Int64 }

func (c *testClock) now() time.Time      { return time.Unix(1_800_000_000, c.offset.Load()) }
func (c *testClock) add(d time.Duration) { c.offset.Add(int64(d)) }

func TestConformance(t *testing.T) {
	kvtest.Run(t, func(*testing.T) func() kv.Store {
		options := Options{FS: vfs.NewMem(), CacheBytes: 4 << 20}
		return func() kv.Store { return must(Open(options)) }
	})
}

func TestRefusedFolders(t *testing.T) {
	withFile := func(name, text string) string {
		dir := t.TempDir()
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return dir
	}
	busy, foreign := filepath.Join(t.TempDir(), "made", "deep"), withFile("thesis.txt", "")
	open(t, Options{Dir: busy})
	for dir, want := range map[string]string{
		busy:    "is in use",
		foreign: "not Stele's",
		withFile(FormatFile, "stele data format 2\n"): "has format 2, which needs a newer Stele",
		withFile(FormatFile, "a tall stone"):          "not Stele's",
		filepath.Join(foreign, "thesis.txt"):          "cannot be written",
		filepath.Join(foreign, "thesis.txt", "data"):  "cannot be written",
	} {
		_, err := Open(Options{Dir: dir})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, dir) || strings.Contains(text, "\n") {
			t.Errorf("got %q, want one line with %q and the folder", text, want)
		}
	}
	if left := must(os.ReadDir(foreign)); len(left) != 1 {
		t.Errorf("a refused folder now holds %v", left)
	}
}

func TestFeedIsTrimmed(t *testing.T) {
	var wall testClock
	ctx, options := t.Context(), Options{FS: vfs.NewMem(), Now: wall.now, FeedRetention: time.Hour}
	s := must(Open(options))
	start := must(s.Head(ctx))
	put(t, s, 1, "old")
	middle := must(s.Head(ctx))
	wall.add(50 * time.Minute)
	put(t, s, 2, "recent")
	wall.add(20 * time.Minute)
	check(s.trimFeed(ctx))
	check(s.Close())

	s = open(t, options)
	if _, _, err := s.Changes(ctx, start, 100); !errors.Is(err, kv.ErrHistoryLost) {
		t.Errorf("a trimmed position gives %v", err)
	}
	if changes, _, err := s.Changes(ctx, middle, 100); err != nil || len(changes) != 1 {
		t.Errorf("a position after the trimmed notes gives %v, %v", changes, err)
	}
	for pair := range s.Scan(ctx, kv.Whole(feedSpace)) {
		if string(pair.Value) != "recent" {
			t.Errorf("the store still holds the note %q", pair.Value)
		}
	}
}

func TestSmallSpansLeaveNoRangeTombstone(t *testing.T) {
	s := open(t, Options{})
	put(t, s, 1, "x")
	check(s.Reclaim(t.Context(), kv.Whole(100)))
	check(s.db.Flush())
	for _, level := range must(s.db.SSTables(pebble.WithProperties())) {
		for _, table := range level {
			if table.Properties.NumRangeDeletions > 0 {
				t.Error("reclaiming one key wrote a range tombstone")
			}
		}
	}
}
