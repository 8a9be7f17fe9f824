package mongo

import (
	"errors"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
)

func userCommands() []command {
	settings := fields{
		"pwd": isString, "roles": isArray, "digestPassword": isFlag, "mechanisms": isArray,
		"customData": isDoc, "authenticationRestrictions": isArray,
	}
	const note = "See [users](#users)."
	return []command{
		{name: "saslStart", run: (*request).saslStart, traits: handshake | anyFields | stable},
		{name: "saslContinue", run: (*request).saslContinue, traits: handshake | anyFields | stable, fields: fields{"conversationId": isNumber | required}},
		{name: "logout", run: (*request).logout, traits: anyFields},
		{name: "createUser", run: (*request).createUser, traits: writes, fields: with(settings, fields{"roles": isArray | required}), note: note},
		{name: "updateUser", run: (*request).updateUser, traits: writes, fields: settings, note: note},
		{name: "dropUser", run: (*request).dropUser, traits: writes, note: note},
		{name: "grantRolesToUser", run: (*request).changeRoles, traits: writes, fields: fields{"roles": isArray | required}, note: note},
		{name: "revokeRolesFromUser", run: (*request).changeRoles, traits: writes, fields: fields{"roles": isArray | required}, note: note},
		{name: "usersInfo", run: (*request).usersInfo, note: note, fields: fields{
			"filter": isDoc, "showPrivileges": isFlag, "showCredentials": isFlag, "showCustomData": isFlag, "showAuthenticationRestrictions": isFlag,
		}},
	}
}

// databaseRoles are the roles of any database, by their level. adminRoles are those of admin alone.
var (
	databaseRoles = []string{auth.Read: "read", auth.Write: "readWrite", auth.Admin: "dbOwner"}
	adminRoles    = map[string]auth.Grant{
		"readAnyDatabase":      {Level: auth.Read, On: wholeDatabase(auth.All)},
		"readWriteAnyDatabase": {Level: auth.Write, On: wholeDatabase(auth.All)},
		"root":                 auth.ServerAdmin,
	}
	roleSchema = newSchema(fields{"role": isString | required, "db": isString | required})
)

func (r *request) readRoles() (grants []auth.Grant, _ error) {
	var dbAdmins []auth.Name
	for _, v := range r.args.doc("roles").All() {
		role, db := "", r.db
		switch v.Type {
		case bson.TypeString:
			role = v.Text()
		case bson.TypeDoc:
			a, err := roleSchema.parse(nil, r.name+".roles", v.Doc())
			if err != nil {
				return nil, err
			}
			role, db = a.text("role"), a.text("db")
		default:
			return nil, errWrongType(r.name+".roles", v, isString|isDoc)
		}
		level := slices.Index(databaseRoles, role)
		switch grant, found := adminRoles[role]; {
		case document.CheckDatabaseName(db) != nil || strings.Contains(db, auth.All):
			return nil, errcode.New(errcode.BadValue, "a role cannot be on a database named '%.100s'", db)
		case found && db == "admin":
			grants = append(grants, grant)
		case level > 0:
			grants = append(grants, auth.Grant{Level: auth.Level(level), On: wholeDatabase(db)})
		case role == "dbAdmin":
			dbAdmins = append(dbAdmins, wholeDatabase(db))
		default:
			return nil, errcode.New(errcode.RoleNotFound, "Could not find role: %.100s@%s. Stele has read, readWrite and dbOwner, "+
				"and on admin readAnyDatabase, readWriteAnyDatabase and root", role, db)
		}
	}
	// Alone, dbAdmin may not read the documents, which an admin here may.
	for _, on := range dbAdmins {
		if !slices.Contains(grants, auth.Grant{Level: auth.Write, On: on}) {
			return nil, errcode.New(errcode.RoleNotFound, "Stele has the role dbAdmin only together with readWrite, when the two are dbOwner")
		}
		grants = append(grants, auth.Grant{Level: auth.Admin, On: on})
	}
	return grants, nil
}

// rolesOf leaves out the grants that are no role of MongoDB's.
func rolesOf(user auth.User) []bson.Doc {
	roles := []bson.Doc{}
	for _, g := range user.Grants {
		if db, ours := strings.CutPrefix(g.On.Database, auth.MongoPrefix); ours && g.On.Table == auth.All && !strings.Contains(db, auth.All) {
			roles = append(roles, bson.D("role", databaseRoles[g.Level], "db", db))
		}
		for role, grant := range adminRoles {
			if grant == g {
				roles = append(roles, bson.D("role", role, "db", "admin"))
			}
		}
	}
	return roles
}

// actions are what each level adds, in MongoDB's words. Compass offers what it finds here.
var actions = [][]string{
	auth.Read:  {"changeStream", "collStats", "dbStats", "find", "killCursors", "listCollections", "listIndexes"},
	auth.Write: {"createCollection", "createIndex", "dropCollection", "dropIndex", "insert", "remove", "renameCollectionSameDB", "update"},
	auth.Admin: {"bypassDocumentValidation", "collMod", "dropDatabase", "enableSharding", "planCacheWrite", "validate"},
}

