//go:build gms_pure_go

package sql

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	gms "github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/steledb/stele/internal/auth"
)

// PasswordMethod is the only one that needs no unsalted hash in the store.
const PasswordMethod = "caching_sha2_password"

// userStatement returns what runs a statement about users, or nil if it is about something else.
func (s *Session) userStatement(ctx *gms.Context, statement ast.Statement, out Results) func() error {
	caller := s.client.Caller
	var change func() error
	switch tree := statement.(type) {
	case *ast.ShowGrants:
		return func() error { return s.showGrants(ctx, tree, out) }
	case *ast.Flush:
		if tree.Option != nil && strings.EqualFold(tree.Option.Name, "privileges") { // every change is in force already
			return func() error { return caller.Check(auth.Admin, auth.Everything) }
		}
	case *ast.CreateUser:
		change = func() error { return createUsers(ctx, caller, tree) }
	case *ast.DDL:
		if tree.User.Name != "" {
			change = func() error { return alterUser(ctx, caller, tree) }
		}
	case *ast.DropUser:
		change = func() error {
			return eachAccount(ctx, tree.AccountNames, tree.IfExists, func(name string) error { return caller.RemoveUser(ctx, name, false) })
		}
	case *ast.GrantPrivilege:
		change = func() error { return grant(ctx, caller, tree) }
	case *ast.RevokePrivilege:
		change = func() error { return revoke(ctx, caller, tree) }
	}
	if change == nil {
		return nil
	}
	return func() error {
		if err := s.commit(ctx); err != nil { // as MySQL does
			return err
		}
		return change()
	}
}

