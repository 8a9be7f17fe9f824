package document

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/fields"
)

// A collection's definition has a record of its fields. A writer adds to that before it commits a
// document with anything new, so whoever can read the document can also know of its fields.

// observe notes what a document of the next commit adds to the record.
func (w *writer) observe(doc bson.Doc) {
	also := fields.Free
	if w.op.declared {
		also = 0
	}
	w.news.Observe(w.fields, doc, also)
}

func (w *writer) recordFields() (err error) {
	if !w.news.Empty() {
		w.fields, err = w.op.addFields(w.c, &w.news)
	}
	return err
}

// addFields returns the record that has the news, once every node has it.
func (op *Op) addFields(c *collection, news *fields.News) (record *fields.Record, err error) {
	add := func(c *collection) error {
		c.fields = c.fields.With(news)
		record = c.fields
		return nil
	}
	if op.txn != nil && op.txn.created[c.ns] != nil {
		err = op.txn.editCreated(c.ns, add)
		return record, err
	}
	now := op.engine.catalog.Get(c.ns.name())
	if now == nil || !c.is(now.Value) {
		return c.fields, nil // its commit will find it gone
	}
	if known := now.Value.fields; known.With(news) == known {
		return known, now.AwaitKnown(op.Env.Context)
	}
	wroteAt := op.wroteAt
	err = op.edit(c, nil, add)
	if op.wroteAt = wroteAt; err == nil {
		return record, nil
	} else if errcode.Of(err) == errcode.NamespaceNotFound {
		err = nil
	}
	return c.fields, err
}

// survey completes the record of a collection that is older than its record, by one scan.
func (op *Op) survey(c *collection) error {
	return op.whileLocked(op.lock, surveyLock(c.ns), func() error { return op.surveyLocked(c) })
}

func surveyLock(ns Namespace) string { return "survey " + ns.String() }

func (op *Op) surveyLocked(c *collection) error {
	if err := op.catchUp(); err != nil {
		return err
	}
	if c = op.engine.currentIn(c); c == nil || c.fields.Complete() {
		return nil
	}
	news, err := Handle{op.engine, c}.observeAll(op.Env.Context)
	if err != nil {
		return err
	}
	err = op.edit(c, nil, func(c *collection) error {
		for i := range news {
			news[i].MarkFree()
			c.fields = c.fields.With(&news[i])
		}
		c.fields = fields.New(c.fields.List(), true)
		return nil
	})
	if errcode.Of(err) == errcode.NamespaceNotFound {
		return nil
	}
	return err
}

// surveyAgain takes from a copy of the record what forget does, and puts back all that the documents have.
func (op *Op) surveyAgain(c *collection, forget func([]fields.Field) []fields.Field) error {
	return op.whileLocked(op.lock, surveyLock(c.ns), func() error {
		err := op.edit(c, nil, func(c *collection) error {
			c.fields = fields.New(forget(slices.Clone(c.fields.List())), false)
			return nil
		})
		if err != nil {
			return err
		}
		// A writer with an earlier definition takes what was forgotten to be recorded.
		if err := op.engine.catalog.AwaitOlder(op.Env.Context, c.ns.name()); err != nil {
			return err
		}
		return op.surveyLocked(c)
	})
}

// observeAll returns what each part of the collection has, expired documents included.
func (h Handle) observeAll(ctx context.Context) ([]fields.News, error) {
	spans, err := h.Split(ctx, bson.Missing, bson.Missing, runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, err
	}
	news := make([]fields.News, len(spans))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, span := range spans {
		group.Go(func() (err error) {
			defer func() { // bytes that are not BSON must fail this request alone
				if failure := recover(); failure != nil {
					err = fmt.Errorf("a document of %s is damaged: %v", h.c.ns, failure)
				}
			}()
			for pair, err := range h.engine.store.Scan(ctx, span) {
				if err != nil {
					return err
				}
				news[i].Observe(h.c.fields, pair.Value, 0)
			}
			return nil
		})
	}
	return news, group.Wait()
}

// Learn adds a document's fields to the record. It is for a reader that has met one which the
// record does not cover, as a node of an earlier release may have written.
func (h Handle) Learn(ctx context.Context, doc bson.Doc) error {
	now := h.engine.currentIn(h.c)
	if now == nil {
		return nil
	}
	var news fields.News
	news.Observe(now.fields, doc, 0)
	news.MarkFree()
	_, err := h.engine.NewOp(ctx).addFields(now, &news)
	return err
}
