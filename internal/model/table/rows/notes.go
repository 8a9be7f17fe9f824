package rows

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"math/bits"
	"slices"
	"sync"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// sweepKind says which space of a table a note is about.
type sweepKind uint8

const (
	sweepRows sweepKind = iota + 1
	sweepTombstones
)

// slackSeconds is added to every wait, to allow for clocks that differ and commits that are under way.
const slackSeconds = 60

// A note says that a bucket of a table will have space to give back at a second. Nothing else makes
// the sweep read a table.
type note struct {
	due    int64
	space  kv.Space // of the table's rows
	kind   sweepKind
	bucket kv.Token
}

const noteBytes = 8 + spaceBytes + 1 + tokenBytes

func (n note) key() kv.Key {
	key := binary.BigEndian.AppendUint64(keyenc.AppendInt64(make([]byte, 0, noteBytes), n.due), uint64(n.space))
	return kv.Key{Space: catalog.SweepSpace, Bytes: binary.BigEndian.AppendUint64(append(key, byte(n.kind)), uint64(n.bucket))}
}

func decodeNote(key []byte) (note, error) {
	if len(key) != noteBytes {
		return note{}, record.ErrDamaged
	}
	return note{
		due:    keyenc.Int64(key),
		space:  kv.Space(binary.BigEndian.Uint64(key[8:])),
		kind:   sweepKind(key[8+spaceBytes]),
		bucket: kv.Token(binary.BigEndian.Uint64(key[noteBytes-tokenBytes:])),
	}, nil
}

// roundUp delays the end of a wait by at most a quarter of its length, or about a minute. So a steady
// stream of writes leaves few notes, and each sweep finds a fair share of its rows ready.
func roundUp(second, wait int64) int64 {
	step := int64(1) << (bits.Len64(uint64(max(wait/4, 64))) - 1)
	return (second + step - 1) &^ (step - 1)
}

// pastGrace reports whether a tombstone that was made at a second may go.
func pastGrace(table *schema.Table, made, now int64) bool {
	return made+int64(table.Options.GCGrace)+slackSeconds <= now
}

// writtenNotes spares writers from storing a note again.
type writtenNotes struct {
	mu     sync.RWMutex
	set    map[note]struct{}
	tidied int64 // a second
}

func (w *writtenNotes) has(n note) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	_, found := w.set[n]
	return found
}

// remember also drops, now and then, the notes that are due: no writer will ask about those again.
func (w *writtenNotes) remember(notes []note, now int64) {
	if len(notes) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if now >= w.tidied+slackSeconds {
		maps.DeleteFunc(w.set, func(n note, _ struct{}) bool { return n.due < now })
		w.tidied = now
	}
	for _, n := range notes {
		w.set[n] = struct{}{}
	}
}

// schedule adds a note to the commit, unless it is stored already.
func (w *writer) schedule(table *schema.Table, token kv.Token, kind sweepKind, due int64) {
	n := note{max(due, roundUp(w.clock.Unix(), 0)), table.Rows, kind, bucketOf(token)}
	// A batch's rows come by table and token, so a note that repeats is among the last few.
	const recent = 16
	if !w.store.notes.has(n) && !slices.Contains(w.notes[max(0, len(w.notes)-recent):], n) {
		w.notes = append(w.notes, n)
		w.batch.Set(n.key(), appendName(nil, table))
	}
}

// ScheduleSweep adds to the commit of a schema change a note to look through the table for space
// to give back. A dropped column and a shorter gc_grace_seconds need it.
func (s *Store) ScheduleSweep(batch *kv.Batch, table *schema.Table) {
	now, name := s.now().Unix(), appendName(nil, table)
	for i := range kv.Token(1 << bucketBits) {
		for _, kind := range []sweepKind{sweepRows, sweepTombstones} {
			batch.Set(note{now, table.Rows, kind, i * (bucketRest + 1)}.key(), name)
		}
	}
}

// appendName appends the value of a note. A keyspace's name has no dot.
func appendName(dst []byte, table *schema.Table) []byte {
	return append(append(append(dst, table.Keyspace...), '.'), table.Name...)
}

// inSteps calls step, each time under a new lease so that schema changes need not wait, until it is done.
// It reports false if the table that a note names is gone, or has other rows now.
func (s *Store) inSteps(name []byte, space kv.Space, step func(*schema.Table) (done bool, err error)) (found bool, err error) {
	keyspace, object, _ := bytes.Cut(name, []byte("."))
	for done := false; !done && err == nil; {
		table, release := s.leaseRows(string(keyspace), string(object), space)
		if table == nil {
			return false, nil
		}
		func() {
			defer release()
			done, err = step(table)
		}()
	}
	return true, err
}

// leaseRows leases the table whose rows are in a space, under the name given or one that it has taken since.
func (s *Store) leaseRows(keyspace, name string, space kv.Space) (*schema.Table, func()) {
	for found := true; found; keyspace, name, found = s.definitions.Find(space) {
		table, release := s.definitions.Lease(keyspace, name)
		if table != nil && table.Rows == space {
			return table, release
		}
		if table != nil {
			release()
		}
	}
	return nil, nil
}

// eachNote visits the notes of a span with no scan open. One that fails does not hold up the others.
func (s *Store) eachNote(ctx context.Context, keys kv.Span, visit func(kv.Pair) error) (failure error) {
	for pair, err := range kv.Paged(ctx, s.kv, keys, pageRows) {
		if err != nil {
			return errors.Join(failure, err)
		}
		if err := visit(pair); ctx.Err() != nil {
			return ctx.Err()
		} else if failure == nil {
			failure = err
		}
	}
	return failure
}

// remove deletes a note, unless it has been written again since it was read.
func (s *Store) remove(ctx context.Context, pair kv.Pair) error {
	var batch kv.Batch
	batch.Require(pair.Key, pair.Version)
	batch.Delete(pair.Key)
	if _, err := s.kv.Commit(ctx, &batch); !errors.Is(err, kv.ErrConflict) {
		return err
	}
	return nil
}
