package mesh

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/upkeep"
)

// maxIdle is how many goroutines wait for a next task. They keep the stacks that the store has made them grow.
const maxIdle = 128

// clock is the real [ring.Clock].
type clock struct {
	ctx     context.Context
	now     func() time.Time
	running sync.WaitGroup
	tasks   chan func()
	idle    atomic.Int32
}

func (c *clock) Now() time.Time { return c.now() }

func (c *clock) Go(task func()) {
	select {
	case c.tasks <- task:
	default:
		c.running.Go(func() { c.work(task) })
	}
}

func (c *clock) work(task func()) {
	for task != nil {
		task()
		if task = nil; c.idle.Add(1) <= maxIdle {
			select {
			case task = <-c.tasks:
			case <-c.ctx.Done():
			}
		}
		c.idle.Add(-1)
	}
}

func (c *clock) Sleep(d time.Duration) bool {
	return upkeep.Sleep(c.ctx, d) == nil && c.ctx.Err() == nil
}

func (c *clock) NewInbox(size int) ring.Inbox { return make(inbox, size) }

type inbox chan ring.Reply

func (i inbox) Put(reply ring.Reply) { i <- reply }
func (i inbox) Take() ring.Reply     { return <-i }
