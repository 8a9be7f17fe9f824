package vitesskv

import (
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/kv"
)

const (
	nodeBits     = 12
	nodeMask     = 1<<nodeBits - 1
	fractionBits = 32 - nodeBits
)

// clock is a hybrid clock. Below its seconds a time has about a microsecond's resolution, and then
// the process's number, so that no two processes make the same one. It never falls behind a
// version that it has read: a write is later than what it depends on, whatever the wall clocks say.
type clock struct {
	now  func() time.Time
	node uint64
	last atomic.Uint64 // without the node's bits
}

func timeAt(t time.Time) kv.Time {
	fraction := uint64(t.Nanosecond()) << fractionBits / uint64(time.Second)
	return kv.Time(uint64(max(t.Unix(), 0))<<32 | fraction<<nodeBits)
}

func (c *clock) tick() kv.Time {
	c.observe(timeAt(c.now()))
	return kv.Time(c.last.Add(1)<<nodeBits | c.node)
}

func (c *clock) observe(t kv.Time) {
	for seen := uint64(t) >> nodeBits; ; {
		if last := c.last.Load(); last >= seen || c.last.CompareAndSwap(last, seen) {
			return
		}
	}
}

// Now implements [kv.Store], for this process's commits and those that it has read.
func (s *Store) Now() kv.Time { return s.clock.tick() }
