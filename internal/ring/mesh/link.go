package mesh

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/upkeep"
)

// These bound the wait for a node that is alive and does not answer. They count beats, which stand still while this
// process does.
const (
	replyBeats   = int64(15 * time.Second / beat)
	patientBeats = int64(10 * time.Minute / beat)
)

// maxPending keeps a slow node from taking this one's memory. Beyond it, the node counts as unreachable.
const maxPending = 8192

// link is the way to one node.
type link struct {
	mesh *Mesh
	name string
	stop context.CancelFunc
	wake upkeep.Signal
	// pipe is nil while the node cannot be reached. The first one takes requests before it has connected.
	pipe atomic.Pointer[pipe]
	// failed is gossip's verdict.
	failed atomic.Bool

	mu      sync.Mutex
	lastID  uint64
	beats   int64
	pending map[uint64]call
	// cause is why there is no pipe.
	cause error
}

type call struct {
	inbox ring.Inbox
	until int64
}

func (m *Mesh) newLink(name string) *link {
	ctx, stop := context.WithCancel(m.ctx)
	l := &link{mesh: m, name: name, stop: stop, wake: upkeep.NewSignal(), pending: map[uint64]call{}}
	l.pipe.Store(newPipe())
	m.running.Go(func() { l.keep(ctx) })
	return l
}

// keep connects, again and again.
func (l *link) keep(ctx context.Context) {
	select {
	case <-l.mesh.serving:
	case <-ctx.Done():
	}
	log, reported := l.mesh.config.Logger.With("member", l.name), false
	for p := l.pipe.Load(); ; p = newPipe() {
		conn, err := l.mesh.dial(ctx, l.name, kindPipe)
		outcome := ring.ErrUnreachable
		if err == nil {
			if reported {
				log.Info("a member of the ring can be reached")
			}
			p.onBeat, reported, outcome = l.expire, false, ring.ErrNoReply
			l.failed.Store(false)
			l.pipe.Store(p)
			err = p.run(ctx, conn, l.answer)
		}
		if l.abandon(outcome, err); ctx.Err() != nil {
			return
		} else if !reported {
			reported = true
			log.Warn("a member of the ring cannot be reached", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-l.wake:
		case <-time.After(redialPause):
		}
	}
}

func (l *link) send(request []byte, patient bool, inbox ring.Inbox) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, wait := l.pipe.Load(), replyBeats
	if patient {
		wait = patientBeats
	}
	switch l.lastID++; {
	case p == nil:
		return l.cause
	case len(request) > maxMessageBytes:
		return errTooLarge
	case len(l.pending) >= maxPending || !p.offer(l.lastID, request):
		return fmt.Errorf("%w: %s is too far behind", ring.ErrUnreachable, l.name)
	}
	l.pending[l.lastID] = call{inbox, l.beats + wait}
	return nil
}

func (l *link) answer(id uint64, body []byte) {
	l.mu.Lock()
	c, awaited := l.pending[id]
	delete(l.pending, id)
	l.mu.Unlock()
	if awaited && len(body) == 0 {
		c.inbox.Put(ring.Reply{From: l.name, Err: fmt.Errorf("%w: it is stopping or overloaded, or %w", ring.ErrNoReply, errTooLarge)})
	} else if awaited {
		c.inbox.Put(ring.Reply{From: l.name, Body: body})
	}
}

// expire reports whether a request is overdue. That resets the connection, in which it could otherwise wait for ever.
func (l *link) expire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beats++
	for _, c := range l.pending {
		if c.until <= l.beats {
			return true
		}
	}
	return false
}

func (l *link) abandon(outcome, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pipe.Store(nil)
	l.cause = fmt.Errorf("%w: %w", ring.ErrUnreachable, cause)
	for _, c := range l.pending {
		c.inbox.Put(ring.Reply{From: l.name, Err: fmt.Errorf("%w: %w", outcome, cause)})
	}
	clear(l.pending)
}
