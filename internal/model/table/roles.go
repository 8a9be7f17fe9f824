package table

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/ddl"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/syntax"
	"github.com/steledb/stele/internal/model/table/system"
	"github.com/steledb/stele/internal/model/table/types"
)

// roleStatement manages the server's users, each of which is a role that can log in.
type roleStatement struct {
	tree     syntax.Statement
	keyspace string
}

func (roleStatement) Metadata() *stmt.Metadata { return new(stmt.Metadata) }

func (s roleStatement) Execute(ctx context.Context, options *stmt.Options, result *stmt.Result) (err error) {
	switch caller := options.Caller; tree := s.tree.(type) {
	case *syntax.SetRole:
		err = setRole(ctx, caller, tree)
	case *syntax.DropRole:
		if err = caller.RemoveUser(ctx, tree.Role, false); tree.IfExists && errors.Is(err, auth.ErrNoUser) {
			err = nil
		}
	case *syntax.Grant:
		err = s.grant(ctx, caller, tree)
	case *syntax.ListRoles:
		err = listRoles(caller, tree, result)
	case *syntax.ListPermissions:
		err = s.listPermissions(caller, tree, result)
	}
	return clientRefusal(err)
}

// hasPassword is true of a statement that must not be kept, since its ID would let a password be guessed at full speed.
func (p *plan) hasPassword() bool {
	s, _ := p.statement.(roleStatement)
	tree, _ := s.tree.(*syntax.SetRole)
	return tree != nil && tree.Password != nil
}

func setRole(ctx context.Context, caller auth.Caller, tree *syntax.SetRole) error {
	if tree.Login == nil && tree.Create || tree.Login != nil && !*tree.Login {
		return cqlerr.Invalid("A role that cannot log in is not supported by Stele: give it LOGIN = true and a PASSWORD")
	}
	change := auth.Change{Password: tree.Password}
	if tree.Superuser != nil && *tree.Superuser {
		change.Grant = []auth.Grant{auth.ServerAdmin}
	} else if tree.Superuser != nil {
		if user, _ := caller.User(tree.Role); user.IsAdmin() { // any error comes again below
			change.Revoke = []auth.Grant{auth.ServerAdmin}
		}
	}
	apply, excused := caller.AlterUser, auth.ErrNoUser
	if tree.Create {
		apply, excused = caller.AddUser, auth.ErrUserExists
	}
	if err := apply(ctx, tree.Role, change); !tree.Lenient || !errors.Is(err, excused) {
		return err
	}
	return nil
}

func (s roleStatement) nameOf(on syntax.Resource) (auth.Name, error) {
	keyspace := cmp.Or(on.Keyspace, s.keyspace)
	switch {
	case on.All:
		return auth.Everything, nil
	case keyspace == "":
		return auth.Name{}, ddl.NoKeyspace()
	}
	return auth.Name{Database: keyspace, Table: cmp.Or(on.Name.Name, auth.All)}, nil
}

func (s roleStatement) grant(ctx context.Context, caller auth.Caller, tree *syntax.Grant) error {
	on, err := s.nameOf(tree.On)
	if err != nil {
		return err
	}
	var grants []auth.Grant
	for _, permission := range tree.Permissions {
		switch {
		case permission == "select":
			grants = append(grants, auth.Grant{Level: auth.Read, On: on})
		case permission == "modify":
			grants = append(grants, auth.Grant{Level: auth.Write, On: on})
		case permission == "all" && tree.Revoke:
			grants = append(grants, auth.EveryLevel(on)...)
		case permission == "all" && tree.On.All:
			return cqlerr.Invalid("ALL PERMISSIONS ON ALL KEYSPACES would make an admin of the whole server: for that, use SUPERUSER = true")
		case permission == "all":
			grants = append(grants, auth.Grant{Level: auth.Admin, On: on})
		default:
			return cqlerr.Invalid("The permission %s on its own is not supported by Stele, which has SELECT, MODIFY and ALL", strings.ToUpper(permission))
		}
	}
	if tree.Revoke {
		return caller.AlterUser(ctx, tree.Role, auth.Change{Revoke: grants})
	}
	return caller.AlterUser(ctx, tree.Role, auth.Change{Grant: grants})
}

func usersOf(caller auth.Caller, role string) ([]auth.User, error) {
	if role == "" {
		return caller.Users(), nil
	}
	user, err := caller.User(role)
	return []auth.User{user}, err
}

// startListing takes columns of text, but for those that it knows.
func startListing(result *stmt.Result, table string, names ...string) {
	others := map[string]*types.Type{"super": types.Boolean, "login": types.Boolean, "options": types.MapOf(types.Text, types.Text)}
	var columns []stmt.ColumnSpec
	for _, name := range names {
		columns = append(columns, stmt.ColumnSpec{Keyspace: "system_auth", Table: table, Name: name, Type: cmp.Or(others[name], types.Text)})
	}
	result.StartRows(columns)
}

func listRoles(caller auth.Caller, tree *syntax.ListRoles, result *stmt.Result) error {
	users, err := usersOf(caller, tree.Of)
	if err != nil {
		return err
	}
	if tree.Users {
		startListing(result, "users", "name", "super", "datacenters")
	} else {
		startListing(result, "roles", "role", "super", "login", "options", "datacenters")
	}
	for _, user := range users {
		row := [][]byte{[]byte(user.Name), types.BoolValue(user.IsAdmin())}
		if !tree.Users {
			row = append(row, types.BoolValue(true), types.MapOf(types.Text, types.Text).Join(nil))
		}
		result.AppendRow(append(row, []byte("ALL"))...)
	}
	return nil
}

func resourceText(on auth.Name) string {
	switch {
	case on == auth.Everything:
		return "<all keyspaces>"
	case on.Table == auth.All:
		return "<keyspace " + on.Database + ">"
	}
	return "<table " + on.String() + ">"
}

func (s roleStatement) listPermissions(caller auth.Caller, tree *syntax.ListPermissions, result *stmt.Result) error {
	users, err := usersOf(caller, tree.Of)
	var on auth.Name
	if err == nil && tree.On != nil {
		on, err = s.nameOf(*tree.On)
	}
	if err != nil {
		return err
	}
	startListing(result, "permissions", "role", "username", "resource", "permission")
	for _, user := range users {
		for _, g := range user.Grants {
			if tree.On != nil && !g.On.Covers(on) {
				continue
			}
			for _, permission := range system.Permissions(user, g) {
				if slices.Contains(tree.Permissions, "all") || slices.Contains(tree.Permissions, strings.ToLower(permission)) {
					result.AppendRow([]byte(user.Name), []byte(user.Name), []byte(resourceText(g.On)), []byte(permission))
				}
			}
		}
	}
	return nil
}
