// Package arrival lets one request wait for those that reached other connections before it.
//
// A server with one loop takes requests in the order of their arrival, and clients rely on that: Celery sends
// SUBSCRIBE, does not wait for the reply, and expects every later message. With a goroutine for each connection,
// the system may leave one of them waiting while the others run ahead.
//   - A member of a [Set] is behind while its socket has input, or from a read until one that finds nothing.
//   - Nothing waits for a member whose client is not taking its output.
//   - Only Linux can tell which sockets have input. Elsewhere nothing waits.
//   - A nil *Conn is never a member.
package arrival

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// patience is how long a member may stay behind. It then leaves for good, and so holds others up only once.
	patience = 500 * time.Millisecond
	pause    = 50 * time.Microsecond
	// turnReads is how many reads show that a member has taken its input and dealt with it, though more has come.
	turnReads = 2
)

// Conn is a socket, whose reader calls [Conn.Reading] and [Conn.Drained], and whose writer calls [Conn.Wrote].
type Conn struct {
	Socket syscall.RawConn

	set     atomic.Pointer[Set]
	stalled atomic.Bool
	clogged atomic.Bool
	// These are under the set's lock.
	id    int32
	reads int
}

type connKey struct{}

// With returns the context for a connection.
func With(ctx context.Context, c *Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }

// From returns the connection that [With] was given, or nil.
func From(ctx context.Context) *Conn {
	c, _ := ctx.Value(connKey{}).(*Conn)
	return c
}

// Reading precedes each attempt to read the socket.
func (c *Conn) Reading() { c.note(true) }

// Drained follows an attempt that found nothing.
func (c *Conn) Drained() { c.note(false) }

// Wrote follows each attempt to write, and says whether the socket took it all.
func (c *Conn) Wrote(all bool) {
	if c.clogged.Load() == all {
		c.clogged.Store(!all)
	}
}

func (c *Conn) note(reading bool) {
	s := c.set.Load()
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !reading {
		delete(s.awake, c)
	} else if c.set.Load() == s {
		c.reads++
		s.awake[c] = struct{}{}
	}
}

// Leave takes the connection out of its set, if it has one. Its owner does that before it waits for anything
// that a caller of [Set.Await] may hold, and before it ends.
func (c *Conn) Leave() {
	if c == nil {
		return
	}
	if s := c.set.Load(); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.remove(c)
	}
}

// Set is the connections that others wait for. The zero value is empty, and an empty set holds no file.
type Set struct {
	mu      sync.Mutex
	poller  *poller // nil while there are no members
	members map[int32]*Conn
	awake   map[*Conn]struct{}
	lastID  int32
}

// Join adds a connection, from the goroutine that reads it. One that the system cannot watch is left out.
func (s *Set) Join(c *Conn) {
	if c == nil || c.set.Load() != nil || c.stalled.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.poller == nil {
		if s.poller = newPoller(); s.poller == nil {
			return
		}
		s.members, s.awake = map[int32]*Conn{}, map[*Conn]struct{}{}
	}
	for s.lastID++; s.members[s.lastID] != nil; {
		s.lastID++
	}
	c.id = s.lastID
	s.members[c.id], s.awake[c] = c, struct{}{}
	if c.set.Store(s); !s.poller.add(c.Socket, c.id) {
		s.remove(c)
	}
}

func (s *Set) remove(c *Conn) {
	if c.set.Swap(nil) == nil {
		return
	}
	s.poller.remove(c.Socket)
	delete(s.awake, c)
	if delete(s.members, c.id); len(s.members) == 0 {
		s.poller.close()
		s.poller = nil
	}
}

// behind returns the members that are, each with its count of reads.
func (s *Set) behind() (found map[*Conn]int) {
	if s.poller == nil {
		return nil
	}
	ready := s.poller.ready()
	if len(ready)+len(s.awake) == 0 {
		return nil
	}
	found = map[*Conn]int{}
	for c := range s.awake {
		found[c] = c.reads
	}
	for _, id := range ready {
		if c := s.members[id]; c != nil {
			found[c] = c.reads
		}
	}
	maps.DeleteFunc(found, func(c *Conn, _ int) bool { return c.clogged.Load() })
	return found
}

// Await returns once the members have dealt with the input that had reached them. The caller is not one of them.
func (s *Set) Await() {
	s.mu.Lock()
	defer s.mu.Unlock()
	awaited := s.behind()
	if awaited == nil {
		return
	}
	for began := time.Now(); len(awaited) > 0 && time.Since(began) < patience; {
		s.mu.Unlock()
		time.Sleep(pause)
		s.mu.Lock()
		still := s.behind()
		maps.DeleteFunc(awaited, func(c *Conn, before int) bool {
			reads, is := still[c]
			return !is || reads >= before+turnReads
		})
	}
	for c := range awaited {
		c.stalled.Store(true)
		s.remove(c)
	}
}
