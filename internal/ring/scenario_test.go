package ring_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/ring/ringstore"
)

// scene is a calm world, in which a test makes its own faults.
type scene struct {
	*world
	t testing.TB
}

func newScene(t testing.TB, sites ...string) scene {
	s := scene{newWorld(1), t}
	t.Cleanup(s.end)
	s.check(newRing(s.world, sites...))
	return s
}

func (s scene) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s scene) on(name string) *process { return s.machine(name).process }

// isolate cuts one machine off, or none if it has no name.
func (s scene) isolate(name string) {
	clear(s.cut)
	for _, m := range s.machines {
		s.cut[[2]string{name, m.name}], s.cut[[2]string{m.name, name}] = m.name != name, m.name != name
	}
	s.notice()
	s.run(time.Millisecond)
}

func numbered(i int) object.ID { return object.ID{Bucket: still, Key: strconv.Itoa(i)} }

func (s scene) put(name string, id object.ID, value []byte, q object.Quorums) (err error) {
	s.await(func() {
		_, err = s.on(name).store.Write(ctx, id, &object.Write{Content: object.Content{Value: value}}, q)
	})
	return err
}

func (s scene) get(name string, id object.ID, q object.Quorums) (state object.State, err error) {
	s.await(func() { state, err = s.on(name).store.Get(ctx, id, q) })
	return state, err
}

func (s scene) total(count func(*ring.Node) int) (sum int) {
	for _, p := range s.members() {
		sum += count(p.node)
	}
	return sum
}

func keysOf(n *ring.Node) int { return n.Work().Keys }

func movedBy(n *ring.Node) int { return int(n.Counts().TreeRepairs + n.Counts().HandedOff) }

func TestQuorumsCountNodes(t *testing.T) {
	s, id := newScene(t, "", "", ""), numbered(0)
	s.isolate("a")
	for want, q := range map[string]object.Quorums{"w=2": {}, "pw=2": {W: 1, PW: 2}, "w=3": {W: 1, DW: object.All}} {
		if unmet, ok := errors.AsType[*object.QuorumError](s.put("a", id, nil, q)); !ok || unmet.Error() != want+" is unsatisfied: 1 replicas answered" {
			t.Errorf("%+v gives %v", q, unmet)
		}
	}
	if s.total(keysOf) != 0 {
		t.Error("a write that could not meet its quorum has left something")
	}
	s.check(s.put("b", id, nil, object.Quorums{}))
	s.isolate("")
	for _, ok := range []object.Choice{object.Yes, object.No} {
		if state, err := s.get("a", id, object.Quorums{R: 1, NotFoundOK: ok}); err != nil || state.Live() != (ok == object.No) {
			t.Errorf("with notfound_ok %v, a replica that is behind reads %v, %v", ok, state, err)
		}
	}
	if s.run(100 * time.Millisecond); s.on("a").node.Counts().ReadRepairs == 0 || s.total(keysOf) != 3 {
		t.Error("the reads have repaired nothing")
	}
}

func TestAFullDiskCostsOnlyItsOwnCopy(t *testing.T) {
	s := newScene(t, "", "", "")
	s.machine("a").disk.full = true
	s.check(s.put("a", numbered(0), nil, object.Quorums{}))
	s.machine("b").disk.full = true
	if err := s.put("a", numbered(1), nil, object.Quorums{}); !errors.Is(err, kv.ErrNoSpace) {
		t.Errorf("with two disks full, a write gives %v", err)
	}
	s.machine("a").disk.full, s.machine("b").disk.full = false, false
	if s.run(10 * time.Second); s.total(keysOf) != 3 {
		t.Errorf("%d copies once there is room", s.total(keysOf))
	}
}

func TestAJoinRelievesAFullDisk(t *testing.T) {
	const objects = 40
	s := newScene(t, "", "", "")
	for i := range objects {
		s.machine("a").disk.full = i >= objects/2
		s.check(s.put("b", numbered(i), nil, object.Quorums{}))
	}
	s.check(s.addMachine("").start())
	s.await(func() { _ = s.on("d").node.Join(ctx, "b") })
	s.check(s.until(s.settled))
	if s.run(20 * time.Second); keysOf(s.on("a").node) >= objects/2 {
		t.Error("the full node has dropped nothing")
	}
}

