package records

import (
	"io"
	"time"
)

const idleAfter = 500 * time.Millisecond

// pipe reads in another goroutine, since a read of standard input can be neither interrupted nor timed.
type pipe struct {
	in     *Input
	chunks chan []byte
	done   chan struct{}
	left   []byte
	// err is set before chunks is closed.
	err error
}

func newPipe(in *Input, r io.Reader) *pipe {
	p := &pipe{in: in, chunks: make(chan []byte, 2), done: make(chan struct{})}
	in.closers = append(in.closers, p)
	go func() {
		defer close(p.chunks)
		// One buffer is being filled, and one read, besides those in the channel.
		buffers := make([]byte, (cap(p.chunks)+2)*readBytes)
		for at := 0; p.err == nil; at = (at + readBytes) % len(buffers) {
			var n int
			n, p.err = r.Read(buffers[at : at+readBytes])
			select {
			case p.chunks <- buffers[at : at+n]:
			case <-p.done:
				return
			}
		}
	}()
	return p
}

func (p *pipe) Read(b []byte) (int, error) {
	for len(p.left) == 0 {
		var open bool
		select {
		case p.left, open = <-p.chunks:
			if !open {
				return 0, p.err
			}
		case <-p.in.ctx.Done():
			return 0, p.in.ctx.Err()
		case <-time.After(idleAfter):
			if p.in.Idle != nil {
				p.in.Idle()
			}
		}
	}
	n := copy(b, p.left)
	p.left = p.left[n:]
	p.in.read.Add(int64(n))
	return n, nil
}

func (p *pipe) Close() error {
	close(p.done)
	return nil
}
