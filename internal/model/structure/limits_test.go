package structure

import (
	"bytes"
	"errors"
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func TestLongFieldsExpireInShortPages(t *testing.T) {
	const fields, nameBytes = 16, expiryPageBytes / 4
	b := newBed(t)
	b.do(func(tx *Tx) {
		h, _ := tx.Hash(subject)
		for n := range fields {
			h.Set(bytes.Repeat([]byte{byte(n)}, nameBytes), Field{ExpireAt: startMillis + 1})
		}
	})
	b.clock.Store(startMillis + 2)
	b.do(func(tx *Tx) {
		if tx.Key(subject); tx.Size() > 3*expiryPageBytes {
			t.Errorf("reading the key writes %d bytes", tx.Size())
		}
	})
	b.verify()
	b.wantCounts(Counts{})
}

// The transaction has the top of the tree from before the other node's commit, and the rest from after it.
func TestASortedSetThatAnotherNodeShrinksMeanwhileConflicts(t *testing.T) {
	const members = 2 * maxNodeSlots * maxRunEntries / 2
	open := storetest.Shared(t)
	var nodes [2]*Tx
	for i := range nodes {
		e, err := Open(t.Context(), clustertest.Join(t, open()).Node, Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Close)
		nodes[i] = e.NewTx()
	}
	here, there := nodes[0], nodes[1]
	changeThere := func(change func(SortedSet)) {
		if err := there.Run(Scope{Alone: true}, func() { z, _ := there.SortedSet(subject); change(z) }); err != nil {
			t.Fatal(err)
		}
	}
	changeThere(func(z SortedSet) {
		for n := range members {
			z.Put(numbered(n), float64(n))
		}
	})
	here.Begin(Scope{Alone: true})
	defer here.Rollback()
	stale, _ := here.SortedSet(subject)
	firstSlot, _ := unpack(stale.body, 1)
	changeThere(func(z SortedSet) { z.RemoveRange(1, slotCount(firstSlot)) })
	stale.Remove(numbered(0))
	stale.Put(numbered(1), 1)
	if err := here.Commit(); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("the commit gives %v", err)
	}
}
