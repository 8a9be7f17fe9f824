package ring_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/ring/ringstore"
)

var (
	histories = flag.Uint64("histories", 2000, "how many histories to simulate")
	firstSeed = flag.Uint64("seed", 0, "the first history's seed; a single history is printed")
)

var (
	ctx = context.Background()
	// Both keep siblings.
	triple = object.Bucket{Type: object.DefaultType, Name: "triple"}
	double = object.Bucket{Type: object.DefaultType, Name: "double"}
	// still is written before the faults begin, and then only read.
	still = object.Bucket{Type: object.DefaultType, Name: "still"}

	// set stands for a register whose siblings are its members.
	set       = object.ID{Bucket: object.Bucket{Type: "sets", Name: "b"}, Key: "z"}
	registers = []object.ID{{Bucket: triple, Key: "x"}, {Bucket: triple, Key: "y"}, set, {Bucket: double, Key: "w"}}
	counter   = object.ID{Bucket: triple, Key: "count"}
	stillKeys = []string{"0", "1", "2", "3", "4"}
)

// history is one run of clients and faults, and what the clients were told. It judges by values alone, and never by the
// clocks that it is testing.
type history struct {
	*world
	// loses is whether one machine's folder may be destroyed, so that every write asks for two copies.
	loses, lost bool
	// restores is whether that is by going back to a backup, which is allowed to bring deleted keys back.
	restores bool
	backup   map[string]*disk
	// retired machines have been removed or have left.
	retired map[string]bool
	shrunk  bool
	// founders counts the machines that were there before the faults.
	founders int

	values []*value
	// Each increment adds a bit of its own.
	attempted, acknowledged int64
	busy                    int
	err                     error
	tally                   *tally
}

// value is what one put wrote.
type value struct {
	id   object.ID
	text string
	// strict means that it was acknowledged by a majority of owners.
	acknowledged, strict bool
	// A value may be gone once a write that had read it was tried, and must be once one was acknowledged.
	mayBeGone, mustBeGone bool
}

// tally shows that the histories reach what they are meant to test.
type tally struct {
	writes, refusals, siblings, listings, joins, leaves, removals, wipes int
	ring.Counts
}

func (h *history) failf(format string, args ...any) {
	h.err = cmp.Or(h.err, fmt.Errorf("at %v: "+format, append([]any{h.now}, args...)...))
}

func simulate(seed uint64, bug string, t *tally) (fingerprint string, _ error) {
	h := &history{world: newWorld(seed), retired: map[string]bool{}, backup: map[string]*disk{}, tally: t}
	defer h.end()
	h.bug, h.verbose, h.loses = bug, *histories == 1, h.IntN(2) == 0
	h.restores = h.loses && h.IntN(3) == 0
	if err := h.prepare(); err != nil {
		return "", err
	}
	h.calm = false
	const span = 14 * time.Second
	for range 10 {
		h.after(h.upTo(span), h.fault)
	}
	h.after(h.upTo(span/2), h.backUp)
	for range 40 {
		h.after(h.upTo(span), h.request)
	}
	h.run(span + h.upTo(grace))
	if err := cmp.Or(h.recover(), h.err); err != nil {
		return "", err
	}
	h.judge()
	return fmt.Sprint(h.sequence, h.now, h.Uint64()), h.err
}

func (h *history) prepare() (err error) {
	sites := make([]string, 3+h.IntN(3))
	for i, count := 0, 1+h.IntN(2); i < len(sites); i++ {
		sites[i] = strconv.Itoa(i % count)
	}
	if err := newRing(h.world, sites...); err != nil {
		return err
	}
	h.await(func() {
		store := h.machines[0].process.store
		_, tripleErr := store.Define(ctx, object.Change{Bucket: triple, Set: map[string]any{"allow_mult": true}})
		_, doubleErr := store.Define(ctx, object.Change{Bucket: double, Set: map[string]any{"allow_mult": true, "n_val": 2.0}})
		_, setErr := store.Define(ctx, object.Change{
			Bucket: object.Bucket{Type: set.Type}, Create: true, Activate: true, Set: map[string]any{"datatype": "set"},
		})
		err = cmp.Or(tripleErr, doubleErr, setErr)
		for _, key := range stillKeys {
			_, writeErr := store.Write(ctx, object.ID{Bucket: still, Key: key}, &object.Write{}, object.Quorums{W: object.All})
			err = cmp.Or(err, writeErr)
		}
	})
	h.founders = len(sites)
	return err
}

