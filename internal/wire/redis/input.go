package redis

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// A connection's buffers start small, since most are idle, and are dropped after a large request or reply.
	firstBufferBytes = 2 << 10
	keptBufferBytes  = 128 << 10
	// maxBacklogBytes is how much a client may send while it is blocked, or is not reading its replies.
	maxBacklogBytes = 1 << 30
	// stallTime is how long a write may wait before the client's input is read in the background.
	stallTime = 20 * time.Millisecond
)

var errBacklog = errors.New("the client sent more than 1 GiB, or 64 KiB before a login, that could not be answered yet")

// input is what a client has sent and the server has not used yet.
type input struct {
	socket net.Conn
	buffer []byte
	start  int // of the unused part

	// While the connection's goroutine waits for something else, another reads for it. So a client is
	// seen to leave while it is blocked, and one that sends a whole pipeline before it reads is not deadlocked.
	ahead   sync.WaitGroup
	backlog [][]byte
	err     error // comes after the backlog
	stall   *time.Timer
	// anonymous is set during a write to a client that has yet to log in.
	anonymous bool
}

func (in *input) unused() []byte { return in.buffer[in.start:] }

// fill waits for more input. Until it is called, used bytes stay where they are.
func (in *input) fill() error {
	unused, size := in.unused(), max(cap(in.buffer), firstBufferBytes)
	switch {
	case len(in.buffer) == size && (size < keptBufferBytes/2 || len(unused) > size/2):
		size *= 2
	case size > keptBufferBytes && len(unused) < firstBufferBytes:
		size = keptBufferBytes
	}
	if size != cap(in.buffer) {
		in.buffer = append(make([]byte, 0, size), unused...)
	} else if in.start > 0 {
		in.buffer = append(in.buffer[:0], unused...)
	}
	in.start = 0
	n, err := in.read(in.buffer[len(in.buffer):size])
	if in.buffer = in.buffer[:len(in.buffer)+n]; n > 0 {
		return nil
	}
	return err
}

func (in *input) read(room []byte) (int, error) {
	if len(in.backlog) == 0 {
		if in.err != nil {
			return 0, in.err
		}
		return in.socket.Read(room)
	}
	n := copy(room, in.backlog[0])
	if in.backlog[0] = in.backlog[0][n:]; len(in.backlog[0]) == 0 {
		in.backlog[0], in.backlog = nil, in.backlog[1:]
	}
	return n, nil
}

// readAhead reads until it is stopped, and reports whether the client is still there.
func (in *input) readAhead() bool {
	total := 0
	for _, chunk := range in.backlog {
		total += len(chunk)
	}
	var room []byte
	for in.err == nil {
		if len(room) == 0 {
			room = make([]byte, min(total+64, keptBufferBytes))
		}
		n, err := in.socket.Read(room)
		if n > 0 {
			in.backlog, room, total = append(in.backlog, room[:n]), room[n:], total+n
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return true
		}
		if in.err = err; total > maxBacklogBytes || in.anonymous && total > maxAnonymousBytes {
			in.backlog, in.err = nil, errors.Join(errBacklog, in.socket.Close())
		}
	}
	return false
}

// watch reads ahead until stopReading, and closes the channel that it returns if the client leaves.
func (in *input) watch() <-chan struct{} {
	left := make(chan struct{})
	in.ahead.Go(func() {
		if !in.readAhead() {
			close(left)
		}
	})
	return left
}

func (in *input) stopReading() {
	_ = in.socket.SetReadDeadline(time.Unix(1, 0)) // it fails only once the socket is closed, which stops reads too
	in.ahead.Wait()
	_ = in.socket.SetReadDeadline(time.Time{})
}

// write sends bytes to the client, and reads ahead if that takes long.
func (in *input) write(b []byte) error {
	in.ahead.Add(1)
	if in.stall != nil {
		in.stall.Reset(stallTime)
	} else {
		in.stall = time.AfterFunc(stallTime, func() {
			defer in.ahead.Done()
			in.readAhead()
		})
	}
	_, err := in.socket.Write(b)
	if in.stall.Stop() {
		in.ahead.Done()
	} else {
		in.stopReading()
	}
	return err
}
