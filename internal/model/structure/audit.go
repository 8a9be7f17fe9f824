package structure

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
)

// Objects names the databases that have keys, by number, for [Engine.CheckObject] and [Engine.RepairObject].
func (e *Engine) Objects() (names []catalog.Name) {
	for db, p := range e.current.Load().Databases {
		if p.Space != 0 {
			names = append(names, catalog.Name{Database: strconv.Itoa(db)})
		}
	}
	return names
}

// CheckObject verifies a database's values, and that its counts and its expiry queue agree with them. It
// keeps this node's transactions out meanwhile, and no other node may write.
func (e *Engine) CheckObject(ctx context.Context, name catalog.Name) error {
	a, err := e.audit(ctx, name, false)
	if a.faults > 1 {
		a.first = fmt.Errorf("%w; and %d more", a.first, a.faults-1)
	}
	return cmp.Or(err, a.first)
}

// RepairObject mends a database's counts and expiry queue, gives stray parts to the background, and
// writes each damaged set, hash and sorted set anew from the members that it still has.
func (e *Engine) RepairObject(ctx context.Context, name catalog.Name) error {
	a, err := e.audit(ctx, name, true)
	for _, name := range a.broken {
		t := e.NewTx()
		t.DB = a.db
		err = cmp.Or(err, t.Run(Scope{Alone: true}, func() { t.rebuild(name) }))
	}
	return err
}

// auditor reads one database. Its memory grows with the number of large values.
type auditor struct {
	place
	db     int
	tx     *Tx
	mends  bool
	counts Counts
	owned  map[valueID]bool // by a root, or as garbage

	faults int
	first  error
	broken [][]byte // the names of the values that can be made from their members
}

func (e *Engine) audit(ctx context.Context, name catalog.Name, mends bool) (*auditor, error) {
	a := &auditor{tx: e.NewTx(), mends: mends, owned: map[valueID]bool{}}
	var err error
	if a.db, err = strconv.Atoi(name.Database); err != nil {
		return a, err
	}
	a.tx.ctx = ctx
	a.tx.Begin(Scope{Alone: true})
	defer a.tx.Rollback()
	a.place = a.tx.defined.Databases[a.db]
	a.each([]byte{rootTag}, a.checkRoot)
	a.each([]byte{dueTag}, a.checkDue)
	a.checkCounts()
	a.checkOwners()
	return a, a.tx.err
}

// each gives visit the keys with a prefix, less that.
func (a *auditor) each(prefix []byte, visit func(key, value []byte)) {
	a.tx.scan(a.prefixed(prefix), false, func(key, value []byte) bool {
		visit(key[len(prefix):], value)
		return true
	})
}

func (a *auditor) get(parts ...[]byte) kv.Item { return a.tx.read(a.key(slices.Concat(parts...))) }

// fault notes one, and if it is mending commits the writes that put it right.
func (a *auditor) fault(text string, fix ...kv.Write) {
	if a.faults++; a.first == nil {
		a.first = fmt.Errorf("%w: %s", ErrDamaged, text)
	}
	if a.mends && len(fix) > 0 && a.tx.err == nil {
		_, err := a.tx.engine.store.Commit(a.tx.ctx, &kv.Batch{Writes: fix})
		a.tx.Fail(err)
	}
}

func (a *auditor) checkRoot(key, record []byte) {
	var r root
	if len(key) < positionBytes || !r.decode(record) {
		a.fault(fmt.Sprintf("the record of the key %.200q cannot be read", key[min(len(key), positionBytes):]))
		return
	}
	name := key[positionBytes:]
	if binary.BigEndian.Uint64(key) != positionOf(name) {
		a.fault(fmt.Sprintf("the key %.200q lies at another's position", name))
	}
	if a.counts = a.counts.plus(r.summary().Counts, 1); r.large {
		a.owned[r.id] = true
	}
	if wanted := earlier(r.expireAt, r.fieldsDue); r.due > wanted || r.due == 0 && wanted != 0 {
		a.fault(fmt.Sprintf("the key %.200q is queued for after it expires", name))
	} else if due := appendDueKey(nil, r.due, name); r.due != 0 && !a.get(due).Exists() {
		a.fault(fmt.Sprintf("the expiry queue lacks the key %.200q", name), kv.Write{Key: a.key(due)})
	}
	if fault := a.faultOf(&r); fault != "" {
		a.fault(fmt.Sprintf("the %s %.200q %s", r.kind, name, fault))
		if a.mends && r.large && (r.kind == SetKind || r.kind == HashKind || r.kind == SortedSetKind) {
			a.broken = append(a.broken, bytes.Clone(name))
		}
	}
}

func (a *auditor) checkDue(key, _ []byte) {
	var r root
	name := key[min(len(key), timeBytes):]
	if len(key) < timeBytes || !r.decode(a.get(appendRootKey(nil, positionOf(name), name)).Value) || r.due != keyenc.Int64(key) {
		a.fault(fmt.Sprintf("the expiry queue has a stray entry for %.200q", name), kv.Write{Key: a.key(append([]byte{dueTag}, key...)), Delete: true})
	}
}

func (a *auditor) checkCounts() {
	var recorded Counts
	a.each([]byte{countTag}, func(_, record []byte) { recorded = recorded.plus(decodeCounts(record), 1) })
	if recorded != a.counts {
		first := []byte{countTag, 0, 0}
		sum := decodeCounts(a.get(first).Value).plus(a.counts, 1).plus(recorded, -1)
		a.fault(fmt.Sprintf("the database has %+v, and counts %+v", a.counts, recorded),
			kv.Write{Key: a.key(first), Value: binary.AppendVarint(binary.AppendVarint(nil, sum.Keys), sum.Expiring)})
	}
}

// checkOwners seeks from the parts of one value to those of the next. The background deletes parts before
// their garbage key, so this reads the garbage keys first.
func (a *auditor) checkOwners() {
	a.each([]byte{garbageTag}, func(id, _ []byte) {
		if len(id) == len(valueID{}) {
			a.owned[valueID(id)] = true
		}
	})
	for rest, more := a.prefixed([]byte{partTag}), true; more; {
		more = false
		a.tx.scan(rest, false, func(key, _ []byte) bool {
			var id valueID
			if copy(id[:], key[1:]); !a.owned[id] {
				a.fault(fmt.Sprintf("the parts %x belong to no key", id), kv.Write{Key: a.key(append([]byte{garbageTag}, id[:]...))})
			}
			rest.Start, more = keyenc.PrefixEnd(id.appendPrefix(nil)), true
			return false
		})
	}
}

// rebuild replaces a large set, hash or sorted set by one with the same members.
func (t *Tx) rebuild(name []byte) {
	o := t.load(name)
	if !o.large {
		return
	}
	var parts [][]byte
	for key, value := range o.parts(memberTag, nil, nil, false) {
		parts = append(parts, bytes.Clone(key[positionBytes:]), bytes.Clone(value))
	}
	kind, expireAt := o.kind, o.expireAt
	o.remove()
	for part := range slices.Chunk(parts, 2) {
		switch kind {
		case SetKind:
			Set{o}.Add(part[0])
		case HashKind:
			Hash{o}.Set(part[0], decodeField(part[1]))
		default:
			SortedSet{o}.Put(part[0], keyenc.Float64(part[1]))
		}
	}
	if o.Exists() {
		o.expireAt = expireAt
	}
}
