package document

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

const (
	// SessionTimeout is how long an unused session, and its record of retryable writes, lasts.
	SessionTimeout = 30 * time.Minute
	maxSessions    = 1_000_000
)

// SessionID is the UUID that a client chose for a logical session.
type SessionID [16]byte

// Session numbers a client's retryable writes and transactions. One operation at a time has
// it, from [Engine.CheckOut] to [Session.CheckIn]. What must outlive the process is in the
// store: see [retry].
type Session struct {
	engine *Engine
	id     SessionID
	// turn holds a token while the session is checked out. It guards the fields below.
	turn chan struct{}

	ended  bool
	number int64 // the highest txnNumber seen
	state  sessionState
	txn    *txn // set in stateOpen
	retry  retry
	// endStatement is set while a statement of txn has the session.
	endStatement context.CancelFunc

	lastUsed time.Time // guarded by the table's mutex
}

// sessionState is what became of a session's current number.
type sessionState int

const (
	stateUnused sessionState = iota
	stateWrite
	stateOpen
	stateCommitted
	stateAborted
)

type sessionTable struct {
	mu   sync.Mutex
	all  map[SessionID]*Session
	open map[*Session]struct{} // those in a transaction
	// swept is when idle sessions were last looked for.
	swept time.Time
}

// TouchSession notes that a session is in use, making it if it is new.
func (e *Engine) TouchSession(id SessionID) (*Session, error) {
	t := &e.sessions
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.all[id]
	if s == nil {
		if len(t.all) >= maxSessions {
			return nil, errcode.New(errcode.TooManyLogicalSessions, "there are already %d sessions", maxSessions)
		}
		if t.all == nil {
			t.all, t.open = map[SessionID]*Session{}, map[*Session]struct{}{}
		}
		s = &Session{engine: e, id: id, turn: make(chan struct{}, 1), number: -1}
		t.all[id] = s
	}
	s.lastUsed = e.now()
	return s, nil
}

// Sessions returns when each session that this process knows was last used.
func (e *Engine) Sessions() map[SessionID]time.Time {
	e.sessions.mu.Lock()
	defer e.sessions.mu.Unlock()
	used := make(map[SessionID]time.Time, len(e.sessions.all))
	for id, s := range e.sessions.all {
		used[id] = s.lastUsed
	}
	return used
}

// CheckOut waits until no other operation has a session.
func (e *Engine) CheckOut(ctx context.Context, id SessionID) (*Session, error) {
	for {
		s, err := e.TouchSession(id)
		if err != nil {
			return nil, err
		}
		if !s.tryCheckOut() {
			select {
			case s.turn <- struct{}{}:
			case <-ctx.Done():
				return nil, eval.Stopped(ctx)
			}
		}
		if !s.ended {
			return s, nil
		}
		s.CheckIn()
	}
}

func (s *Session) tryCheckOut() bool {
	select {
	case s.turn <- struct{}{}:
		return true
	default:
		return false
	}
}

// CheckIn gives the session back.
func (s *Session) CheckIn() {
	if s.endStatement != nil {
		s.endStatement()
		s.endStatement = nil
	}
	<-s.turn
}

// Retryable makes op's writes apply once for this number. Op must end before the check-in.
func (s *Session) Retryable(op *Op, number int64) error {
	switch {
	case number < s.number:
		return errTooOld(number, s.number)
	case number == s.number && s.state != stateWrite:
		return errNumberInUse(number)
	}
	s.Abort()
	s.number, s.state, s.retry = number, stateWrite, retry{session: s.id, number: number, shared: s.engine.isShared()}
	op.retry = &s.retry
	return nil
}

// OpenTransaction describes a transaction that has begun and not ended.
type OpenTransaction struct {
	Session SessionID
	Number  int64
	Started time.Time
}

// IdleTransactions returns the open transactions that no operation is running in.
func (e *Engine) IdleTransactions() (idle []OpenTransaction) {
	for _, s := range e.sessions.inTransaction() {
		if s.tryCheckOut() {
			if s.txn != nil {
				idle = append(idle, OpenTransaction{s.id, s.number, s.txn.started})
			}
			s.CheckIn()
		}
	}
	return idle
}

func (t *sessionTable) inTransaction() []*Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.open))
}

// AbortSessions aborts the open transactions of the sessions that which picks.
func (e *Engine) AbortSessions(ctx context.Context, which func(SessionID) bool) {
	for _, s := range e.sessions.inTransaction() {
		if !which(s.id) {
			continue
		}
		select {
		case s.turn <- struct{}{}:
			s.Abort()
			s.CheckIn()
		case <-ctx.Done():
			return
		}
	}
}

// EndSessions forgets sessions and aborts their transactions. One that is in use stays, and
// times out later.
func (e *Engine) EndSessions(ids ...SessionID) {
	for _, id := range ids {
		e.sessions.mu.Lock()
		s := e.sessions.all[id]
		e.sessions.mu.Unlock()
		if s == nil || !s.tryCheckOut() {
			continue
		}
		s.Abort()
		e.sessions.mu.Lock()
		if !s.ended {
			delete(e.sessions.all, id)
		}
		e.sessions.mu.Unlock()
		s.ended = true
		s.CheckIn()
	}
}

// expireSessions aborts transactions that have run too long, and drops what is long unused.
func (e *Engine) expireSessions(context.Context) error {
	t, now := &e.sessions, e.now()
	var idle []SessionID
	t.mu.Lock()
	if now.Sub(t.swept) > time.Minute {
		t.swept = now
		for id, s := range t.all {
			if now.Sub(s.lastUsed) > SessionTimeout {
				idle = append(idle, id)
			}
		}
	}
	t.mu.Unlock()

	for _, s := range t.inTransaction() {
		if s.tryCheckOut() {
			// A node that has lost its lease cannot join again while a transaction holds a definition.
			if s.txn != nil && (now.Sub(s.txn.started) > TransactionLifetime || !e.node.HasLease()) {
				s.Abort()
			}
			s.CheckIn()
		}
	}
	e.EndSessions(idle...)
	lifetime, _ := e.snapshotLimits()
	e.snapshots.closeOlder(now.Add(-lifetime))
	e.removals.forgetOlder(now.Add(-snapshotLifetime))
	return nil
}
