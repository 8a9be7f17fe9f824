package rows

import (
	"bytes"
	"context"
	"slices"
	"unsafe"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
	"github.com/steledb/stele/internal/postings"
	"github.com/steledb/stele/internal/text"
	"github.com/steledb/stele/internal/text/ngram"
)

var english = text.LanguageNamed("english")

// analyzer finds the terms of rows for full-text and n-gram indexes.
type analyzer struct {
	terms []uint64
}

// termsOf returns a row's terms, repeats included. They last until the next call.
func (a *analyzer) termsOf(index *schema.Index, v *rowValues) []uint64 {
	a.terms = a.terms[:0]
	for _, part := range index.Parts {
		value := v.of(part.Column)
		s := unsafe.String(unsafe.SliceData(value), len(value)) // neither keeps it
		if index.Kind == schema.NGram {
			a.terms = ngram.Append(a.terms, s)
		} else {
			a.terms = text.AppendHashes(a.terms, s, english)
		}
	}
	return a.terms
}

// records gives the places and terms of the rows in one bucket.
func (a *analyzer) records(from kv.Reader, table *schema.Table, index *schema.Index, bucket kv.Token) postings.Records {
	return func(ctx context.Context, start, end []byte, yield func([]byte, []uint64) bool) error {
		keys := kv.Span{Space: table.Rows, First: bucket, Last: bucket | bucketRest}
		if len(start) > 0 {
			keys.First, keys.Start = cutPlace(start)
		}
		if end != nil {
			keys.Last, keys.End = cutPlace(end)
		}
		var row record.Row
		var values rowValues
		var place []byte
		for pair, err := range from.Scan(ctx, keys) {
			if err != nil {
				return err
			}
			if pair.Key.Bytes[prefixLen(pair.Key.Bytes)] != rowKind {
				continue
			}
			if err := row.Decode(pair.Value); err != nil {
				return err
			}
			place = appendPlace(place[:0], pair.Key.Token, pair.Key.Bytes)
			if !yield(place, a.termsOf(index, values.stored(table, pair.Key, &row))) {
				break
			}
		}
		return nil
	}
}

// stageTerms marks in a search index a row whose text has changed.
func (w *writer) stageTerms(r *rowState, index *schema.Index, live bool) {
	t := &r.targets[0]
	old, merged := w.deriver.values.stored(t.table, t.key, &w.old), w.values.stored(t.table, t.key, &w.merged)
	changed := slices.ContainsFunc(index.Parts, func(part schema.IndexPart) bool {
		var before, after []byte
		if r.live.Exists() {
			before = old.of(part.Column)
		}
		if live {
			after = merged.of(part.Column)
		}
		return !bytes.Equal(before, after)
	})
	if !changed {
		return
	}
	var terms []uint64
	if live {
		terms = w.analyzer.termsOf(index, merged)
	}
	mark := w.arena.keep(appendPlace(postings.AppendMark(w.arena.tail(), nil), t.key.Token, t.key.Bytes))
	w.batch.Set(kv.Key{Space: index.Space, Token: bucketOf(t.key.Token), Bytes: mark}, w.arena.keep(postings.AppendSignature(w.arena.tail(), terms)))
	w.marks = addMarks(w.marks, marks{t.table, index.Space, 1})
}
