package arrival

import (
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// member returns a connection that has joined a set and found no input, and its client's end.
func member(t *testing.T, s *Set) (*Conn, net.Conn) {
	listener, err := net.Listen("unix", t.TempDir()+"/s")
	check(t, err)
	client, err := net.Dial("unix", listener.Addr().String())
	check(t, err)
	accepted, err := listener.Accept()
	check(t, err)
	c := new(Conn)
	c.Socket, err = accepted.(*net.UnixConn).SyscallConn()
	check(t, err)
	t.Cleanup(func() {
		c.Leave()
		check(t, listener.Close())
		check(t, client.Close())
		check(t, accepted.Close())
	})
	s.Join(c)
	c.Drained()
	return c, client
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAwait(t *testing.T) {
	const soon = 10 * time.Millisecond
	for name, test := range map[string]struct {
		sent, reading bool
		then          func(*Conn)
		want          time.Duration
	}{
		"silent":          {},
		"done with it":    {reading: true, then: (*Conn).Drained, want: soon},
		"never drained":   {sent: true, then: func(c *Conn) { c.Reading(); c.Reading() }, want: soon},
		"left":            {sent: true, then: (*Conn).Leave, want: soon},
		"clogged":         {sent: true, then: func(c *Conn) { c.Wrote(false) }, want: soon},
		"clogged no more": {sent: true, then: func(c *Conn) { c.Wrote(false); c.Wrote(true) }, want: patience},
		"never reads":     {sent: true, want: patience},
		"reads and stops": {sent: true, then: (*Conn).Reading, want: patience},
	} {
		t.Run(name, func(t *testing.T) {
			var s Set
			c, client := member(t, &s)
			if test.sent {
				_, err := client.Write([]byte("x"))
				check(t, err)
			}
			if test.reading {
				c.Reading()
			}
			synctest.Test(t, func(t *testing.T) { // whose clock is not the machine's
				began := time.Now()
				if test.then != nil {
					time.AfterFunc(soon, func() { test.then(c) })
				}
				if s.Await(); (time.Since(began) - test.want).Abs() > pause {
					t.Errorf("it waited %v", time.Since(began))
				}
			})
			if s.Join(c); (s.poller == nil) != (test.want == patience) {
				t.Errorf("the members are %v", s.members)
			}
		})
	}
}
