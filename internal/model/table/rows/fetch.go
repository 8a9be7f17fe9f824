package rows

import (
	"slices"

	"github.com/steledb/stele/internal/kv"
)

// withoutSnapshot does a read of one row, unless it turns out to depend on a second key.
func (r *reader) withoutSnapshot(store kv.Store) (done bool, err error) {
	if r.q.Tokens != nil || len(r.q.Partitions) != 1 || len(r.spans) != 1 || !r.spans[0].single || r.resumes {
		return false, nil
	}
	r.beginAt(r.q.Partitions[0])
	if len(r.table.Static) > 0 {
		return true, r.gatherRow(store)
	}
	r.keys = append(r.keys[:0], r.key(r.spans[0].start...))
	if mayBePending(r.table) {
		r.keys = append(r.keys, r.key(pendingKind))
	}
	if err := r.fetch(); err != nil || len(r.items) > 1 && r.items[1].Exists() {
		return false, err
	}
	return true, r.takeFetched(0, 1)
}

// gatherRow reads one row along with the keys ahead of it.
func (r *reader) gatherRow(store kv.Store) (err error) {
	r.keys = r.keys[:0]
	r.addHeadKeys(r.prefix, r.token)
	r.keys = append(r.keys, r.key(r.spans[0].start...))
	if r.items, err = kv.Gather(r.ctx, store, r.keys, r.items[:0]); err != nil {
		return err
	}
	if err := r.takeFetched(0, len(r.keys)); err != nil {
		return err
	}
	return r.finish()
}

// keysPerFetch is how many rows are asked for at once. It bounds what a read that stops early wastes.
const keysPerFetch = 32

// readSingleRows reads partitions of a table that has no clustering columns.
func (r *reader) readSingleRows(partitions [][]byte) error {
	if len(r.spans) == 0 {
		return nil
	}
	for chunk := range slices.Chunk(partitions, keysPerFetch) {
		r.keys = r.keys[:0]
		for _, partition := range chunk {
			key := r.arena.keep(append(appendPrefix(r.arena.tail(), partition), rowKind))
			r.keys = append(r.keys, kv.Key{Space: r.table.Rows, Token: tokenOf(partition), Bytes: key})
		}
		if err := r.fetch(); err != nil {
			return err
		}
		for i, key := range r.keys {
			r.begin(key.Token, key.Bytes[:len(key.Bytes)-1])
			if err := r.takeFetched(i, i+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// addHeadKeys asks for what a partition may have ahead of its rows.
func (r *reader) addHeadKeys(prefix []byte, token kv.Token) {
	if mayBePending(r.table) {
		r.keys = append(r.keys, kv.Key{Space: r.table.Rows, Token: token, Bytes: r.arena.join(prefix, pendingKind)})
	}
	if len(r.table.Static) > 0 {
		r.keys = append(r.keys, kv.Key{Space: r.table.Rows, Token: token, Bytes: r.arena.join(prefix, staticKind)})
	}
}

func (r *reader) fetch() (err error) {
	r.items, err = r.from.MultiGet(r.ctx, r.keys, r.items[:0])
	return err
}

func (r *reader) fetchAndTake() error {
	if len(r.keys) == 0 || r.passed {
		return nil
	}
	err := r.fetch()
	if err == nil {
		err = r.takeFetched(0, len(r.keys))
	}
	r.keys = r.keys[:0]
	return err
}

func (r *reader) takeFetched(start, end int) error {
	for i := start; i < end && !r.passed; i++ {
		if r.items[i].Exists() {
			if err := r.take(r.keys[i].Bytes[len(r.prefix):], r.items[i].Value); err != nil {
				return err
			}
		}
	}
	return nil
}
