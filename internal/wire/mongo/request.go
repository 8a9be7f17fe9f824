package mongo

import (
	"context"
	"errors"
	"math"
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

func (r *request) parse() (err error) {
	legacy := r.message.opCode == opQuery
	if legacy {
		err = r.readLegacyQuery(r.message.payload)
	} else if err = r.readSections(r.message.payload); err == nil {
		db := r.body.Get("$db")
		if db.Type != bson.TypeString {
			return errcode.New(40571, "OP_MSG requests require a $db argument")
		}
		r.db = db.Text()
	}
	if err != nil {
		return err
	}
	if err := r.findCommand(r.body); err != nil {
		return err
	}
	if legacy && !r.command.is(handshake) {
		return errcode.New(errcode.UnsupportedOpQueryCommand,
			"Unsupported OP_QUERY command: %s. The client driver may require an upgrade.", r.name)
	}
	return nil
}

func (r *request) findCommand(body bson.Doc) error {
	name, value := body.First()
	command := r.server.commands[name]
	if command == nil || command.is(mongosOnly) && !r.server.isMongos() {
		return errcode.New(errcode.CommandNotFound, "no such command: '%.100s'", name)
	}
	r.command, r.name, r.value = command, name, value
	return nil
}

// readArguments checks a command's fields against its row of the table.
func (r *request) readArguments(body bson.Doc) (err error) {
	c := r.command
	if c.run == nil {
		return errcode.New(errcode.CommandNotSupported, "the command %s is not supported by Stele: %s", c.name, c.note)
	}
	if err := r.readTarget(); err != nil {
		return err
	}
	fields := body.Fields()
	fields.Next()
	for name, v := fields.Next(); !v.IsMissing(); name, v = fields.Next() {
		if r.args, err = c.schema.add(r.args, c.name, name, v); err != nil {
			return err
		}
	}
	for _, s := range r.sequences {
		if !batchNames[string(s.name)] {
			return errcode.New(40472, "%s does not take '%.100s' as a document sequence", c.name, s.name)
		}
		if r.args, err = c.schema.add(r.args, c.name, string(s.name), emptyArray); err != nil {
			return err
		}
	}
	if err := c.schema.checkRequired(r.args, c.name); err != nil {
		return err
	}
	return r.checkAPIVersion()
}

// requireValue checks the value that follows the command's name.
func (r *request) requireValue(want rule) error {
	if r.value.IsNullish() {
		return errMissing(r.name, r.name)
	}
	if !want.allows(r.value.Type) {
		return errWrongType(r.name+"."+r.name, r.value, want)
	}
	return nil
}

// emptyArray stands among the arguments for a document sequence.
var emptyArray = bson.ArrayOf()

// batchNames are the arguments that commands read with [request.batch].
var batchNames = map[string]bool{"documents": true, "updates": true, "deletes": true, "ops": true, "nsInfo": true, "indexes": true}

// batch returns an array of documents, whether it came in the body or as a sequence.
func (r *request) batch(name string) ([]bson.Doc, error) {
	for _, s := range r.sequences {
		if string(s.name) == name {
			return s.docs, nil
		}
	}
	return r.args.docs(name)
}

func (r *request) readTarget() error {
	c := r.command
	if err := document.CheckDatabaseName(r.db); err != nil {
		return err
	}
	if c.is(adminOnly) && r.db != "admin" {
		return errcode.New(errcode.Unauthorized, "%s may only be run against the admin database.", c.name)
	}
	if !c.is(onCollection) {
		return nil
	}
	if !r.value.IsText() {
		code := errcode.TypeMismatch
		if c.is(badNameIsNamespaceError) {
			code = errcode.InvalidNamespace
		}
		return errcode.New(code, "collection name has invalid type %s", r.value.Type)
	}
	r.ns = document.Namespace{DB: r.db, Collection: r.value.Text()}
	return r.ns.Check()
}

func (r *request) checkAPIVersion() error {
	switch version := r.args.get("apiVersion"); {
	case version.IsMissing() && (r.args.has("apiStrict") || r.args.has("apiDeprecationErrors")):
		return errcode.New(4886600, "Provided apiStrict and/or apiDeprecationErrors without passing apiVersion")
	case !version.IsMissing() && version.Text() != "1":
		return errcode.New(errcode.APIVersionError, "Cannot accept API version %s", version)
	case r.args.flag("apiStrict") && !r.command.is(stable):
		return errcode.New(errcode.APIStrictError, "Provided apiStrict:true, but the command %s is not in API Version 1", r.name)
	}
	return nil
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

func (r *request) readMaxTime() error {
	v := r.args.get("maxTimeMS")
	if v.IsMissing() {
		return nil
	}
	ms, whole := v.ExactInt()
	if !whole || ms > math.MaxInt32 {
		return errcode.New(errcode.BadValue, "maxTimeMS must be a whole number from 0 to %d, not %s", math.MaxInt32, v)
	}
	r.maxTime = time.Duration(ms) * time.Millisecond
	return nil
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