// privilegesOf leaves out the grants on part of a name, which a resource cannot describe.
func privilegesOf(user auth.User) []bson.Doc {
	privileges := []bson.Doc{}
	for _, g := range user.Grants {
		db, ours := strings.CutPrefix(g.On.Database, auth.MongoPrefix)
		collection := g.On.Table
		if (auth.Name{Database: g.On.Database, Table: auth.All}).Covers(wholeDatabase(auth.All)) {
			db, ours = "", true
		}
		if collection == auth.All {
			collection = ""
		}
		if ours && !strings.Contains(db+collection, auth.All) {
			privileges = append(privileges, bson.D("resource", bson.D("db", db, "collection", collection), "actions", slices.Concat(actions[:g.Level+1]...)))
		}
	}
	return privileges
}

func (r *request) readUserChange() (change auth.Change, err error) {
	if err := r.requireValue(isString); err != nil {
		return change, err
	}
	offered := r.args.doc("mechanisms")
	switch {
	case r.db == "$external":
		return change, errcode.Unsupported("a user of $external")
	case !r.args.flagOr("digestPassword", true):
		return change, errcode.Unsupported("digestPassword: false")
	case !r.args.doc("customData").IsEmpty():
		return change, errcode.Unsupported("customData")
	case !r.args.doc("authenticationRestrictions").IsEmpty():
		return change, errcode.Unsupported("authenticationRestrictions")
	}
	for _, v := range offered.All() {
		if v.Type != bson.TypeString || !slices.Contains(mechanisms, v.Text()) {
			return change, errcode.New(errcode.BadValue, "Unknown auth mechanism %.100s", v)
		}
	}
	if r.args.has("pwd") {
		change.Password = new(r.args.text("pwd"))
	}
	change.Grant, err = r.readRoles()
	return change, err
}

func (r *request) createUser() error {
	change, err := r.readUserChange()
	if err != nil {
		return err
	}
	return r.caller.AddUser(r.context(), r.value.Text(), change)
}

func (r *request) updateUser() error {
	change, err := r.readUserChange()
	if change.RevokeAll = r.args.has("roles"); err != nil {
		return err
	} else if !change.RevokeAll && change.Password == nil {
		return errcode.New(errcode.BadValue, "Must specify at least one field to update in updateUser")
	}
	return r.caller.AlterUser(r.context(), r.value.Text(), change)
}

func (r *request) changeRoles() error {
	change, err := r.readUserChange()
	if err != nil {
		return err
	} else if len(change.Grant) == 0 {
		return errcode.New(errcode.BadValue, "%s command requires a non-empty \"roles\" array", r.name)
	} else if r.name == "revokeRolesFromUser" {
		change = auth.Change{Revoke: change.Grant}
	}
	return r.caller.AlterUser(r.context(), r.value.Text(), change)
}

func (r *request) dropUser() error {
	if err := r.requireValue(isString); err != nil {
		return err
	}
	return r.caller.RemoveUser(r.context(), r.value.Text(), false)
}

// usersInfo shows each user as one of the command's database, since any serves to log in.
func (r *request) usersInfo() error {
	if r.args.flag("showCredentials") {
		return errcode.Unsupported("showCredentials")
	}
	users, err := r.usersAskedFor()
	if err != nil {
		return err
	}
	docs := []bson.Doc{}
	for _, user := range users {
		grants := []string{}
		for _, g := range user.Grants {
			grants = append(grants, g.String())
		}
		var privileges bson.Value
		if r.args.flag("showPrivileges") {
			privileges = bson.Of(privilegesOf(user))
		}
		docs = append(docs, bson.D("_id", r.db+"."+user.Name, "user", user.Name, "db", r.db, "roles", rolesOf(user),
			"mechanisms", mechanisms, "inheritedPrivileges", privileges, "grants", grants))
	}
	docs, err = r.filtered(r.args.doc("filter"), docs)
	r.reply.Add("users", bson.Of(docs))
	return err
}

func (r *request) usersAskedFor() (users []auth.User, _ error) {
	wanted := bson.ArrayOf(r.value)
	if r.value.Type == bson.TypeArray {
		wanted = r.value
	} else if r.value.IsNumber() || r.value.Type == bson.TypeDoc && r.value.Doc().Get("forAllDBs").Truthy() {
		return r.caller.Users(), r.caller.Check(auth.Admin, auth.Everything)
	}
	for _, v := range wanted.Doc().All() {
		if v.Type == bson.TypeDoc {
			v = v.Doc().Get("user")
		}
		if v.Type != bson.TypeString {
			return nil, errcode.New(errcode.BadValue, "usersInfo takes 1, a name, {user, db} or an array of them")
		}
		user, err := r.caller.User(v.Text())
		if err != nil && !errors.Is(err, auth.ErrNoUser) {
			return nil, err
		} else if err == nil && !slices.ContainsFunc(users, func(u auth.User) bool { return u.Name == user.Name }) {
			users = append(users, user)
		}
	}
	return users, nil
}
