package mongo

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	maxCursors = 100_000
	// cursorTimeout is how long an unused cursor lasts. In a session or with noCursorTimeout, it
	// lasts as long as an unused session.
	cursorTimeout = 10 * time.Minute
)

// cursor is a result that a client is part-way through.
type cursor struct {
	source document.Cursor
	op     *document.Op
	ns     document.Namespace
	cursorOptions
	// held is a document that did not fit in the last batch, and drained is true if it is the last.
	held    bson.Doc
	drained bool

	// What the first command settled for those that follow.
	session document.SessionID
	txn     int64 // -1 outside a transaction
	concern concern
	// origin is that command, if it is a query.
	origin bson.Doc
	// timeLeft is what remains of maxTimeMS, which all the batches share. It is 0 if there is none.
	timeLeft time.Duration

	// Guarded by the table's mutex.
	id       int64
	lastUsed time.Time
	// interrupt is set while a getMore has the cursor.
	interrupt context.CancelCauseFunc
}

type cursorOptions struct {
	// batchSize is for the first batch. Below 0 it is the default.
	batchSize   int64
	singleBatch bool
	// awaitData makes a getMore wait for more, if the source is a [document.TailingCursor].
	awaitData bool
	noTimeout bool
}

// resumable is a source that a client can open again where it left off: a change stream.
type resumable interface{ ResumeToken() bson.Doc }

func (c *cursor) inSession() bool { return c.session != document.SessionID{} }

func (c *cursor) close() {
	c.source.Close()
	c.concern.release()
}

type cursorTable struct {
	mu       sync.Mutex
	open     map[int64]*cursor
	timedOut int64
}

func (t *cursorTable) add(c *cursor, now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.open) >= maxCursors {
		return errcode.New(errcode.ExceededMemoryLimit, "there are already %d open cursors: read them to the end or close them", maxCursors)
	}
	for c.id == 0 || t.open[c.id] != nil {
		c.id = rand.Int64()
	}
	c.lastUsed, t.open[c.id] = now, c
	return nil
}

// pin gives a cursor to one getMore, if check lets it.
func (t *cursorTable) pin(id int64, interrupt context.CancelCauseFunc, check func(*cursor) error) (*cursor, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.open[id]
	if c == nil {
		return nil, errcode.New(errcode.CursorNotFound, "cursor id %d not found", id)
	}
	if c.interrupt != nil {
		return nil, errcode.New(errcode.CursorInUse, "cursor id %d is already in use", id)
	}
	if err := check(c); err != nil {
		return nil, err
	}
	c.interrupt = interrupt
	return c, nil
}

// unpin takes a cursor back, and closes it if it is finished or was killed meanwhile.
func (t *cursorTable) unpin(c *cursor, finished bool, now time.Time) {
	t.mu.Lock()
	c.interrupt, c.lastUsed = nil, now
	if finished = finished || t.open[c.id] != c; finished {
		delete(t.open, c.id)
	}
	t.mu.Unlock()
	if finished {
		c.close()
	}
}

var errCursorKilled = errcode.New(errcode.CursorKilled, "cursor was killed")

// kill finds another user's cursor only for an admin.
func (t *cursorTable) kill(id int64, by auth.Caller) (found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.open[id]
	if found = c != nil && (c.op.Caller == by || by.IsAdmin()); found {
		t.remove(c)
	}
	return found
}

func (t *cursorTable) killIf(which func(*cursor) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.open {
		if which(c) {
			t.remove(c)
		}
	}
}

func (t *cursorTable) remove(c *cursor) {
	delete(t.open, c.id)
	if c.interrupt != nil {
		c.interrupt(errCursorKilled) // unpin closes it
	} else {
		c.close()
	}
}

// refresh counts the cursors of some sessions as used.
func (t *cursorTable) refresh(sessions sessionSet, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.open {
		if sessions[c.session] {
			c.lastUsed = now
		}
	}
}

// expire closes the cursors that are long unused, or whose transactions are over.
func (t *cursorTable) expire(now time.Time) {
	t.killIf(func(c *cursor) bool {
		timeout := cursorTimeout
		if c.noTimeout || c.inSession() {
			timeout = document.SessionTimeout
		}
		expired := c.interrupt == nil && now.Sub(c.lastUsed) > timeout
		if expired {
			t.timedOut++
		}
		return expired || c.op.TransactionEnded()
	})
}

func (t *cursorTable) status() bson.Doc {
	t.mu.Lock()
	defer t.mu.Unlock()
	var pinned, noTimeout int64
	for _, c := range t.open {
		if c.interrupt != nil {
			pinned++
		}
		if c.noTimeout {
			noTimeout++
		}
	}
	return bson.D("timedOut", t.timedOut, "open", bson.D("noTimeout", noTimeout, "pinned", pinned, "total", int64(len(t.open))))
}