func (h *history) backUp() {
	for _, m := range h.machines {
		h.backup[m.name] = m.disk.after(0)
	}
}

func pick[T any](h *history, from ...T) T { return from[h.IntN(len(from))] }

func (h *history) fault() {
	m := pick(h, h.machines...)
	switch kind := h.IntN(12); {
	case h.retired[m.name]:
	case kind < 3:
		h.logf("crash %s", m.name)
		h.crash(m)
		h.after(h.upTo(pick(h, time.Second, 3*grace)), func() { h.restart(m) })
	case kind < 6:
		clear(h.cut)
		sides, oneWay := h.Uint64(), h.IntN(4) == 0
		for i, a := range h.machines {
			for j, b := range h.machines {
				h.cut[[2]string{a.name, b.name}] = sides>>i&1 != sides>>j&1 && (!oneWay || sides>>i&1 == 0)
			}
		}
		h.logf("cut %06b, one way: %v", sides&63, oneWay)
		h.notice()
	case kind < 8:
		h.heal()
	case kind == 8 && len(h.machines) < 7:
		h.logf("a machine joins")
		h.tally.joins++
		h.restart(h.addMachine(m.site))
	case kind == 9 && !h.shrunk && m.process != nil && !m.process.node.Alone():
		h.logf("%s leaves", m.name)
		p := m.process
		h.shrunk = true
		h.tally.leaves++
		h.spawn(func() { _ = p.node.Leave() }) // one that fails leaves the ring as it was
	case kind > 9 && h.loses && !h.lost && slices.Index(h.machines, m) < h.founders:
		h.destroy(m)
	}
}

func (h *history) heal() {
	h.logf("heal")
	clear(h.cut)
	h.notice()
}

func (h *history) crash(m *machine) {
	if p := m.process; p != nil {
		c, sum := p.node.Counts(), &h.tally.Counts
		sum.ReadRepairs, sum.TreeRepairs = sum.ReadRepairs+c.ReadRepairs, sum.TreeRepairs+c.TreeRepairs
		sum.HandedOff, sum.Reaped = sum.HandedOff+c.HandedOff, sum.Reaped+c.Reaped
	}
	m.crash()
}

func (h *history) destroy(m *machine) {
	if h.restores && (h.shrunk || len(h.machines) > h.founders || len(h.backup) == 0) {
		return
	}
	h.lost = true
	h.crash(m)
	switch {
	case h.restores:
		h.logf("restore %s", m.name)
		m.disk = h.backup[m.name]
		h.restart(m)
		for _, id := range registers { // before it has been repaired
			h.client(m.process, func(p *process) { h.update(p, id, false, false) })
		}
		return
	case h.IntN(2) == 0:
		h.logf("wipe %s", m.name)
		h.tally.wipes++
		m.disk = new(disk)
	default:
		h.logf("remove %s", m.name)
		h.tally.removals++
		h.retired[m.name] = true
		h.persist(func() bool {
			p := pick(h, h.machines...).process
			return p != nil && p.node.Remove(m.name) == nil && !p.dead
		}, func() {
			if _, isMember, _ := ringstore.IsMember(ctx, m.disk); isMember { // it comes back, and must be shut out
				h.after(h.upTo(3*grace), func() { _ = m.start() })
			}
		})
		return
	}
	h.after(h.upTo(time.Second), func() { h.restart(m) })
}

// persist tries something until it works, or for longer than any history lasts.
func (h *history) persist(try func() bool, then func()) {
	h.busy++
	h.spawn(func() {
		defer func() { h.busy-- }()
		for range 200 {
			if try() {
				then()
				return
			}
			h.sleep(time.Second / 2)
		}
	})
}

// restart starts a machine as `serve --join` would, with any other machine as the seed.
func (h *history) restart(m *machine) {
	if name, isMember, _ := ringstore.IsMember(ctx, m.disk); m.process != nil || h.retired[m.name] || name != "" && !isMember {
		return
	}
	h.logf("start %s", m.name)
	if err := m.start(); err != nil {
		h.failf("%s does not start: %v", m.name, err)
		return
	}
	p := m.process
	h.persist(func() bool {
		seed := pick(h, h.machines...)
		if !p.dead && p.node.Alone() && h.knowsTheRing(seed) {
			_ = p.node.JoinOne(seed.name) // it is tried again
		}
		return p.dead || !p.node.Alone() || h.calm && len(h.members()) == 1
	}, func() {})
}

