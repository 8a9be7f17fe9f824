package structure

import (
	"bytes"
	"maps"
	"math/rand/v2"
)

// Key is a name in a database, whatever it holds.
type Key struct{ *object }

// Key returns a key of the present database.
func (t *Tx) Key(name []byte) Key { return Key{t.load(name)} }

// Kind returns what the key holds.
func (k Key) Kind() Kind { return k.kind }

// Delete reports whether the key existed.
func (k Key) Delete() bool {
	existed := k.Exists()
	if existed {
		k.remove()
	}
	return existed
}

// ExpireAt returns the last millisecond at which the key exists, or 0 if it does not expire.
func (o *object) ExpireAt() int64 { return o.expireAt }

// SetExpireAt changes the expiry of a key that exists.
func (o *object) SetExpireAt(at int64) {
	if o.Exists() {
		o.expireAt = at
		o.changed()
	}
}

// Touch counts as a change for watchers, as some of Redis's commands do that change nothing.
func (o *object) Touch() { o.changed() }

// Bytes estimates the room that the key takes.
func (k Key) Bytes() int64 {
	size := int64(len(k.key) + 1 + len(k.body))
	if k.large {
		parts, err := k.tx.engine.store.Size(k.tx.ctx, k.view.prefixed(k.id.appendPrefix(nil)))
		k.tx.Fail(err)
		size += parts
	}
	return size
}

// MoveTo replaces another key with this one, and its expiry. Within a database, size costs nothing.
func (k Key) MoveTo(target Key) {
	if k.large && k.view != target.view {
		k.CopyTo(target)
		k.remove()
		return
	}
	target.become(k.root)
	target.fresh, k.root = k.fresh, root{}
	k.changed()
}

// CopyTo replaces another key with a copy of this one, and its expiry.
func (k Key) CopyTo(target Key) {
	if target.become(k.root); !k.large {
		return
	}
	target.body = target.enlarge()
	prefixes := [][]byte{nil}
	if k.kind == StreamKind {
		prefixes = k.tx.openStream(k.object).livePrefixes()
	}
	for _, prefix := range prefixes {
		k.tx.scan(k.view.prefixed(append(k.id.appendPrefix(nil), prefix...)), k.fresh, func(key, value []byte) bool {
			target.setPart(append(target.partKey(key[partKeyHead]), key[partKeyHead+1:]...), value)
			return true
		})
	}
}

func (k Key) become(value root) {
	k.Delete()
	number := k.tx.DB
	k.tx.DB = k.view.number // for the event
	k.create(value.kind)
	k.tx.DB, k.root = number, value
	k.changed()
}

// Scan visits the keys of the present database from a cursor on, in the order of their positions. It
// looks at about count of them, and returns the cursor to go on from, or 0 at the end. It needs no locks.
func (t *Tx) Scan(cursor uint64, count int64, visit func(name []byte, kind Kind)) uint64 {
	t.stageRoots()
	span := t.view(t.DB).prefixed([]byte{rootTag})
	span.Start = appendRootKey(nil, cursor, nil)
	page := pager{left: count}
	t.scan(span, false, func(key, record []byte) bool {
		var r root
		if !page.admits(key[1:]) {
			return false
		} else if !r.decode(record) {
			t.Fail(ErrDamaged)
		} else if r.expireAt == 0 || r.expireAt >= t.Now() {
			visit(key[rootKeyHead:], r.kind)
		}
		return true
	})
	return page.next
}

// RandomKey returns a key of the present database, if it has one. It needs no locks.
func (t *Tx) RandomKey() (name []byte, found bool) {
	var seen int
	choose := func(candidate []byte, _ Kind) {
		if seen++; rand.N(seen) == 0 {
			name = bytes.Clone(candidate)
		}
	}
	for cursor, wrapped := rand.Uint64N(1<<positionBits), false; seen < sampleWindow && (!wrapped || cursor != 0); {
		wrapped = wrapped || cursor == 0
		cursor = t.Scan(cursor, sampleWindow, choose)
	}
	return name, seen > 0
}

// Counts sums the counts of a database, which include expired keys that are not deleted yet. It needs no locks.
func (t *Tx) Counts(db int) Counts {
	t.stageRoots()
	v := t.view(db)
	sum := v.Counts
	t.scan(v.prefixed([]byte{countTag}), false, func(_, record []byte) bool {
		sum = sum.plus(decodeCounts(record), 1)
		return true
	})
	return sum
}

func (t *Tx) requireAlone() {
	if !t.alone {
		t.Fail(errOutOfScope)
	}
}

// Flush empties a database, at a cost that does not depend on its size.
func (t *Tx) Flush(db int) {
	t.requireAlone()
	v := t.view(db)
	if v.Space == 0 {
		return
	}
	v.dropped, t.dropped = true, append(t.dropped, v.Space)
	t.edit().Databases[db], t.views[db] = place{}, &view{number: db}
	t.noteAllReady(db)
}

// Swap exchanges the keys of two databases.
func (t *Tx) Swap(a, b int) {
	t.requireAlone()
	first, second := t.view(a), t.view(b)
	if first.place == second.place {
		return
	}
	t.views[a], t.views[b], first.number, second.number = second, first, b, a
	t.edit().Databases[a], t.edit().Databases[b] = second.place, first.place
	t.noteAllReady(a)
	t.noteAllReady(b)
}

// Libraries returns the code of the stored libraries of functions, by name. It must not be changed.
func (t *Tx) Libraries() map[string][]byte { return t.defined.Libraries }

// SetLibraries replaces all the libraries. It keeps the code's bytes.
func (t *Tx) SetLibraries(libraries map[string][]byte) {
	if !maps.EqualFunc(libraries, t.Libraries(), bytes.Equal) {
		t.edit().Libraries = maps.Clone(libraries)
	}
}