func (s scene) list(name string) (found []object.Match, err error) {
	s.await(func() {
		found, err = s.on(name).store.Query(ctx, object.Query{Bucket: still, Index: object.BucketIndex, Limit: 1000})
	})
	return found, err
}

func TestANodeThatHasJustStartedDefersToTheOthers(t *testing.T) {
	const objects = 40
	s := newScene(t, "", "", "", "", "")
	s.machine("a").crash()
	for i := range objects {
		s.check(s.put("b", numbered(i), nil, object.Quorums{Sloppy: object.No}))
	}
	for _, m := range s.machines[1:] { // they lose their hints
		m.crash()
		s.check(m.start())
	}
	s.bug = "never compare trees"
	s.check(s.machine("a").start())
	s.run(10 * time.Second)
	for _, p := range s.members() {
		if found, err := s.list(p.name); len(found) != objects {
			t.Errorf("%s lists %d keys, %v", p.name, len(found), err)
		}
	}
	for i := range objects {
		if state, err := s.get("a", numbered(i), object.Quorums{R: 1}); !state.Live() {
			t.Errorf("key %d is missing, %v", i, err)
		}
	}
}

func TestAListingFailsRatherThanTrustAWipedNode(t *testing.T) {
	s := newScene(t, "", "", "")
	s.check(s.put("a", numbered(0), nil, object.Quorums{W: object.All}))
	a := s.machine("a")
	a.crash()
	s.machine("c").crash()
	a.disk, s.bug = new(disk), "never compare trees"
	s.check(a.start())
	s.run(5 * time.Second)
	s.machine("b").crash()
	s.run(time.Second)
	if found, err := s.list("a"); err == nil {
		t.Errorf("it lists %v", found)
	}
}

func TestAnOverwrittenValueStaysGoneAfterADelete(t *testing.T) {
	for _, applier := range []string{"a", "b", "c"} {
		for _, pause := range []time.Duration{0, 5 * time.Second} {
			s, id := newScene(t, "", "", ""), numbered(0)
			s.isolate("c")
			s.check(s.put("a", id, []byte("old"), object.Quorums{}))
			s.check(s.put("c", id, []byte("new"), object.Quorums{W: 1}))
			read, err := s.get("c", id, object.Quorums{R: 1})
			s.check(err)
			s.isolate("")
			s.run(pause)
			s.await(func() {
				_, err = s.on(applier).store.Write(ctx, id, &object.Write{Delete: true, Context: read.Clock}, object.Quorums{})
			})
			s.check(err)
			if state, err := s.get("a", id, object.Quorums{R: object.All}); err != nil || state.Live() {
				t.Errorf("after a delete on %s at %v, the key has %v, %v", applier, pause, state, err)
			}
		}
	}
}

func TestAMapOnAnotherNodeEndsAtTheClientsDeadline(t *testing.T) {
	s := newScene(t, "", "", "", "", "")
	limited, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	task := object.MapTask{Phase: []byte(needsDeadline)}
	for i := range 20 {
		task.Inputs = append(task.Inputs, object.MapInput{ID: numbered(i)})
	}
	var err error
	s.await(func() { _, err = s.on("a").store.Map(limited, task) })
	s.check(err)
}

func TestAReadStaysInItsSite(t *testing.T) {
	s := newScene(t, "east", "east", "west", "west")
	for i := range 20 {
		s.check(s.put("c", numbered(i), nil, object.Quorums{W: object.All}))
	}
	for _, far := range []string{"c", "d"} { // and nobody notices
		s.cut[[2]string{"a", far}] = true
	}
	for i := range 20 {
		began := s.now
		if state, err := s.get("a", numbered(i), object.Quorums{R: 1}); err != nil || !state.Live() || s.now-began >= timeout {
			t.Fatalf("the read takes %v, and gives %v", s.now-began, err)
		}
	}
}

