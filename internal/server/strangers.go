package server

import (
	"container/list"
	"net"
	"slices"
	"sync"
	"time"
)

// strangers are the connections that need a login and have made none. They give way at the limit on connections.
// A time limit would not do, since the connections on which drivers watch a server never log in.
type strangers struct {
	// grace is the time to log in that a connection has even at the limit.
	grace time.Duration

	mu     sync.Mutex
	oldest list.List // of *stranger
	// byAddress is how a login finds its connection. A client's system may use one address for several of our ports.
	byAddress map[string][]*stranger
}

type stranger struct {
	conn    net.Conn
	address string
	since   time.Time
	place   *list.Element
}

// add returns what to call when the connection ends.
func (s *strangers) add(conn net.Conn) (leave func()) {
	one := &stranger{conn: conn, address: conn.RemoteAddr().String(), since: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	one.place, s.byAddress[one.address] = s.oldest.PushBack(one), append(s.byAddress[one.address], one)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.remove(one)
	}
}

// remove may be called again.
func (s *strangers) remove(one *stranger) {
	s.oldest.Remove(one.place)
	if rest := slices.DeleteFunc(s.byAddress[one.address], func(other *stranger) bool { return other == one }); len(rest) > 0 {
		s.byAddress[one.address] = rest
	} else {
		delete(s.byAddress, one.address)
	}
}

// loggedIn notes that the client at an address is a user.
func (s *strangers) loggedIn(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range s.byAddress[address] {
		s.oldest.Remove(one.place)
	}
	delete(s.byAddress, address)
}

// evict closes the oldest, and reports whether there was one that has had its time.
func (s *strangers) evict() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.oldest.Front()
	if first == nil || time.Since(first.Value.(*stranger).since) < s.grace {
		return false
	}
	one := first.Value.(*stranger)
	s.remove(one)
	_ = one.conn.Close() // its handler sees that, and ends
	return true
}
