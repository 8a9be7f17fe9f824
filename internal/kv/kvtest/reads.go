package kvtest

import (
	"context"
	"strings"
	"time"

	"github.com/steledb/stele/internal/kv"
)

func testReads(h *harness) {
	h.lacks(h.store, key("a"))
	batch := setting(key("a"), "first")
	batch.Set(key("a"), []byte("last"))
	batch.Set(key(""), nil)
	batch.Set(key("b"), []byte("brief"))
	batch.Delete(key("b"))
	h.commit(batch)
	h.holds(h.store, key("a"), "last")
	h.holds(h.store, key(""), "")
	h.lacks(h.store, key("b"))

	items, err := h.store.MultiGet(h.ctx, []kv.Key{key("b"), key("a")}, []kv.Item{{Version: 9}})
	h.ok(err)
	if len(items) != 3 || items[0].Version != 9 || items[1].Exists() || string(items[2].Value) != "last" {
		h.Fatalf("MultiGet gives %v", items)
	}
	if scanned := h.scan(h.store, kv.Whole(space), -1)[1]; scanned.Version != items[2].Version {
		h.Fatalf("Scan gives version %d, and MultiGet %d", scanned.Version, items[2].Version)
	}

	ended, cancel := context.WithCancel(h.ctx)
	cancel()
	for _, err = range h.store.Scan(ended, kv.Whole(space)) {
		h.fails(err, context.Canceled)
	}
	h.fails(err, context.Canceled)
}

func testOwnership(h *harness) {
	for _, value := range []string{"new", "set"} {
		batch := setting(key("a"), value)
		h.commit(batch)
		clear(batch.Writes[0].Value)
		clear(batch.Writes[0].Key.Bytes)
		h.holds(h.store, key("a"), value)
	}
	kept := h.get(h.store, key("a"))
	h.commit(setting(key("a"), "two"))
	if string(kept.Value) != "set" {
		h.Fatalf("a value that was read became %q", kept.Value)
	}
}

func testRandomScans(h *harness) {
	var m model
	d := newDice(1)
	for range 300 {
		batch := d.batch()
		h.commit(batch)
		m.apply(batch)
		h.agrees(h.store, m, d)
	}
}

func testSizes(h *harness) {
	var m model
	long := strings.Repeat("k", 20_000)
	for _, end := range []string{"c", "a", "", "b" + long, "b", "\x00"} {
		batch := requiring(setting(key(long+end), end), key(long+end), kv.Absent)
		h.commit(batch)
		m.apply(batch)
	}
	for _, reverse := range []bool{false, true} {
		span := kv.Range(space, 7, []byte(long+"\x00"), []byte(long+"c"))
		span.Reverse = reverse
		h.samePairs(span, h.scan(h.store, span, -1), m.scan(span))
	}

	large := strings.Repeat("0123456789abcdefg", 1<<20)
	h.commit(setting(key("large"), large))
	h.restart()
	h.holds(h.store, key("large"), large)
	if pairs := h.scan(h.store, kv.Range(space, 7, []byte("l"), nil), -1); len(pairs) != 1 || string(pairs[0].Value) != large {
		h.Fatal("a scan does not give the large value whole")
	}
	h.commit(setting(key("large"), "small"))
	h.holds(h.store, key("large"), "small")

	var batch kv.Batch
	for value := []byte(large); batch.Size() <= kv.MaxBatchBytes; {
		batch.Set(numbered(len(batch.Writes)), value)
	}
	_, err := h.store.Commit(h.ctx, &batch)
	h.fails(err, kv.ErrTooLarge)
	h.lacks(h.store, numbered(0))
	h.fails(h.begin().stageAndClose(&batch), kv.ErrTooLarge)
}

func testSnapshot(h *harness) {
	h.commit(setting(key("changed"), "old"))
	h.commit(setting(key("deleted"), "old"))
	before := h.scan(h.store, kv.Whole(space), -1)
	snapshot, err := h.store.Snapshot(h.ctx)
	h.ok(err)
	defer snapshot.Close()
	h.holds(snapshot, key("changed"), "old")

	h.commit(setting(key("changed"), "new"))
	h.commit(setting(key("added"), "new"))
	h.commit(deleting(key("deleted")))
	h.holds(h.store, key("changed"), "new")
	h.holds(snapshot, key("changed"), "old")
	h.holds(snapshot, key("deleted"), "old")
	h.lacks(snapshot, key("added"))
	span := kv.Range(space, 7, nil, nil)
	h.samePairs(span, h.scan(snapshot, span, -1), before)

	if elsewhere := (kv.Key{Space: space, Token: 1 << 63}); snapshot.Global() {
		h.commit(setting(elsewhere, "new"))
		h.lacks(snapshot, elsewhere)
	}
}

// midCommit is a note that does something while its commit is under way.
type midCommit func()

func (m midCommit) AppendNote(dst []byte) []byte {
	m()
	return append(dst, "note"...)
}

func testSnapshotReachesNow(h *harness) {
	h.head()
	var now kv.Time
	taken := make(chan kv.Snapshot, 1)
	batch := setting(key("k"), "v")
	batch.Note = midCommit(func() {
		now = h.store.Now()
		go func() {
			snapshot, _ := h.store.Snapshot(h.ctx)
			taken <- snapshot
		}()
		time.Sleep(20 * time.Millisecond)
	})
	at := h.commit(batch)
	snapshot := <-taken
	defer snapshot.Close()
	if at <= now {
		h.holds(snapshot, key("k"), "v")
	}
}
