package ring_test

import (
	"bytes"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"time"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/ring/ringstore"
)

// The simulated network's times. A message may arrive after its sender has given up, but well within the grace.
const (
	timeout      = time.Second
	longestDelay = 1500 * time.Millisecond
	grace        = 5 * time.Second
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world runs machines on one thread, in an order that depends only on its seed.
type world struct {
	*rand.Rand
	now      time.Duration
	events   events
	sequence int
	running  *task
	idle     []*task
	machines []*machine
	// cut has the pairs of names between which messages are lost, in that direction.
	cut map[[2]string]bool
	// calm means that no message is late.
	calm, ended bool
	bug         string
	verbose     bool
	// panics is how many more the nodes may contain.
	panics int
	// sending, if set, is called ahead of each message.
	sending func()
}

// Write takes the nodes' logs, and fails on a panic that the test has not planted.
func (w *world) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("panic")) {
		if w.panics--; w.panics < 0 {
			panic(string(line))
		}
	}
	if w.verbose {
		return os.Stdout.Write(line)
	}
	return len(line), nil
}

type event struct {
	at       time.Duration
	sequence int
	do       func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].sequence < e[j].sequence
}
func (*events) Push(any) {}
func (*events) Pop() any { return nil }

func newWorld(seed uint64) *world {
	return &world{Rand: rand.New(rand.NewPCG(seed, 0)), cut: map[[2]string]bool{}, calm: true}
}

