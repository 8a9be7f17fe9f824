package structure

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/kv"
)

func (b *bed) wantCounts(want Counts) {
	b.t.Helper()
	b.do(func(tx *Tx) {
		if got := tx.Counts(0); got != want {
			b.t.Errorf("the counts are %v, want %v", got, want)
		}
	})
}

func TestKeysExpireUnread(t *testing.T) {
	const keys = 3 * upkeepPage
	b := newBed(t)
	b.do(func(tx *Tx) {
		for n := range keys {
			tx.Key(numbered(n)).SetString(nil, startMillis+10)
			collections[SetKind](tx, n)
		}
		tx.Key(subject).SetExpireAt(startMillis + 10)
	})
	b.do(func(tx *Tx) {
		tx.Key(numbered(0)).SetExpireAt(startMillis + 20)
		tx.Key(numbered(1)).SetExpireAt(0)
	})
	for _, at := range []struct {
		after int64
		want  Counts
	}{{10, Counts{keys + 1, keys}}, {11, Counts{2, 1}}, {20, Counts{2, 1}}, {21, Counts{1, 0}}} {
		b.clock.Store(startMillis + at.after)
		b.verify()
		b.wantCounts(at.want)
	}
}

func TestFieldsExpireAPageAtATime(t *testing.T) {
	const fields = 2*expiryPage + 10
	b := newBed(t)
	b.do(func(tx *Tx) {
		h, _ := tx.Hash(subject)
		for n := range fields {
			h.Set(numbered(n), Field{ExpireAt: startMillis + 1 + int64(n%2)})
		}
		h.Set(numbered(0), Field{ExpireAt: startMillis + 9})
	})
	b.clock.Store(startMillis + 3)
	b.do(func(tx *Tx) {
		h, _ := tx.Hash(subject)
		for name := range h.All() {
			if string(name) != "m0" {
				t.Fatalf("%s is still there", name)
			}
		}
		if _, found := h.Get(numbered(fields - 1)); found || h.Len() != fields-expiryPage {
			t.Errorf("an expired field is found: %v, and %d are counted", found, h.Len())
		}
	})
	b.verify()
	b.wantCounts(Counts{Keys: 1})
	b.clock.Store(startMillis + 10)
	b.verify()
	b.wantCounts(Counts{})
}

func TestLargeValuesCrossDatabases(t *testing.T) {
	b := newBed(t)
	b.do(func(tx *Tx) {
		for n := range 1000 {
			collections[SortedSetKind](tx, n)
		}
		from := tx.Key(subject)
		tx.DB = 1
		from.CopyTo(tx.Key(subject))
		tx.DB = 2
		from.MoveTo(tx.Key(subject))
		tx.Flush(1)
		tx.Swap(0, 2)
	})
	b.do(func(tx *Tx) {
		if z, _ := tx.SortedSet(subject); z.Rank(numbered(700), 700) != 700 || tx.Counts(1).Keys+tx.Counts(2).Keys != 0 {
			t.Error("the set did not arrive, or did not leave")
		}
	})
	if orphans, err := b.catalog.Orphans(b.ctx); len(orphans) > 0 || err != nil {
		t.Errorf("the spaces %v belong to nothing: %v", orphans, err)
	}
}

func TestACommitPastTheLimitWritesNothing(t *testing.T) {
	b, value := newBed(t), make([]byte, kv.MaxBatchBytes/4)
	tx := b.NewTx()
	err := tx.Run(Scope{}, func() {
		for n := range 5 {
			tx.Key(numbered(n)).SetString(value, 0)
		}
	})
	if b.wantCounts(Counts{}); !errors.Is(err, kv.ErrTooLarge) {
		t.Errorf("the error is %v", err)
	}
}

func TestDocumentedExample(t *testing.T) {
	page, err := os.ReadFile("../../../docs/format/structures.md")
	b := newBed(t)
	b.must(err)
	block := func(language string) string {
		_, text, _ := strings.Cut(string(page), "```"+language)
		text, _, _ = strings.Cut(text, "```")
		return strings.Join(strings.Fields(text), "")
	}
	b.do(func(tx *Tx) {
		tx.Key([]byte("a")).SetString([]byte("hi"), startMillis+60_000)
		z, _ := tx.SortedSet([]byte("z"))
		z.Put([]byte("m"), 1)
	})
	var got string
	for pair, err := range b.store.Scan(b.ctx, kv.Whole(b.current.Load().Databases[0].Space)) {
		b.must(err)
		got += fmt.Sprintf("%x=%x", pair.Key.Bytes, pair.Value)
	}
	if got != block("hex") {
		t.Errorf("the keys are stored as %s", got)
	}
	if got := string(codec{}.Encode(b.current.Load())); got != block("json") {
		t.Errorf("the definition is stored as %s", got)
	}
	if _, err := (codec{}).Decode(definitionName, []byte(`{"added":1}`)); err == nil {
		t.Error("a newer definition is accepted")
	}
}
