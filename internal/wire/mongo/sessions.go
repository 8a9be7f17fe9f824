package mongo

import (
	"maps"
	"slices"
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

var errSessionsByUser = errcode.Unsupported("choosing sessions by user or role")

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

func (r *request) startSession() error {
	id := document.NewUUID()
	_, data := id.Binary()
	if _, err := r.server.engine.TouchSession(r.caller.Scope([16]byte(data))); err != nil {
		return err
	}
	return r.add("id", bson.D("id", id), "timeoutMinutes", sessionTimeoutMinutes)
}

var sessionSchema = newSchema(map[string]rule{"id": isBinary | required, "uid": isBinary})

type sessionSet map[document.SessionID]bool

// listedSessions returns the sessions in the array that is the command's value.
func (r *request) listedSessions() (sessionSet, error) {
	if err := r.requireValue(isArray); err != nil {
		return nil, err
	}
	ids := sessionSet{}
	for _, lsid := range r.value.Doc().All() {
		if lsid.IsNullish() {
			continue
		}
		if lsid.Type == bson.TypeDoc {
			if _, err := sessionSchema.parse(nil, r.name, lsid.Doc()); err != nil {
				return nil, err
			}
		}
		id, err := sessionID(r.caller, r.name, lsid)
		if err != nil {
			return nil, err
		}
		ids[id] = true
	}
	return ids, nil
}

func (r *request) refreshSessions() error {
	ids, err := r.listedSessions()
	r.server.cursors.refresh(ids, r.server.engine.Now())
	for id := range ids {
		if _, err := r.server.engine.TouchSession(id); err != nil {
			return err
		}
	}
	return err
}

func (r *request) endSessions() error {
	ids, err := r.listedSessions()
	r.server.cursors.killIf(func(c *cursor) bool { return c.inSession() && ids[c.session] })
	r.server.engine.EndSessions(slices.Collect(maps.Keys(ids))...)
	return err
}

func (r *request) killSessions() error {
	ids, err := r.listedSessions()
	if err == nil && len(ids) == 0 { // which stands for every session
		err = r.caller.Check(auth.Admin, auth.Everything)
	}
	if err == nil {
		r.kill(ids)
	}
	return err
}

var userSchema = newSchema(map[string]rule{"user": isString | required, "db": isString | required})

func countUsers(path string, users bson.Doc) (n int, _ error) {
	for _, user := range users.All() {
		if user.IsNullish() {
			continue
		}
		if user.Type != bson.TypeDoc {
			return 0, errWrongType(path, user, isDoc)
		}
		if _, err := userSchema.parse(nil, path, user.Doc()); err != nil {
			return 0, err
		}
		n++
	}
	return n, nil
}

// killAllSessions takes users, or none for everyone. With no logins, no session has a user.
func (r *request) killAllSessions() error {
	if err := r.requireValue(isArray); err != nil {
		return err
	}
	users, err := countUsers(r.name, r.value.Doc())
	if err == nil && users == 0 {
		r.kill(nil)
	} else if err == nil && r.caller.Checked() {
		err = errSessionsByUser
	}
	return err
}

var patternSchema = newSchema(map[string]rule{"lsid": isDoc, "uid": isBinary, "users": isArray, "roles": isArray})

func (r *request) killAllSessionsByPattern() error {
	if err := r.requireValue(isArray); err != nil {
		return err
	}
	patterns, err := arguments{{r.name, r.value}}.docs(r.name)
	if err != nil {
		return err
	}
	ids, all := sessionSet{}, len(patterns) == 0
	for _, d := range patterns {
		pattern, err := patternSchema.parse(nil, r.name, d)
		switch {
		case err != nil:
			return err
		case pattern.has("lsid"):
			id, err := sessionID(auth.Caller{}, r.name, pattern.get("lsid"))
			if err != nil {
				return err
			}
			ids[id] = true
			for _, scoped := range r.server.Users.Scopes(id) {
				ids[scoped] = true
			}
		case len(pattern) == 0:
			all = true
		case r.caller.Checked():
			return errSessionsByUser
		}
	}
	if all {
		r.kill(nil)
	} else if len(ids) > 0 {
		r.kill(ids)
	}
	return nil
}

// kill ends the commands, cursors and transactions of some sessions, or of all if ids is empty.
func (r *request) kill(ids sessionSet) {
	listed := func(id document.SessionID) bool { return len(ids) == 0 || ids[id] }
	for _, c := range r.server.connections() {
		if c != r.conn {
			c.interrupt(errKilled, func(op *running) bool {
				id, err := sessionID(op.caller, "lsid", op.body.Get("lsid"))
				return err == nil && listed(id)
			})
		}
	}
	r.server.cursors.killIf(func(c *cursor) bool { return c.inSession() && listed(c.session) })
	r.server.engine.AbortSessions(r.context(), listed)
}
