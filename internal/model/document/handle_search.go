package document

import (
	"context"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/postings"
)

// SearchGrams visits the documents that have all of some grams in an n-gram index, and perhaps a few more.
func (h Handle) SearchGrams(ctx context.Context, from kv.Reader, ix *index.Index, grams []uint64, visit Visit) error {
	return h.searchPacked(ctx, from, ix, postings.Query{Terms: grams}, visit)
}

func (h Handle) searchPacked(ctx context.Context, from kv.Reader, ix *index.Index, q postings.Query, visit Visit) error {
	h.engine.noteIndexRead(h.c, h.c.indexIn(ix.Space))
	return h.read(ctx, from, ix, func(from kv.Reader) error {
		for _, token := range h.c.tokens() {
			search := postings.Index{Space: ix.Space, Token: token}.Search(q, nil, nil)
			for {
				records, err := search.Next(ctx, from)
				if err != nil {
					return err
				}
				if len(records) == 0 {
					break
				}
				if more, err := h.fetch(ctx, from, records, visit); !more {
					return err
				}
			}
		}
		return nil
	})
}

// SearchText visits the documents that have any of some terms in a text index, and perhaps a few more.
// The index must have no field before its text.
func (h Handle) SearchText(ctx context.Context, from kv.Reader, ix *index.Index, terms []string, visit Visit) error {
	if ix.Packed {
		return h.searchPacked(ctx, from, ix, index.TextQuery(terms), visit)
	}
	h.engine.noteIndexRead(h.c, h.c.indexIn(ix.Space))
	seen := h.engine.spill.NewSet()
	defer seen.Close()
	return h.read(ctx, from, ix, func(from kv.Reader) error {
		for _, token := range h.c.tokens() {
			for _, term := range terms {
				prefix := bson.AppendKey(nil, bson.String(term), nil)
				for rest := kv.Range(ix.Space, token, prefix, keyenc.PrefixEnd(prefix)); rest.Start != nil; {
					records, err := nextRecords(ctx, from, ix, &rest)
					if len(terms) > 1 {
						records = slices.DeleteFunc(records, func(record []byte) bool {
							isNew, failure := seen.Add(record)
							err = errors.Join(err, failure)
							return !isNew
						})
					}
					if err != nil {
						return err
					}
					if more, err := h.fetch(ctx, from, records, visit); !more {
						return err
					}
				}
			}
		}
		return nil
	})
}

// nextRecords takes a page of entries off a span, whose Start it clears at the end.
func nextRecords(ctx context.Context, from kv.Reader, ix *index.Index, rest *kv.Span) (records [][]byte, err error) {
	const pageEntries = 1024
	for pair, err := range from.Scan(ctx, *rest) {
		if err != nil {
			return nil, err
		}
		if records = append(records, slices.Clone(ix.Record(pair.Key.Bytes, pair.Value))); len(records) == pageEntries {
			*rest = rest.After(pair.Key)
			return records, nil
		}
	}
	rest.Start = nil
	return records, nil
}
