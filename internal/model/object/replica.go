package object

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/steledb/stele/internal/kv"
)

// Writer names a replica for as long as it loses no write that another replica may have. A ring that sends a state on
// before it is synced takes a new one after a crash, and any ring does after a restore.
type Writer uint64

// stored is a key's record: its state, and the actor as which this replica writes it.
type stored struct {
	writer Writer
	actor  Actor // zero if it has not written the key
	State
}

const headerBytes = 16

func parseStored(item kv.Item) (s stored, err error) {
	if !item.Exists() {
		return s, nil
	} else if len(item.Value) <= headerBytes {
		return s, errDamaged
	}
	s.writer, s.actor = Writer(binary.BigEndian.Uint64(item.Value)), Actor(binary.BigEndian.Uint64(item.Value[8:]))
	s.State, err = ParseState(item.Value[headerBytes:])
	return s, err
}

func (s stored) bytes() []byte {
	header := binary.BigEndian.AppendUint64(make([]byte, 0, headerBytes), uint64(s.writer))
	return s.append(binary.BigEndian.AppendUint64(header, uint64(s.actor)))
}

var errOverLimit = fmt.Errorf("%w: its siblings and index entries may take %d MiB together", ErrTooLarge, MaxObjectBytes>>20)

// stage adds to a batch what takes a key from one record to the next, which is empty for none.
func (s spaces) stage(batch *kv.Batch, key kv.Key, id ID, item kv.Item, old, next stored) (size int) {
	var value []byte
	if !next.Empty() {
		value = next.bytes()
	}
	if bytes.Equal(value, item.Value) {
		return 0
	} else if value == nil {
		batch.Delete(key)
	} else {
		batch.Set(key, value)
	}
	batch.Frees = !next.Live()
	return len(value) + s.stageEntries(batch, id, key.Token, old.State, next.State)
}

// change commits what edit makes of a key's record.
func (e *Engine) change(ctx context.Context, id ID, limited bool, edit func(stored) (stored, error)) (State, error) {
	where, err := e.spacesToWrite(ctx)
	if err != nil {
		return State{}, err
	}
	key, next := where.key(id), stored{}
	var size, siblingsBefore int
	_, err = kv.Update(ctx, e.store, &e.locks, key, func(item kv.Item, batch *kv.Batch) error {
		old, err := parseStored(item)
		if err == nil {
			next, err = edit(old)
		}
		if err != nil {
			return err
		}
		if size, siblingsBefore = where.stage(batch, key, id, item, old, next), old.Siblings(); size > MaxObjectBytes && limited {
			return errOverLimit
		}
		return nil
	})
	if err != nil {
		return State{}, err
	} else if next.Tombstone() {
		e.buried.Raise()
	}
	e.sampleWrite(id, size, max(siblingsBefore, next.Siblings()))
	return next.State, nil
}

// applied returns a record after a client's write.
func (e *Engine) applied(id ID, old stored, writer Writer, write *Write, props *Props) (next stored, err error) {
	if len(write.Content.Indexes)*(len(id.Type)+len(id.Name)+len(id.Key)) > MaxObjectBytes {
		return old, errOverLimit // before the entries are made, each of which repeats those names
	}
	if next = old; next.actor == 0 || next.writer != writer {
		next.writer, next.actor = writer, Actor(e.options.Rand()|1)
	}
	next.State, err = old.Apply(write, props, next.actor, e.options.Now().UnixMicro())
	return next, err
}

// Apply makes a client's write on this replica, and returns the state for the others to merge. It is not synced.
func (e *Engine) Apply(ctx context.Context, writer Writer, id ID, write *Write) (State, error) {
	props, err := e.Props(ctx, id.Bucket)
	if err != nil {
		return State{}, err
	}
	return e.change(ctx, id, !write.Delete, func(old stored) (stored, error) { return e.applied(id, old, writer, write, props) })
}

// Merge takes in another replica's state, and returns the result. It needs no bucket type, and is not synced.
func (e *Engine) Merge(ctx context.Context, id ID, remote State) (State, error) {
	return e.change(ctx, id, false, func(s stored) (stored, error) {
		s.State = Merge(s.State, remote)
		return s, nil
	})
}

// Forget removes all trace of a key if its state is still the given one, and reports whether the key is gone. That
// reaps a tombstone, or drops a copy that has been handed off. It is not synced.
func (e *Engine) Forget(ctx context.Context, id ID, state State) (bool, error) {
	expected := state.Bytes()
	left, err := e.change(ctx, id, false, func(s stored) (stored, error) {
		if bytes.Equal(s.Bytes(), expected) {
			s = stored{}
		}
		return s, nil
	})
	return err == nil && left.Empty(), err
}

// Read returns this replica's state of a key.
func (e *Engine) Read(ctx context.Context, id ID) (State, error) {
	where, err := e.spaces(ctx)
	if err != nil || where.objects == 0 {
		return State{}, err
	}
	item, err := e.store.Get(ctx, where.key(id))
	if err != nil {
		return State{}, err
	}
	s, err := parseStored(item)
	return s.State, err
}

// Range is the tokens from First to Last, both included.
type Range struct{ First, Last kv.Token }

// Copy is a replica's state of one key, as bytes that the caller may keep.
type Copy struct {
	Token kv.Token
	// ID and State are for [ParseID] and [ParseState].
	ID, State []byte
}

// pageKeys is how many keys a scan reads at a time.
const pageKeys = 256

// pages yields copies of the pairs of a span, whose space is zero until the first write.
func pages(ctx context.Context, from kv.Reader, span kv.Span) iter.Seq2[kv.Pair, error] {
	if span.Space == 0 {
		return func(func(kv.Pair, error) bool) {}
	}
	return kv.Paged(ctx, from, span, pageKeys)
}

// Scan yields the states of a range, tombstones too, in the order of their tokens and then their IDs' bytes. It starts
// after an ID of the first token, if one is given. The caller may take its time, and write meanwhile.
func (e *Engine) Scan(ctx context.Context, tokens Range, after []byte) iter.Seq2[Copy, error] {
	return func(yield func(Copy, error) bool) {
		where, err := e.spaces(ctx)
		if err != nil {
			yield(Copy{}, err)
			return
		}
		span := kv.Span{Space: where.objects, First: tokens.First, Last: tokens.Last}
		if after != nil {
			span = span.After(kv.Key{Space: where.objects, Token: tokens.First, Bytes: after})
		}
		for pair, err := range pages(ctx, e.store, span) {
			if err == nil && len(pair.Value) <= headerBytes {
				err = errDamaged
			}
			if err != nil {
				yield(Copy{}, err)
				return
			} else if !yield(Copy{pair.Key.Token, pair.Key.Bytes, pair.Value[headerBytes:]}, nil) {
				return
			}
		}
	}
}

// ReadBytes is [Engine.Read] from [ID.Bytes] to [State.Bytes]. The bytes must not be changed.
func (e *Engine) ReadBytes(ctx context.Context, id []byte) ([]byte, error) {
	where, err := e.spaces(ctx)
	if err != nil || where.objects == 0 {
		return nil, err
	}
	item, err := e.store.Get(ctx, kv.Key{Space: where.objects, Token: kv.TokenOf(id), Bytes: id})
	if err != nil || !item.Exists() {
		return nil, err
	} else if len(item.Value) <= headerBytes {
		return nil, errDamaged
	}
	return item.Value[headerBytes:], nil
}