func (w *world) logf(format string, args ...any) {
	if w.verbose {
		fmt.Printf("%9.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

func (w *world) after(d time.Duration, do func()) {
	w.sequence++
	w.events = append(w.events, event{w.now + d, w.sequence, do})
	heap.Fix(&w.events, len(w.events)-1)
}

// run lets time pass.
func (w *world) run(d time.Duration) {
	end := w.now + d
	for len(w.events) > 0 && w.events[0].at <= end {
		e, last := w.events[0], len(w.events)-1
		if w.events[0], w.events = w.events[last], w.events[:last]; last > 0 {
			heap.Fix(&w.events, 0)
		}
		w.now = e.at
		e.do()
	}
	w.now = end
}

// task is a coroutine, which runs one job after another.
type task struct {
	job    func()
	resume func()
	pause  func(struct{}) bool
	stop   func()
}

func (w *world) spawn(job func()) {
	var t *task
	if last := len(w.idle) - 1; last >= 0 {
		t, w.idle = w.idle[last], w.idle[:last]
	} else {
		t = new(task)
		next, stop := iter.Pull(func(pause func(struct{}) bool) {
			defer func() {
				if cause := recover(); cause != nil { // which would otherwise lose the coroutine's stack
					panic(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
				}
			}()
			for t.pause = pause; ; {
				t.job()
				if w.idle = append(w.idle, t); !pause(struct{}{}) {
					return
				}
			}
		})
		t.stop, t.resume = stop, func() {
			w.running = t
			next()
		}
	}
	t.job = job
	w.after(0, t.resume)
}

func (w *world) sleep(d time.Duration) {
	t := w.running
	w.after(d, t.resume)
	t.pause(struct{}{})
}

// await runs a job to its end.
func (w *world) await(job func()) {
	done := false
	w.spawn(func() {
		job()
		done = true
	})
	for !done {
		w.run(time.Millisecond)
	}
}

// end stops every machine, and lets their tasks finish.
func (w *world) end() {
	w.ended = true
	for _, m := range w.machines {
		m.crash()
	}
	for len(w.events) > 0 {
		w.run(time.Hour)
	}
	for _, t := range w.idle {
		t.stop()
	}
}

type inbox struct {
	*world
	replies []ring.Reply
	waiter  *task
}

func (i *inbox) Put(reply ring.Reply) {
	if i.replies = append(i.replies, reply); i.waiter != nil {
		i.after(0, i.waiter.resume)
		i.waiter = nil
	}
}

func (i *inbox) Take() (reply ring.Reply) {
	if len(i.replies) == 0 {
		i.waiter = i.running
		i.waiter.pause(struct{}{})
	}
	reply, i.replies = i.replies[0], i.replies[1:]
	return reply
}

// machine outlasts the processes that run on it.
type machine struct {
	*world
	name, site string
	disk       *disk
	// process is nil while it is down.
	process *process
}

// process is one run of a node, and its clock and transport. Once it is dead, its tasks run out with no effect.
type process struct {
	*machine
	store   *ringstore.Store
	node    *ring.Node
	objects *object.Engine
	skew    time.Duration
	dead    bool
	// down is its failure detector's opinion, which lags.
	down map[string]bool
}

var errDead = errors.New("the process has been killed")

func (w *world) addMachine(site string) *machine {
	m := &machine{world: w, name: string(rune('a' + len(w.machines))), site: site, disk: new(disk)}
	w.machines = append(w.machines, m)
	return m
}

func (w *world) machine(name string) *machine { return w.machines[name[0]-'a'] }

func (m *machine) start() error {
	if m.ended {
		return errDead
	}
	d := m.disk
	p := &process{machine: m, down: map[string]bool{}}
	if !m.calm {
		p.skew = m.upTo(time.Second) - time.Second/2
	}
	log := slog.New(slog.NewTextHandler(m.world, nil)).With("node", m.name)
	var err error
	if p.objects, err = object.Open(ctx, d, object.Options{Now: p.Now, Rand: m.Uint64, Replica: true, Mapper: mapKeys(m.name)}); err != nil {
		return err
	}
	p.store, err = ringstore.Open(ctx, ringstore.Config{
		Store: d, Objects: p.objects, Sync: func(context.Context) error { return p.sync(d) },
		Ring: ring.Config{
			Name: m.name, Site: m.site, Clock: p, Transport: p, Rand: m.Uint64, Logger: log,
			PartitionBits: 3, LeafBits: 2, Tick: 700 * time.Millisecond, RepairPeriod: 3 * time.Second, Grace: grace,
		},
	})
	if err != nil {
		p.objects.Close()
		return err
	}
	p.node, m.process = p.store.Node(), p
	p.node.Plant(m.bug)
	p.store.Start()
	m.notice()
	return nil
}

const needsDeadline = "a phase that fails without a deadline"

// mapKeys maps each object that a node has to its key and that node's name.
func mapKeys(node string) object.Mapper {
	return func(ctx context.Context, task object.MapTask, read func(object.ID) (object.Object, error)) (all []object.MapOutput, _ error) {
		if _, limited := ctx.Deadline(); !limited && string(task.Phase) == needsDeadline {
			return nil, errors.New("nothing would stop this phase")
		}
		for _, input := range task.Inputs {
			found, err := read(input.ID)
			if err != nil {
				return nil, err
			}
			all = append(all, object.MapOutput{Found: len(found.Siblings) > 0, Results: [][]byte{[]byte(input.ID.Key), []byte(node)}})
		}
		return all, nil
	}
}

func (m *machine) crash() {
	if p := m.process; p != nil {
		p.dead, m.process, m.disk = true, nil, m.disk.after(m.IntN(3)*m.IntN(3))
		p.objects.Close()
		m.notice()
	}
}

// notice has each failure detector catch up with a change, in its own time.
func (w *world) notice() {
	for _, m := range w.machines {
		if p := m.process; p != nil {
			lag := time.Duration(0)
			if !w.calm {
				lag = w.upTo(timeout)
			}
			w.after(lag, func() {
				for _, other := range w.machines {
					p.down[other.name] = other.process == nil || w.cut[[2]string{m.name, other.name}] || w.cut[[2]string{other.name, m.name}]
				}
			})
		}
	}
}

func (p *process) sync(d *disk) error {
	if upTo := d.time; len(d.undo) > 0 {
		p.sleep(p.delay())
		d.syncTo(upTo)
	}
	if p.dead {
		return errDead
	}
	return nil
}

func (w *world) delay() time.Duration {
	if !w.calm && w.IntN(20) == 0 {
		return w.upTo(longestDelay)
	}
	return w.upTo(20 * time.Millisecond)
}

func (p *process) Now() time.Time          { return epoch.Add(p.now + p.skew) }
func (p *process) Go(job func())           { p.spawn(job) }
func (p *process) NewInbox(int) ring.Inbox { return &inbox{world: p.world} }
func (p *process) Up(name string) bool     { return !p.down[name] }
func (p *process) Track([]string)          {}

func (p *process) Sleep(d time.Duration) bool {
	if !p.dead {
		p.sleep(d)
	}
	return !p.dead
}

func (p *process) Send(to string, request []byte, _ bool, replies ring.Inbox) {
	if p.sending != nil {
		p.sending()
	}
	if p.dead || p.down[to] && p.IntN(2) == 0 {
		replies.Put(ring.Reply{From: to, Err: ring.ErrUnreachable})
		return
	}
	answered := false
	answer := func(reply ring.Reply) {
		if !answered {
			answered = true
			replies.Put(reply)
		}
	}
	p.after(timeout, func() { answer(ring.Reply{From: to, Err: ring.ErrNoReply}) })
	if request = bytes.Clone(request); p.cut[[2]string{p.name, to}] {
		return
	}
	p.after(p.delay(), func() {
		if other := p.world.machine(to).process; other != nil {
			p.spawn(func() {
				if body := other.node.Handle(request); !other.dead && !p.cut[[2]string{to, p.name}] {
					p.after(p.delay(), func() { answer(ring.Reply{From: to, Body: body}) })
				}
			})
		}
	})
}

// newRing returns a world with a settled ring of one machine in each of the sites.
func newRing(w *world, sites ...string) error {
	for i, site := range sites {
		m := w.addMachine(site)
		err := m.start()
		if err == nil && i > 0 {
			w.await(func() { err = m.process.node.Join(ctx, "a") })
		}
		if err != nil {
			return err
		}
	}
	return w.until(w.settled)
}

// until runs the world until a check passes, or returns its complaint after long enough.
func (w *world) until(check func() error) (err error) {
	for range 120 {
		if err = check(); err == nil {
			break
		}
		w.run(time.Second)
	}
	return err
}

// members returns the running processes that are part of the ring.
func (w *world) members() (all []*process) {
	for _, m := range w.machines {
		if m.process != nil && m.process.node.IsMember() {
			all = append(all, m.process)
		}
	}
	return all
}

func (w *world) settled() error {
	members := w.members()
	for _, p := range members {
		if s := p.node.Status(false); !s.Settled || len(s.Members) != len(members) {
			return fmt.Errorf("the ring has not settled: %s sees %v", p.name, s.Members)
		}
	}
	return nil
}
