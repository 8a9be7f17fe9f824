package kvtest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/internal/kv"
)

// Note is a [kv.Noter] of fixed text.
type Note string

// AppendNote implements [kv.Noter].
func (n Note) AppendNote(dst []byte) []byte { return append(dst, n...) }

func noting(note string) *kv.Batch {
	batch := setting(key(note), "")
	batch.Note = Note(note)
	return batch
}

func (h *harness) head() kv.Position {
	h.Helper()
	position, err := h.store.Head(h.ctx)
	h.ok(err)
	return position
}

// follow waits for at least count changes, asking for a few bytes at a time.
func (h *harness) follow(from kv.Position, count int) ([]kv.Change, kv.Position, error) {
	ctx, cancel := context.WithTimeout(h.ctx, time.Minute)
	defer cancel()
	var all []kv.Change
	for len(all) < count {
		if err := h.store.AwaitChange(ctx, from); err != nil {
			return nil, nil, err
		}
		changes, next, err := h.store.Changes(ctx, from, 20)
		if err != nil {
			return nil, nil, err
		}
		all, from = append(all, changes...), next
	}
	return all, from, nil
}

func (h *harness) delivers(from kv.Position, want ...string) ([]kv.Change, kv.Position) {
	h.Helper()
	changes, next, err := h.follow(from, len(want))
	h.ok(err)
	if !slices.EqualFunc(changes, want, func(c kv.Change, note string) bool { return string(c.Note) == note }) {
		h.Fatalf("the feed gives %v, want %q", changes, want)
	}
	return changes, next
}

func testFeed(h *harness) {
	start := h.head()
	first := h.commit(noting("one"))
	h.commit(noting(""))
	h.commit(setting(key("silent"), ""))
	h.conflicts(requiring(noting("failed"), key("one"), kv.Absent))
	second := h.commit(noting("two"))

	changes, end := h.delivers(start, "one", "two") // with no Sync: the periodic one must come
	if changes[0].Time != first || changes[1].Time != second {
		h.Fatalf("changes %v are not at %d and %d", changes, first, second)
	}
	order := []kv.Position{start, changes[0].Before, changes[0].After, changes[1].Before, changes[1].After, end}
	if !slices.IsSortedFunc(order, func(a, b kv.Position) int { return bytes.Compare(a, b) }) {
		h.Fatalf("positions are out of order: %x", order)
	}
	if few, _, err := h.store.Changes(h.ctx, start, 1); err != nil || len(few) != 1 {
		h.Fatalf("a limit of one byte gives %v, %v", few, err)
	}
	brief, cancel := context.WithTimeout(h.ctx, 20*time.Millisecond)
	defer cancel()
	h.fails(h.store.AwaitChange(brief, end), context.DeadlineExceeded)
	_, _, err := h.store.Changes(h.ctx, kv.Position("?"), 1)
	h.fails(err, kv.ErrBadPosition)

	h.restart()
	h.commit(noting("three"))
	h.ok(h.store.Sync(h.ctx))
	h.delivers(changes[0].After, "two", "three")
	h.delivers(changes[1].Before, "two", "three")
	h.delivers(end, "three")
	at, err := h.store.PositionAt(h.ctx, second)
	h.ok(err)
	h.delivers(at, "two", "three")
}

type unwantedNote struct{ h *harness }

func (n unwantedNote) AppendNote(dst []byte) []byte {
	n.h.Error("the store asked for a note while the feed was off")
	return dst
}

func testFeedHistory(h *harness) {
	batch := setting(key("early"), "")
	batch.Note = unwantedNote{h}
	early := h.commit(batch)
	next := h.store.Now() + 1
	_, err := h.store.PositionAt(h.ctx, early)
	h.fails(err, kv.ErrHistoryLost)
	if !h.isGlobal() { // other processes may have committed without notes until the feed came on
		next = h.store.Now() + 1
	}
	from, err := h.store.PositionAt(h.ctx, next)
	h.ok(err)
	_, err = h.store.PositionAt(h.ctx, h.store.Now())
	h.ok(err)
	h.commit(noting("late"))
	h.delivers(from, "late")
}

func testFeedUnderLoad(h *harness) {
	const writers, rounds = 6, 150
	start := h.head()
	var changes []kv.Change
	h.together(writers+1, func(worker int) (err error) {
		if worker == writers {
			changes, _, err = h.follow(start, writers*rounds)
			return err
		}
		for i := 0; i < rounds && err == nil; i++ {
			if _, err = h.store.Commit(h.ctx, noting(fmt.Sprint(worker, i))); err == nil && i%writers == worker {
				err = h.store.Sync(h.ctx)
			}
		}
		return err
	})
	var next [writers]int
	for i, change := range changes {
		worker := int(change.Note[0] - '0')
		if string(change.Note) != fmt.Sprint(worker, next[worker]) || i > 0 && change.Time <= changes[i-1].Time {
			h.Fatalf("change %d, %q, is out of order", i, change.Note)
		}
		next[worker]++
	}
}

func (h *harness) isGlobal() bool {
	snapshot, err := h.store.Snapshot(h.ctx)
	h.ok(err)
	defer snapshot.Close()
	return snapshot.Global()
}
