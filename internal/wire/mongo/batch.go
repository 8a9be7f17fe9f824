package mongo

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

const (
	defaultFirstBatchDocs = 101
	// defaultAwaitTime is how long a getMore with no maxTimeMS waits for a tailing cursor.
	defaultAwaitTime = time.Second
)

// batchWriter copies documents into the array of a reply until it is full.
type batchWriter struct {
	reply      *bson.Builder
	docs, room int64
	// only says that no batch follows, so that this one may not end early.
	only bool
	// overflow is a document that would have made the reply too large.
	overflow bson.Doc
	// watch, if set, is asked for its token after each document.
	watch resumable
	token bson.Doc
}

func (w *batchWriter) add(doc bson.Doc) bool {
	if size := w.reply.Len() + len(doc); w.docs > 0 && (size > bson.MaxDocBytes || !w.only && headroom.Short(size)) {
		w.overflow = doc.Clone()
		return false
	}
	w.reply.Push(int(w.docs), bson.Document(doc))
	if w.watch != nil {
		w.token = doc.Get("_id").Doc().Clone()
	}
	w.docs++
	return w.docs < w.room
}

// fill reads from c until the batch is full or c has no more at hand.
func (w *batchWriter) fill(c *cursor, add func(bson.Doc) bool) (done bool, err error) {
	if w.room == 0 {
		return false, nil
	}
	if held := c.held; held != nil {
		if c.held = nil; !w.add(held) || c.drained {
			return c.drained, nil
		}
	}
	c.drained, err = c.source.Run(add)
	c.held = w.overflow
	return c.drained && c.held == nil, err
}

// writeBatch adds the cursor field of a reply. It leaves that open for [request.endBatch].
func (r *request) writeBatch(c *cursor, name string, room int64, wait time.Duration) (mark int, done bool, err error) {
	mark = r.reply.OpenDoc("cursor")
	array := r.reply.OpenArray(name)
	w := &r.conn.batch
	*w = batchWriter{reply: &r.reply, room: room, only: c.singleBatch}
	defer func() { *w = batchWriter{} }()
	w.watch, r.watching = c.source.(resumable)

	done, err = w.fill(c, r.conn.addToBatch)
	if tail, ok := c.source.(document.TailingCursor); ok && wait > 0 && w.docs == 0 {
		waiting, cancel := context.WithTimeout(r.context(), wait)
		defer cancel()
		for err == nil && !done && w.docs == 0 && waiting.Err() == nil {
			began := meter.Now()
			tail.Await(waiting)
			r.waitedSince(began)
			if err = r.op.Env.Check(); err == nil {
				done, err = w.fill(c, r.conn.addToBatch)
			}
		}
	}
	r.reply.Close(array)
	if err == nil && w.watch != nil {
		if w.overflow == nil {
			w.token = w.watch.ResumeToken()
		}
		r.reply.Add("postBatchResumeToken", bson.Document(w.token))
	}
	return mark, done, err
}

func (r *request) endBatch(c *cursor, mark int, id int64) {
	r.reply.Add("id", bson.Int64(id))
	r.conn.text = append(append(append(r.conn.text[:0], c.ns.DB...), '.'), c.ns.Collection...)
	r.reply.Add("ns", bson.StringOf(r.conn.text))
	c.concern.addSnapshotTime(&r.reply)
	r.reply.Close(mark)
}

// openCursor replies with the first batch of a result, and keeps the rest for getMore.
// It takes over source.
func (r *request) openCursor(ns document.Namespace, source document.Cursor, options cursorOptions) error {
	c := cursor{source: source, op: r.op, ns: ns, cursorOptions: options, session: r.session.id, txn: r.txnNumber(), concern: r.concern}
	r.concern.endSnapshot = nil
	handedOver := false
	defer func() {
		if !handedOver {
			c.close()
		}
	}()
	if options.batchSize < 0 {
		options.batchSize = defaultFirstBatchDocs
	}
	mark, done, err := r.writeBatch(&c, "firstBatch", options.batchSize, 0)
	if err != nil || done || options.singleBatch {
		r.endBatch(&c, mark, 0)
		return err
	}
	kept := new(cursor)
	*kept = c
	if r.command.is(reads) {
		kept.origin = r.body
	}
	if !options.awaitData {
		kept.timeLeft = timeLeft(r.context())
	}
	if err := r.server.cursors.add(kept, r.server.engine.Now()); err != nil {
		return err
	}
	handedOver = true
	r.endBatch(&c, mark, kept.id)
	return nil
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(1, time.Until(deadline))
	}
	return 0
}

func (r *request) txnNumber() int64 {
	if r.session.inTransaction {
		return r.session.number
	}
	return -1
}

