package item

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
)

func TestUnusedStoreStaysEmpty(t *testing.T) {
	f := newFixture(t, 0)
	f.apply(get("a"), Op{Kind: Delete, Key: []byte("a")}, Op{Kind: Replace, Key: []byte("a")})
	must(t, f.Flush(f.ctx, 0))
	usage, err := f.Usage(f.ctx)
	must(t, err)
	if empty, err := catalog.IsEmpty(f.ctx, f.store); !empty || usage != (Usage{}) {
		t.Errorf("the catalog is not empty (%v), or the usage is %+v", err, usage)
	}
}

func TestExpiry(t *testing.T) {
	f := newFixture(t, 0)
	f.apply(set("short", "v", 1), set("touched", "v", 1), set("dated", "v", Exptime(epoch/second+2)), set("late", "v", 1<<62),
		set("past", "v", 0), set("past", "v", -1), Op{Key: []byte("touched"), Touch: true})
	f.pass(second - 1)
	f.expect("short", "v")
	f.expect("past", absent)
	f.pass(1)
	f.expect("short", absent)
	f.expect("dated", "v")
	f.pass(second)
	f.expect("dated", absent)
	f.expect("touched", "v")
	f.expect("late", "v")
	if op := f.apply(Op{Kind: Add, Key: []byte("short")})[0]; op.Status != OK {
		t.Errorf("an add over an expired item gives %d", op.Status)
	}
}

func TestFlush(t *testing.T) {
	f := newFixture(t, 0)
	must(t, f.Flush(f.ctx, 10))
	f.apply(set("before", "v", 0))
	f.pass(10*second - 1)
	f.restart()
	f.expect("before", "v")
	f.pass(1)
	f.apply(set("after", "v", 0))
	f.pass(-minute)
	f.expect("before", absent)
	f.expect("after", "v")

	must(t, f.Flush(f.ctx, 10))
	must(t, f.Flush(f.ctx, 0))
	f.expect("after", absent)
	f.apply(set("last", "v", 0))
	f.pass(minute)
	f.expect("last", "v")
	if orphans, err := f.catalog.Orphans(f.ctx); err != nil || len(orphans) > 0 {
		t.Errorf("spaces %v have no owner: %v", orphans, err)
	}
}

func TestCASNeverRepeats(t *testing.T) {
	f := newFixture(t, 0)
	write := set("k", "1", 0)
	write.WantCAS = true
	var seen []uint64
	for _, between := range []func(){
		func() {}, f.restart, func() { must(t, f.Flush(f.ctx, 0)) }, func() { f.apply(Op{Kind: Delete, Key: write.Key}) },
	} {
		between()
		ops := f.apply(write, write, Op{Kind: Increment, Key: write.Key, WantCAS: true}, Op{Key: write.Key, Touch: true, Exptime: 9}, get("k"))
		for _, op := range ops[:3] {
			if op.After.CAS == 0 || slices.Contains(seen, op.After.CAS) {
				t.Fatalf("CAS %d follows %v", op.After.CAS, seen)
			}
			seen = append(seen, op.After.CAS)
		}
		if read := ops[4].After.CAS; read != ops[2].After.CAS {
			t.Fatalf("a write is told CAS %d, and a read after a touch %d", ops[2].After.CAS, read)
		}
	}
}

func TestSharingACommitChangesNoResult(t *testing.T) {
	together, apart := newFixture(t, 0), newFixture(t, 0)
	random := rand.New(rand.NewPCG(1, 2))
	sometimes := func() bool { return random.IntN(4) == 0 }
	for range 40 {
		ops := make([]Op, 20)
		for i := range ops {
			ops[i] = Op{
				Kind: Kind(random.IntN(int(refresh))), Key: []byte{'a' + byte(random.IntN(3))}, Value: []byte(fmt.Sprint(random.IntN(20))),
				Exptime: Exptime(random.IntN(4) - 1), Delta: 7, Touch: sometimes(), Vivify: sometimes(), Invalidate: sometimes(),
				Claim: sometimes(), Peek: sometimes(), WantCAS: sometimes(), Compare: sometimes(), CAS: 1,
			}
		}
		for i, got := range together.apply(slices.Clone(ops)...) {
			want := apart.apply(ops[i])[0]
			for _, op := range []*Op{&got, &want} {
				op.Before.CAS, op.After.CAS, op.Unsynced = 0, 0, false
				op.Before.Value, op.After.Value = append([]byte{}, op.Before.Value...), append([]byte{}, op.After.Value...)
			}
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("together: %+v\napart: %+v", got, want)
			}
		}
		together.pass(second)
		apart.pass(second)
	}
}

