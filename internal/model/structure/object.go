package structure

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/rand/v2"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// object is a key as a transaction has left it so far. Its kind is NoKind if the key is absent.
type object struct {
	root
	tx       *Tx
	view     *view
	key      []byte // of the root
	position uint64
	next     *object // at the same position

	version kv.Version // as it was read
	written summary    // as the store or the buffer has it
	weight  int        // what it adds to the commit, or 0 if the root need not be written
	touched bool       // it was changed, other than by expiry
	had     int64      // members, as it was read
	checked bool       // for expiry
	fresh   bool       // the store has none of its parts
	uses    int        // by commands
	staged  int        // bytes of parts
}

// summary is what a root means for the rest of its database.
type summary struct {
	Counts
	due int64
}

func (r *root) summary() (s summary) {
	if r.kind != NoKind {
		s.Keys, s.due = 1, r.due
	}
	if r.expireAt != 0 {
		s.Expiring = 1
	}
	return s
}

func (o *object) name() []byte { return o.key[rootKeyHead:] }

// find returns the object of a name, and whether it is new to the transaction and still to be read.
func (t *Tx) find(v *view, name []byte) (o *object, unread bool) {
	position := positionOf(name)
	first := t.index[position]
	for o = first; o != nil; o = o.next {
		if o.view == v && bytes.Equal(o.name(), name) {
			return o, false
		}
	}
	if !t.alone && !t.held.has(stripeOf(position)) {
		t.Fail(errOutOfScope)
	}
	if n := len(t.objects); n < cap(t.objects) {
		o = t.objects[:n+1][n]
	}
	if o == nil {
		o = new(object)
	}
	o.tx, o.view, o.position, o.next = t, v, position, first
	o.key = appendRootKey(t.alloc(rootKeyHead+len(name)), position, name)
	if t.index == nil {
		t.index = map[uint64]*object{}
	}
	t.objects, t.index[position] = append(t.objects, o), o
	return o, true
}

func (o *object) fill(item kv.Item) {
	if o.version = item.Version; item.Exists() && !o.decode(item.Value) {
		o.tx.Fail(ErrDamaged)
		o.root = root{}
	}
	o.written, o.had = o.summary(), o.count
}

// grew reports whether the key was changed other than by losing members, or all of itself.
func (o *object) grew() bool {
	return o.touched && o.kind != NoKind && (o.kind == StringKind || o.count >= o.had)
}

// prefetch reads the roots of several keys in one round trip, where round trips are dear.
func (t *Tx) prefetch(names [][]byte) {
	if t.engine.node == nil || len(names) < 2 || t.err != nil || t.view(t.DB).Space == 0 {
		return
	}
	first := len(t.objects)
	var keys []kv.Key
	for _, name := range names {
		if o, unread := t.find(t.view(t.DB), name); unread {
			keys = append(keys, o.view.key(o.key))
		}
	}
	t.reads += len(keys)
	items, err := t.engine.store.MultiGet(t.ctx, keys, nil)
	if t.Fail(err); err == nil {
		for i, item := range items {
			t.objects[first+i].fill(item)
		}
	}
}

// Expect hints that keys of the present database will soon be read. The transaction need not be open.
func (t *Tx) Expect(names [][]byte) {
	const maxNameBytes = 100
	store, ok := t.engine.store.(kv.Expecter)
	if !ok {
		return
	}
	db := t.engine.current.Load().Databases[t.DB]
	t.scratch, t.hints = t.scratch[:0], t.hints[:0]
	for _, name := range names {
		if start := len(t.scratch); len(name) <= maxNameBytes {
			t.scratch = appendRootKey(t.scratch, positionOf(name), name)
			t.hints = append(t.hints, db.key(t.scratch[start:]))
		}
	}
	store.Expect(t.hints)
	clear(t.hints)
}

// load returns a key of the present database, having removed what has expired of it.
func (t *Tx) load(name []byte) *object {
	o, unread := t.find(t.view(t.DB), name)
	if unread {
		o.fill(t.read(o.view.key(o.key)))
	}
	if o.uses++; !o.checked {
		if o.checked = true; o.due != 0 {
			o.expire()
		}
	}
	return o
}

func (o *object) expire() {
	t, touched := o.tx, o.touched
	if o.expireAt != 0 && o.expireAt < t.Now() {
		o.remove()
		t.expired++
		t.Notify(EventExpired, "expired", o.name())
	} else if o.fieldsDue != 0 && o.fieldsDue < t.Now() {
		Hash{o}.expireFields()
	}
	o.touched = touched
}

