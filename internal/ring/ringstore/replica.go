package ringstore

import (
	"cmp"
	"iter"
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/ring"
)

// replica is the [ring.Replica] of a store's engine.
type replica struct{ *Store }

func (r replica) Read(key []byte) ([]byte, error) { return r.objects.ReadBytes(r.ctx, key) }

func (r replica) Apply(writer uint64, key, write []byte) (state, result []byte, err error) {
	id, err := object.ParseID(key)
	if err != nil {
		return nil, nil, err
	} else if id.Type == object.ReservedType {
		return Items(r).apply(object.Writer(writer), id, write)
	}
	w, err := object.ParseWrite(write)
	if err != nil {
		return nil, nil, err
	}
	next, err := r.objects.Apply(r.ctx, object.Writer(writer), id, w)
	return next.Bytes(), nil, err
}

func parse(key, state []byte) (object.ID, object.State, error) {
	id, idErr := object.ParseID(key)
	parsed, err := object.ParseState(state)
	return id, parsed, cmp.Or(idErr, err)
}

func (r replica) Merge(key, state []byte) ([]byte, error) {
	id, next, err := parse(key, state)
	if err == nil {
		next, err = r.objects.Merge(r.ctx, id, next)
	}
	return next.Bytes(), err
}

func (r replica) Forget(key, state []byte) error {
	id, parsed, err := parse(key, state)
	if err == nil {
		_, err = r.objects.Forget(r.ctx, id, parsed)
	}
	return err
}

func (r replica) Scan(first, last kv.Token, after []byte) iter.Seq2[ring.Copy, error] {
	return func(yield func(ring.Copy, error) bool) {
		for c, err := range r.objects.Scan(r.ctx, object.Range{First: first, Last: last}, after) {
			if !yield(ring.Copy{Token: c.Token, Key: c.ID, State: c.State}, err) {
				return
			}
		}
	}
}

func (r replica) Tombstones(before time.Time) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for id, err := range r.objects.Tombstones(r.ctx, before) {
			if !yield(id.Bytes(), err) {
				return
			}
		}
	}
}

func (r replica) Sync() error { return r.config.Sync(r.ctx) }

func (replica) Join(a, b []byte) ([]byte, error) {
	x, xErr := object.ParseState(a)
	y, yErr := object.ParseState(b)
	return object.Merge(x, y).Bytes(), cmp.Or(xErr, yErr)
}

func (replica) Deleted(state []byte) bool {
	parsed, _ := object.ParseState(state) // one that is damaged is empty
	return parsed.Tombstone()
}

func (r replica) Copies(key []byte) int {
	id, _ := object.ParseID(key) // one that is damaged has the reserved type's
	return r.copies(id.Bucket)
}
