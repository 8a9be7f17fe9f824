package item

import (
	"context"
	"sync"

	"github.com/steledb/stele/internal/kv"
)

const (
	// MaxRun is the most operations that share a read or a commit.
	MaxRun = 64
	// maxKeptBytes keeps one large commit from pinning its working memory.
	maxKeptBytes = 1 << 20
)

// run is the working memory of operations that share a read or a commit.
type run struct {
	keys    []kv.Key
	stored  []kv.Item
	slots   []slot
	slotOf  []int // for each operation
	locked  []kv.Key
	records []byte
	batch   kv.Batch
	// The items that the batch sets have this size, and this first expiry.
	size    int64
	soonest Instant
}

// slot is one key of a commit.
type slot struct {
	key     kv.Key
	item    Item
	version kv.Version
	// reads means that the first operation on it depends on what it holds.
	reads bool
	// told means that an operation will report its CAS, so that no other may follow in this commit.
	told            bool
	exists, changed bool
}

var runs = sync.Pool{New: func() any { return new(run) }}

func (r *run) release() {
	clear(r.keys)
	clear(r.stored)
	clear(r.slots)
	clear(r.locked)
	r.batch.Reset()
	if cap(r.records) > maxKeptBytes {
		r.records = nil
	}
	runs.Put(r)
}

// Apply runs operations in order, and returns how many have results. Neighbouring reads share one
// read of the store, and neighbouring writes one commit, which is not synced. After
// [kv.ErrUnknownOutcome], some of the rest may have been applied.
func (e *Engine) Apply(ctx context.Context, ops []Op) (done int, err error) {
	for i := range ops {
		if err := check(ops[i].Key, ops[i].Value); err != nil {
			return 0, err
		}
	}
	r := runs.Get().(*run)
	defer r.release()
	for done < len(ops) && err == nil {
		end, writes := done+1, ops[done].Writes()
		for end < min(len(ops), done+MaxRun) && ops[end].Writes() == writes {
			end++
		}
		var n int
		if !writes {
			n, err = e.read(ctx, r, ops[done:end])
			done += n
		}
		if done < end && err == nil {
			n, err = e.write(ctx, r, ops[done:end])
			done += n
		}
	}
	Sample(e.options.Usage, ops[:done])
	return done, err
}

func check(key, value []byte) error {
	if len(key) == 0 || len(key) > MaxKeyBytes {
		return ErrBadKey
	} else if len(value) > MaxValueBytes {
		return ErrTooLarge
	}
	return nil
}

// read stops at the first operation that turns out to need a write.
func (e *Engine) read(ctx context.Context, r *run, ops []Op) (done int, err error) {
	now := e.now()
	g, err := e.current(ctx, now)
	if err != nil {
		return 0, err
	}
	r.keys = r.keys[:0]
	for i := range ops {
		r.keys = append(r.keys, kv.Key{Space: g.Space, Token: kv.TokenOf(ops[i].Key), Bytes: ops[i].Key})
	}
	if err := e.fetch(ctx, r); err != nil {
		return 0, err
	}
	for i := range ops {
		op, token := &ops[i], r.keys[i].Token
		var found *Item
		var it Item
		if r.stored[i].Exists() {
			if err := it.decode(r.stored[i]); err != nil {
				return i, err
			}
			found = &it
		}
		storedUse := it.UsedAt
		e.reads.recall(token, &it)
		if op.Run(found, now) != Keep {
			return i, nil
		}
		if op.Status == OK && !op.Peek {
			e.reads.note(token, now)
			e.evictor.noteUse(op.Key, now-storedUse)
		}
	}
	return len(ops), nil
}

// fetch reads r.keys, which are all absent if there is no generation.
func (e *Engine) fetch(ctx context.Context, r *run) (err error) {
	clear(r.stored)
	if r.stored = r.stored[:0]; len(r.keys) == 0 || r.keys[0].Space == 0 {
		r.stored = append(r.stored, make([]kv.Item, len(r.keys))...)
		return nil
	}
	r.stored, err = e.store.MultiGet(ctx, r.keys, r.stored)
	return err
}