func TestAMoveCopiesOnlyWhatMustMove(t *testing.T) {
	const objects = 200
	s := newScene(t, "", "", "", "")
	var task object.MapTask
	for i := range objects {
		// Some are so large, and the keys so long, that the repair takes several pages.
		id := object.ID{Bucket: still, Key: fmt.Sprintf("%04000d", i)}
		task.Inputs = append(task.Inputs, object.MapInput{ID: id})
		s.check(s.put("a", id, make([]byte, 400_000*max(0, i-objects+20)/20), object.Quorums{W: object.All}))
	}
	s.run(time.Second)
	before, joiner := s.total(movedBy), s.addMachine("")
	s.check(joiner.start())
	s.await(func() { _ = joiner.process.node.Join(ctx, "a") })
	rested := func() error {
		if keys := s.total(keysOf); keys != 3*objects {
			return fmt.Errorf("the nodes hold %d copies", keys)
		}
		return s.settled()
	}
	s.check(s.until(rested))
	share := keysOf(joiner.process.node)
	if moved := s.total(movedBy) - before; share == 0 || moved != share {
		t.Errorf("%d copies moved, for a share of %d", moved, share)
	}
	var outputs []object.MapOutput
	s.await(func() { outputs, _ = s.on("a").store.Map(ctx, task) })
	for i, input := range task.Inputs {
		if !outputs[i].Found || string(outputs[i].Results[0]) != input.ID.Key {
			t.Fatalf("input %d is not mapped where it lies", i)
		}
	}
	before = s.total(movedBy) - movedBy(joiner.process.node)
	s.await(func() { _ = joiner.process.node.Leave() })
	s.check(s.until(rested))
	if moved := s.total(movedBy) - before + int(joiner.process.node.Counts().HandedOff); joiner.process.node.IsMember() || moved != share {
		t.Errorf("%d copies moved back, of %d", moved, share)
	}
}

func TestCopiesFollowAChangeOfNVal(t *testing.T) {
	s := newScene(t, "", "", "", "")
	for i := range 20 {
		s.check(s.put("a", numbered(i), nil, object.Quorums{}))
	}
	for _, n := range []int{1, 4, 2} {
		s.await(func() {
			_, _ = s.on("b").store.Define(ctx, object.Change{Bucket: still, Set: map[string]any{"n_val": float64(n)}})
		})
		missing := 0
		for i := range 20 {
			s.spawn(func() {
				if state, _ := s.on("c").store.Get(ctx, numbered(i), object.Quorums{}); !state.Live() {
					missing++
				}
			})
		}
		if s.run(time.Second); missing > 0 {
			t.Errorf("just after an n_val of %d, %d keys are not found", n, missing)
		}
		if s.run(20 * time.Second); s.total(keysOf) != 20*n {
			t.Errorf("an n_val of %d leaves %d copies", n, s.total(keysOf))
		}
	}
}

func (s scene) item(name string, op item.Op) item.Result {
	s.t.Helper()
	ops, err := []item.Op{op}, error(nil)
	s.await(func() { _, err = ringstore.Items{Store: s.on(name).store}.Apply(ctx, ops) })
	s.check(err)
	return ops[0].Result
}

func TestWhatMemcachedPromisesAcrossACut(t *testing.T) {
	s := newScene(t, "", "", "")
	n, old, later := []byte("n"), []byte("old"), []byte("later")
	cas := s.item("a", item.Op{Kind: item.Set, Key: n, Value: []byte("10")}).After.CAS
	s.run(time.Second)
	s.isolate("a")
	for i, name := range []string{"a", "b"} {
		swapped := s.item(name, item.Op{Kind: item.Set, Key: n, Value: []byte("20"), Compare: true, CAS: cas})
		if counted := s.item(name, item.Op{Kind: item.Increment, Key: n, Delta: uint64(i + 1)}); swapped.Status != item.OK || counted.Number != uint64(21+i) {
			t.Errorf("on %s, cas gives %v and incr %d", name, swapped.Status, counted.Number)
		}
	}
	s.isolate("")
	if s.run(5 * time.Second); string(s.item("a", item.Op{Key: n}).Before.Value) != "22" {
		t.Error("the later side's value has not won")
	}

	s.item("a", item.Op{Kind: item.Set, Key: old})
	s.isolate("a")
	s.await(func() { _ = ringstore.Items{Store: s.on("b").store}.Flush(ctx, 0) })
	s.run(time.Second)
	s.item("a", item.Op{Kind: item.Set, Key: later, Exptime: 30})
	if s.item("a", item.Op{Key: old}).Status != item.OK || s.item("c", item.Op{Key: old}).Status != item.NotFound {
		t.Error("a flush does not hold on just its own side")
	}
	s.isolate("")
	if s.run(5 * time.Second); s.item("a", item.Op{Key: old}).Status != item.NotFound || s.item("c", item.Op{Key: later}).Status != item.OK {
		t.Error("a flush does not take just what was written before it")
	}
	s.await(func() { _ = ringstore.Items{Store: s.on("b").store}.Flush(ctx, 10) })
	s.item("a", item.Op{Kind: item.Set, Key: old})
	if before := s.item("c", item.Op{Key: old}); before.Status != item.OK {
		t.Error("a flush has come early")
	} else if s.run(11 * time.Second); s.item("c", item.Op{Key: old}).Status != item.NotFound {
		t.Error("a delayed flush has not come")
	}
	if s.run(3 * time.Minute); s.total(keysOf) != 0 {
		t.Errorf("%d copies of flushed items are never reclaimed", s.total(keysOf))
	}
}

