package document

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/postings"
)

// A packed index has no entries. Its writers set marks, and each node packs those that it has set:
// see package postings. A sharded collection has one such index in each bucket.

// stageMark marks a document whose terms change.
func (w *writer) stageMark(ix *indexDef, record []byte, before, after bson.Doc) (err error) {
	if ix.state == deleteOnly {
		return nil
	}
	if w.terms, err = ix.AppendTerms(w.terms[:0], after); err != nil {
		return err
	}
	n := len(w.terms)
	// A document that the index cannot hold is one that its build has yet to meet.
	if w.terms, err = ix.AppendTerms(w.terms, before); err == nil && slices.Equal(w.terms[:n], w.terms[n:]) {
		return nil
	}
	start := len(w.arena)
	w.arena = postings.AppendMark(w.arena, record)
	middle := len(w.arena)
	w.arena = postings.AppendSignature(w.arena, w.terms[:n])
	w.batch.Set(kv.Key{Space: ix.Space, Token: w.c.tokenOf(record), Bytes: w.arena[start:middle]}, w.arena[middle:])
	ix.usage.marks.Add(1)
	return nil
}

// termsOf reads the documents under a token for a packed index. Counted, if set, is called for each.
func (c *collection) termsOf(from kv.Reader, ix *index.Index, token kv.Token, counted func()) postings.Records {
	var terms []uint64
	return func(ctx context.Context, start, end []byte, yield func([]byte, []uint64) bool) error {
		for pair, err := range from.Scan(ctx, kv.Range(c.space, token, start, end)) {
			if err == nil {
				terms, err = ix.AppendTerms(terms[:0], pair.Value)
			}
			if err != nil || !yield(pair.Key.Bytes, terms) {
				return err
			}
			if counted != nil {
				counted()
			}
		}
		return nil
	}
}

// eachPacker runs work on the packer of each of an index's tokens.
func (e *Engine) eachPacker(c *collection, ix *index.Index, counted func(), work func(*postings.Packer) error) error {
	packer := &postings.Packer{Store: e.store, Commit: func(ctx context.Context, batch *kv.Batch) error {
		lease := e.catalog.Lease(c.ns.name()) // which keeps a dropped index from being reclaimed first
		if lease == nil {
			return errBuildAborted
		}
		defer lease.Release()
		if lease.Value.indexIn(ix.Space) == nil {
			return errBuildAborted
		}
		_, err := e.store.Commit(ctx, batch)
		if errors.Is(err, kv.ErrUnknownOutcome) {
			lease.OutlastCommit()
		}
		return err
	}}
	for _, token := range c.tokens() {
		packer.Index, packer.Records = postings.Index{Space: ix.Space, Token: token}, c.termsOf(e.store, ix, token, counted)
		if err := work(packer); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) backfillPacked(ix *index.Index) error {
	b.progress.Done.Store(0)
	err := b.op.engine.eachPacker(b.c, ix, func() { b.progress.Done.Add(1) }, func(p *postings.Packer) error {
		_, err := p.Pack(b.op.Env.Context)
		return err
	})
	if stopped := b.op.Env.Check(); err != nil && stopped != nil {
		return stopped
	}
	return err
}

// packIndexes packs each index once after a start, and then whenever it has gained marks enough
// to pay for counting those that were left.
func (e *Engine) packIndexes(ctx context.Context) (failures error) {
	for c := range e.allCollections() {
		for _, ix := range c.indexes {
			if !ix.Packed || ix.state != readable || ix.usage.marks.Load() < ix.usage.marksDue.Load() {
				continue
			}
			op := e.NewOp(ctx)
			err := op.ifAbandoned(fmt.Sprint("pack ", ix.Space), func() error {
				seen, left := ix.usage.marks.Load(), 0
				err := e.eachPacker(c, ix.Index, nil, func(p *postings.Packer) error {
					n, err := p.Pack(op.Env.Context)
					left += n
					return err
				})
				if err == nil {
					ix.usage.marksDue.Store(seen + int64(max(postings.FewMarks, left/8)))
				}
				return err
			})
			if err != errBuildAborted {
				failures = errors.Join(failures, err)
			}
		}
	}
	return failures
}

// checkPacked fills in the report of a packed index, whose keys are the documents that have terms.
func (k *checker) checkPacked(ix *index.Index, r *IndexReport) error {
	for _, token := range k.c.tokens() {
		place := postings.Index{Space: ix.Space, Token: token}
		n, err := place.Check(k.op.Env.Context, k.op.reader, k.c.termsOf(k.op.reader, ix, token, nil), func(record []byte) {
			r.Missing++
			k.report.problem("index %s lacks terms of record %x", ix.Name, record)
		})
		if r.Keys += n; errors.Is(err, postings.ErrDamaged) {
			r.Missing++
			k.report.problem("index %s: %v", ix.Name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
