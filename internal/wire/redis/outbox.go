package redis

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/structure/pubsub"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// maxUnreadBytes is how far a subscriber may fall behind before it is dropped.
const maxUnreadBytes = 32 << 20

// outbox holds the messages that other goroutines have for a client, and sends them while it is idle.
type outbox struct {
	conn *conn
	wake chan struct{}
	pump sync.WaitGroup

	mu      sync.Mutex
	pending resp.Writer
	sending int // bytes that the pump has taken
	dropped bool
	// The client is dropped at the first message that its caller lacks the grant for.
	caller auth.Caller
	// subscribedIn is the database that was selected when it last subscribed.
	subscribedIn int
}

func (c *conn) openOutbox() *outbox {
	if c.outbox == nil {
		c.outbox = &outbox{conn: c, wake: make(chan struct{}, 1), pending: resp.Writer{Three: c.out.Three}, caller: c.caller}
		c.outbox.pump.Go(c.outbox.send)
	}
	return c.outbox
}

// Deliver implements [pubsub.Subscriber].
func (o *outbox) Deliver(kind pubsub.Kind, name string, message pubsub.Message) {
	o.add(func(w *resp.Writer) {
		if o.caller.Checked() && (!o.permits(auth.Read, tableName(o.subscribedIn, auth.All)) || !mayHear(o.caller, message.Channel)) {
			return
		}
		if kind == pubsub.Pattern {
			w.Push(4)
			w.Text("pmessage")
			w.Text(name)
		} else {
			w.Push(3)
			w.Text(kindPrefixes[kind] + "message")
		}
		w.Bulk(message.Channel)
		w.Bulk(message.Text)
	})
}

// add takes a message of any size if the client has kept up.
func (o *outbox) add(write func(*resp.Writer)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch c := o.conn; {
	case o.dropped:
	case o.sending+len(o.pending.Bytes) > maxUnreadBytes:
		o.dropped, o.pending.Bytes = true, nil
		c.server.droppedSubscribers.Add(1)
		c.server.config.Logger.Warn("dropped a subscriber that stopped reading", "client", c.in.socket.RemoteAddr(), "limit", maxUnreadBytes)
		c.kill()
	default:
		write(&o.pending)
		select {
		case o.wake <- struct{}{}:
		default:
		}
	}
}

// permits is called with the lock held.
func (o *outbox) permits(level auth.Level, on auth.Name) bool {
	if !o.caller.Allows(level, on) {
		o.dropped = true
		o.conn.kill()
	}
	return !o.dropped
}

func (o *outbox) setCaller(caller auth.Caller) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.caller = caller
}

func (o *outbox) noteSubscription(db int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.subscribedIn = db
}

func (o *outbox) setProtocol(three bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending.Three = three
}

func (o *outbox) take(sending bool) (messages []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if messages, o.pending.Bytes, o.sending = o.pending.Bytes, nil, 0; sending {
		o.sending = len(messages)
	}
	return messages
}

func (o *outbox) send() {
	c := o.conn
	for {
		select {
		case <-o.wake:
		case <-c.ctx.Done():
			return
		}
		c.writing.Lock()
		for messages := o.take(true); len(messages) > 0; messages = o.take(true) {
			if _, err := c.in.socket.Write(messages); err != nil {
				c.kill()
				break
			}
			c.writing.Unlock() // for a command, such as the one that unsubscribes
			c.writing.Lock()
		}
		c.writing.Unlock()
	}
}

func (o *outbox) close() {
	o.conn.kill()
	o.pump.Wait()
}

// kill closes the connection from any goroutine.
func (c *conn) kill() {
	c.stop()
	_ = c.in.socket.Close() // it may be closed already
}

// takeMessages puts the waiting messages after the replies so far.
func (c *conn) takeMessages() {
	if c.outbox != nil && !c.muted {
		c.out.Bytes = append(c.out.Bytes, c.outbox.take(false)...)
	}
}

// monitors are the clients that are shown every command of this process.
type monitors struct {
	count atomic.Int64
	boxes sync.Map
}

func (m *monitors) add(o *outbox) {
	if _, known := m.boxes.Swap(o, nil); !known {
		m.count.Add(1)
	}
}

func (m *monitors) remove(o *outbox) {
	if _, known := m.boxes.LoadAndDelete(o); known {
		m.count.Add(-1)
	}
}

// show leaves out the commands that may carry a password.
func (m *monitors) show(c *conn, cmd *command, args [][]byte) {
	if m.count.Load() == 0 || cmd.flags&admin != 0 || cmd.name == "auth" || cmd.name == "hello" {
		return
	}
	now := c.server.engine.Now().UnixMicro()
	line := fmt.Appendf(nil, "%d.%06d [%d %s]", now/1e6, now%1e6, c.tx.DB, c.in.socket.RemoteAddr())
	for _, arg := range args {
		line = resp.AppendQuoted(append(line, ' '), arg)
	}
	for box := range m.boxes.Range {
		o := box.(*outbox)
		o.add(func(w *resp.Writer) {
			if o.permits(auth.Admin, everyDatabase) {
				w.Status(string(line))
			}
		})
	}
}
