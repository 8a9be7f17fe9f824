package structure

import (
	"bytes"
	"context"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

const (
	// A browse holds so many roots at once, and has no scan of them open while it visits them.
	browseRoots = 128
	browseBytes = 1 << 20
)

// detach returns a transaction that takes no locks and reads through from. It is never committed.
func (e *Engine) detach(ctx context.Context, from kv.Reader, db int) (t *Tx, release func()) {
	t = &Tx{DB: db, engine: e, ctx: ctx, from: from, alone: true, err: e.node.AwaitLease(ctx)}
	lease := e.catalog.Lease(definitionName)
	t.leased = valueOf(lease)
	if t.defined = t.leased; lease == nil {
		return t, func() {}
	}
	return t, lease.Release
}

// Browse visits the keys in one of that many equal parts of a database, until visit returns false. It takes no
// locks, and from may be any reader of the store. The keys must not be changed, and none is kept after its visit.
func (e *Engine) Browse(ctx context.Context, from kv.Reader, db int, part, parts uint64, visit func(Key) bool) error {
	t, release := e.detach(ctx, from, db)
	defer release()
	return t.browse(part, parts, visit)
}

func (t *Tx) browse(part, parts uint64, visit func(Key) bool) error {
	ctx, db := t.ctx, t.DB
	const positions = 1 << positionBits
	width := positions / parts
	span := t.view(db).prefixed([]byte{rootTag})
	if span.Start = appendRootKey(nil, part*width, nil); part < parts-1 {
		span.End = appendRootKey(nil, (part+1)*width, nil)
	}
	var page [][2][]byte
	for more := true; more && t.err == nil; t.Fail(ctx.Err()) {
		page, more = page[:0], false
		size := 0
		t.scan(span, false, func(key, record []byte) bool {
			page, size = append(page, [2][]byte{t.clone(key), t.clone(record)}), size+len(key)+len(record)
			more = len(page) == browseRoots || size >= browseBytes
			return !more
		})
		for _, root := range page {
			if !t.show(root[0], root[1], visit) {
				return t.err
			}
		}
		if more {
			span = span.After(t.view(db).key(page[len(page)-1][0]))
		}
	}
	return t.err
}

// BrowseNamed is [Engine.Browse] for those of some names that exist, in the order given.
func (e *Engine) BrowseNamed(ctx context.Context, from kv.Reader, db int, names []string, visit func(Key) bool) error {
	t, release := e.detach(ctx, from, db)
	defer release()
	v := t.view(db)
	if v.Space == 0 || t.err != nil {
		return t.err
	}
	const namesPerRead = 16 // a root may be a long string
	for names := range slices.Chunk(names, namesPerRead) {
		keys := make([]kv.Key, len(names))
		for i, name := range names {
			keys[i] = v.key(appendRootKey(nil, positionOf([]byte(name)), []byte(name)))
		}
		items, err := from.MultiGet(ctx, keys, nil)
		if err != nil {
			return err
		}
		for i, item := range items {
			if item.Exists() && !t.show(keys[i].Bytes, item.Value, visit) {
				return t.err
			}
		}
	}
	return nil
}

// show visits a root unless it has expired, and reports whether to go on.
func (t *Tx) show(key, record []byte, visit func(Key) bool) bool {
	o := &object{tx: t, view: t.view(t.DB), key: key}
	if !o.decode(record) {
		t.Fail(ErrDamaged)
		return false
	}
	if o.large && (o.kind == ListKind || o.kind == StringKind) && t.from == kv.Reader(t.engine.store) {
		return t.showAtOneMoment(key, visit)
	}
	if o.expireAt != 0 && o.expireAt < t.Now() {
		return true
	}
	if o.fieldsDue != 0 && o.fieldsDue < t.Now() {
		if o.count -= (Hash{o}).countExpired(); o.count == 0 {
			return t.err == nil
		}
	}
	return visit(Key{o}) && t.err == nil
}

// showAtOneMoment reads a root again with its parts, for a value that makes sense only as a whole.
func (t *Tx) showAtOneMoment(key []byte, visit func(Key) bool) bool {
	snapshot, err := kv.Glance(t.ctx, t.engine.store)
	if t.Fail(err); err != nil {
		return false
	}
	defer snapshot.Close()
	t.from = snapshot
	defer func() { t.from = t.engine.store }()
	if item := t.read(t.view(t.DB).key(key)); item.Exists() {
		return t.show(key, item.Value, visit)
	}
	return t.err == nil
}

func (h Hash) countExpired() (expired int64) {
	if !h.large {
		expired = h.count
		for range h.All() {
			expired--
		}
		return expired
	}
	for range h.parts(fieldDueTag, nil, keyenc.AppendInt64(nil, h.tx.Now()), false) {
		expired++
	}
	return expired
}

// Name returns the key's name.
func (k Key) Name() []byte { return k.name() }

// Stream returns a key that holds a stream, or nothing, as one.
func (k Key) Stream() *Stream { return k.tx.openStream(k.object) }

// Estimate returns about what weigh would sum to over a database's keys, or for a large one at least their number.
// Positions are hashes, so the first
// keys are a fair sample, and the last position among them says what share of the whole they are.
func (e *Engine) Estimate(ctx context.Context, db int, weigh func(Key) int64) (int64, error) {
	var sum, seen int64
	var last []byte
	err := e.Browse(ctx, e.store, db, 0, 1, func(k Key) bool {
		if sum, seen = sum+weigh(k), seen+1; seen == browseRoots {
			last = bytes.Clone(k.name())
		}
		return seen < browseRoots
	})
	if seen < browseRoots {
		return sum, err
	}
	// The sample may have missed one huge key, and a join that counts on few rows can take quadratic time.
	const most = 1 << 50
	return int64(min(float64(max(sum, seen))*(1<<positionBits)/float64(positionOf(last)+1), most)), err
}

// Used reports whether a database has been written to since it was last flushed.
func (e *Engine) Used(db int) bool { return e.current.Load().Databases[db].Space != 0 }
