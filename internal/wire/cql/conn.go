package cql

import (
	"context"
	"math"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/idle"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/table/cqlerr"
)

const (
	// maxWorkers bounds the requests that one connection runs at once, and maxRunningBytes their size.
	maxWorkers      = 128
	maxRunningBytes = 2 * maxBodyBytes
	// patience is how often a busy connection is looked at. If it has taken up no request since the
	// time before, its workers are doubled.
	patience = 5 * time.Millisecond
	// backlogTime is how long a worker goes through what one read brought before it calls another.
	// A request that takes as long for a small reply is taken to be waiting, and not using a core.
	backlogTime = 500 * time.Microsecond
	// abandonTime is how long statements run on after their client has left.
	abandonTime = 10 * time.Second
)

// conn is one client's connection. Its workers take turns to get a request from the input. One
// that finds another waiting for the client ends, so there is only one unless there is work for more.
type conn struct {
	server   *Server
	ctx      context.Context
	cancel   context.CancelFunc
	out      output
	measured *meter.Tally
	whole    func()
	// keyspace is the one that USE chose.
	keyspace  atomic.Pointer[string]
	caller    atomic.Pointer[auth.Caller]
	loggingIn sync.Mutex
	// started and compressor are set by STARTUP, while there is just one worker.
	started    bool
	compressor *compressor
	helpers    sync.WaitGroup

	mu sync.Mutex
	// in belongs to the worker that is reading, if one is.
	in             input
	reading, ended bool
	// backlogSince is when the last read ended, or a worker was last added for what it brought.
	backlogSince          meter.Time
	workers, runningBytes int
	// taken counts requests, and takenBefore is what it was when watch last ran.
	taken, takenBefore uint64
	watching           bool
	watcher, abandoner *time.Timer
}

func serve(ctx context.Context, s *Server, socket net.Conn) {
	c := &conn{server: s, in: input{socket: socket}, workers: 1, whole: idle.Whole(ctx)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	defer c.cancel()
	c.keyspace.Store(new(""))
	c.caller.Store(new(s.Users.Anonymous()))
	c.out.socket, c.out.sync, c.out.released.L = socket, c.sync, &c.out.mu
	c.measured, c.out.answered = s.Meter.Tally(), c.record
	c.watcher = time.AfterFunc(math.MaxInt64, c.watch) // until begin sets it
	c.work()
	c.helpers.Wait()
	c.watcher.Stop()
	c.abandoner.Stop()
	s.unregister(&c.out)
	c.out.close()
}

func (c *conn) sync() error {
	err := c.server.engine.Sync(context.WithoutCancel(c.ctx)) // a write that ran is acknowledged, even at a stop
	if err != nil {
		c.server.Logger.Error("cannot sync the store", "error", err)
	}
	return err
}

// work serves requests until it is not needed.
func (c *conn) work() {
	r := &request{conn: c}
	for c.next(r) {
		r.serve()
	}
	c.out.flush()
}

// next gets the worker's next request, or reports that it should end.
func (c *conn) next(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runningBytes -= r.size
	for fresh := false; !c.reading && !c.ended && c.runningBytes < maxRunningBytes; fresh = true {
		if c.in.anonymous = !c.caller.Load().Admitted(); c.in.take(r) {
			c.whole()
			before := r.account.began
			c.begin(r)
			backlog := len(c.in.frames.rest()) > 0
			if backlog && c.needsHelp(r, before, fresh) {
				c.addWorkers(1)
			}
			r.hadBacklog = backlog
			return true
		}
		if err := c.read(r); err != nil {
			c.end()
			if cqlerr.CodeOf(err) == cqlerr.CodeProtocol {
				r.header, r.err, r.size, r.account = header{version: v5}, err, 0, account{began: meter.Now()}
				return true
			}
		}
	}
	c.workers--
	return false
}

// read gives up the lock while it writes the replies so far and waits for more requests.
func (c *conn) read(r *request) error {
	c.reading = true
	c.mu.Unlock()
	c.out.flush()
	err := c.awaitInput(r)
	c.mu.Lock()
	c.reading = false
	return err
}

func (c *conn) begin(r *request) {
	r.size, r.account = len(r.body), account{began: meter.Now(), op: r.op}
	if r.flags&flagCompressed != 0 {
		r.size = min(r.size*maxRatio, maxBodyBytes)
	}
	c.runningBytes += r.size
	c.taken++
	switch {
	case r.fatal:
		c.end()
	case c.started && !c.watching:
		c.watching = true
		c.watcher.Reset(patience)
	}
}

// needsHelp is asked when more input waits behind r. It lets one connection use several cores, and
// overlap requests that wait for a disk or a network. The worker took up its last request before.
func (c *conn) needsHelp(r *request, before meter.Time, fresh bool) bool {
	now := r.account.began
	if fresh {
		c.backlogSince = now
		return false
	}
	if r.hadBacklog && time.Duration(now-before) >= backlogTime && !r.wasLarge {
		return true
	}
	if time.Duration(now-c.backlogSince) < backlogTime {
		return false
	}
	c.backlogSince = now
	return c.workers < runtime.GOMAXPROCS(0)
}

// addWorkers adds none for a client that is not taking its replies, which would only pile up, or that
// has yet to log in.
func (c *conn) addWorkers(n int) {
	if !c.started || c.ended || c.out.clogged() || !c.caller.Load().Admitted() {
		return
	}
	for range min(n, maxWorkers-c.workers) {
		c.workers++
		c.helpers.Go(c.work)
	}
}

func (c *conn) end() {
	c.ended, c.abandoner = true, time.AfterFunc(abandonTime, c.cancel)
}

// watch runs on a timer for as long as the connection is busy, which costs a request nothing.
func (c *conn) watch() {
	c.mu.Lock()
	still := c.taken == c.takenBefore
	c.takenBefore = c.taken
	c.watching = !c.ended && (!still || !c.reading)
	busy, again := c.watching && !c.reading, c.watching
	if busy && still {
		c.addWorkers(c.workers)
	}
	c.mu.Unlock()
	if busy {
		c.out.flush() // finished replies need not wait for the rest
	}
	if again {
		c.watcher.Reset(patience)
	}
}
