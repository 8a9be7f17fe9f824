package cell

import (
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	stampStripes = 1 << 14
	// maxStampWait is as long as a write waits for the clock, which may have been set back.
	maxStampWait = 2 * time.Millisecond
)

// stamps orders the timestamps that this node gives the writes of a row. They are milliseconds, and
// a delete masks a put of its own millisecond, so a put that follows a delete waits for the next.
// Rows share stripes, each of which holds twice its last timestamp, plus one if a delete had it.
type stamps [stampStripes]atomic.Int64

func (s *stamps) stripe(row []byte) *atomic.Int64 { return &s[xxhash.Sum64(row)%stampStripes] }

// least returns the lowest timestamp that a row's next write may have.
func (s *stamps) least(row []byte, puts bool) int64 {
	last := s.stripe(row).Load()
	if puts {
		last++
	}
	return last / 2
}

func (s *stamps) note(row []byte, timestamp int64, deleted bool) {
	stripe, next := s.stripe(row), 2*timestamp
	if deleted {
		next++
	}
	for last := stripe.Load(); last < next && !stripe.CompareAndSwap(last, next); {
		last = stripe.Load()
	}
}

// stamp returns the timestamp for those changes of some locked rows that have none.
func (e *Engine) stamp(mutations []Mutation) int64 {
	var least int64
	for i := range mutations {
		if puts, deletes := mutations[i].unstamped(); puts || deletes {
			least = max(least, e.stamps.least(mutations[i].Row, puts))
		}
	}
	now := e.now()
	if ahead := time.UnixMilli(least).Sub(now); ahead > 0 {
		time.Sleep(min(ahead, maxStampWait))
	}
	at := max(least, now.UnixMilli())
	for i := range mutations {
		m := &mutations[i]
		if puts, deletes := m.unstamped(); puts && deletes && m.DeletesFirst {
			e.stamps.note(m.Row, at+1, false)
		} else if puts || deletes {
			e.stamps.note(m.Row, at, deletes)
		}
	}
	return at
}