// eachAccount stops at the first that fails, and those before it stay changed. Lenient makes a note of a
// user that is missing, or that exists.
func eachAccount(ctx *gms.Context, accounts []ast.AccountName, lenient bool, do func(name string) error) error {
	for _, account := range accounts {
		if !account.AnyHost && account.Host != "" && account.Host != "%" {
			return unsupported("users that are limited to some hosts: leave out @'%.100s'", account.Host)
		}
	}
	for _, account := range accounts {
		if err := do(account.Name); lenient && (errors.Is(err, auth.ErrNoUser) || errors.Is(err, auth.ErrUserExists)) {
			note(ctx, codeCannotUser, "%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func passwordChange(a *ast.Authentication) (auth.Change, error) {
	switch {
	case a == nil:
		return auth.Change{}, nil
	case a.RandomPassword || a.Identity != "":
		return auth.Change{}, unsupported("random passwords, and hashes given with AS")
	case a.Plugin != "" && !strings.EqualFold(a.Plugin, PasswordMethod):
		return auth.Change{}, unsupported("any password method but %s", PasswordMethod)
	}
	return auth.Change{Password: &a.Password}, nil
}

func createUsers(ctx *gms.Context, caller auth.Caller, tree *ast.CreateUser) error {
	if tree.TLSOptions != nil || tree.AccountLimits != nil || tree.PasswordOptions != nil ||
		tree.Attribute != "" || tree.DefaultRoles != nil || tree.Locked {
		return unsupported("REQUIRE, limits, password policies, locks, attributes or roles of a user")
	}
	for _, user := range tree.Users {
		change, err := passwordChange(user.Auth1)
		if user.Auth2 != nil || user.AuthInitial != nil {
			err = unsupported("a login in several steps")
		}
		if err == nil {
			add := func(name string) error { return caller.AddUser(ctx, name, change) }
			err = eachAccount(ctx, []ast.AccountName{user.AccountName}, tree.IfNotExists, add)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func alterUser(ctx *gms.Context, caller auth.Caller, tree *ast.DDL) error {
	if tree.AccountLimits != nil {
		return unsupported("limits of a user")
	}
	change, err := passwordChange(tree.Authentication)
	if err != nil {
		return err
	}
	return eachAccount(ctx, []ast.AccountName{tree.User}, tree.IfExists, func(name string) error { return caller.AlterUser(ctx, name, change) })
}

// setPassword matches up to the password, which the parser would take for the value of a variable.
var setPassword = regexp.MustCompile(`(?i)^` + spacePattern + `*SET\s+PASSWORD(?:\s+FOR\s+(?:CURRENT_USER(?:\(\))?|([^=;]+?)))?\s*=`)

// parseSetPassword reads the statement as the ALTER USER that it stands for.
func parseSetPassword(ctx *gms.Context, text string, options ast.ParserOptions) (ast.Statement, int, error) {
	m := setPassword.FindStringSubmatch(text)
	start := "ALTER USER " + cmp.Or(m[1], quote(ctx.Client().User)) + " IDENTIFIED BY "
	tree, end, err := ast.ParseOneWithOptions(ctx, start+text[len(m[0]):], options)
	return tree, end - len(start) + len(m[0]), err
}

// privileges are MySQL's words for each level. A statement must list all of a level's, since it gives them all.
var privileges = [][]ast.PrivilegeType{
	auth.Read:  {ast.PrivilegeType_Select},
	auth.Write: {ast.PrivilegeType_Insert, ast.PrivilegeType_Update, ast.PrivilegeType_Delete},
	auth.Admin: {ast.PrivilegeType_Create, ast.PrivilegeType_Drop, ast.PrivilegeType_Alter},
}

// idlePrivileges are for what Stele does not have, or what needs no grant.
var idlePrivileges = []ast.PrivilegeType{
	ast.PrivilegeType_Usage, ast.PrivilegeType_References, ast.PrivilegeType_LockTables, ast.PrivilegeType_ShowView,
}

func grantsOf(ctx *gms.Context, listed []ast.Privilege, on ast.PrivilegeLevel) (grants []auth.Grant, all bool, _ error) {
	database := cmp.Or(on.Database, ctx.GetCurrentDatabase())
	if database == "" {
		return nil, false, failf(codeNoDatabaseUsed, "No database selected")
	}
	if prefix, open := strings.CutSuffix(database, "%"); open {
		database = prefix + auth.All
	}
	name, left := auth.Name{Database: strings.ReplaceAll(database, `\_`, "_"), Table: on.TableRoutine}, map[ast.PrivilegeType]bool{}
	for _, p := range listed {
		if len(p.Columns) > 0 {
			return nil, false, unsupported("privileges on columns")
		} else if p.Type == ast.PrivilegeType_All {
			return auth.EveryLevel(name), true, nil
		} else if !slices.Contains(idlePrivileges, p.Type) {
			left[p.Type] = true
		}
	}
	for level := auth.Read; level <= auth.Admin; level++ {
		if slices.ContainsFunc(privileges[level], func(p ast.PrivilegeType) bool { return !left[p] }) {
			continue
		}
		for _, p := range privileges[level] {
			delete(left, p)
		}
		if grants = append(grants, auth.Grant{Level: level, On: name}); level == auth.Admin {
			delete(left, ast.PrivilegeType_Index)
		}
	}
	if len(left) > 0 {
		return nil, false, unsupported("these privileges: it has SELECT; INSERT, UPDATE and DELETE together; CREATE, DROP and ALTER together; and ALL")
	}
	return grants, false, nil
}

func grant(ctx *gms.Context, caller auth.Caller, tree *ast.GrantPrivilege) error {
	grants, all, err := grantsOf(ctx, tree.Privileges, tree.PrivilegeLevel)
	if all {
		grants = grants[len(grants)-1:]
	}
	switch toAdmin := slices.Contains(grants, auth.ServerAdmin); {
	case err != nil:
		return err
	case tree.As != nil || tree.ObjectType != ast.GrantObjectType_Any && tree.ObjectType != ast.GrantObjectType_Table:
		return unsupported("GRANT ... AS, and privileges on routines")
	case tree.WithGrantOption && !toAdmin:
		return unsupported("WITH GRANT OPTION, except for ALL ON *.*")
	case toAdmin && !all:
		return unsupported("CREATE, DROP and ALTER on *.*, which would make an admin of the server: for that, grant ALL")
	}
	return eachAccount(ctx, tree.To, false, func(name string) error { return caller.AlterUser(ctx, name, auth.Change{Grant: grants}) })
}

func revoke(ctx *gms.Context, caller auth.Caller, tree *ast.RevokePrivilege) error {
	change := auth.Change{RevokeAll: tree.Auth.AuthType == ast.AuthType_REVOKE_ALL}
	if !change.RevokeAll {
		var err error
		if change.Revoke, _, err = grantsOf(ctx, tree.Privileges, tree.PrivilegeLevel); err != nil {
			return err
		}
	}
	return eachAccount(ctx, tree.From, tree.IgnoreUnknownUser, func(name string) error { return caller.AlterUser(ctx, name, change) })
}

var privilegeTexts = []string{"USAGE", auth.Read: "SELECT", auth.Write: "SELECT, INSERT, UPDATE, DELETE", auth.Admin: "ALL PRIVILEGES"}

func (s *Session) showGrants(ctx *gms.Context, tree *ast.ShowGrants, out Results) (err error) {
	user := auth.User{Name: s.client.User, Grants: []auth.Grant{auth.ServerAdmin}}
	if tree.For != nil {
		user.Name = tree.For.Name
	}
	if s.client.Caller.Checked() {
		if user, err = s.client.Caller.User(user.Name); errors.Is(err, auth.ErrNoUser) {
			return &Error{Code: codeNoSuchGrant, State: "42000", Message: "There is no such grant: " + err.Error()}
		} else if err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(user.Grants, func(g auth.Grant) bool { return g.On == auth.Everything }) {
		user.Grants = slices.Insert(user.Grants, 0, auth.Grant{On: auth.Everything})
	}
	part := func(name string) string {
		if name == auth.All {
			return name
		}
		return quote(name)
	}
	var rows []gms.Row
	for _, g := range user.Grants {
		on := part(g.On.Database) + "." + part(g.On.Table)
		rows = append(rows, gms.Row{"GRANT " + privilegeTexts[g.Level] + " ON " + on + " TO " + quote(user.Name) + "@`%`"})
	}
	return sendRows(ctx, gms.Schema{{Name: "Grants for " + user.Name + "@%", Type: types.LongText}}, gms.RowsToRowIter(rows...), out)
}
