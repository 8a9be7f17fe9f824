package postings

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

// fixture's records are numbers, and it holds their terms in memory.
type fixture struct {
	*testing.T
	Packer
	store kv.Store
	terms [][]uint64
	// meanwhile runs after a packer has read the records.
	meanwhile func()
}

func recordOf(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func newFixture(t *testing.T, size int) *fixture {
	store, err := pebblekv.Open(pebblekv.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	f := &fixture{T: t, store: store, terms: make([][]uint64, size), meanwhile: func() {}}
	f.Packer = Packer{Index: Index{kv.FirstDataSpace, 7}, Store: store, Records: f.records, Commit: func(ctx context.Context, b *kv.Batch) error {
		f.meanwhile()
		_, err := store.Commit(ctx, b)
		return err
	}}
	return f
}

func (f *fixture) records(_ context.Context, start, end []byte, yield func([]byte, []uint64) bool) error {
	n := 0
	if len(start) > 0 {
		n = int(binary.BigEndian.Uint32(start))
	}
	for ; n < len(f.terms) && before(recordOf(n), end) && yield(recordOf(n), f.terms[n]); n++ {
	}
	return nil
}

func (f *fixture) write(first, last int, terms func() []uint64) {
	var batch kv.Batch
	for n := first; n < min(last, len(f.terms)); n++ {
		f.terms[n] = terms()
		batch.Set(kv.Key{Space: f.Space, Token: f.Token, Bytes: AppendMark(nil, recordOf(n))}, AppendSignature(nil, f.terms[n]))
	}
	if _, err := f.store.Commit(f.Context(), &batch); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) pack() int {
	left, err := f.Pack(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return left
}

// search returns how many records it found that do not answer q.
func (f *fixture) search(q Query, between func()) (extra int) {
	var found []int
	for s := f.Search(q, nil, nil); ; between() {
		records, err := s.Next(f.Context(), f.store)
		if err != nil {
			f.Fatal(err)
		}
		if len(records) == 0 {
			break
		}
		for _, record := range records {
			n := int(binary.BigEndian.Uint32(record))
			if len(found) > 0 && n <= found[len(found)-1] {
				f.Fatalf("record %d came after %d", n, found[len(found)-1])
			}
			found = append(found, n)
		}
	}
	for n, terms := range f.terms {
		answers := q.Any == slices.ContainsFunc(q.Terms, func(term uint64) bool { return slices.Contains(terms, term) == q.Any })
		if _, ok := slices.BinarySearch(found, n); answers && !ok {
			f.Fatalf("%v missed record %d, which has %v", q, n, terms)
		} else if ok && !answers {
			extra++
		}
	}
	return extra
}

func (f *fixture) missed() (n int) {
	if _, err := f.Check(f.Context(), f.store, f.records, func([]byte) { n++ }); err != nil {
		f.Fatal(err)
	}
	return n
}

func TestNoRecordIsMissed(t *testing.T) {
	const size = 40000
	f, random := newFixture(t, size), rand.New(rand.NewPCG(1, 1))
	some := func() []uint64 { return []uint64{random.Uint64N(4), random.Uint64N(30), random.Uint64N(1000)} }
	for n := range size / 2 {
		f.terms[n] = some()
	}
	if f.pack(); f.search(Query{Terms: []uint64{1, 20}}, func() {}) != 0 {
		t.Error("a fresh segment found records that lack the terms")
	}
	f.write(size/2, size, some)
	for round := range 12 {
		first, terms := random.IntN(size), some
		if round%4 == 3 {
			terms = func() []uint64 { return nil }
		}
		f.write(first, first+1<<random.IntN(16), terms)
		f.search(Query{Terms: some()[:2], Any: round%2 == 0}, func() { f.pack() })
		f.meanwhile = func() { f.write(first, first+2, some) }
		f.meanwhile()
		f.pack()
		f.meanwhile = func() {}
		f.search(Query{Terms: f.terms[first][1:]}, func() {})
	}
	if n := f.missed(); n != 0 {
		t.Errorf("the check missed %d records", n)
	}
	if f.terms[5] = []uint64{12345}; f.missed() != 1 {
		t.Error("the check passed a change with no mark")
	}

	f.write(0, size, func() []uint64 { return nil })
	keys := -f.pack()
	for range f.store.Scan(t.Context(), kv.Whole(f.Space)) {
		keys++
	}
	if keys != 1 {
		t.Errorf("an empty index has %d keys besides its marks", keys)
	}
}

func TestAPackingThatStopsAtAnyCommitMissesNothing(t *testing.T) {
	const size = 2*maxRecords + 1000
	f, random := newFixture(t, size), rand.New(rand.NewPCG(2, 2))
	some := func() []uint64 { return []uint64{random.Uint64N(4), 4 + random.Uint64N(1000)} }
	commit, stopped := f.Commit, errors.New("stopped")
	for most, err := 0, stopped; err != nil; most++ {
		f.write(0, []int{size, 3 * marksPerCommit}[min(most, 1)], some)
		left := most
		f.Commit = func(ctx context.Context, batch *kv.Batch) error {
			if left--; left < 0 {
				return stopped
			}
			return commit(ctx, batch)
		}
		if _, err = f.Pack(t.Context()); err != nil && !errors.Is(err, stopped) {
			t.Fatal(err)
		}
		f.search(Query{Terms: []uint64{1}}, func() {})
	}
	if n := f.missed(); n != 0 {
		t.Errorf("the check missed %d records", n)
	}
}

func FuzzPage(f *testing.F) {
	f.Add([]byte{3, 2, 0, 5}, uint32(3))
	f.Fuzz(func(t *testing.T, page []byte, slot uint32) {
		var found ordinals
		if err := found.addSlot(page, slot); err == nil && found.intersect(&found) > len(page) {
			t.Error("a page has more postings than bytes")
		}
	})
}
