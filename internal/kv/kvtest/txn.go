package kvtest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/kv"
)

type txn struct {
	*kv.Txn
	h *harness
}

func (h *harness) begin() txn {
	h.Helper()
	t, err := kv.Begin(h.ctx, h.store)
	h.ok(err)
	return txn{t, h}
}

func (t txn) stageAndClose(batch *kv.Batch) error {
	defer t.Close()
	return t.Stage(t.h.ctx, batch)
}

func (t txn) commitAndClose() error {
	defer t.Close()
	_, err := t.Commit(t.h.ctx, nil)
	return err
}

func testRandomTransactions(h *harness) {
	var committed model
	d := newDice(2)
	for range 30 {
		t, staged := h.begin(), slices.Clone(committed)
		for range 10 {
			batch := d.batch()
			h.ok(t.Stage(h.ctx, batch))
			staged.apply(batch)
			h.agrees(t, staged, d)
		}
		h.agrees(h.store, committed, d)
		if d.IntN(4) == 0 {
			t.Close()
		} else {
			h.ok(t.commitAndClose())
			committed = staged
		}
		h.agrees(h.store, committed, d)
	}
}

func testTransactionConflicts(h *harness) {
	a, b := key("a"), key("b")
	h.commit(setting(a, "0"))

	t := h.begin()
	h.fails(t.Stage(h.ctx, requiring(setting(b, "x"), a, kv.Absent)), kv.ErrConflict)
	h.lacks(t, b)
	h.ok(t.Stage(h.ctx, requiring(setting(a, "1"), a, h.get(t, a).Version)))
	h.ok(t.Stage(h.ctx, requiring(deleting(a), a, kv.Buffered)))
	h.ok(t.Stage(h.ctx, requiring(setting(a, "2"), a, kv.Absent)))
	h.ok(t.commitAndClose())
	h.holds(h.store, a, "2")

	for _, contested := range []kv.Key{a, b} {
		t = h.begin()
		version := h.get(t, contested).Version
		h.commit(setting(contested, "outside"))
		h.ok(t.Stage(h.ctx, requiring(setting(contested, "inside"), contested, version)))
		h.fails(t.commitAndClose(), kv.ErrConflict)
		h.holds(h.store, contested, "outside")
	}
}

func testStageDuringScan(h *harness) {
	for _, reverse := range []bool{false, true} {
		span, step := kv.Whole(space), func(i int) kv.Key { return numbered(i) }
		if span.Reverse = reverse; reverse {
			step = func(i int) kv.Key { return numbered(100 - i) }
		}
		h.ok(h.store.Reclaim(h.ctx, kv.Whole(space)))
		for _, i := range []int{2, 4, 6} {
			h.commit(setting(step(i), fmt.Sprint("old", i)))
		}
		t := h.begin()
		var seen []string
		for pair, err := range t.Scan(h.ctx, span) {
			h.ok(err)
			if seen = append(seen, string(pair.Value)); len(seen) > 1 {
				h.ok(t.Stage(h.ctx, setting(pair.Key, "rewritten")))
				continue
			}
			batch := deleting(step(4))
			for _, i := range []int{1, 2, 3, 6, 7} {
				batch.Set(step(i), fmt.Append(nil, "new", i))
			}
			h.ok(t.Stage(h.ctx, batch))
		}
		t.Close()
		if want := []string{"old2", "new3", "new6", "new7"}; !slices.Equal(seen, want) {
			h.Fatalf("reverse %v: saw %q, want %q", reverse, seen, want)
		}
	}
}

// testTransfers moves money between accounts on different tokens. Every transaction that commits
// must have seen the same total.
func testTransfers(h *harness) {
	const accounts = 4
	account := func(i int) kv.Key { return kv.Key{Space: space, Token: kv.Token(i%accounts) << 62} }
	transfer := func(from int) error {
		t, err := kv.Begin(h.ctx, h.store)
		if err != nil {
			return err
		}
		defer t.Close()
		var batch kv.Batch
		total := 0
		for i, change := range [accounts]int{-5, 5} {
			item, err := t.Get(h.ctx, account(from+i))
			if err != nil {
				return err
			}
			if total += number(item); change != 0 {
				batch.Require(account(from+i), item.Version)
				batch.Set(account(from+i), fmt.Append(nil, number(item)+change))
			}
		}
		if err := t.Stage(h.ctx, &batch); err != nil {
			return err
		}
		if _, err := t.Commit(h.ctx, nil); err != nil || total == 0 {
			return err
		}
		return fmt.Errorf("a transaction saw a total of %d", total)
	}
	h.together(accounts, func(worker int) error {
		for done := 0; done < 50*(worker+1); {
			if err := transfer(worker); err == nil {
				done++
			} else if !errors.Is(err, kv.ErrConflict) {
				return err
			}
		}
		return nil
	})
	h.holds(h.store, account(0), "750")
	h.holds(h.store, account(3), "-250")
}