// knowsTheRing reports whether a machine is in the ring, if only as its last member, and not itself waiting to join.
func (h *history) knowsTheRing(m *machine) bool {
	isLast := slices.Index(h.machines, m) < h.founders && len(h.retired) > 0
	return m.process != nil && !h.retired[m.name] && (isLast || !m.process.node.Alone())
}

func (h *history) quorums() (q object.Quorums, strict bool) {
	if h.IntN(3) == 0 {
		return object.Quorums{PR: object.Majority, PW: object.Majority}, true
	}
	q = object.Quorums{R: pick[object.Quorum](h, 1, 2), W: pick[object.Quorum](h, 1, 2), NotFoundOK: pick(h, object.Yes, object.No)}
	if h.loses {
		q.W = 2
	}
	return q, false
}

func (h *history) client(p *process, do func(*process)) {
	if p == nil || p.node.Alone() || h.retired[p.name] {
		return
	}
	h.busy++
	h.spawn(func() {
		do(p)
		h.busy--
	})
}

func (h *history) request() {
	h.client(pick(h, h.machines...).process, func(p *process) {
		switch kind := h.IntN(10); kind {
		case 0:
			h.increment(p)
		case 1:
			h.list(p)
		default:
			h.update(p, pick(h, registers...), kind > 3, kind > 6 && !h.restores)
		}
	})
}

// outcome reports whether a write was acknowledged.
func (h *history) outcome(p *process, err error) bool {
	if _, unmet := errors.AsType[*object.QuorumError](err); err == nil && !p.dead {
		h.tally.writes++
		return true
	} else if !unmet && !p.dead {
		h.failf("%s fails with no quorum to blame: %v", p.name, err)
	}
	h.tally.refusals++
	return false
}

func (h *history) increment(p *process) {
	bit := h.attempted + 1
	h.attempted |= bit
	q, _ := h.quorums()
	step := object.Step{Action: object.Increment, Path: object.Root(object.Counter), Amount: bit}
	if _, err := p.store.Write(ctx, counter, &object.Write{Kind: object.Counter, Steps: []object.Step{step}}, q); h.outcome(p, err) {
		h.acknowledged |= bit
	}
}

func (h *history) list(p *process) {
	matches, err := p.store.Query(ctx, object.Query{Bucket: still, Index: object.BucketIndex, Limit: 100})
	if err != nil || p.dead {
		return
	}
	h.tally.listings++
	if !slices.EqualFunc(matches, stillKeys, func(m object.Match, key string) bool { return m.Key == key }) {
		h.failf("%s lists %v", p.name, matches)
	}
}

func (h *history) valuesIn(state object.State) (found []*value) {
	texts := state.Value(object.Set).Members
	for _, sibling := range state.Object(&object.Props{AllowMult: true}).Siblings {
		texts = append(texts, string(sibling.Value))
	}
	for _, text := range texts {
		if i, err := strconv.Atoi(text); err == nil {
			found = append(found, h.values[i])
		}
	}
	return found
}

// read checks that a majority of owners shows what a majority had acknowledged.
func (h *history) read(p *process, id object.ID) (_ object.Clock, seen []*value, ok bool) {
	q, strict := h.quorums()
	due := slices.DeleteFunc(slices.Clone(h.values), func(v *value) bool { return v.id != id || !v.strict || !strict })
	state, err := p.store.Get(ctx, id, q)
	if err != nil || p.dead {
		return nil, nil, false
	}
	if seen = h.valuesIn(state); len(seen) > 1 {
		h.tally.siblings++
	}
	for _, v := range due {
		if !v.mayBeGone && !h.lost && !slices.Contains(seen, v) {
			h.failf("a strict read of %v on %s misses the value %s", id, p.name, v.text)
		}
	}
	return state.Clock, seen, true
}

func (h *history) update(p *process, id object.ID, reads, deletes bool) {
	var write object.Write
	var seen []*value
	if reads {
		var ok bool
		if write.Context, seen, ok = h.read(p, id); !ok || deletes && len(seen) == 0 {
			return
		}
	}
	v := &value{id: id, text: strconv.Itoa(len(h.values))}
	if write.Delete = deletes; !deletes {
		h.values, write.Content.Value = append(h.values, v), []byte(v.text)
	}
	for _, old := range seen {
		old.mayBeGone = true
	}
	if root := object.Root(object.Set); id == set && !deletes {
		write.Kind, write.Steps = object.Set, []object.Step{{Path: root.Member(v.text)}}
		for _, old := range seen {
			write.Steps = append(write.Steps, object.Step{Action: object.Remove, Path: root.Member(old.text)})
		}
	}
	q, strict := h.quorums()
	_, err := p.store.Write(ctx, id, &write, q)
	h.logf("%s writes %q to %v over %d values, with %+v: %v", p.name, write.Content.Value, id, len(seen), q, err)
	if v.acknowledged = h.outcome(p, err); v.acknowledged {
		v.strict = strict
		for _, old := range seen {
			old.mustBeGone = true
		}
	}
}