func TestCosts(t *testing.T) {
	f := newFixture(t, 0)
	f.apply(set("n", "0", 0))
	var sets, gets, counts []Op
	for i := range MaxRun {
		sets, gets = append(sets, set(fmt.Sprint(i), "v", 0)), append(gets, get(fmt.Sprint(i)))
		counts = append(counts, Op{Kind: Increment, Key: []byte("n"), Delta: 1})
	}
	for i, test := range []struct {
		ops            []Op
		reads, commits int64
	}{{sets, 0, 1}, {gets, 1, 0}, {counts, 1, 1}} {
		f.calls.reads.Store(0)
		f.calls.commits.Store(0)
		f.apply(test.ops...)
		if reads, commits := f.calls.reads.Load(), f.calls.commits.Load(); reads != test.reads || commits != test.commits {
			t.Errorf("case %d takes %d reads and %d commits", i, reads, commits)
		}
	}
	f.expect("n", fmt.Sprint(MaxRun))
}

func TestLimitsAndFaults(t *testing.T) {
	f := newFixture(t, 0)
	largest := strings.Repeat("v", MaxValueBytes)
	if op := f.apply(set("n", "0", 0), set("k", largest, 0), Op{Kind: Append, Key: []byte("k"), Value: []byte("v")})[2]; op.Status != NotStored {
		t.Errorf("an append past the limit gives %d", op.Status)
	}
	for want, op := range map[error]Op{ErrBadKey: set(strings.Repeat("k", MaxKeyBytes+1), "", 0), ErrTooLarge: set("k", largest+"v", 0)} {
		if _, err := f.Apply(f.ctx, []Op{op}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	f.faults.Next(func(commit func() error) error { return errors.Join(commit(), kv.ErrUnknownOutcome) })
	done, err := f.Apply(f.ctx, []Op{get("n"), {Kind: Increment, Key: []byte("n"), Delta: 1}})
	if done != 1 || !errors.Is(err, kv.ErrUnknownOutcome) {
		t.Errorf("a lost commit gives %d results and %v", done, err)
	}
	f.expect("n", "1")
}

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", " +12 x": "12", "18446744073709551615": "18446744073709551615",
		"": "", "+": "", "-3": "", "1x": "", "18446744073709551616": "", "99999999999999999999": "",
	} {
		if n, ok := ParseNumber([]byte(text)); ok != (want != "") || ok && fmt.Sprint(n) != want {
			t.Errorf("%q gives %d, %v", text, n, ok)
		}
	}
}

func twoNodes(t *testing.T, options Options) (a, b *fixture) {
	connect := storetest.Shared(t)
	return openOn(t, clustertest.Join(t, connect()).Node, options), openOn(t, clustertest.Join(t, connect()).Node, options)
}

func TestNodesShareItems(t *testing.T) {
	a, b := twoNodes(t, Options{})
	a.apply(set("k", "first", 0))
	b.expect("k", "first")
	must(t, b.Flush(b.ctx, 0))
	a.expect("k", absent)

	a.apply(set("k", "second", 0))
	must(t, b.Flush(b.ctx, 5))
	a.pass(5 * second)
	a.expect("k", absent)
	b.expect("k", absent) // though its clock is behind
}

func TestNodesRace(t *testing.T) {
	const writers, steps = 4, 25
	a, b := twoNodes(t, Options{})
	var mu sync.Mutex
	tokens, wins := map[uint64]bool{}, 0
	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			for range steps {
				count := Op{Kind: Increment, Key: []byte("x"), Delta: 1, Vivify: true, Initial: 1, WantCAS: true}
				ops := []Op{count, count, {Key: []byte("claimed"), Vivify: true, Claim: true}}
				ops[writer/2].Key = []byte("y") // each node takes the keys in both orders
				if _, err := []*fixture{a, b}[writer%2].Apply(t.Context(), ops); err != nil {
					t.Error(err)
				}
				mu.Lock()
				if tokens[ops[0].After.CAS] = true; ops[2].Won {
					wins++
				}
				mu.Unlock()
			}
		})
	}
	running.Wait()
	a.expect("x", fmt.Sprint(writers*steps))
	b.expect("y", fmt.Sprint(writers*steps))
	if len(tokens) != writers*steps || wins != 1 {
		t.Errorf("there were %d CAS values and %d winners", len(tokens), wins)
	}
}
