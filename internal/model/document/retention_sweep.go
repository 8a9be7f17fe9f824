package document

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/internal/keyenc"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/index"
	"github.com/steledb/stele/internal/postings"
)

const (
	// A collection is swept sweepsPerRetention times in the time that it keeps a document, and at least hourly.
	sweepsPerRetention = 100
	longestSweepPeriod = time.Hour
	// After a sweep that had to read every document, the next waits sweepRest times as long as that took.
	sweepRest = 20
	// One step of a sweep deletes up to sweepDocs, and reads about sweepBytes at most.
	sweepDocs, sweepBytes = 512, 4 << 20
)

// sweepExpired reclaims the space of the documents that retention hides.
func (e *Engine) sweepExpired(ctx context.Context) (failures error) {
	for c := range e.allCollections() {
		if c.retention == nil || c.isBuilding() || e.now().UnixMilli() < c.idUsage.sweepDue.Load() {
			continue
		}
		op := e.NewOp(ctx)
		// The build lock also keeps the retention and the indexes as they are: see [Op.Alter].
		err := op.ifAbandoned(buildLock(c.ns), func() error { return op.sweep(c) })
		if err != nil && e.currentIn(c) != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", c.ns, err))
		}
	}
	return failures
}

// sweepTurn is how long a sweep may keep the lock from an index build or a change of retention.
const sweepTurn = 2 * time.Second

var errTurnOver = errors.New("the sweep's turn is over")

func (op *Op) sweep(c *collection) error {
	if err := op.catchUp(); err != nil {
		return err
	}
	if c = op.engine.currentIn(c); c == nil || c.retention == nil || c.isBuilding() {
		return nil
	}
	s := sweeper{op: op, c: c, began: time.Now()}
	wait := min(longestSweepPeriod, time.Duration(c.retention.millis)*time.Millisecond/sweepsPerRetention)
	var err error
	if ix := c.expiryIndex(); c.retention.field == "_id" || ix != nil {
		err = s.sweepRanges(ix)
	} else {
		pass := cmp.Or(c.idUsage.sweeping.Swap(nil), &sweepPass{rest: c.span(c.space)})
		err = s.sweepSpan(&pass.rest, nil)
		if pass.spent += time.Since(s.began); err == errTurnOver {
			c.idUsage.sweeping.Store(pass)
		}
		wait = max(wait, sweepRest*pass.spent)
	}
	if err == errTurnOver {
		return nil
	}
	c.idUsage.sweepDue.Store(op.engine.now().Add(wait).UnixMilli())
	return err
}

// deleteHidden deletes what a collection's retention hides, unless the one that is to replace it hides all that too.
// So a hidden document never comes back. The caller has the build lock.
func (op *Op) deleteHidden(ns Namespace, option bson.Value) error {
	if err := op.catchUp(); err != nil {
		return err
	}
	c := op.engine.current(ns)
	if c == nil || c.retention == nil {
		return nil
	}
	option, err := c.alterRetention(option)
	if next := parseRetention(docOf(option)); err != nil || next != nil && next.field == c.retention.field && next.millis <= c.retention.millis {
		return err
	}
	s := sweeper{op: op.engine.NewOp(op.Env.Context), c: c}
	if ix := c.expiryIndex(); c.retention.field == "_id" || ix != nil {
		err = s.sweepRanges(ix)
	} else {
		err = s.sweepSpan(new(c.span(c.space)), nil)
	}
	if err != nil {
		return err
	}
	return op.engine.store.Sync(op.Env.Context) // a crash must not keep the new retention and lose these deletes
}

// expiryIndex returns an index in which the expired documents lie together, or nil if none is needed or there is none.
func (c *collection) expiryIndex() *index.Index {
	for _, ix := range c.readable.Indexes {
		if f := ix.Fields[0]; ix.Kind == index.Ordered && ix.Partial == nil && f.Path == c.retention.field && f.Path != "_id" {
			return ix
		}
	}
	return nil
}

type sweepPass struct {
	rest  kv.Span
	spent time.Duration
}

