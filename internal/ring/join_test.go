package ring_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/steledb/stele/internal/model/object"
)

// serve starts a machine after a time, has it join its seeds, and then writes a key through it.
func (s scene) serve(m *machine, delay time.Duration, key int, seeds ...string) {
	s.after(delay, func() {
		s.check(m.start())
		s.spawn(func() {
			err := m.process.node.Join(ctx, seeds...)
			for err == nil {
				if _, err := m.process.store.Write(ctx, numbered(key), &object.Write{}, object.Quorums{W: 1}); err == nil || s.ended {
					return
				}
				s.sleep(time.Second)
			}
			s.t.Errorf("%s does not join: %v", m.name, err)
		})
	})
}

// holds waits until the machines are one ring, which has three copies of so many keys.
func (s scene) holds(keys int) error {
	return s.until(func() error {
		if copies := s.total(keysOf); copies != 3*keys || len(s.members()) != len(s.machines) {
			return fmt.Errorf("%d members hold %d copies of %d keys", len(s.members()), copies, keys)
		}
		return s.settled()
	})
}

func TestNodesThatStartTogetherFormOneRing(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e", "f"}
	for shape, seedsOf := range map[string]func(i int) []string{
		"one seed":  func(int) []string { return names[:1] },
		"two seeds": func(int) []string { return names[:2] },
		"all seeds": func(int) []string { return names },
		"a chain":   func(i int) []string { return names[max(0, i-1):i] },
		"a circle":  func(i int) []string { return []string{names[(i+1)%len(names)]} },
	} {
		for seed := range *histories / 50 {
			s := scene{newWorld(seed), t}
			spread := []time.Duration{10 * time.Millisecond, 200 * time.Millisecond, 5 * time.Second}[seed%3]
			for i := range names {
				s.serve(s.addMachine(""), s.upTo(spread), i, seedsOf(i)...)
			}
			if err := s.holds(len(names)); err != nil {
				t.Errorf("%s, seed %d: %v", shape, seed, err)
			}
			s.end()
		}
	}
}

func TestANodeThatOthersHaveJoinedKeepsWaitingForItsSeed(t *testing.T) {
	s := scene{newWorld(1), t}
	defer s.end()
	s.serve(s.addMachine(""), 90*time.Second, 0)
	s.serve(s.addMachine(""), 0, 1, "a")
	s.serve(s.addMachine(""), time.Second, 2, "b")
	s.check(s.holds(3))
}

func TestWipedNodesThatHaveJoinedEachOtherReturnToTheirRing(t *testing.T) {
	s := newScene(t, "", "", "")
	s.check(s.put("a", numbered(0), nil, object.Quorums{W: object.All}))
	for _, m := range s.machines {
		m.crash()
	}
	for i, m := range s.machines[:2] {
		m.disk = new(disk)
		s.serve(m, 0, 1+i, "a")
	}
	s.run(5 * time.Minute)
	s.check(s.machine("c").start())
	s.check(s.holds(3))
}

func TestTwoRingsThatHaveFormedNeverMerge(t *testing.T) {
	s := newScene(t, "", "")
	s.check(cmp.Or(s.addMachine("").start(), s.addMachine("").start()))
	s.await(func() { _ = s.on("d").node.Join(ctx, "c") })
	s.run(2 * time.Minute)
	s.serve(s.addMachine(""), 0, 0, "a", "c")
	s.run(20 * time.Second)
	for name, want := range map[string]int{"a": 3, "c": 2} {
		if members := s.on(name).node.Status(false).Members; len(members) != want {
			t.Errorf("%s is in a ring of %v", name, members)
		}
	}
}
