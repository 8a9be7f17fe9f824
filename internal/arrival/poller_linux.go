package arrival

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// poller tells which sockets have input, at a cost that does not grow with the silent ones.
type poller struct {
	fd     int
	events [128]unix.EpollEvent
	ids    []int32
}

// newPoller returns nil if the process has no file to spare.
func newPoller() *poller {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	return &poller{fd: fd}
}

func (p *poller) add(socket syscall.RawConn, id int32) (added bool) {
	_ = socket.Control(func(fd uintptr) { // it fails only once the socket is closed
		added = unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: id}) == nil
	})
	return added
}

// remove needs no error: closing a socket takes it out too.
func (p *poller) remove(socket syscall.RawConn) {
	_ = socket.Control(func(fd uintptr) { _ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, int(fd), nil) })
}

// ready does not wait. Its result lasts until the next call.
func (p *poller) ready() []int32 {
	n, _ := unix.EpollWait(p.fd, p.events[:], 0) // with no timeout, nothing interrupts it
	p.ids = p.ids[:0]
	for i := range n {
		p.ids = append(p.ids, p.events[i].Fd)
	}
	return p.ids
}

func (p *poller) close() { _ = unix.Close(p.fd) }
