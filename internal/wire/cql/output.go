package cql

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/meter"
)

const (
	// flushBytes of replies are written without waiting for the input to run dry.
	flushBytes = 64 << 10
	// maxHeldBytes of replies may wait for a sync before the connection waits too.
	maxHeldBytes = 1 << 20
	// maxHeldEvents is how far behind the schema a client may fall before it is cut off.
	maxHeldEvents = 1 << 16
	// maxKeptReplyBytes is the largest buffer of replies that a connection keeps for reuse.
	maxKeptReplyBytes = 1 << 20
)

// output gathers a connection's replies and writes them. It is safe for concurrent use.
type output struct {
	socket net.Conn
	// sync waits for the store.
	sync func() error
	// answered is told of each held request once its sync has ended.
	answered func(*account, meter.Time)
	// version and wrap are set by STARTUP. Wrap, if any, appends frames compressed or in segments.
	version byte
	wrap    func(dst, frames []byte) []byte

	mu sync.Mutex
	// ready may be written now, and held after a sync that starts from now on.
	ready, held []byte
	heldEvents  int
	// accounts are those of the held replies, and take accountsBytes.
	accounts      []account
	accountsBytes int
	// unwritten is the size of the write that is under way.
	unwritten atomic.Int64
	// kept is the size of the largest buffer that is kept for reuse.
	kept atomic.Int64
	// releasing is set while a goroutine syncs and writes what is held. It signals released each time round.
	releasing bool
	released  sync.Cond
	closed    bool

	// writing guards the socket and the buffers below. It is taken before mu.
	writing        sync.Mutex
	spare, wrapped []byte
}

func reuse(b []byte, limit int) []byte {
	if cap(b) > limit {
		return nil
	}
	return b[:0]
}

// add queues the reply to a request.
func (o *output) add(r *request, hold bool) {
	if o.queue(r, hold) {
		o.flush()
	}
}

func (o *output) queue(r *request, hold bool) (full bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !hold {
		o.ready = r.appendReply(o.ready)
		return len(o.ready) >= flushBytes
	}
	for len(o.held)+o.accountsBytes >= maxHeldBytes {
		o.startReleasing()
		o.released.Wait()
	}
	o.held = r.appendReply(o.held)
	o.accounts, o.accountsBytes = append(o.accounts, r.account), o.accountsBytes+accountBytes+len(r.account.statement.Text)
	return false
}

// clogged reports whether replies are piling up.
func (o *output) clogged() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.ready)+len(o.held)+int(o.unwritten.Load()) >= maxHeldBytes
}

// event sends an event without waiting for the client, by way of the held replies.
func (o *output) event(body []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.heldEvents++; o.closed || o.heldEvents > maxHeldEvents {
		_ = o.socket.Close()
		return
	}
	h := header{version: o.version, stream: eventStream, op: opEvent}
	o.held = h.appendReply(o.held, func(b []byte) []byte { return append(b, body...) })
	o.startReleasing()
}

// flush writes what is ready, and sees to it that what is held will follow.
func (o *output) flush() {
	o.mu.Lock()
	o.startReleasing()
	idle := len(o.ready) == 0
	o.mu.Unlock()
	if !idle {
		o.write(nil)
	}
}

// write sends what is ready, along with some more replies.
func (o *output) write(more []byte) {
	o.writing.Lock()
	defer o.writing.Unlock()
	o.mu.Lock()
	replies := append(o.ready, more...)
	o.ready = o.spare
	o.unwritten.Store(int64(len(replies)))
	defer o.unwritten.Store(0)
	o.mu.Unlock()
	b := replies
	if o.wrap != nil {
		b = o.wrap(o.wrapped, replies)
		o.wrapped = reuse(b, maxKeptReplyBytes)
	}
	if len(b) > 0 {
		if _, err := o.socket.Write(b); err != nil {
			_ = o.socket.Close() // so that reading ends too
		}
	}
	o.spare = reuse(replies, maxKeptReplyBytes)
	o.noteKept(cap(o.spare))
}

func (o *output) noteKept(bytes int) {
	if int64(bytes) > o.kept.Load() {
		o.kept.Store(int64(bytes))
	}
}

func (o *output) startReleasing() {
	if !o.releasing && len(o.held) > 0 {
		o.releasing = true
		go o.release()
	}
}

// release has a goroutine of its own so that the connection runs the next writes during a sync.
func (o *output) release() {
	var replies []byte
	var accounts []account
	for {
		o.mu.Lock()
		replies = reuse(replies, maxKeptReplyBytes)
		o.released.Broadcast()
		if len(o.held) == 0 {
			o.held, o.accounts, o.releasing = replies, accounts, false
			o.mu.Unlock()
			return
		}
		replies, o.held, o.heldEvents = o.held, replies, 0
		accounts, o.accounts, o.accountsBytes = o.accounts, accounts, 0
		o.mu.Unlock()
		err := o.sync()
		if err != nil {
			replies = unsynced(replies, err)
		}
		for i, now := 0, meter.Now(); i < len(accounts); i++ {
			accounts[i].failed = accounts[i].failed || err != nil
			o.answered(&accounts[i], now)
		}
		clear(accounts)
		accounts = accounts[:0]
		o.noteKept(cap(accounts) * accountBytes)
		o.write(replies)
	}
}

// close returns once every reply has been written, or has failed to be.
func (o *output) close() {
	o.flush()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for o.releasing {
		o.released.Wait()
	}
}