var cursorSchema = newSchema(map[string]rule{"batchSize": isCount})

// listOptions reads the cursor option of a command other than find.
func (r *request) listOptions() (cursorOptions, error) {
	a, err := cursorSchema.parse(nil, r.name+".cursor", r.args.doc("cursor"))
	return cursorOptions{batchSize: a.intOr("batchSize", math.MaxInt64)}, err
}

// replyWithList replies with a cursor over documents that the command has made.
func (r *request) replyWithList(ns document.Namespace, docs []bson.Doc) error {
	options, err := r.listOptions()
	if err != nil {
		return err
	}
	list := document.ListCursor(docs)
	return r.openCursor(ns, &list, options)
}

func (r *request) getMore() error {
	if err := r.requireValue(isLong); err != nil {
		return err
	}
	ns := document.Namespace{DB: r.db, Collection: r.args.text("collection")}
	if err := ns.Check(); err != nil {
		return err
	}
	ctx, interrupt := context.WithCancelCause(r.context())
	defer interrupt(nil)
	c, err := r.server.cursors.pin(r.value.Int(), interrupt, func(c *cursor) error { return r.checkOwns(c, ns) })
	if err != nil {
		return err
	}
	r.origin = c.origin
	finished := true
	defer func() { r.server.cursors.unpin(c, finished, r.server.engine.Now()) }()

	if err := c.op.StillPermitted(); err != nil {
		return err
	}
	var wait time.Duration
	if c.awaitData {
		if wait = r.maxTime; !r.args.has("maxTimeMS") {
			wait = defaultAwaitTime
		}
	} else if c.timeLeft > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeLeft)
		defer cancel()
	}
	r.op.Env.Context, c.op.Env.Context, r.concern.durableRead = ctx, ctx, c.concern.durableRead
	mark, done, err := r.writeBatch(c, "nextBatch", cmp.Or(r.args.int("batchSize"), math.MaxInt64), wait)
	if err == nil && wait > 0 {
		err = c.op.StillPermitted() // a grant may have gone while it waited
	}
	if errors.Is(err, kv.ErrUnknownOutcome) {
		return err
	} else if err != nil {
		return r.clientError(err) // while ctx still tells why it ended
	}
	c.timeLeft, finished = timeLeft(ctx), done
	if done {
		r.endBatch(c, mark, 0)
	} else {
		r.endBatch(c, mark, c.id)
	}
	return nil
}

// checkOwns refuses a getMore that is not by the user, and in the namespace, session and transaction of its cursor.
func (r *request) checkOwns(c *cursor, ns document.Namespace) error {
	var none document.SessionID
	switch txn := r.txnNumber(); {
	case c.op.Caller != r.caller:
		return errcode.New(errcode.Unauthorized, "cursor id %d was not created by the authenticated user", c.id)
	case c.ns != ns:
		return errcode.New(errcode.Unauthorized, "Requested getMore on namespace '%s', but cursor belongs to a different namespace %s", ns, c.ns)
	case c.session == none && r.session.id != none:
		return errcode.New(50736, "Cannot run getMore in a session on cursor %d, which was not created in one", c.id)
	case c.session != none && r.session.id == none:
		return errcode.New(50737, "Cannot run getMore without an lsid on cursor %d, which was created in a session", c.id)
	case c.session != r.session.id:
		return errcode.New(50738, "Cannot run getMore on cursor %d, which was created in another session", c.id)
	case c.txn < 0 && txn >= 0:
		return errcode.New(50739, "Cannot run getMore in a transaction on cursor %d, which was not created in one", c.id)
	case c.txn >= 0 && txn < 0:
		return errcode.New(50740, "Cannot run getMore without a txnNumber on cursor %d, which was created in a transaction", c.id)
	case c.txn != txn:
		return errcode.New(50741, "Cannot run getMore on cursor %d, which was created in another transaction", c.id)
	case r.args.has("maxTimeMS") && !c.awaitData:
		return errcode.New(errcode.BadValue, "cannot set maxTimeMS on getMore command for a non-awaitData cursor")
	}
	return nil
}

func (r *request) killCursors() error {
	var ids, killed, notFound []bson.Value
	for i, id := range r.args.doc("cursors").All() {
		if id.Type == bson.TypeInt64 {
			ids = append(ids, id)
		} else if !id.IsNullish() {
			return errWrongType("killCursors.cursors."+i, id, isLong)
		}
	}
	for _, id := range ids {
		if r.server.cursors.kill(id.Int(), r.caller) {
			killed = append(killed, id)
		} else {
			notFound = append(notFound, id)
		}
	}
	return r.add("cursorsKilled", killed, "cursorsNotFound", notFound, "cursorsAlive", emptyArray, "cursorsUnknown", emptyArray)
}
