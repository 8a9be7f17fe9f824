// Package lua runs Redis's scripts and functions.
//
//   - A script reaches nothing but its [Host]: there are no files, sockets or processes.
//   - Globals and libraries are read-only, and settings last for one run. Only the variables that a
//     function library declares for itself outlive a run.
//   - A [Sandbox] and the programs that it runs serve one goroutine at a time, except for [Sandbox.Kill].
//   - The text of a [Refusal] is the reply that Redis gives.
package lua

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/steledb/stele/internal/wire/redis/lua/interp"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// MaxMemoryBytes is how much a script may add to the heap.
const MaxMemoryBytes = 1 << 30

// Host runs a script's commands.
type Host interface {
	// Call runs a command and writes its reply, which may be an error. It may keep args. An error
	// that it returns ends the script, and is returned by [Sandbox.Run].
	Call(reply *resp.Writer, args [][]byte) error
	// Known reports whether there is such a command, and whether it takes so many arguments.
	Known(args [][]byte) (exists, fits bool)
}

// Refusal is an error reply, starting with its code.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal("ERR " + fmt.Sprintf(format, args...)) }

// Sandbox runs programs.
type Sandbox struct {
	machine *interp.Machine
	log     *slog.Logger
	version string
	// Scripts see KEYS and ARGV. Functions have them as parameters.
	scriptGlobals, functionGlobals *interp.Table
	entry                          *interp.Function
	json                           jsonSettings
	run                            run
	scratch                        resp.Writer
}

// run is the state of one call of a program.
type run struct {
	program    *Program
	host       Host
	keys, args *interp.Table
	reply      *resp.Writer
	three      bool // set by redis.setresp
	failure    error
}

// New returns a sandbox that gives version, such as 8.0.0, as Redis's.
func New(version string, log *slog.Logger) *Sandbox {
	s := &Sandbox{machine: interp.New(MaxMemoryBytes), log: log, version: version}
	s.entry = interp.NewFunction(s.enter)
	s.functionGlobals = seal(s.globals(s.api()))

	api := s.api()
	api.Set("replicate_commands", interp.NewFunction(func(c interp.Call) int { return c.Return(true) }))
	// These two do nothing in Redis either, unless its debugger is on.
	api.Set("breakpoint", interp.NewFunction(func(c interp.Call) int { return c.Return(false) }))
	api.Set("debug", interp.NewFunction(func(interp.Call) int { return 0 }))
	s.scriptGlobals = seal(s.globals(api))
	return s
}

func (s *Sandbox) globals(api *interp.Table) *interp.Table {
	globals, started := s.machine.StandardGlobals(), time.Now()
	globals.Set("redis", api)
	globals.Set("cjson", jsonLibrary(&s.json))
	globals.Set("cmsgpack", msgpackLibrary())
	globals.Set("struct", structLibrary())
	globals.Set("bit", bitLibrary())
	globals.Set("os", interp.NewLibrary(map[string]interp.Native{
		"clock": func(c interp.Call) int { return c.Return(time.Since(started).Seconds()) },
	}))
	return globals
}

// seal makes a table read-only, and makes reading what it lacks an error.
func seal(t *interp.Table) *interp.Table {
	t.Meta = interp.NewRecord("__index", interp.NewFunction(func(c interp.Call) int {
		name, ok := interp.ToString(c.Arg(2))
		if !ok {
			c.Fail("Second argument to luaProtectedTableError must be a string or number")
		}
		c.Fail("Script attempted to access nonexistent global variable '%s'", name)
		return 0
	}))
	t.Freeze()
	return t
}

// ErrStopped is joined to the [Refusal] of a program that was killed or ran out of memory. Its
// writes should be dropped. Those of a program that fails in any other way stand, as in Redis.
var ErrStopped = errors.New("the script was stopped")

// Run runs a program and writes its reply, which is an error reply if the program fails. If Run
// returns an error, which is the host's or [ErrStopped], it has written nothing.
func (s *Sandbox) Run(p *Program, host Host, keys, args [][]byte, reply *resp.Writer) error {
	s.run = run{program: p, host: host, keys: stringArray(keys), args: stringArray(args), reply: reply}
	s.json, s.machine.Globals = defaultJSONSettings, s.functionGlobals
	if p.isScript {
		s.machine.Globals = s.scriptGlobals
		s.scriptGlobals.Set("KEYS", s.run.keys)
		s.scriptGlobals.Set("ARGV", s.run.args)
	}
	defer s.finish()
	mark := reply.Mark()
	_, err := s.machine.Run(s.entry)
	if err == nil {
		return nil
	}
	if reply.Bytes = reply.Bytes[:mark]; s.run.failure != nil {
		return s.run.failure
	}
	text := errorText(err.Value)
	if err.Line > 0 {
		text = fmt.Sprintf("%s script: %s, on @%s:%d.", text, p.Name, err.Source, err.Line)
	}
	if err.Fatal {
		return errors.Join(Refusal(text), ErrStopped)
	}
	reply.Error(text)
	return nil
}

// enter runs inside the machine, since writing a reply can fail and be killed as a script can.
func (s *Sandbox) enter(c interp.Call) int {
	var result interp.Value
	if p := s.run.program; p.isScript {
		result = c.Call1(p.function)
	} else {
		result = c.Call1(p.function, s.run.keys, s.run.args)
	}
	s.writeReply(result, 0)
	return 0
}

func (s *Sandbox) finish() {
	const maxKeptBytes = 64 << 10
	if s.run.program.isScript {
		s.scriptGlobals.Set("KEYS", nil)
		s.scriptGlobals.Set("ARGV", nil)
	}
	if s.run = (run{}); cap(s.scratch.Bytes) > maxKeptBytes {
		s.scratch.Bytes = nil
	}
}

// Kill stops the running program with a message, and every later one until [Sandbox.Revive].
func (s *Sandbox) Kill(message string) { s.machine.Interrupt(message) }

// Revive undoes [Sandbox.Kill].
func (s *Sandbox) Revive() { s.machine.Resume() }

func errorText(raised interp.Value) string {
	t, ok := raised.(*interp.Table)
	if !ok {
		return "ERR " + beforeNUL(interp.Describe(raised))
	}
	if text, ok := interp.ToString(t.Field("err")); ok {
		return beforeNUL(text)
	}
	return "ERR unknown error"
}

// beforeNUL cuts a text where Redis treats it as a C string.
func beforeNUL(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

func stringArray(items [][]byte) *interp.Table {
	values := make([]interp.Value, len(items))
	for i, item := range items {
		values[i] = string(item)
	}
	return interp.NewArray(values)
}
