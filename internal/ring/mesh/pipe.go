package mesh

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/upkeep"
)

const (
	// beat is how often each end shows that it is alive.
	beat         = 250 * time.Millisecond
	silentBeats  = int(4 * time.Second / beat)
	headerBytes  = 12
	bufferBytes  = 64 << 10
	maxKeptBytes = 1 << 20

	// longestPause is how long this process may stand still before the other end could have given up on its requests.
	longestPause = time.Duration(silentBeats-2) * beat

	maxMessageBytes = 256 << 20
	// maxQueuedBytes is the backlog beyond which no request is added.
	maxQueuedBytes = 64 << 20
)

var (
	errTooLarge = fmt.Errorf("a message between nodes is over the limit of %d MiB", maxMessageBytes>>20)
	errSilent   = errors.New("the node has fallen silent")
	errPaused   = errors.New("this node has stood still for too long")
	errOverdue  = errors.New("the node has left a request unanswered")
)

// pipe is one end of a connection. A message is a length, a number and a body. Number zero is a packet of gossip, or with
// no body a beat, and an empty reply stands for one that is not sent.
type pipe struct {
	// onBeat, if set, returns whether to give up.
	onBeat func() bool
	heard  atomic.Bool
	ready  upkeep.Signal
	// awake is the time of the last beat, at the end that takes requests.
	awake atomic.Pointer[time.Time]

	mu     sync.Mutex
	queued []byte
}

func newPipe() *pipe { return &pipe{ready: upkeep.NewSignal()} }

// hasPaused reports whether the requests that wait in the socket may have been run elsewhere since. Run now, a write
// among them would win over those that came after it.
func (p *pipe) hasPaused() bool {
	awake := p.awake.Load()
	return awake != nil && time.Since(*awake) > longestPause
}

// post queues a reply. The other end's limits on its requests bound those.
func (p *pipe) post(id uint64, body []byte) {
	if len(body) > maxMessageBytes {
		body = nil
	}
	p.mu.Lock()
	first := len(p.queued) == 0
	p.queued = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(p.queued, uint32(len(body))), id), body...)
	p.mu.Unlock()
	if first {
		p.ready.Raise()
	}
}

// offer queues a message unless the backlog is too long.
func (p *pipe) offer(id uint64, body []byte) bool {
	p.mu.Lock()
	room := len(p.queued) < maxQueuedBytes
	p.mu.Unlock()
	if room {
		p.post(id, body)
	}
	return room
}

// run carries messages both ways until the connection fails or ctx ends.
func (p *pipe) run(ctx context.Context, conn net.Conn, deliver func(id uint64, body []byte)) error {
	ctx, fail := context.WithCancelCause(ctx)
	var both sync.WaitGroup
	both.Go(func() { fail(p.read(conn, deliver)) })
	both.Go(func() { fail(p.write(ctx, conn)) })
	fail(p.watch(ctx))
	socket := conn
	if secured, ok := conn.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // or the kernel would deliver what is left once a partition heals
	}
	_ = socket.Close()
	both.Wait()
	return context.Cause(ctx)
}

func (p *pipe) watch(ctx context.Context) error {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for silence := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		if silence++; p.heard.Swap(false) {
			silence = 0
		}
		if silence >= silentBeats {
			return errSilent
		} else if p.onBeat != nil && p.onBeat() {
			return errOverdue
		} else if p.hasPaused() {
			return errPaused
		} else if p.awake.Load() != nil {
			p.awake.Store(new(time.Now()))
		}
		p.offer(0, nil)
	}
}

func (p *pipe) write(ctx context.Context, conn net.Conn) error {
	var batch []byte
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.ready:
		}
		runtime.Gosched() // the goroutines that can run now may have more to send
		p.mu.Lock()
		batch, p.queued = p.queued, batch[:0]
		p.mu.Unlock()
		if _, err := conn.Write(batch); err != nil {
			return err
		} else if cap(batch) > maxKeptBytes {
			batch = nil
		}
	}
}

// listening notes that bytes arrive, so that a long message is no silence.
type listening struct {
	io.Reader
	heard *atomic.Bool
}

func (l listening) Read(b []byte) (int, error) {
	n, err := l.Reader.Read(b)
	l.heard.Store(true)
	return n, err
}

func (p *pipe) read(conn io.Reader, deliver func(id uint64, body []byte)) error {
	in := bufio.NewReaderSize(listening{conn, &p.heard}, bufferBytes)
	var header [headerBytes]byte
	for {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size, id := binary.BigEndian.Uint32(header[:]), binary.BigEndian.Uint64(header[4:])
		if size > maxMessageBytes {
			return errTooLarge
		}
		body := make([]byte, size)
		if _, err := io.ReadFull(in, body); err != nil {
			return err
		} else if p.hasPaused() {
			return errPaused
		} else if id != 0 || size > 0 {
			deliver(id, body)
		}
	}
}
