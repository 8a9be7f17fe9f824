package document

import (
	"bytes"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/index"
)

// stageEntries writes the difference between a document's entries before and after.
func (w *writer) stageEntries(ix *indexDef, record []byte, before, after bson.Doc) error {
	if ix.Packed {
		return w.stageMark(ix, record, before, after)
	}
	var old, fresh []index.Entry
	if before != nil && ix.state == writeOnly && w.c.sharding == nil {
		w.batch.Delete(w.c.guardOf(ix))
	}
	if before != nil {
		err := ix.Entries(before, record, &w.before)
		if err == nil {
			old = w.before.List
		} else if ix.state == readable { // otherwise the build has yet to meet this document
			return err
		}
	}
	if after != nil && ix.state != deleteOnly {
		if err := ix.Entries(after, record, &w.after); err != nil {
			return err
		}
		if err := w.op.markMultikey(w.c, ix.Space, w.after.NewMultikey); err != nil {
			return err
		}
		fresh = w.after.List
	}
	for len(old) > 0 || len(fresh) > 0 {
		var err error
		switch {
		case len(fresh) == 0 || len(old) > 0 && bytes.Compare(old[0].Key, fresh[0].Key) < 0:
			err = w.dropEntry(ix, record, old[0])
			old = old[1:]
		case len(old) == 0 || !bytes.Equal(old[0].Key, fresh[0].Key):
			err = w.putEntry(ix, record, fresh[0], after, false)
			fresh = fresh[1:]
		default:
			if !bytes.Equal(old[0].Value, fresh[0].Value) {
				err = w.putEntry(ix, record, fresh[0], after, true)
			}
			old, fresh = old[1:], fresh[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) entryKey(ix *indexDef, record []byte, entry index.Entry) kv.Key {
	return kv.Key{Space: ix.Space, Token: w.c.tokenOf(record), Bytes: w.keep(entry.Key)}
}

func (w *writer) putEntry(ix *indexDef, record []byte, entry index.Entry, doc bson.Doc, hadKey bool) (err error) {
	key := w.entryKey(ix, record, entry)
	if hadKey {
		if hadKey, err = w.ownsEntry(ix, key, record); err != nil {
			return err
		}
	}
	if ix.Unique && !hadKey {
		w.claim(claim{key: key, index: ix.Index, doc: doc})
	}
	w.batch.Set(key, w.keep(entry.Value))
	return nil
}

func (w *writer) dropEntry(ix *indexDef, record []byte, entry index.Entry) error {
	key := w.entryKey(ix, record, entry)
	owns, err := w.ownsEntry(ix, key, record)
	if owns {
		w.batch.Delete(key)
	}
	return err
}

// ownsEntry reports whether one of a document's keys is that document's to change. While a
// unique index is being built, a duplicate that the build has not met yet may hold it.
func (w *writer) ownsEntry(ix *indexDef, key kv.Key, record []byte) (bool, error) {
	if !ix.Unique || ix.state == readable {
		return true, nil
	}
	item, err := w.op.reader.Get(w.op.Env.Context, key)
	if err != nil {
		return false, err
	}
	w.batch.Require(key, item.Version)
	return item.Exists() && bytes.Equal(ix.Record(key.Bytes, item.Value), record), nil
}

// markMultikey tells the planner that an index has met arrays, before any such entry is
// written. Old leases need not drain: only readers act on it.
func (op *Op) markMultikey(c *collection, space kv.Space, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	unmarked := func(ix *indexDef) bool {
		return ix != nil && slices.ContainsFunc(paths, func(p string) bool { return !slices.Contains(ix.Multikey, p) })
	}
	mark := func(c *collection) error {
		if ix := c.indexIn(space); unmarked(ix) {
			return ix.addMultikey(paths)
		}
		return nil
	}
	if op.txn != nil && op.txn.created[c.ns] != nil {
		return op.txn.editCreated(c.ns, mark)
	}
	now := op.engine.catalog.Get(c.ns.name())
	if now == nil || !c.is(now.Value) {
		return nil
	}
	if !unmarked(now.Value.indexIn(space)) {
		return now.AwaitKnown(op.Env.Context)
	}
	if err := op.edit(c, nil, mark); errcode.Of(err) != errcode.NamespaceNotFound {
		return err
	}
	return nil // its commit will find it gone
}
