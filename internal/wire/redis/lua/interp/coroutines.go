package interp

import (
	"iter"
	"slices"
)

// coroutine runs on a goroutine of its own, from its first resume until it ends or the run does.
type coroutine struct {
	body   *Function
	status string
	thread thread  // its state, while it is suspended
	passed []Value // what resume or yield is handing over
	err    *Error
	next   func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	m      *Machine
}

const (
	suspended, running, normal, dead = "suspended", "running", "normal", "dead"

	coroutineBytes = 8 << 10
	bytesPerDepth  = 128
)

// chargeThread accounts for the stacks of a coroutine that is about to wait. The limits of one
// thread do not bound how many there are.
func (m *Machine) chargeThread() {
	m.Charge(m.depth*bytesPerDepth + cap(m.stack)*ValueBytes + cap(m.frames)*ObjectBytes)
}

func coroutineLibrary() *Table {
	return NewLibrary(map[string]Native{
		"create": func(c Call) int { return c.Return(c.newCoroutine()) },
		"status": func(c Call) int { return c.Return(c.coroutine().status) },
		"wrap":   wrap,
		"yield":  yield,
		"resume": func(c Call) int {
			results, err := c.coroutine().resume(c.Args[1:])
			if err != nil {
				return c.Return(false, err.Value)
			}
			return c.Return(true) + c.Return(results...)
		},
		"running": func(c Call) int {
			if c.running == nil {
				return c.Return(nil)
			}
			return c.Return(c.running)
		},
	})
}

func (c Call) newCoroutine() *coroutine {
	body, ok := c.Arg(1).(*Function)
	c.Check(ok && body.native == nil, 1, "Lua function expected")
	c.Charge(ObjectBytes)
	return &coroutine{m: c.Machine, body: body, status: suspended}
}

func (c Call) coroutine() *coroutine {
	co, ok := c.Arg(1).(*coroutine)
	c.Check(ok, 1, "coroutine expected")
	return co
}

func wrap(c Call) int {
	co := c.newCoroutine()
	return c.Return(NewFunction(func(c Call) int {
		results, err := co.resume(c.Args)
		if err == nil {
			return c.Return(results...)
		}
		if isText(err.Value) {
			c.Fail("%s", Describe(err.Value))
		}
		c.Throw(err.Value)
		return 0
	}))
}

func (co *coroutine) resume(args []Value) ([]Value, *Error) {
	m := co.m
	if co.status != suspended {
		return nil, &Error{Value: "cannot resume " + co.status + " coroutine"}
	}
	if co.next == nil {
		m.Charge(coroutineBytes)
		co.thread.depth = m.depth + callDepth
		co.next, co.stop = iter.Pull(co.run)
	}
	if m.running != nil {
		m.chargeThread()
	}
	co.passed = args
	co.enter(func() { co.next() })
	results := co.passed
	if co.passed = nil; co.status == dead {
		co.thread = thread{}
	}
	if co.err != nil && co.err.Fatal {
		panic(co.err)
	}
	return results, co.err
}

// enter lends the machine to the coroutine for the length of a switch to it.
func (co *coroutine) enter(transfer func()) {
	m := co.m
	resumer, saved := m.running, m.thread
	if resumer != nil {
		resumer.status = normal
	}
	delete(m.suspended, co)
	m.running, m.thread, co.status = co, co.thread, running
	defer func() {
		co.thread, m.thread, m.running = m.thread, saved, resumer
		if resumer != nil {
			resumer.status = running
		}
	}()
	transfer()
}

func (co *coroutine) run(yield func(struct{}) bool) {
	co.yield = yield
	co.err = co.m.protect(func() { co.m.Call(co.body, co.passed...) })
	co.passed, co.status = co.m.stack, dead
}

func yield(c Call) int {
	co := c.running
	if co == nil {
		c.Throw("attempt to yield across metamethod/C-call boundary")
		return 0
	}
	c.chargeThread()
	co.passed, co.status, c.suspended[co] = slices.Clone(c.Args), suspended, struct{}{}
	if !co.yield(struct{}{}) {
		c.Abort("the script has ended")
	}
	return c.Return(co.passed...)
}

// abandon unwinds a suspended coroutine, which ends its goroutine.
func (co *coroutine) abandon() { co.enter(co.stop) }
