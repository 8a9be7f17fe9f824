package ringstore

import (
	"cmp"
	"context"

	"github.com/steledb/stele/internal/frame"
	"github.com/steledb/stele/internal/model/item"
)

// flushes is what flush_all has done: an item that was written at or before a flush's time is absent from then on.
type flushes struct {
	// past is the time of the last flush that has taken effect.
	past item.Instant
	// due is that of one which was asked for with a delay, or zero. Asked orders such requests.
	due, asked item.Instant
}

func (f flushes) bytes() []byte {
	return frame.Word(frame.Word(frame.Word(nil, uint64(f.past)), uint64(f.due)), uint64(f.asked))
}

func parseFlushes(b []byte) (flushes, error) {
	if len(b) == 0 {
		return flushes{}, nil
	}
	in := frame.Read(b)
	f := flushes{item.Instant(in.Word()), item.Instant(in.Word()), item.Instant(in.Word())}
	return f, in.Err()
}

// cut returns the time up to which items are flushed.
func (f flushes) cut(now item.Instant) item.Instant {
	if f.due <= now {
		return max(f.past, f.due)
	}
	return f.past
}

func (f flushes) merge(other flushes) flushes {
	if cmp.Or(cmp.Compare(other.asked, f.asked), cmp.Compare(other.due, f.due)) > 0 {
		f, other = other, f
	}
	f.past = max(f.past, other.cut(f.asked)) // a later request cancels only a flush that was still to come
	return f
}

func (s *Store) now() item.Instant { return item.Instant(s.config.Ring.Clock.Now().UnixMilli()) }

func (s *Store) noteFlushes(other flushes) error {
	s.defining.Lock()
	defer s.defining.Unlock()
	merged := s.flushes.Load().merge(other)
	if merged == *s.flushes.Load() {
		return nil
	} else if err := s.save(flushKey, merged.bytes()); err != nil {
		return err
	}
	s.flushes.Store(&merged)
	s.config.Usage.Target(item.UsageID).Overhaul()
	return nil
}

// Flush makes every item absent, at once or after a delay, on each node that can be reached. The rest follow when they can.
func (it Items) Flush(_ context.Context, delay item.Exptime) error {
	now, questions := it.now(), map[string][]byte{}
	// An item is stamped by the clock of the node that wrote it, or just after the last flush.
	latest := max(now, it.flushes.Load().cut(now)+1, it.flushes.Load().asked+1)
	for _, name := range it.node.Reachable() {
		questions[name] = encode(question{Time: true})
	}
	for _, reply := range it.node.Ask(questions)() {
		if a, err := decode[answer](reply.Body); reply.Err == nil && err == nil {
			latest = max(latest, a.Time)
		}
	}
	f := flushes{past: latest, asked: latest}
	if at := delay.From(now); at > now {
		f.past, f.due = 0, at
	}
	if err := it.noteFlushes(f); err != nil {
		return err
	}
	return it.node.Spread()
}
