package mongo

import (
	"sync/atomic"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// recoveryToken is what a mongos gives a driver to send back with a commit, so that any node can
// find the transaction's outcome in one read.
func (s *sessionState) recoveryToken() bson.Value {
	if s.home.IsMissing() {
		return homelessToken
	}
	return bson.Document(bson.D("recoveryShardId", shardName, "home", s.home))
}

var homelessToken = bson.Document(bson.D("recoveryShardId", shardName))

// sessionState is a request's part in a logical session.
type sessionState struct {
	id document.SessionID
	// held is checked out only for a retryable write or a transaction.
	held          *document.Session
	number        int64
	inTransaction bool
	home          bson.Value
	// failed aborts the transaction although the command succeeds: a write in it was refused.
	failed bool
}

type transactionCounters struct{ started, committed, aborted atomic.Int64 }

// sessionID returns the session that a caller means by an lsid. No two users can name the same one.
func sessionID(caller auth.Caller, path string, lsid bson.Value) (document.SessionID, error) {
	if lsid.Type != bson.TypeDoc {
		return document.SessionID{}, errWrongType(path, lsid, isDoc)
	}
	id := lsid.Doc().Get("id")
	if id.IsNullish() {
		return document.SessionID{}, errMissing(path, "id")
	}
	chosen, err := uuidOf(path, id)
	return caller.Scope(chosen), err
}

func (r *request) enterSession() (err error) {
	s, lsid, number := &r.session, r.args.get("lsid"), r.args.get("txnNumber")
	if !lsid.IsMissing() {
		if s.id, err = sessionID(r.caller, "lsid", lsid); err != nil {
			return err
		}
	}
	autocommit, start := r.args.get("autocommit"), r.args.get("startTransaction")
	switch {
	case !number.IsMissing() && lsid.IsMissing():
		return errcode.New(errcode.InvalidOptions, "Transaction number requires a session ID to also be specified")
	case !autocommit.IsMissing() && (number.IsMissing() || autocommit.Bool()):
		return errcode.New(errcode.InvalidOptions, "'autocommit' must be false, and needs a transaction number")
	case !start.IsMissing() && (autocommit.IsMissing() || !start.Bool()):
		return errcode.New(errcode.InvalidOptions, "'startTransaction' must be true, and needs 'autocommit'")
	case number.IsMissing():
		return nil
	case autocommit.IsMissing() && !r.command.is(retryable):
		return errcode.New(errcode.NotARetryableWriteCommand,
			"txnNumber may only be provided for multi-document transactions and retryable write commands, and %s is neither", r.name)
	case !autocommit.IsMissing() && !r.command.is(transactional):
		return errcode.New(errcode.OperationNotSupportedInTransaction, "Cannot run '%s' in a multi-document transaction.", r.name)
	case !autocommit.IsMissing() && r.command.is(onCollection) && (r.db == "config" || r.db == "local" || r.ns.IsSystem()):
		return errcode.New(errcode.OperationNotSupportedInTransaction, "Cannot use %s in a multi-document transaction.", r.ns)
	}

	if s.held, err = r.server.engine.CheckOut(r.context(), s.id); err != nil {
		return err
	}
	s.number, s.inTransaction = number.AsInt(), !autocommit.IsMissing()
	switch {
	case !s.inTransaction:
		return s.held.Retryable(r.op, s.number)
	case r.command.is(endsTransaction):
		return nil
	case !start.IsMissing():
		r.server.transactions.started.Add(1)
	}
	return s.held.Transaction(r.op, s.number, !start.IsMissing())
}

// leaveSession aborts the request's transaction if the request failed, as MongoDB does.
func (r *request) leaveSession(err error) {
	s := &r.session
	if s.held == nil {
		return
	}
	if (err != nil || s.failed) && r.op.InTransaction() {
		s.held.Abort()
		r.server.transactions.aborted.Add(1)
	}
	if r.op.InTransaction() {
		s.home = s.held.Home()
	}
	s.held.CheckIn()
}

func (r *request) commitTransaction() error {
	if !r.session.inTransaction {
		return errcode.New(errcode.CommandFailed, "commitTransaction must be run within a transaction")
	}
	err := r.session.held.Commit(r.op, r.session.number, r.args.doc("recoveryToken").Get("home"))
	if err == nil && r.op.InTransaction() {
		r.server.transactions.committed.Add(1)
	}
	return err
}

func (r *request) abortTransaction() error {
	if !r.session.inTransaction {
		return errcode.New(errcode.CommandFailed, "abortTransaction must be run within a transaction")
	}
	err := r.session.held.Rollback(r.op, r.session.number)
	if err == nil {
		r.server.transactions.aborted.Add(1)
	}
	return err
}
