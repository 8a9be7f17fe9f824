package document

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/feed"
	"github.com/steledb/stele/internal/model/document/plan"
)

// cappedState is a capped collection's sequence and size. Every commit to the collection
// rewrites it, so its writers go one at a time and records appear in order.
type cappedState struct {
	// Records are numbered from 1. None below first is left, and next is unused.
	first, next int64
	docs, bytes int64
	version     kv.Version
}

func (c *collection) cappedKey() kv.Key { return kv.Key{Space: c.cappedSpace, Token: c.token} }

func sequenceRecord(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func (w *writer) lockCapped() error {
	if w.op.txn != nil {
		return errcode.New(errcode.OperationNotSupportedInTransaction,
			"Collection '%s' is a capped collection. Writes in transactions are not allowed on capped collections.", w.c.ns)
	}
	if w.op.joint == nil { // which has only the state's precondition
		if err := w.op.engine.records.Lock(w.op.Env.Context, w.c.cappedKey()); err != nil {
			return err
		}
	}
	w.capped = &cappedState{}
	return nil
}

// latest reads what op's next write will be applied to.
func (op *Op) latest() kv.Reader {
	if op.joint != nil {
		return op.reader
	}
	return op.engine.store
}

func (s *cappedState) load(op *Op, c *collection) error {
	item, err := op.latest().Get(op.Env.Context, c.cappedKey())
	d := bson.Doc(item.Value)
	*s = cappedState{
		first: max(1, d.Get("first").Int()), next: max(1, d.Get("next").Int()),
		docs: d.Get("docs").Int(), bytes: d.Get("bytes").Int(), version: item.Version,
	}
	return err
}

func (s *cappedState) stage(w *writer) {
	w.batch.Require(w.c.cappedKey(), s.version)
	w.batch.Set(w.c.cappedKey(), bson.D("first", s.first, "next", s.next, "docs", s.docs, "bytes", s.bytes))
}

func (s *cappedState) nextRecord() []byte {
	s.next++
	return sequenceRecord(s.next - 1)
}

func (s *cappedState) count(before, after bson.Doc) {
	s.bytes += int64(len(after) - len(before))
	if before == nil {
		s.docs++
	} else if after == nil {
		s.docs--
	}
}

// evict stages the deletion of the oldest documents until the collection is within its caps.
// The one being inserted always stays.
func (s *cappedState) evict(w *writer) error {
	maxBytes, maxDocs := w.c.options.Get("size").AsInt(), w.c.options.Get("max").AsInt()
	over := func() bool { return s.bytes > maxBytes || maxDocs > 0 && s.docs > maxDocs }
	if !over() {
		return nil
	}
	evicted := 0
	for pair, err := range w.op.latest().Scan(w.op.Env.Context, kv.Range(w.c.space, w.c.token, sequenceRecord(s.first), nil)) {
		if err != nil {
			return err
		}
		oldest := kv.Item{Value: bytes.Clone(pair.Value), Version: pair.Version}
		if err := w.stage(feed.Delete, w.keep(pair.Key.Bytes), oldest, nil); err != nil {
			return err
		}
		s.first = int64(binary.BigEndian.Uint64(pair.Key.Bytes)) + 1
		if evicted += len(pair.Value); !over() || evicted > maxEvictedBytes {
			break
		}
	}
	return nil
}

// maxEvictedBytes bounds one insert's work after a cap was lowered. Later inserts go on.
const maxEvictedBytes = 2 * bson.MaxDocBytes

// cappedCursor follows the end of a capped collection.
type cappedCursor struct {
	*planCursor
	inserted <-chan struct{}
	// passed is the first record that the cursor has not yet been over, or 0 before it has read.
	passed int64
}

func (c *cappedCursor) Run(yield func(bson.Doc) bool) (bool, error) {
	c.inserted = c.op.engine.cappedTip.next()
	var state cappedState
	if err := state.load(c.op, c.collection); err != nil {
		return false, err
	}
	if c.passed == 0 && state.docs == 0 {
		return true, nil // as in MongoDB, there is no place to wait at in an empty collection
	}
	if c.passed != 0 && state.first > c.passed {
		return false, errcode.New(errcode.CappedPositionLost, "the capped collection %s has overwritten the cursor's position", c.collection.ns)
	}
	more := true
	_, err := c.plan.Run(func(row *plan.Row) bool {
		if len(row.Record) == 8 {
			c.passed = int64(binary.BigEndian.Uint64(row.Record)) + 1
		}
		more = yield(row.Doc)
		return more
	})
	if err != nil {
		return false, err
	}
	if more {
		c.passed = max(c.passed, state.next)
	}
	return false, c.op.checkNotDropped(c.collection, c.plan)
}

// cappedPollPeriod is how soon a waiting cursor notices a drop, or an insert on another node.
const cappedPollPeriod = 250 * time.Millisecond

func (c *cappedCursor) Await(ctx context.Context) {
	select {
	case <-c.inserted:
	case <-time.After(cappedPollPeriod):
	case <-ctx.Done():
	}
}

// signal wakes everyone who is waiting. Its zero value is ready.
type signal struct {
	mu    sync.Mutex
	fired chan struct{}
}

// next returns a channel that the next fire closes.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	return s.fired
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}
