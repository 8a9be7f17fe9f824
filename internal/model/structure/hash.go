package structure

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"github.com/steledb/stele/internal/keyenc"
)

const (
	// A large hash has a part for each field that expires, in the order of their times.
	fieldDueTag = 'e'
	// expiryPage is the most fields that one transaction deletes for having expired. Len counts the rest.
	expiryPage = 1024
	// expiryPageBytes ends a page of long names early. One too large to commit would make the key unusable.
	expiryPageBytes = 1 << 20
)

// Hash is a key that holds a hash, or nothing. A small one keeps the order of its fields.
type Hash struct{ *object }

// Field is what a hash holds under a name.
type Field struct {
	Value []byte
	// ExpireAt is the last millisecond at which the field exists, or 0 if it does not expire.
	ExpireAt int64
}

func decodeField(record []byte) Field {
	expireAt, width := binary.Uvarint(record)
	return Field{record[width:], int64(expireAt)}
}

// Hash returns a key of the present database, or [ErrWrongType].
func (t *Tx) Hash(name []byte) (Hash, error) {
	o, err := t.loadKind(name, HashKind)
	return Hash{o}, err
}

func (h Hash) live(f Field) bool { return f.ExpireAt == 0 || f.ExpireAt >= h.tx.Now() }

// find returns a field, expired or not. In a small hash it also returns where it lies, or the end.
func (h Hash) find(name []byte) (f Field, found bool, from, to int) {
	var record []byte
	if h.large {
		record, found = h.getPart(h.memberKey(name))
	}
	for !h.large && !found && to < len(h.body) {
		other, middle := unpack(h.body, to)
		from, found = to, bytes.Equal(other, name)
		record, to = unpack(h.body, middle)
	}
	if !found {
		return Field{}, false, to, to
	}
	return decodeField(record), true, from, to
}

// Get returns a field.
func (h Hash) Get(name []byte) (Field, bool) {
	f, found, _, _ := h.find(name)
	if !found || !h.live(f) {
		return Field{}, false
	}
	return f, true
}

// Set reports whether the field is new.
func (h Hash) Set(name []byte, f Field) bool {
	h.create(HashKind)
	old, found, from, to := h.find(name)
	record := append(binary.AppendUvarint(h.tx.alloc(binary.MaxVarintLen64+len(f.Value)), uint64(f.ExpireAt)), f.Value...)
	if !found {
		h.count++
	}
	if h.outgrows(0, len(name)+len(record)-(to-from)) {
		items := unpackAll(nil, h.enlarge())
		for i := 0; i < len(items); i += 2 {
			h.setPart(h.memberKey(items[i]), items[i+1])
			h.requeue(items[i], 0, decodeField(items[i+1]).ExpireAt)
		}
	}
	if h.large {
		h.setPart(h.memberKey(name), record)
		h.requeue(name, old.ExpireAt, f.ExpireAt)
	} else {
		h.body = h.tx.splice(h.body, from, to, name, record)
	}
	h.fieldsDue = earlier(h.fieldsDue, f.ExpireAt)
	h.changed()
	return !found || !h.live(old)
}

func (h Hash) requeue(name []byte, from, to int64) {
	if from != to && from != 0 {
		h.deletePart(append(keyenc.AppendInt64(h.partKey(fieldDueTag), from), name...))
	}
	if from != to && to != 0 {
		h.setPart(append(keyenc.AppendInt64(h.partKey(fieldDueTag), to), name...), nil)
	}
}

// Delete reports whether the field was there.
func (h Hash) Delete(name []byte) bool {
	old, found, from, to := h.find(name)
	if !found {
		return false
	}
	if h.large {
		h.deletePart(h.memberKey(name))
		h.requeue(name, old.ExpireAt, 0)
	} else {
		h.body = h.tx.splice(h.body, from, to)
	}
	h.count--
	h.shrunk()
	return h.live(old)
}

// expireFields deletes expired fields, and learns when the next one expires.
func (h Hash) expireFields() {
	var expired [][]byte
	var next int64
	var size int
	note := func(name []byte, at int64) (goOn bool) {
		if goOn = at != 0 && at < h.tx.Now() && len(expired) < expiryPage && size < expiryPageBytes; goOn {
			expired, size = append(expired, bytes.Clone(name)), size+len(name)
		} else {
			next = earlier(next, at)
		}
		return goOn
	}
	if h.large {
		for key := range h.parts(fieldDueTag, nil, nil, false) {
			if !note(key[timeBytes:], keyenc.Int64(key)) {
				break
			}
		}
	} else {
		for items := unpackAll(nil, h.body); len(items) > 0; items = items[2:] {
			note(items[0], decodeField(items[1]).ExpireAt)
		}
	}
	h.fieldsDue = next
	h.rewrite()
	for _, name := range expired {
		h.Delete(name)
	}
	if len(expired) > 0 {
		h.tx.Notify(EventHash, "hexpired", h.name())
	}
	if !h.Exists() {
		h.tx.Notify(EventGeneric, "del", h.name())
	}
}

// Scan is [Tx.Scan] for the fields, and stops if visit says so. A small hash comes whole.
func (h Hash) Scan(cursor uint64, count int64, visit func(name []byte, f Field) bool) uint64 {
	visitLive := func(name, record []byte) bool {
		f := decodeField(record)
		return !h.live(f) || visit(name, f)
	}
	if h.large {
		return h.scanMembers(cursor, count, visitLive)
	}
	for at, pack := 0, h.body; at < len(pack); {
		name, middle := unpack(pack, at)
		var record []byte
		if record, at = unpack(pack, middle); !visitLive(name, record) {
			break
		}
	}
	return 0
}

// All yields the fields.
func (h Hash) All() iter.Seq2[[]byte, Field] {
	return func(yield func([]byte, Field) bool) { h.Scan(0, math.MaxInt64, yield) }
}

// Sample returns count fields at random, or all if there are no more and they must be distinct.
func (h Hash) Sample(count int64, distinct bool) []Pair[[]byte] {
	all := func(yield func(name, value []byte) bool) {
		hoard := h.tx.Hoard()
		h.Scan(0, math.MaxInt64, func(name []byte, f Field) bool { return yield(name, hoard.Keep(f.Value)) })
	}
	return sample(h.object, count, distinct, all, func(record []byte) ([]byte, bool) {
		f := decodeField(record)
		return f.Value, h.live(f)
	})
}