func TestASetOutlastsASilentOwner(t *testing.T) {
	s := newScene(t, "", "", "")
	s.cut[[2]string{"a", "b"}], s.cut[[2]string{"a", "c"}] = true, true // and nobody notices
	for i := range 8 {
		if result := s.item("a", item.Op{Kind: item.Set, Key: fmt.Append(nil, i)}); result.Status != item.OK {
			t.Error(result)
		}
	}
}

// FuzzHandle gives a node any request from a member of its own ring.
func FuzzHandle(f *testing.F) {
	for kind := range byte(15) {
		f.Add(kind, []byte{1, 1, 'k', 1, 0, 0, 0, 0, 0, 0, 0, 0, 0})
		f.Add(kind, []byte{3, 1, 0, 1, 0, 0, 7, 0, 1, 'm', 0, 1, 'k', 'k'})
	}
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		s := newScene(t, "")
		var reply []byte
		s.await(func() { reply = s.on("a").node.Handle(append(s.on("a").node.Header(kind), body...)) })
		if len(reply) == 0 || bytes.Contains(reply, []byte("an internal error")) {
			t.Errorf("%q", reply)
		}
	})
}

// plant returns a hook that panics once, the next time that it is called from within a function.
func (s scene) plant(within string) func() {
	s.panics++
	return func() {
		if s.panics > 0 && bytes.Contains(debug.Stack(), []byte(within)) {
			panic("a bug")
		}
	}
}

func TestTheRingOutlivesPanicsInItsBackground(t *testing.T) {
	for within, provoke := range map[string]func(scene){
		"(*reading).repair": func(s scene) { _, _ = s.get("b", numbered(0), object.Quorums{R: object.All}) },
		"(*Node).build":     func(s scene) { s.on("a").node.Recount() },
	} {
		s := newScene(t, "", "", "")
		for i := range 20 {
			s.check(s.put("b", numbered(i+1), nil, object.Quorums{W: object.All}))
		}
		s.isolate("a")
		s.check(s.put("b", numbered(0), nil, object.Quorums{}))
		s.isolate("")
		s.sending = s.plant(within)
		s.machine("a").disk.scanned = s.sending
		provoke(s)
		if s.run(20 * time.Second); s.panics != 0 || s.total(keysOf) != 3*21 {
			t.Errorf("%s: %d panics are still to come, and there are %d copies", within, s.panics, s.total(keysOf))
		}
	}
}

func TestAWriteThatPanicsHoldsUpNoJoin(t *testing.T) {
	s := newScene(t, "", "", "")
	s.sending = s.plant("(*Node).coordinate")
	s.await(func() {
		defer func() { _, _ = fmt.Fprintln(s.world, "panic:", recover()) }()
		_, _ = s.on("a").store.Write(ctx, numbered(0), new(object.Write), object.Quorums{})
		t.Error("there was no panic")
	})
	s.check(s.addMachine("").start())
	s.await(func() { _ = s.on("d").node.Join(ctx, "b") })
	s.check(s.until(s.settled))
}
