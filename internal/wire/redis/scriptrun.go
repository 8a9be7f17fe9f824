package redis

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/lua"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// programKind is the command that kills a program.
type programKind string

const scriptKind, functionKind programKind = "SCRIPT", "FUNCTION"

func (k programKind) busy() replyError {
	return replyError("BUSY Redis is busy running a script. You can only call " + k + " KILL or SHUTDOWN NOSAVE.")
}

// watchPeriod is how soon a running script notices that its connection or the server is closing.
const watchPeriod = 100 * time.Millisecond

// runner runs one program at a time, which the lock of a transaction that is alone ensures.
type runner struct {
	once    sync.Once
	sandbox *lua.Sandbox
	host    scriptHost

	mu       sync.Mutex
	running  runningProgram
	watchdog *time.Timer
}

// runningProgram is what other connections may know of a program. Its conn is nil if none runs.
type runningProgram struct {
	conn      *conn
	name      string
	kind      programKind
	args      [][]byte
	started   time.Time
	busyAfter time.Duration
}

func (s *Server) sandbox() *lua.Sandbox {
	r := &s.scripts.runner
	r.once.Do(func() { r.sandbox = lua.New(Version, s.config.Logger) })
	return r.sandbox
}

func (c *call) runProgram(p *lua.Program, kind programKind, keys, args [][]byte) error {
	readOnly, declaredReadOnly := c.cmd.flags&writes == 0, p.Flags&lua.NoWrites != 0
	if readOnly && p.Declared && !declaredReadOnly {
		return replyError("ERR Can not execute a script with write flag using *_ro command.")
	}
	s, db := c.server, c.tx.DB
	r, sandbox := &s.scripts.runner, s.sandbox()
	r.host = scriptHost{call: *c.within(nil), readOnly: readOnly || declaredReadOnly}
	r.host.call.inScript = true
	s.watchProgram(runningProgram{c.conn, p.Name, kind, c.args, time.Now(), s.settings.busyAfter()})
	defer s.unwatchProgram()
	err := sandbox.Run(p, &r.host, keys, args, c.out)
	c.tx.DB = db
	if refusal, ok := errors.AsType[lua.Refusal](err); ok {
		err = replyError(refusal)
	}
	if err != nil {
		// None of the writes of a script that was stopped may stand. The transaction's error becomes the reply.
		c.tx.Fail(err)
	}
	return nil
}

func (s *Server) watchProgram(p runningProgram) {
	r := &s.scripts.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running = p; r.watchdog == nil {
		r.watchdog = time.AfterFunc(watchPeriod, s.checkProgram)
	}
	r.rearm()
}

func (r *runner) rearm() {
	wait := watchPeriod
	if r.running.busyAfter > 0 {
		wait = min(wait, r.running.busyAfter)
	}
	r.watchdog.Reset(wait)
}

func (s *Server) unwatchProgram() {
	r := &s.scripts.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running, r.host = runningProgram{}, scriptHost{}
	r.watchdog.Stop()
	r.sandbox.Revive()
	s.busy.Store(nil)
}

func (s *Server) checkProgram() {
	r := &s.scripts.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.running
	if p.conn == nil {
		return
	}
	if p.conn.ctx.Err() != nil {
		r.sandbox.Kill("Script killed because its connection is being closed")
	}
	if p.busyAfter > 0 && time.Since(p.started) >= p.busyAfter && s.busy.Swap(new(p.kind.busy())) == nil {
		s.config.Logger.Warn("a script is still running, and other clients are told BUSY", "script", p.name, "after", p.busyAfter)
	}
	r.rearm()
}

// killScript is SCRIPT KILL and FUNCTION KILL. As in Redis, it spares a program that ends before it is busy.
func killScript(c *call) error {
	const pollPeriod = 5 * time.Millisecond
	kind := programKind(strings.ToUpper(string(c.args[0])))
	for asked := time.Now(); ; time.Sleep(pollPeriod) {
		if decided, err := c.server.killProgram(kind, asked); decided {
			if err == nil {
				c.out.OK()
			}
			return err
		}
	}
}

func (s *Server) killProgram(kind programKind, asked time.Time) (decided bool, err error) {
	r := &s.scripts.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	switch p := r.running; {
	case p.conn == nil || p.started.After(asked):
		return true, replyError("NOTBUSY No scripts in execution right now.")
	case time.Since(p.started) < p.busyAfter:
		return false, nil
	case p.kind != kind:
		return true, p.kind.busy()
	}
	r.sandbox.Kill("Script killed by user with SCRIPT KILL...")
	return true, nil
}

// scriptHost runs a script's commands in its transaction.
type scriptHost struct {
	call     call
	readOnly bool
}

func (h *scriptHost) Known(args [][]byte) (exists, fits bool) {
	cmd, err := h.call.server.lookup(args)
	return cmd != nil, err == nil || cmd != nil && cmd.run == nil && cmd.byName == nil
}

func (h *scriptHost) Call(reply *resp.Writer, args [][]byte) error {
	c := &h.call
	switch cmd, err := c.server.lookup(args); {
	case cmd == nil:
		reply.Error("ERR Unknown Redis command called from script")
	case err != nil && (cmd.run != nil || cmd.byName != nil):
		reply.Error("ERR Wrong number of args calling Redis command from script")
	case err != nil || cmd.flags&noScript != 0:
		reply.Error("ERR This Redis command is not allowed from script")
	case h.readOnly && cmd.flags&(writes|publishes) != 0:
		reply.Error("ERR Write commands are not allowed from read-only scripts.")
	default:
		if c.tx.Events()&structure.EventKeyMiss != 0 && cmd.flags&(reads|writes) == reads {
			c.noteMisses(cmd.keys.appendKeys(nil, args))
		}
		c.server.monitors.show(c.conn, cmd, args)
		c.out = reply
		c.run(cmd, args)
	}
	return c.tx.Err()
}
