package index

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	// maxEntriesBytes bounds one document's entries in one index, so that they fit in a commit.
	maxEntriesBytes = 48 << 20
	// entryOverheadBytes is what an entry counts for beyond its key, which also bounds their number.
	entryOverheadBytes = 24
	// These bound [Index.Multikey] in an index whose paths come from the documents.
	maxArrayPaths     = 256
	maxArrayPathBytes = 1024
)

// Entry is one key of an index and its value.
type Entry struct{ Key, Value []byte }

// Entries is what one document has in one index. Its bytes last until it is filled again.
type Entries struct {
	// List is sorted by key, and no key repeats.
	List []Entry
	// NewMultikey lists the paths at which the document has arrays that [Index.Multikey] lacks.
	NewMultikey []string

	index   *Index
	record  []byte
	buf     []byte
	size    int
	cursors []cursor
	offers  [][]offer // for each field that is not Ordered, its keys
	key     []byte    // the key being put together
	sought  []byte    // for KeyValue: the key whose values are wanted
	found   bson.Doc
}

// offer is one key of a derived field, and the detail that its entry's value carries.
type offer struct {
	value       bson.Value
	key, detail []byte
}

// Entries resets out and fills it with the entries of doc, whose key in its collection is record.
func (ix *Index) Entries(doc bson.Doc, record []byte, out *Entries) error {
	out.index, out.record, out.size = ix, record, 0
	out.List, out.NewMultikey, out.buf = out.List[:0], out.NewMultikey[:0], out.buf[:0]
	if held, err := ix.holds(doc); !held || err != nil {
		return err
	}
	if ix.deriver != nil {
		out.offers = slices.Grow(out.offers[:0], len(ix.Fields))[:len(ix.Fields)]
		for i := range out.offers {
			out.offers[i] = out.offers[i][:0]
		}
		if err := ix.deriver.derive(doc, out); err != nil {
			return err
		}
	}
	if err := out.walk(doc); err != nil {
		out.List = out.List[:0]
		return err
	}
	if len(out.List) > 1 {
		slices.SortFunc(out.List, func(a, b Entry) int { return bytes.Compare(a.Key, b.Key) })
		out.List = slices.CompactFunc(out.List, func(a, b Entry) bool { return bytes.Equal(a.Key, b.Key) })
	}
	out.fillValues(doc)
	return nil
}

// since returns what buf has gained after start. Growing buf later leaves those bytes in place.
func (e *Entries) since(start int) []byte { return e.buf[start:len(e.buf):len(e.buf)] }

func (e *Entries) spend(n int) error {
	if e.size += n + entryOverheadBytes; e.size > maxEntriesBytes {
		return errcode.New(errcode.CannotBuildIndexKeys,
			"the keys of one document in index %q would take more than %d MiB", e.index.Name, maxEntriesBytes>>20)
	}
	return nil
}

// offer gives a derived field one key, made of the values in turn, of which the last follows
// the field's direction. It copies the detail.
func (e *Entries) offer(field int, detail []byte, values ...bson.Value) error {
	start, last := len(e.buf), len(values)-1
	for _, v := range values[:last] {
		e.buf = bson.AppendKey(e.buf, v, nil)
	}
	e.buf = e.index.appendKey(e.buf, field, values[last])
	key := e.since(start)
	e.buf = append(e.buf, detail...)
	e.offers[field] = append(e.offers[field], offer{values[last], key, e.since(start + len(key))})
	return e.spend(len(key))
}

func (ix *Index) appendKey(dst []byte, field int, v bson.Value) []byte {
	start := len(dst)
	if v.IsMissing() {
		v = bson.Null
	}
	if dst = bson.AppendKey(dst, v, ix.Collation.Collator()); ix.Fields[field].Descending {
		keyenc.Invert(dst[start:])
	}
	return dst
}

