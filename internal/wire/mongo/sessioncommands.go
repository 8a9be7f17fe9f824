package mongo

import (
	"maps"
	"slices"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

var errSessionsByUser = errcode.Unsupported("choosing sessions by user or role")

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