// recover ends the faults, and waits for the replicas to agree with no client's help.
func (h *history) recover() error {
	h.calm = true
	h.heal()
	for _, m := range h.machines {
		h.restart(m)
	}
	h.run(2 * longestDelay)
	return h.until(func() error {
		if h.busy > 0 {
			return errors.New("a client or an operator is still waiting")
		}
		return cmp.Or(h.settled(), h.converged())
	})
}

// converged checks that each key is the same on all of its owners and on no other node, and that no tombstone is left.
func (h *history) converged() error {
	members := h.members()
	for _, id := range append(slices.Clip(registers), counter) {
		owners, err := members[0].store.Preflist(ctx, id)
		if err != nil {
			return err
		}
		first, _ := h.machine(owners[0].Node[len("riak@"):]).process.objects.Read(ctx, id)
		if first.Tombstone() {
			return fmt.Errorf("the tombstone of %v is never reaped", id)
		}
		for _, p := range members {
			want := first.Bytes()
			if !slices.ContainsFunc(owners, func(o object.Placement) bool { return o.Node == "riak@"+p.name }) {
				want = nil
			}
			if state, _ := p.objects.Read(ctx, id); !bytes.Equal(state.Bytes(), want) || p.node.Work().Hints > 0 {
				return fmt.Errorf("the replicas of %v do not converge: %s differs, of the owners %v", id, p.name, owners)
			}
		}
	}
	return nil
}

func (h *history) judge() {
	// After a power cut of every machine, all that was acknowledged must still be there.
	members := h.members()
	for _, p := range members {
		h.crash(p.machine)
	}
	for _, p := range members {
		h.restart(p.machine)
	}
	h.await(func() {
		h.sleep(time.Millisecond)
		p := h.members()[0]
		h.list(p)
		for _, id := range registers {
			state, err := p.store.Get(ctx, id, object.Quorums{R: object.All})
			final := h.valuesIn(state)
			for _, v := range h.values {
				if there := slices.Contains(final, v); v.id == id && v.acknowledged && !v.mayBeGone && !there {
					h.failf("the acknowledged value %s of %v is lost (%v)", v.text, id, err)
				} else if v.mustBeGone && there {
					h.failf("the value %s of %v has come back", v.text, id)
				}
			}
		}
		state, err := p.store.Get(ctx, counter, object.Quorums{R: object.All})
		if count := state.Value(object.Counter).Number; count&h.acknowledged != h.acknowledged || count&^h.attempted != 0 {
			h.failf("the counter is %b, after %b was acknowledged of %b (%v)", count, h.acknowledged, h.attempted, err)
		}
	})
}

func TestSimulatedHistories(t *testing.T) {
	var all tally
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		if _, err := simulate(seed, "", &all); err != nil {
			t.Errorf("-seed %d -histories 1: %v", seed, err)
		}
	}
	t.Logf("%d histories: %+v", *histories, all)
	least := min(all.writes, all.refusals, all.siblings, all.listings, all.joins, all.leaves, all.removals, all.wipes,
		int(min(all.ReadRepairs, all.TreeRepairs, all.HandedOff, all.Reaped)))
	if least < int(*histories/20) {
		t.Error("the histories leave something almost untested")
	}
}

func TestASeedRepeatsItsHistory(t *testing.T) {
	for seed := range uint64(20) {
		first, _ := simulate(seed, "", new(tally))
		if again, _ := simulate(seed, "", new(tally)); again != first || first == "" {
			t.Errorf("seed %d ends as %q and then as %q", seed, first, again)
		}
	}
}

func TestTheSimulationCatchesPlantedBugs(t *testing.T) {
	for _, bug := range slices.Sorted(maps.Keys(ring.Bugs)) {
		var err error
		seed := uint64(0)
		for ; seed < 1000 && err == nil; seed++ {
			_, err = simulate(seed, bug, new(tally))
		}
		if t.Logf("%s: history %d: %v", bug, seed, err); err == nil {
			t.Errorf("no history shows it when nodes %s", bug)
		}
	}
}