// combine adds an entry for each way to finish e.key from the given field on.
func (e *Entries) combine(frame []cursor, field int, detail []byte) error {
	for ; field < len(frame) && e.index.Fields[field].Kind == Ordered; field++ {
		e.key = e.index.appendKey(e.key, field, frame[field].value)
	}
	if field == len(frame) {
		return e.add(frame, detail)
	}
	prefix := len(e.key)
	for _, o := range e.offers[field] {
		e.key, frame[field].value = append(e.key[:prefix], o.key...), o.value
		if len(o.detail) > 0 {
			detail = o.detail
		}
		if err := e.combine(frame, field+1, detail); err != nil {
			return err
		}
	}
	return nil
}

func (e *Entries) add(frame []cursor, detail []byte) error {
	if e.sought != nil && e.found == nil && bytes.HasPrefix(e.sought, e.key) {
		e.found = e.index.describe(frame)
	}
	if err := e.spend(len(e.key) + len(e.record) + len(detail)); err != nil {
		return err
	}
	start := len(e.buf)
	e.buf = append(e.buf, e.key...)
	if !e.index.Unique {
		e.buf = append(e.buf, e.record...)
	}
	e.List = append(e.List, Entry{Key: e.since(start), Value: detail})
	return nil
}

// fillValues puts the head of a value before each entry's detail.
func (e *Entries) fillValues(doc bson.Doc) {
	start, head := len(e.buf), uint64(len(e.record))<<1
	if len(e.List) > 1 {
		head |= 1
	}
	e.buf = binary.AppendUvarint(e.buf, head)
	if e.index.Unique {
		e.buf = append(e.buf, e.record...)
	}
	if e.index.shape != nil && len(e.List) > 0 {
		e.buf = e.index.shape.appendOutline(e.buf, doc, e.index.Collation.Collator())
	}
	shared := e.since(start)
	for i := range e.List {
		if detail := e.List[i].Value; len(detail) == 0 {
			e.List[i].Value = shared
		} else {
			start = len(e.buf)
			e.buf = append(append(e.buf, shared...), detail...)
			e.List[i].Value = e.since(start)
		}
	}
}

// sawArray notes that the document has an array at path.
func (e *Entries) sawArray(path string) {
	known := e.index.arrays
	if known[path] || known[anyPath] || slices.Contains(e.NewMultikey, path) {
		return
	}
	if len(known)+len(e.NewMultikey) < maxArrayPaths && len(path) <= maxArrayPathBytes {
		e.NewMultikey = append(e.NewMultikey, strings.Clone(path))
	} else if !slices.Contains(e.NewMultikey, anyPath) {
		e.NewMultikey = append(e.NewMultikey, anyPath)
	}
}

// KeyValue returns the values from which doc made one of its entries, named by the key pattern.
func (ix *Index) KeyValue(doc bson.Doc, entry Entry) bson.Doc {
	out := Entries{sought: entry.Key}
	if err := ix.Entries(doc, nil, &out); err != nil || out.found == nil {
		return bson.Empty
	}
	return out.found
}

func (ix *Index) describe(frame []cursor) bson.Doc {
	b := bson.NewBuilder(nil)
	for i, c := range frame {
		if c.value.IsMissing() {
			c.value = bson.Null
		}
		b.Add(ix.Fields[i].Path, c.value)
	}
	return b.Doc()
}

// Record returns the key in its collection of the document that an entry belongs to.
func (ix *Index) Record(key, value []byte) []byte {
	record, _, _ := ix.Split(key, value)
	return record
}

// Split takes an entry apart. Several tells whether its document has other entries in the
// index. What the detail holds depends on the kind of index.
func (ix *Index) Split(key, value []byte) (record, detail []byte, several bool) {
	head, n := binary.Uvarint(value)
	length, detail := int(head>>1), value[n:]
	if ix.Unique {
		return detail[:length], detail[length:], head&1 == 1
	}
	return key[len(key)-length:], detail, head&1 == 1
}
