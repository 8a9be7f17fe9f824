package document

import (
	"bytes"
	"fmt"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/fields"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/model/document/match"
)

// maxReportedProblems keeps the report of a badly damaged collection within one reply.
const maxReportedProblems = 100

// Report is what [Op.Check] found.
type Report struct {
	UUID bson.Value
	Docs int64
	// Invalid counts documents that are damaged, and NonCompliant those that fail the validator.
	Invalid, NonCompliant int64
	// Unrecorded counts those with a name or a type that the record of fields lacks.
	Unrecorded int64
	Indexes    []IndexReport
	Problems   []string
}

// IndexReport compares an index with the documents.
type IndexReport struct {
	Name string
	// Missing counts entries that it lacks or has wrong, and Extra those with no document.
	Keys, Missing, Extra int64
}

func (r *Report) problem(format string, args ...any) {
	if len(r.Problems) < maxReportedProblems {
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	}
}

// Check verifies, in one snapshot, that each document is sound and under the right key, and
// that each index holds exactly the entries of the documents. A packed index, and the record of
// fields, may hold more. Documents that retention hides count like any other.
func (op *Op) Check(ns Namespace) (*Report, error) {
	c, err := op.lookupCollection(ns)
	if err != nil {
		return nil, err
	}
	snapshot, err := op.engine.store.Snapshot(op.Env.Context)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	defer func(reader kv.Reader) { op.reader = reader }(op.reader)
	op.reader = snapshot

	k := checker{op: op, c: c, indexes: c.readable.Indexes}
	if now := op.engine.currentIn(c); now != nil {
		k.fields = now.fields // which is no older than the snapshot
	}
	k.report = Report{UUID: c.uuid, Indexes: make([]IndexReport, len(k.indexes))}
	if k.validator, err = op.compileValidator(c.validator, c.collator); err != nil {
		return nil, err
	}
	for pair, err := range snapshot.Scan(op.Env.Context, c.span(c.space)) {
		if err == nil {
			err = k.checkDocument(pair)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := k.checkEntries(); err != nil {
		return nil, err
	}
	for i, ix := range k.indexes {
		if k.report.Indexes[i].Name = ix.Name; ix.Packed {
			if err := k.checkPacked(ix, &k.report.Indexes[i]); err != nil {
				return nil, err
			}
			continue
		}
		stored, _, _, err := op.measure(c.span(ix.Space), 0)
		if err != nil {
			return nil, err
		}
		r := &k.report.Indexes[i]
		r.Keys, r.Extra = stored, stored-r.Keys
		if r.Extra > 0 {
			k.report.problem("index %s has %d entries that belong to no document", ix.Name, r.Extra)
		}
	}
	if !c.isCapped() {
		k.report.Indexes = append([]IndexReport{{Name: idIndexName, Keys: k.report.Docs}}, k.report.Indexes...)
	}
	return &k.report, nil
}

type checker struct {
	op        *Op
	c         *collection
	indexes   []*index.Index
	fields    *fields.Record
	validator *match.Filter
	entries   index.Entries
	report    Report
	// The entries that are yet to be looked up.
	keys   []kv.Key
	wanted []wantedEntry
}

// checkPageEntries is how many entries are looked up at once.
const checkPageEntries = 256

type wantedEntry struct {
	index int
	value []byte
	id    bson.Value
}

// checkEntries counts in each index's Keys the wanted entries that it finds there.
func (k *checker) checkEntries() error {
	items, err := k.op.reader.MultiGet(k.op.Env.Context, k.keys, nil)
	if err != nil {
		return err
	}
	for i, wanted := range k.wanted {
		if r := &k.report.Indexes[wanted.index]; items[i].Exists() && bytes.Equal(items[i].Value, wanted.value) {
			r.Keys++
		} else {
			r.Missing++
			k.report.problem("index %s lacks an entry of the document with _id %s", k.indexes[wanted.index].Name, wanted.id)
		}
	}
	k.keys, k.wanted = k.keys[:0], k.wanted[:0]
	return nil
}

func (k *checker) checkDocument(pair kv.Pair) error {
	k.report.Docs++
	doc, err := bson.Validate(pair.Value)
	if err != nil {
		k.report.Invalid++
		k.report.problem("record %x: %v", pair.Key.Bytes, err)
		return nil
	}
	id := doc.Get("_id")
	if record, err := k.c.appendRecord(nil, doc); !k.c.isCapped() && (err != nil || pair.Key.Compare(k.c.key(record)) != 0) {
		k.report.Invalid++
		k.report.problem("the document with _id %s lies under another key", id)
	}
	if ok, _ := k.validator.Matches(doc); !ok {
		k.report.NonCompliant++
	}
	var news fields.News
	if news.Observe(k.fields, doc, 0); k.fields.Complete() && !news.Empty() {
		k.report.Unrecorded++
		k.report.problem("the record of fields lacks a name or a type of the document with _id %s", id)
	}
	for i, ix := range k.indexes {
		if ix.Packed {
			continue
		}
		if err := ix.Entries(doc, pair.Key.Bytes, &k.entries); err != nil {
			k.report.problem("index %s cannot hold the document with _id %s: %v", ix.Name, id, err)
			continue
		}
		for _, entry := range k.entries.List {
			k.keys = append(k.keys, kv.Key{Space: ix.Space, Token: pair.Key.Token, Bytes: bytes.Clone(entry.Key)})
			k.wanted = append(k.wanted, wantedEntry{i, bytes.Clone(entry.Value), id.Clone()})
			if len(k.keys) == checkPageEntries {
				if err := k.checkEntries(); err != nil {
					return err
				}
			}
		}
	}
	return k.op.Env.Step()
}
