package server

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"github.com/steledb/stele/internal/arrival"
)

// maxRawBytes keeps a raw call short, since nothing can preempt it.
const maxRawBytes = 256 << 10

// socket reads and writes without telling Go's scheduler, which is safe since neither call can block.
// An ordinary call wakes the scheduler's monitor, which then polls every 20 µs and hands busy threads'
// work to others. With one small request at a time, that costs a context switch for each.
type socket struct {
	*net.TCPConn
	raw          syscall.RawConn
	reads, sends direction
	arrivals     arrival.Conn
}

// direction is the state of one call, kept here so that a call allocates nothing.
type direction struct {
	mu    sync.Mutex
	try   func(fd uintptr) (done bool)
	bytes []byte
	moved int
	errno syscall.Errno
}

func quicken(conn net.Conn) (net.Conn, *arrival.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, nil
	}
	raw, _ := tcp.SyscallConn() // it fails only for a nil connection
	s := &socket{TCPConn: tcp, raw: raw, arrivals: arrival.Conn{Socket: raw}}
	s.reads.try = func(fd uintptr) bool {
		s.arrivals.Reading()
		done := s.reads.call(syscall.SYS_READ, fd)
		if !done {
			s.arrivals.Drained()
		}
		return done
	}
	s.sends.try = func(fd uintptr) bool {
		for s.sends.call(syscall.SYS_WRITE, fd) {
			if s.sends.errno != 0 || s.sends.moved == len(s.sends.bytes) {
				s.arrivals.Wrote(true)
				return true
			}
		}
		s.arrivals.Wrote(false)
		return false
	}
	return s, &s.arrivals
}

// call reports whether the socket was ready.
func (d *direction) call(trap, fd uintptr) bool {
	for rest := d.bytes[d.moved:]; ; {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)))
		switch errno {
		case syscall.EINTR:
			continue
		case syscall.EAGAIN:
			return false
		case 0:
			d.moved += int(n)
		}
		d.errno = errno
		return true
	}
}

func (d *direction) move(name string, wait func(func(uintptr) bool) error, b []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bytes, d.moved, d.errno = b, 0, 0
	err := wait(d.try)
	if d.bytes = nil; err == nil && d.errno != 0 {
		err = &net.OpError{Op: name, Net: "tcp", Err: os.NewSyscallError(name, d.errno)}
	}
	return d.moved, err
}

// Read implements [net.Conn].
func (s *socket) Read(b []byte) (int, error) {
	if len(b) == 0 || len(b) > maxRawBytes {
		return s.TCPConn.Read(b)
	}
	n, err := s.reads.move("read", s.raw.Read, b)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

// Write implements [net.Conn].
func (s *socket) Write(b []byte) (int, error) {
	if len(b) == 0 || len(b) > maxRawBytes {
		return s.TCPConn.Write(b)
	}
	return s.sends.move("write", s.raw.Write, b)
}
