package items

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve/sievetest"
)

var (
	must, is = sievetest.Must, sievetest.Is
	start    = time.UnixMilli(1_800_000_000_000).UTC()
)

type bed struct {
	sievetest.Table
	t      *testing.T
	engine *item.Engine
	passed atomic.Int64
}

func newBed(t *testing.T, store kv.Store) *bed {
	b := &bed{t: t}
	var err error
	b.engine, err = item.Open(t.Context(), store, item.Options{Now: func() time.Time { return start.Add(time.Duration(b.passed.Load())) }})
	must(t, err)
	t.Cleanup(b.engine.Close)
	b.Table = sievetest.Open(t, store, New(b.engine), "memcached", "items")
	return b
}

func (b *bed) apply(op item.Op) item.Result {
	ops := []item.Op{op}
	_, err := b.engine.Apply(b.t.Context(), ops)
	must(b.t, err)
	return ops[0].Result
}

func (b *bed) get(key string) item.Item { return b.apply(item.Op{Key: []byte(key)}).After }

func TestRequests(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	var want []source.Row
	for i := range 100 {
		row := source.Row{fmt.Sprint("k", []string{"", "\xff", "é_"}[i%3], i), fmt.Sprint("\x80", i%7), uint64(i % 4), nil}
		b.apply(item.Op{Kind: item.Set, Key: []byte(row[0].(string)), Value: []byte(row[1].(string)), Flags: uint32(i % 4), Exptime: item.Exptime(i % 5)})
		if i%5 > 0 {
			row[expiryColumn] = start.Add(time.Duration(i%5) * time.Second)
		}
		if i%5 != 1 {
			want = append(want, row)
		}
	}
	b.passed.Store(int64(time.Second))
	b.CheckRequests(want, 400)
}

func TestWrites(t *testing.T) {
	b := newBed(t, storetest.Open(t))
	must(t, b.Add(source.Row{"a", "1", nil, nil}, source.Row{"b", "2", uint64(7), start.Add(time.Minute)}))
	var duplicate *source.DuplicateError
	if err := b.Add(source.Row{"b", "3", nil, nil}); !errors.As(err, &duplicate) || duplicate.Existing[valueColumn] != "2" {
		t.Errorf("a second b gave %v", err)
	}
	for _, row := range []source.Row{{"", "v", nil, nil}, {"k", strings.Repeat("v", item.MaxValueBytes+1), nil, nil}, {"k", nil, nil, nil}} {
		if err := b.Add(row); !errors.Is(err, source.ErrBadValue) {
			t.Errorf("%.20q gave %v", row, err)
		}
	}
	before := b.get("a")
	must(t, b.Set(expiryColumn, start.Add(time.Hour), is(keyColumn, "a")))
	if after := b.get("a"); after.CAS != before.CAS || after.ExpiresAt != item.Instant(start.Add(time.Hour).UnixMilli()) {
		t.Errorf("a new expiry made %+v of %+v", after, before)
	}
	must(t, b.Do(func(tx *kv.Joint) error {
		must(t, b.Change(tx, func(row source.Row) { row[valueColumn] = "9" }, is(keyColumn, "a")))
		return b.Change(tx, func(row source.Row) { row[expiryColumn] = nil }, is(keyColumn, "a"))
	}))
	if after := b.get("a"); after.CAS == before.CAS || after.CAS == uint64(kv.Buffered) {
		t.Errorf("a new value has the CAS %d, after %d", after.CAS, before.CAS)
	}
	must(t, b.Set(keyColumn, "c", is(keyColumn, "b")))
	b.Expect(3, "[[a 9 0] [c 2 7]]")
	b.passed.Store(int64(time.Minute))
	b.Expect(1, "[[a]]")

	tx := b.Begin()
	must(t, b.Change(tx, nil))
	must(t, New(b.engine).(source.Definer).Truncate(t.Context(), "memcached", "items"))
	if err := b.Commit(tx); !errors.Is(err, kv.ErrConflict) {
		t.Errorf("a commit after a flush gave %v", err)
	}
	b.Expect(1, "[]")
}

func TestNoUpdateIsLost(t *testing.T) {
	const times = 100
	sievetest.Race(t, times, func(t *testing.T, store kv.Store) ([]func() error, func(int)) {
		b := newBed(t, store)
		b.apply(item.Op{Kind: item.Set, Key: []byte("n"), Value: []byte("0")})
		add := func(row source.Row) {
			n, _ := strconv.Atoi(row[valueColumn].(string))
			row[valueColumn] = strconv.Itoa(n + 1)
		}
		return []func() error{
			func() error { return b.Do(func(tx *kv.Joint) error { return b.Change(tx, add) }) },
			func() error {
				_, err := b.engine.Apply(t.Context(), []item.Op{{Kind: item.Increment, Key: []byte("n"), Delta: 1}})
				return err
			},
		}, func(nodes int) { b.Expect(2, fmt.Sprintf("[[n %d]]", 2*nodes*times)) }
	})
}
