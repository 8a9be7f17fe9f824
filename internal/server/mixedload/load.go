// Package mixedload writes to every model of a server through its protocols, keeps a record of what was
// acknowledged, and verifies a server against that record. Tests of crashes, backups and long runs share it.
//   - Each lane makes numbered steps, one at a time. Its data after any number of steps is known, and is
//     of a bounded size.
//   - A step is atomic, so all of a lane's views of its data must show the same number of steps.
//   - What a step writes is fixed: the stored-format fixtures hold it. Add a lane to write something else.
package mixedload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// slots is past the size at which a Redis collection becomes large.
const slots = 199

// change is what a step does: it gives a slot a value, or empties it.
type change struct {
	step, slot int
	value      string
}

func (c change) deletes() bool { return c.value == "" }

func changeOf(step int) change {
	if step%5 == 0 {
		return change{step: step, slot: (step - 2) % slots}
	}
	return change{step, step % slots, valueOf(step)}
}

var noise = func() string {
	random, letters := rand.NewPCG(1, 1), make([]byte, 8<<10)
	for i := range letters {
		letters[i] = 'a' + byte(random.Uint64()%26)
	}
	return string(letters)
}()

// valueOf is now and then large enough for a blob file.
func valueOf(step int) string {
	size := 10 + step%50
	if step%8 == 1 {
		size = 600 + step*37%3000
	}
	return fmt.Sprint(step, ":", noise[step%4000:][:size])
}

// contents is the value in each slot.
type contents map[int]string

func contentsAfter(steps int) contents {
	state := contents{}
	for step := max(1, steps-3*slots); step <= steps; step++ {
		if c := changeOf(step); c.deletes() {
			delete(state, c.slot)
		} else {
			state[c.slot] = c.value
		}
	}
	return state
}

// reading is a lane's data, in each way that it can be read, and each count that it keeps of its steps.
type reading struct {
	views  map[string]contents
	counts []int
}

// lane writes through one protocol. Its id keeps its data apart from that of others of its kind.
type lane interface {
	// create makes the tables and indexes.
	create(ctx context.Context) error
	apply(ctx context.Context, c change) error
	read(ctx context.Context) (reading, error)
}

var kinds = map[string]func(s *Session, id string) lane{
	"mongo": newDocuments, "mongo-transaction": newTransactions, "cql": newRows, "redis": newKeys,
	"memcached": newItems, "hbase": newThriftCells, "hbase-rest": newRESTCells, "relay": newRelay, "schema": newChurn,
	"riak": newObjects,
}

// Record is how many steps each lane has had acknowledged.
type Record map[string]int

// Load is the record of a store's lanes, which outlasts its servers.
type Load struct{ acknowledged map[string]*atomic.Int64 }

// New returns the load of an empty store, with every kind of lane.
func New() *Load {
	record := Record{}
	for name := range kinds {
		record[name] = 0
	}
	return Resume(record)
}

// Resume returns the load of a store that has the lanes of a record.
func Resume(record Record) *Load {
	l := &Load{map[string]*atomic.Int64{}}
	for name, steps := range record {
		if kinds[name] != nil { // a build may lack SQL
			l.acknowledged[name] = new(atomic.Int64)
			l.acknowledged[name].Store(int64(steps))
		}
	}
	return l
}

// Record returns what has been acknowledged so far. Any goroutine may ask.
func (l *Load) Record() Record {
	record := Record{}
	for name, steps := range l.acknowledged {
		record[name] = int(steps.Load())
	}
	return record
}

// Connect returns clients of a server whose protocols are at the addresses. The caller must Close them.
func (l *Load) Connect(t testing.TB, addresses map[string]string) *Session {
	t.Helper()
	s := &Session{load: l, t: t, addresses: addresses, lanes: map[string]lane{}}
	s.connect()
	for name := range l.acknowledged {
		s.lanes[name] = kinds[name](s, "own")
	}
	return s
}

// Lanes returns their names in order.
func (s *Session) Lanes() []string { return slices.Sorted(maps.Keys(s.lanes)) }

// Create makes the lanes' tables and indexes in an empty store.
func (s *Session) Create(ctx context.Context) {
	s.t.Helper()
	for _, name := range s.Lanes() {
		if err := s.lanes[name].create(ctx); err != nil {
			s.t.Fatalf("%s: %v", name, err)
		}
	}
}

// Step makes a lane's next step.
func (s *Session) Step(ctx context.Context, name string) error {
	acknowledged := s.load.acknowledged[name]
	step := int(acknowledged.Load()) + 1
	if err := s.lanes[name].apply(ctx, changeOf(step)); err != nil {
		return fmt.Errorf("%s, step %d: %w", name, step, err)
	}
	acknowledged.Add(1)
	return nil
}

// Deletes reports whether a lane's next step only deletes.
func (s *Session) Deletes(name string) bool {
	return changeOf(int(s.load.acknowledged[name].Load()) + 1).deletes()
}

// Run makes so many steps in all lanes at once. All stop early at the first error, or when ctx ends.
func (s *Session) Run(ctx context.Context, steps int) error {
	return s.RunWhile(ctx, func(made int) bool { return made < steps })
}

// RunWhile is Run for as long as more is true, which is asked between a lane's steps.
func (s *Session) RunWhile(ctx context.Context, more func(made int) bool) error {
	var group sync.WaitGroup
	var failed atomic.Bool
	failures := make([]error, len(s.lanes))
	for i, name := range s.Lanes() {
		group.Go(func() {
			for n := 0; more(n) && !failed.Load() && ctx.Err() == nil; n++ {
				if failures[i] = s.Step(ctx, name); failures[i] != nil {
					failed.Store(true)
				}
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

// Verify requires each lane's data to be as after some number of steps: at least the record's, and no more
// than were begun. The load goes on from there.
func (s *Session) Verify(ctx context.Context, least Record) (failures error) {
	for _, name := range s.Lanes() {
		if err := s.VerifyLane(ctx, name, least[name]); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return failures
}

// VerifyLane is Verify for one lane.
func (s *Session) VerifyLane(ctx context.Context, name string, least int) error {
	found, err := s.lanes[name].read(ctx)
	if err != nil || len(found.views) == 0 {
		return err
	}
	steps, err := found.steps()
	if begun := int(s.load.acknowledged[name].Load()) + 1; err == nil && (steps < least || steps > begun) {
		err = fmt.Errorf("it has %d steps, after %d were acknowledged and %d begun", steps, least, begun)
	}
	if err == nil {
		s.load.acknowledged[name].Store(int64(steps))
	}
	return err
}

// steps returns the number of steps that every view and count shows.
func (r reading) steps() (steps int, err error) {
	names := slices.Sorted(maps.Keys(r.views))
	for _, value := range r.views[names[0]] {
		var step int
		_, _ = fmt.Sscanf(value, "%d:", &step) // a value that is wrong differs below
		steps = max(steps, step)
	}
	if next := changeOf(steps + 1); next.deletes() && r.views[names[0]][next.slot] == "" {
		steps++
	}
	want := contentsAfter(steps)
	for _, name := range names {
		for slot := range slots {
			if got := r.views[name][slot]; got != want[slot] || len(r.views[name]) != len(want) && slot == slots-1 {
				return 0, fmt.Errorf("after %d steps, %s has %d slots, and %.20q in slot %d: want %d and %.20q",
					steps, name, len(r.views[name]), got, slot, len(want), want[slot])
			}
		}
	}
	if slices.ContainsFunc(r.counts, func(count int) bool { return count != steps }) {
		return 0, fmt.Errorf("it has the data of %d steps, and the counts %v", steps, r.counts)
	}
	return steps, nil
}
