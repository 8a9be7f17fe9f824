package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/headroom"
)

const (
	// A client is slow if it moves less than slowBytes in a slowPeriod.
	slowPeriod = 2 * time.Second
	slowBytes  = 256 << 10
	// minHeldBytes is the least that is worth counting.
	minHeldBytes = 32 << 10
	// memoryPeriods is how many periods a large request may wait for memory while it arrives.
	memoryPeriods = 5
)

// slowClients bounds the memory that requests which are half sent, and replies which are left unread, take
// in all. It knows no protocol: a connection that is being read holds what it has sent since its last reply
// or [idle.Whole], and any holds the reply that is being written. That overstates a client which wants no
// replies, so none is dropped until the heap bears it out.
type slowClients struct {
	log        *slog.Logger
	period     time.Duration
	limitBytes int64
	holders    sync.Map // of *metered
}

// metered is a connection that counts what it holds.
type metered struct {
	net.Conn
	all                     *slowClients
	received, unsent, moved atomic.Int64
	listed                  atomic.Bool
	// awaited says that the server waits for the client, and not the client for the server.
	awaited atomic.Bool
	stopped <-chan struct{}
}

func (c *metered) held() int64 {
	if c.awaited.Load() {
		return c.received.Load() + c.unsent.Load()
	}
	return c.unsent.Load()
}

func (c *metered) noteWhole() { c.received.Store(0) }

// awaitMemory holds up a large request while memory is short. It gives up, since those that wait may be what holds it.
func (c *metered) awaitMemory() error {
	const looksEachPeriod = 40
	for looks := 0; headroom.Short(int(c.received.Load())); looks++ {
		if looks == memoryPeriods*looksEachPeriod {
			c.all.log.Warn("closed a connection", "client", c.RemoteAddr(), "error", headroom.ErrShort)
			return errors.Join(headroom.ErrShort, c.Close())
		}
		select {
		case <-time.After(c.all.period / looksEachPeriod):
		case <-c.stopped:
			return net.ErrClosed
		}
	}
	return nil
}

func (c *metered) Read(b []byte) (int, error) {
	if c.received.Load() >= minHeldBytes {
		if err := c.awaitMemory(); err != nil {
			return 0, err
		}
		c.awaited.Store(true)
		defer c.awaited.Store(false)
	}
	n, err := c.Conn.Read(b[:min(len(b), slowBytes)]) // or one read could take a large request past the check
	if c.received.Add(int64(n)) >= minHeldBytes {
		c.list(n)
	}
	return n, err
}

func (c *metered) Write(b []byte) (written int, err error) {
	if c.received.Store(0); len(b) < minHeldBytes {
		return c.Conn.Write(b)
	}
	c.unsent.Store(int64(len(b)))
	defer c.unsent.Store(0)
	for n := slowBytes; written < len(b) && err == nil; written += n {
		c.list(n)
		n, err = c.Conn.Write(b[written:min(written+slowBytes, len(b))])
	}
	return written, err
}

// CloseRead ends reads, and lets replies go out.
func (c *metered) CloseRead() error { return closeRead(c.Conn) }

func (c *metered) list(moved int) {
	if c.moved.Add(int64(moved)); !c.listed.Load() && !c.listed.Swap(true) {
		c.moved.Add(slowBytes) // it has not had a whole period yet
		c.all.holders.Store(c, nil)
	}
}

func (s *slowClients) watch(ctx context.Context) {
	ticker := time.NewTicker(s.period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.shed()
		case <-ctx.Done():
			return
		}
	}
}

// shed closes the slow connections that hold most, until the rest are within the limit.
func (s *slowClients) shed() {
	type holder struct {
		*metered
		bytes int64
	}
	var slow []holder
	var total int64
	for key := range s.holders.Range {
		c := key.(*metered)
		if bytes := c.held(); c.moved.Swap(0) < slowBytes && bytes >= minHeldBytes {
			slow, total = append(slow, holder{c, bytes}), total+bytes
		}
	}
	if total <= s.limitBytes || heapBytes() <= s.limitBytes {
		return
	}
	slices.SortFunc(slow, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	dropped := 0
	for ; total > s.limitBytes; dropped++ {
		total -= slow[dropped].bytes
		_ = slow[dropped].Close()
	}
	s.log.Warn("closed slow connections, whose unfinished requests and unread replies took too much memory",
		"connections", dropped, "first", slow[0].RemoteAddr(), "limit", s.limitBytes)
}

func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
