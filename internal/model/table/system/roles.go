package system

import (
	"context"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/types"
)

// permissions has what each level adds. Admin has no AUTHORIZE, since only the server's admins grant.
var permissions = [][]string{auth.Read: {"SELECT"}, auth.Write: {"MODIFY"}, auth.Admin: {"ALTER", "CREATE", "DROP"}}

// Permissions returns a grant in Cassandra's words, sorted. It returns none if the user has a higher grant on that name.
func Permissions(user auth.User, g auth.Grant) []string {
	if slices.ContainsFunc(user.Grants, func(other auth.Grant) bool { return other.On == g.On && other.Level > g.Level }) {
		return nil
	}
	return slices.Sorted(slices.Values(slices.Concat(permissions[:g.Level+1]...)))
}

// roles shows the users that the caller in ctx may know of, and no hash.
func (r *reading) roles(ctx context.Context) error {
	for _, user := range auth.From(ctx).Users() {
		r.add(row{"role": text(user.Name), "can_login": types.BoolValue(true), "is_superuser": types.BoolValue(user.IsAdmin())})
	}
	return nil
}

func (r *reading) rolePermissions(ctx context.Context) error {
	for _, user := range auth.From(ctx).Users() {
		for _, g := range user.Grants {
			resource := "data"
			if g.On != auth.Everything {
				resource += "/" + strings.Replace(g.On.String(), ".", "/", 1)
			}
			if words := Permissions(user, g); words != nil {
				r.add(row{"role": text(user.Name), "resource": text(resource), "permissions": texts(words...)})
			}
		}
	}
	return nil
}
