package object

import (
	"cmp"
	"context"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// ReadFrom returns the states of some keys of a bucket, through any reader of the store.
func (e *Engine) ReadFrom(ctx context.Context, from kv.Reader, bucket Bucket, names []string) ([]State, error) {
	states := make([]State, len(names))
	where, err := e.spaces(ctx)
	if err != nil || where.objects == 0 {
		return states, err
	}
	keys := make([]kv.Key, len(names))
	for i, name := range names {
		keys[i] = where.key(ID{bucket, name})
	}
	items, err := from.MultiGet(ctx, keys, nil)
	for i := 0; i < len(items) && err == nil; i++ {
		var s stored
		s, err = parseStored(items[i])
		states[i] = s.State
	}
	return states, err
}

// Stage leaves in a Joint the write that change makes of a key's object. The commit fails if another comes first.
func (e *Engine) Stage(ctx context.Context, joint *kv.Joint, id ID, change func(Object) (*Write, error)) error {
	props, err := e.Props(ctx, id.Bucket)
	if err = cmp.Or(err, id.Check()); err != nil {
		return err
	}
	where, err := e.spacesToWrite(ctx)
	if err != nil {
		return err
	}
	key := where.key(id)
	item, err := joint.Get(ctx, key)
	if err != nil {
		return err
	}
	old, err := parseStored(item)
	if err != nil {
		return err
	}
	write, err := change(old.Object(props))
	if err != nil {
		return err
	}
	next, err := e.applied(id, old, 0, write, props)
	if err != nil {
		return err
	}
	var batch kv.Batch
	if batch.Require(key, item.Version); where.stage(&batch, key, id, item, old, next) > MaxObjectBytes {
		return errOverLimit
	} else if write.Delete {
		joint.Member("object", func() kv.Member { return burial{e} })
	}
	if t := e.options.Usage.Target(id.UsageID()); t != nil {
		e.watched.add(id.Bucket)
		joint.Member("object usage", func() kv.Member { return touched{} }).(touched)[id.UsageID()] = t
	}
	return joint.Stage(ctx, &batch)
}

// burial wakes the reaper after a transaction that deleted.
type burial struct{ engine *Engine }

func (burial) Mark() (undo func())           { return func() {} }
func (burial) Prepare(context.Context) error { return nil }
func (b burial) Finish(kv.Time, error)       { b.engine.buried.Raise() }

// Estimate returns about how many of a bucket's objects are here. It counts some keys of one part.
func (e *Engine) Estimate(ctx context.Context, bucket Bucket) (int64, error) {
	where, err := e.spaces(ctx)
	if err != nil {
		return 0, err
	}
	prefix := bucket.append([]byte{keyEntry})
	span, count := kv.Range(where.entries, 0, prefix, keyenc.PrefixEnd(prefix)), int64(0)
	for pair, err := range pages(ctx, e.store, span) {
		if err != nil {
			return 0, err
		} else if count++; count == pageKeys {
			size, err := e.store.Size(ctx, span)
			return parts * max(count, size/int64(len(pair.Key.Bytes))), err
		}
	}
	return parts*count + parts/2, nil
}
