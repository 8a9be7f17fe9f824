package mongo

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/expr"
)

// request is one command on its way from bytes to a reply. A connection reuses one.
type request struct {
	conn    *conn
	server  *Server
	message *message
	caller  auth.Caller

	body      bson.Doc
	sequences []sequence
	docs      []bson.Doc // of all sequences

	command *command
	// name is the command as the client spelled it, and value is what follows that.
	name  string
	value bson.Value
	args  arguments
	// statement holds the arguments of one element of a write's batch.
	statement arguments
	db        string
	// ns is set for a command whose value is a collection.
	ns document.Namespace

	op      *document.Op
	session sessionState
	concern concern
	// maxTime is the command's maxTimeMS, or 0.
	maxTime time.Duration

	reply bson.Builder
	// moreToCome asks for the command to be run again after its reply.
	moreToCome bool
	// wrote is set by a command that usually only reads, when it may have written.
	wrote bool
	// watching is set by a command that reads a change stream.
	watching bool
	// statements counts the writes of a batch, for serverStatus.
	statements int

	began meter.Time
	// waited is how long it has waited for news, as it asked to. That is not part of its latency.
	waited time.Duration
	// failed is set if the command has failed, or any of its writes.
	failed bool
	// origin is the query whose cursor a getMore reads.
	origin bson.Doc
}

// maxKeptDocs keeps one huge batch from holding its slice for the life of the connection.
const maxKeptDocs = 1024

func (r *request) reset(c *conn, m *message) {
	clear(r.sequences)
	clear(r.docs)
	clear(r.args)
	clear(r.statement)
	if cap(r.docs) > maxKeptDocs {
		r.docs = nil
	}
	*r = request{
		conn: c, server: c.server, message: m, caller: c.caller,
		sequences: r.sequences[:0], docs: r.docs[:0], args: r.args[:0], statement: r.statement[:0],
	}
}

// serve leaves the reply in r.reply. An error means that the connection must close instead.
func (r *request) serve() error {
	head := startReply(r.conn.out, r.message.opCode)
	r.reply = bson.NewBuilder(head)
	err := r.parse()
	if err == nil {
		ctx := r.conn.begin(r)
		defer r.conn.end(r)
		err = r.execute(ctx)
		if r.mustSync() {
			if err := r.server.engine.Sync(context.WithoutCancel(ctx)); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, kv.ErrUnknownOutcome) {
		return err // any error in a reply would tell the client that nothing happened
	}
	if err == nil && r.reply.Len() > bson.MaxInternalDocBytes {
		err = errcode.New(errcode.BSONObjectTooLarge, "the reply would be %d bytes, and the limit is %d", r.reply.Len(), bson.MaxDocBytes)
	}
	if err == nil {
		r.concern.addError(&r.reply)
		r.reply.Add("ok", bson.Double(1))
	} else {
		r.reply, r.moreToCome, r.failed = bson.NewBuilder(head), false, true
		r.addError(err)
	}
	r.addTimes()
	r.reply.Doc()
	return nil
}

// emptySignature signs the cluster time with no key, since the server does not take it from clients.
var emptySignature = bson.Document(bson.D("hash", bson.Binary(0, make([]byte, 20)), "keyId", int64(0)))

func (r *request) addTimes() {
	if r.session.inTransaction && r.server.isMongos() {
		r.reply.Add("recoveryToken", r.session.recoveryToken())
	}
	now := bson.Timestamp(r.server.engine.ClusterTime())
	mark := r.reply.OpenDoc("$clusterTime")
	r.reply.Add("clusterTime", now)
	r.reply.Add("signature", emptySignature)
	r.reply.Close(mark)
	if r.op != nil && r.op.WroteAt() != 0 { // a change stream that starts there must have the write
		now = bson.Timestamp(r.op.WroteAt())
	}
	r.reply.Add("operationTime", now)
}

// execute runs the command. A panic is a bug of ours, and ends only this request.
func (r *request) execute(ctx context.Context) (err error) {
	defer func() {
		if p := recover(); p != nil {
			r.server.Logger.Error("a command panicked", "command", r.command.name, "panic", p, "stack", string(debug.Stack()))
			err = errcode.New(errcode.InternalError, "internal error in %s; see the server's log", r.command.name)
		}
		r.leaveSession(err)
		r.concern.release()
	}()
	if err := r.admit(); err != nil {
		return err
	}
	if err := r.readArguments(r.body); err != nil {
		return err
	}
	if err := r.readMaxTime(); err != nil {
		return err
	}
	if r.maxTime > 0 && !r.command.is(ownsMaxTime) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.maxTime)
		defer cancel()
	}
	r.op = r.server.engine.NewOp(ctx)
	r.op.Caller = r.caller
	if err := r.enterSession(); err != nil {
		return err
	}
	if err := r.readConcerns(); err != nil {
		return err
	}
	if err := r.configureOp(); err != nil {
		return err
	}
	return r.command.run(r)
}

// configureOp applies the options that mean the same in every command that has them, and checks the caller's grants.
func (r *request) configureOp() error {
	r.op.BypassValidation = r.args.flag("bypassDocumentValidation")
	r.op.KeepEmptyTimestamps = r.args.flag("bypassEmptyTsReplacement")
	if id := r.args.get("collectionUUID"); !id.IsMissing() {
		if _, err := uuidOf("collectionUUID", id); err != nil {
			return err
		}
		r.op.ExpectUUID = id
	}
	if err := r.permit(); err != nil {
		return err
	}
	if variables := r.args.doc("let"); variables != nil {
		return expr.Let(variables, &r.op.Env)
	}
	return nil
}

func (r *request) context() context.Context { return r.op.Env.Context }

// waitedSince ends a wait for news.
func (r *request) waitedSince(began meter.Time) { r.waited += meter.Since(began) }

// add appends names and values to the reply, as [bson.D] takes them. It is for commands off
// the hot path.
func (r *request) add(pairs ...any) error {
	r.reply.AddAll(bson.D(pairs...))
	return nil
}