// loadKind is load for a key that must be of one kind, or absent.
func (t *Tx) loadKind(name []byte, kind Kind) (*object, error) {
	o := t.load(name)
	if o.kind != kind && o.kind != NoKind {
		return nil, ErrWrongType
	}
	return o, nil
}

// Exists reports whether the key holds anything.
func (o *object) Exists() bool { return o.kind != NoKind }

// Len returns the number of members.
func (o *object) Len() int64 { return o.count }

// Large reports whether the value's members are keys of their own.
func (o *object) Large() bool { return o.large }

// create makes an absent key an empty value of a kind. It must not be left empty, unless it is a
// string or a stream.
func (o *object) create(kind Kind) {
	if o.kind == NoKind {
		o.kind = kind
		o.tx.settle(o.view)
		o.tx.Notify(EventNew, "new", o.name())
	}
}

// changed must follow every change to the root or to a part.
func (o *object) changed() {
	t := o.tx
	if !o.touched {
		o.touched = true
		t.noteReady(o)
	}
	o.rewrite()
}

// rewrite has the root written, unknown to watchers and waiters.
func (o *object) rewrite() {
	weight := 3*len(o.key) + maxRootBytes + len(o.body)
	o.tx.weight += weight - o.weight
	o.weight = weight
	o.tx.checkSize()
}

// shrunk is changed for a collection that has lost members. It deletes one that has none left.
func (o *object) shrunk() {
	if o.count == 0 {
		o.root = root{}
	}
	o.changed()
}

// remove deletes the key, at a cost that does not depend on its size.
func (o *object) remove() {
	o.abandonParts()
	o.root = root{}
	o.changed()
}

// abandonParts leaves the parts of a large value to the background.
func (o *object) abandonParts() {
	if o.large {
		key := append(append(o.tx.alloc(partKeyHead), garbageTag), o.id[:]...)
		o.tx.buffer.Put(kv.Write{Key: o.view.key(key)})
	}
}

// enlarge gives the value a new id with no parts yet, and returns the body that it had.
func (o *object) enlarge() (body []byte) {
	binary.BigEndian.PutUint32(o.id[:], uint32(o.tx.Now()/1000))
	binary.BigEndian.PutUint64(o.id[4:], rand.Uint64())
	body, o.body, o.large, o.fresh = o.body, nil, true, true
	return body
}

// partKey returns the transaction's scratch key, holding the value's prefix and a tag. The caller
// appends the rest, and uses it at once.
func (o *object) partKey(tag byte) []byte {
	const usualBytes = 256
	if cap(o.tx.scratch) < usualBytes {
		o.tx.scratch = make([]byte, 0, usualBytes)
	}
	return append(o.id.appendPrefix(o.tx.scratch[:0]), tag)
}

func (o *object) getPart(key []byte) (value []byte, found bool) {
	item, staged := o.tx.buffer.Get(o.view.key(key))
	if !staged && !o.fresh {
		item = o.tx.read(o.view.key(key))
	}
	return item.Value, item.Exists()
}

// mustGetPart is getPart for one that the root says is there.
func (o *object) mustGetPart(key []byte) []byte {
	value, found := o.getPart(key)
	if !found {
		o.tx.Fail(ErrDamaged)
	}
	return value
}

// setPart copies the key and the value.
func (o *object) setPart(key, value []byte) {
	o.stage(kv.Write{Key: o.view.key(o.tx.clone(key)), Value: o.tx.clone(value)})
}

func (o *object) deletePart(key []byte) {
	o.stage(kv.Write{Key: o.view.key(o.tx.clone(key)), Delete: true})
}

func (o *object) stage(write kv.Write) {
	if o.tx.err == nil {
		o.staged += len(write.Key.Bytes) + len(write.Value)
		o.tx.buffer.Put(write)
		o.tx.checkSize()
	}
}

// parts yields the parts with a tag from start up to but not including end, or all from start if end
// is nil. The bounds and the keys that it yields leave out the prefix and the tag.
func (o *object) parts(tag byte, start, end []byte, reverse bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		const head = partKeyHead + 1
		bound := func(tag byte, rest []byte) []byte {
			return append(append(o.id.appendPrefix(make([]byte, 0, head+len(rest))), tag), rest...)
		}
		span := kv.Range(o.view.Space, o.view.Token, bound(tag, start), nil)
		if span.Reverse = reverse; end == nil {
			span.End = bound(tag+1, nil)
		} else if span.End = bound(tag, end); bytes.Compare(start, end) >= 0 {
			return
		}
		o.tx.scan(span, o.fresh, func(key, value []byte) bool { return yield(key[head:], value) })
	}
}

func (p place) prefixed(prefix []byte) kv.Span {
	return kv.Range(p.Space, p.Token, prefix, keyenc.PrefixEnd(prefix))
}
