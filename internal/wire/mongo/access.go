package mongo

import (
	"errors"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

// maxAnonymousBytes is the largest message from a client that has yet to log in.
const maxAnonymousBytes = 1 << 20

// access is what a command needs of its caller.
type access struct {
	// open is for the commands that come before a login.
	open bool
	// level is needed on each of the names. With none, any user may run the command, and it shows or
	// changes only what that user may.
	level auth.Level
	names func(*request) []auth.Name
}

func nameOf(ns document.Namespace) auth.Name { return auth.Collection(ns.DB, ns.Collection) }

func wholeDatabase(db string) auth.Name { return auth.Collection(db, auth.All) }

func itsCollection(r *request) []auth.Name { return []auth.Name{nameOf(r.ns)} }
func itsDatabase(r *request) []auth.Name   { return []auth.Name{wholeDatabase(r.db)} }
func theServer(*request) []auth.Name       { return []auth.Name{auth.Everything} }

// A value that is no string names nothing, and the command refuses it.
func valueText(r *request) string {
	if !r.value.IsText() {
		return ""
	}
	return r.value.Text()
}

func namedDatabase(r *request) []auth.Name { return []auth.Name{wholeDatabase(valueText(r))} }

// namedCollections are the command's value and, for a rename, its target.
func namedCollections(r *request) []auth.Name {
	names := []auth.Name{nameOf(document.ParseNamespace(valueText(r)))}
	if r.command.name == "renameCollection" {
		names = append(names, nameOf(document.ParseNamespace(r.args.text("to"))))
	}
	return names
}

// accessTable has every command that runs. The levels follow MongoDB's roles read, readWrite and dbOwner.
var accessTable = []struct {
	access
	commands []string
}{
	{access{open: true}, []string{
		"hello", "isMaster", "ping", "buildInfo", "connectionStatus", "listCommands", "isdbgrid",
		"saslStart", "saslContinue", "logout",
	}},
	{access{}, []string{
		// These ask for each name as they come to it.
		"aggregate", "bulkWrite", "explain", "getMore", "killCursors", "listCollections", "listDatabases",
		"commitTransaction", "abortTransaction", "startSession", "refreshSessions", "endSessions", "killSessions", "currentOp", "killOp",
		"createUser", "updateUser", "dropUser", "grantRolesToUser", "revokeRolesFromUser", "usersInfo",
		// These tell only how the server presents itself.
		"whatsmyuri", "getParameter", "getLog", "getCmdLineOpts", "getDefaultRWConcern",
		"replSetGetStatus", "replSetGetConfig", "listShards", "balancerStatus",
	}},
	{access{level: auth.Read, names: itsCollection}, []string{"find", "count", "distinct", "listIndexes", "collStats"}},
	{access{level: auth.Read, names: namedCollections}, []string{"dataSize"}},
	{access{level: auth.Read, names: itsDatabase}, []string{"dbStats"}},
	{access{level: auth.Read, names: theServer}, []string{"serverStatus", "hostInfo"}},
	{access{level: auth.Write, names: itsCollection}, []string{
		"insert", "update", "delete", "findAndModify", "create", "drop", "createIndexes", "dropIndexes",
	}},
	{access{level: auth.Write, names: namedCollections}, []string{"renameCollection"}},
	{access{level: auth.Admin, names: itsCollection}, []string{"collMod", "planCacheClear", "validate"}},
	{access{level: auth.Admin, names: namedCollections}, []string{"shardCollection"}},
	{access{level: auth.Admin, names: itsDatabase}, []string{"dropDatabase"}},
	{access{level: auth.Admin, names: namedDatabase}, []string{"enableSharding"}},
	{access{level: auth.Admin, names: theServer}, []string{"fsync", "killAllSessions", "killAllSessionsByPattern", "replSetInitiate"}},
}

// accessOf keeps a command that has no row for the server's admins.
func accessOf(c *command) (_ access, listed bool) {
	for _, row := range accessTable {
		for _, name := range row.commands {
			if name == c.name {
				return row.access, true
			}
		}
	}
	if c.run == nil {
		return access{}, true
	}
	return access{level: auth.Admin, names: theServer}, false
}

// admit comes before the arguments are looked at.
func (r *request) admit() error {
	if !r.caller.Admitted() && !r.command.access.open {
		return auth.ErrLoginNeeded
	}
	return nil
}

// permit comes once the arguments are read, and before anything is done.
func (r *request) permit() error {
	a := r.command.access
	if a.level == 0 || !r.caller.Checked() {
		return nil
	}
	if a.level == auth.Write {
		a.level = r.op.WriteLevel()
	}
	for _, name := range a.names(r) {
		if err := r.op.Permit(a.level, name); err != nil {
			return err
		}
	}
	return nil
}

// permitSource checks a stage of [sourceStages], and keeps one that it does not know for the server's admins.
func (r *request) permitSource(ns document.Namespace, stage string) error {
	switch everywhere := ns.DB == "admin" && ns.Collection == ""; {
	case stage == "$currentOp" || stage == "$querySettings":
		return nil
	case stage != "$changeStream" && stage != "$collStats" && stage != "$indexStats" && stage != "$listClusterCatalog":
		return r.op.Permit(auth.Admin, auth.Everything)
	case everywhere || stage == "$listClusterCatalog" && ns.DB == "admin":
		return r.op.Permit(auth.Read, wholeDatabase(auth.All))
	case ns.Collection == "" || stage == "$listClusterCatalog":
		return r.op.Permit(auth.Read, wholeDatabase(ns.DB))
	}
	return r.op.Permit(auth.Read, nameOf(ns))
}

const codeUserExists errcode.Code = 51003

// refusal words one of package auth's errors as MongoDB does, since tools look for those words.
func (r *request) refusal(err error) error {
	switch {
	case errors.Is(err, auth.ErrLoginNeeded):
		return errcode.New(errcode.Unauthorized, "Command %s requires authentication", r.name)
	case errors.Is(err, auth.ErrDenied):
		return errcode.New(errcode.Unauthorized, "not authorized on %s to execute command %s: %v", r.db, r.name, err)
	case errors.Is(err, auth.ErrBadLogin):
		return errcode.New(errcode.AuthenticationFailed, "Authentication failed.")
	case errors.Is(err, auth.ErrNoUser):
		return errcode.New(errcode.UserNotFound, "%v", err)
	case errors.Is(err, auth.ErrUserExists):
		return errcode.New(codeUserExists, "%v", err)
	case errors.Is(err, auth.ErrInvalid):
		return errcode.New(errcode.BadValue, "%v", err)
	}
	return err
}

// withoutSecrets returns a command as others may see it.
func withoutSecrets(body bson.Doc) bson.Doc {
	shown := bson.NewBuilder(nil)
	for name, v := range body.All() {
		if name == "pwd" || name == "payload" || name == "speculativeAuthenticate" {
			v = bson.String("xxx")
		} else if name == "explain" && v.Type == bson.TypeDoc {
			v = bson.Document(withoutSecrets(v.Doc()))
		}
		shown.Add(name, v)
	}
	return shown.Doc()
}