type sweeper struct {
	op *Op
	c  *collection
	// began is when its turn did, or zero if it goes on to the end.
	began time.Time
}

// sweepRanges sweeps the expired ranges of an index, or with none those of _id.
func (s *sweeper) sweepRanges(ix *index.Index) (err error) {
	c := s.c
	hasEntries := slices.ContainsFunc(c.indexes, func(ix indexDef) bool { return !ix.Packed })
	for _, values := range c.retention.expired(s.op.Env.Now) {
		span := kv.Span{Space: c.space, Start: bson.AppendKey(nil, values[0], nil), End: bson.AppendKey(nil, values[1], nil)}
		if bytes.Equal(span.Start, span.End) {
			continue
		}
		if ix != nil {
			if span.Space = ix.Space; ix.Fields[0].Descending {
				keyenc.Invert(span.Start)
				keyenc.Invert(span.End)
				span.Start, span.End = keyenc.PrefixEnd(span.End), keyenc.PrefixEnd(span.Start)
			}
		}
		for _, token := range c.tokens() {
			if span.First, span.Last = token, token; hasEntries {
				rest := span
				err = s.sweepSpan(&rest, ix)
			} else {
				err = s.op.engine.store.Reclaim(s.op.Env.Context, span)
			}
			if err != nil {
				return err
			}
		}
		for i := 0; !hasEntries && i < len(c.indexes); i++ {
			err := s.op.engine.eachPacker(c, c.indexes[i].Index, nil, func(p *postings.Packer) error {
				return p.Forget(s.op.Env.Context, span.Start, span.End)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// sweepSpan deletes the expired documents in a span of the collection, or those that a span of an index leads to.
func (s *sweeper) sweepSpan(rest *kv.Span, ix *index.Index) error {
	for more := true; more; {
		docs, last, err := s.nextExpired(*rest, ix)
		if more, *rest = last.Bytes != nil, rest.After(last); err == nil && len(docs) > 0 {
			err = s.delete(docs)
		}
		if err != nil {
			return err
		}
		if more && !s.began.IsZero() && time.Since(s.began) > sweepTurn {
			return errTurnOver
		}
	}
	return nil
}

// nextExpired returns a commit's worth, and the key that it stopped at unless it came to the end.
func (s *sweeper) nextExpired(rest kv.Span, ix *index.Index) (docs []kv.Pair, last kv.Key, err error) {
	ctx, store, size := s.op.Env.Context, s.op.engine.store, 0
	for pair, err := range store.Scan(ctx, rest) {
		doc := pair
		if err == nil && ix != nil {
			doc.Key = s.c.key(ix.Record(pair.Key.Bytes, pair.Value))
			doc.Item, err = store.Get(ctx, doc.Key)
		}
		if err != nil {
			return nil, last, err
		}
		if s.c.retention.hasExpired(doc.Value, s.op.Env.Now) {
			docs = append(docs, kv.Pair{Key: doc.Key.Clone(), Item: kv.Item{Value: bytes.Clone(doc.Value), Version: doc.Version}})
		}
		if size += len(doc.Value); len(docs) == sweepDocs || size > sweepBytes {
			return docs, pair.Key.Clone(), nil
		}
	}
	return docs, last, nil
}

// delete leaves for the next sweep a document that has changed.
func (s *sweeper) delete(docs []kv.Pair) error {
	err := s.purge(docs)
	switch half := len(docs) / 2; {
	case !errors.Is(err, kv.ErrConflict) && !errors.Is(err, kv.ErrTooLarge):
		return err
	case half == 0:
		return nil
	default:
		return errors.Join(s.delete(docs[:half]), s.delete(docs[half:]))
	}
}

func (s *sweeper) purge(docs []kv.Pair) error {
	lease := s.op.engine.catalog.Lease(s.c.ns.name())
	if lease == nil {
		return errNotFound(s.c.ns)
	}
	defer lease.Release()
	if !s.c.is(lease.Value) {
		return errNotFound(s.c.ns)
	}
	err := s.op.purge(lease.Value, docs)
	if errors.Is(err, kv.ErrUnknownOutcome) {
		lease.OutlastCommit()
	}
	return err
}
