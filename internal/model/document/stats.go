package document

import (
	"time"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
)

// Stats describes what a collection holds.
type Stats struct {
	// Docs and Bytes are exact. StorageBytes is an estimate, after compression.
	Docs, Bytes, StorageBytes int64
	Options                   bson.Doc
	Indexes                   []IndexStats
}

// IndexStats describes an index.
type IndexStats struct {
	Name string
	Spec bson.Doc
	// Bytes counts its keys and values, before compression.
	Bytes    int64
	Building bool
	// Ops counts the queries that it has served since a time.
	Ops   int64
	Since time.Time
}

// Stats reads a whole collection and its indexes: the store keeps no running totals, since
// every write would contend for them.
func (op *Op) Stats(ns Namespace) (Stats, error) {
	c, err := op.lookupCollection(ns)
	if err != nil {
		return Stats{}, err
	}
	defer func(reader kv.Reader) { op.reader = reader }(op.reader)
	op.reader = op.readerOf(c)
	s := Stats{Options: c.options, Indexes: c.indexStats()}
	if s.StorageBytes, err = op.engine.store.Size(op.Env.Context, c.span(c.space)); err != nil {
		return s, err
	}
	if s.Docs, s.Indexes[0].Bytes, s.Bytes, err = op.measure(c.span(c.space), 0); err != nil {
		return s, err
	}
	if s.StorageBytes == 0 { // nothing has left the store's memory yet
		s.StorageBytes = s.Bytes
	}
	for i := range s.Indexes {
		if ix := c.indexNamed(s.Indexes[i].Name); ix != nil {
			_, keys, values, err := op.measure(c.span(ix.Space), 0)
			if err != nil {
				return s, err
			}
			s.Indexes[i].Bytes = keys + values
		}
	}
	return s, nil
}

// IndexUsage is the Indexes of [Op.Stats] without their sizes, and reads no data.
func (op *Op) IndexUsage(ns Namespace) ([]IndexStats, error) {
	c, err := op.lookupCollection(ns)
	if err != nil {
		return nil, err
	}
	return c.indexStats(), nil
}

func (c *collection) indexStats() []IndexStats {
	id := c.indexSpecs()[0]
	all := []IndexStats{{Name: id.Get("name").Text(), Spec: id, Ops: c.idUsage.ops.Load(), Since: c.idUsage.since}}
	for _, ix := range c.indexes {
		if ix.Name != idIndexName {
			all = append(all, IndexStats{
				Name: ix.Name, Spec: ix.Spec, Building: ix.state != readable, Ops: ix.usage.ops.Load(), Since: ix.usage.since,
			})
		}
	}
	return all
}

// measure counts the pairs of a span and their bytes, stopping at limit pairs unless that is 0.
func (op *Op) measure(span kv.Span, limit int64) (pairs, keyBytes, valueBytes int64, err error) {
	for pair, err := range op.reader.Scan(op.Env.Context, span) {
		if err == nil {
			err = op.Env.Step()
		}
		if err != nil {
			return 0, 0, 0, err
		}
		keyBytes += int64(len(pair.Key.Bytes))
		valueBytes += int64(len(pair.Value))
		if pairs++; pairs == limit {
			break
		}
	}
	return pairs, keyBytes, valueBytes, nil
}

// sampleDocs is how many documents an estimate reads.
const sampleDocs = 1000

// estimateCount guesses how many documents c holds, from its size and its first few.
func (op *Op) estimateCount(c *collection) (int64, error) {
	docs, keys, values, err := op.measure(c.span(c.space), sampleDocs)
	if err != nil || docs < sampleDocs {
		return docs, err
	}
	size, err := op.engine.store.Size(op.Env.Context, c.span(c.space))
	return max(docs, size/((keys+values)/docs)), err
}

// DatabaseSize estimates the bytes that a database's collections and indexes take in storage.
func (op *Op) DatabaseSize(db string) (total int64, err error) {
	for _, entry := range op.engine.catalog.List(db) {
		for _, space := range (collectionCodec{}).Spaces(entry.Value) {
			size, err := op.engine.store.Size(op.Env.Context, entry.Value.span(space))
			if err == nil && size == 0 {
				_, _, size, err = op.measure(entry.Value.span(space), sampleDocs)
			}
			if err != nil {
				return 0, err
			}
			total += size
		}
	}
	return total, nil
}
