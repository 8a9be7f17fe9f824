package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/catalog"
)

// The limits on users.
const (
	MaxUsers         = 10_000
	MaxGrants        = 1000
	MaxUserNameBytes = 128
	MaxPasswordBytes = 1024
)

// User is what a listing shows.
type User struct {
	Name   string  `json:"name"`
	Grants []Grant `json:"grants"`
}

// IsAdmin reports whether the user may do anything at all.
func (u User) IsAdmin() bool { return slices.Contains(u.Grants, ServerAdmin) }

// Change is what to do to a user, all at once and in the order of the fields.
type Change struct {
	// Password, if set, replaces the user's. A new user needs one.
	Password *string `json:"password,omitempty"`
	// RevokeAll takes away every grant.
	RevokeAll bool `json:"revokeAll,omitempty"`
	// Revoke takes away, for each of its grants, those of that level that its name covers.
	// It fails if the user would keep any of that access through another grant, other than a higher one on a narrower name.
	Revoke []Grant `json:"revoke,omitempty"`
	Grant  []Grant `json:"grant,omitempty"`
}

// Users returns the users that the caller may know of, by name: all for an admin, and otherwise itself.
func (c Caller) Users() (all []User) {
	if c.users == nil {
		return nil
	}
	for name := range *c.users.accounts.Load() {
		if user, err := c.User(name); err == nil {
			all = append(all, user)
		}
	}
	slices.SortFunc(all, func(a, b User) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// User returns one of [Caller.Users].
func (c Caller) User(name string) (User, error) {
	if name == "" || name != c.Name() {
		if err := c.Check(Admin, Everything); err != nil {
			return User{}, err
		}
	}
	r := Caller{account: c.users.account(name)}.record()
	if r == nil {
		return User{}, errNoUser(name)
	}
	return User{r.name, append([]Grant{}, r.Grants...)}, nil
}

func errNoUser(name string) error { return refusal(ErrNoUser, "there is no user %.130q", name) }

// AddUser makes a user. The first must be an admin of [Everything], and turns logins on.
func (c Caller) AddUser(ctx context.Context, name string, change Change) error {
	if err := c.Check(Admin, Everything); err != nil {
		return err
	}
	// Every protocol must be able to carry the name: HTTP ends it at a colon, and memcached at a space.
	if name == "" || len(name) > MaxUserNameBytes || !isPrintable(name) || strings.ContainsAny(name, ": /") || strings.Trim(name, ".") == "" {
		return refusal(ErrInvalid, "a user's name has 1 to %d bytes of text, not all dots, with no colon, slash or space", MaxUserNameBytes)
	}
	if change.Password == nil {
		return refusal(ErrInvalid, "a user needs a password")
	}
	return c.edit(ctx, "added a user", name, change, func(old *record) (*record, error) {
		switch {
		case old != nil:
			return nil, refusal(ErrUserExists, "the user %s exists already", name)
		case c.users.Len() >= MaxUsers:
			return nil, refusal(ErrInvalid, "there are %d users already, which is the limit", MaxUsers)
		}
		fresh := newID()
		return &record{ID: fresh[:], name: strings.Clone(name)}, nil
	})
}

// AlterUser changes a user. One that is no admin may change only its own password.
func (c Caller) AlterUser(ctx context.Context, name string, change Change) error {
	if name == "" || name != c.Name() || change.RevokeAll || len(change.Revoke)+len(change.Grant) > 0 {
		if err := c.Check(Admin, Everything); err != nil {
			return err
		}
	}
	return c.edit(ctx, "changed a user", name, change, func(old *record) (*record, error) {
		if old == nil {
			return nil, errNoUser(name)
		}
		return &record{ID: old.ID, name: old.name, Grants: slices.Clone(old.Grants), Password: old.Password}, nil
	})
}

// RemoveUser removes a user. Removing the only one turns logins off, which the caller must ask for.
func (c Caller) RemoveUser(ctx context.Context, name string, turnLoginsOff bool) error {
	if err := c.Check(Admin, Everything); err != nil {
		return err
	}
	return c.edit(ctx, "removed a user", name, Change{}, func(old *record) (*record, error) {
		switch only := c.users.Len() == 1; {
		case old == nil:
			return nil, errNoUser(name)
		case only && c.users.Exposed:
			return nil, refusal(ErrInvalid, "%s is the last user, and a server that listens beyond loopback needs one", name)
		case only && !turnLoginsOff:
			return nil, refusal(ErrInvalid, "%s is the last user: `stele user remove --turn-logins-off` removes it", name)
		}
		return nil, nil
	})
}

// edit applies a change to the record that start returns, or removes the user if that is nil.
// It returns once the outcome is durable, and holds on every node.
func (c Caller) edit(ctx context.Context, event, name string, change Change, start func(old *record) (*record, error)) (err error) {
	u := c.users
	if u == nil {
		return refusal(ErrInvalid, "this server keeps no users")
	}
	var fresh password
	if change.Password != nil {
		if fresh, err = newPassword(name, *change.Password); err != nil {
			return err
		}
	}
	var grants []Grant
	wasAdmin := c.IsAdmin()
	key := catalog.Name{Database: userDatabase, Object: strings.Clone(name)}
	_, err = u.catalog.Change(ctx, func(edit *catalog.Edit[*record]) error {
		// The caller may have lost its rights while it waited. Of two that add a first user, one does.
		if !c.Admitted() || wasAdmin && !c.IsAdmin() {
			return c.Refusal(Admin, Everything)
		}
		old, _ := edit.Get(key)
		next, err := start(old)
		if err != nil {
			return err
		}
		if stamp := nextStamp(edit, name); next == nil {
			place(edit, key.Object, &record{ID: old.ID, Stamp: stamp}, true)
		} else {
			if change.Password != nil {
				next.Password = fresh
			}
			if err := next.regrant(change); err != nil {
				return err
			}
			grants, next.Stamp = next.Grants, stamp
			place(edit, key.Object, next, false)
		}
		if _, found := edit.Get(secretName); !found {
			secret := newID()
			edit.Put(secretName, &record{ID: secret[:]})
		}
		edit.Published = u.adopt
		return checkHasAdmin(edit, name, old == nil)
	})
	if err == nil {
		u.Logger.Info(event, "user", name, "grants", grants, "by", c.Name())
	}
	// A refusal too may rest on a change that is not synced yet.
	if err = cmp.Or(u.store.Sync(context.WithoutCancel(ctx)), err); err == nil && u.spread != nil {
		return u.spread()
	}
	return err
}

func checkHasAdmin(edit *catalog.Edit[*record], changed string, isNew bool) error {
	names := edit.List(userDatabase)
	switch {
	case len(names) == 0 || slices.ContainsFunc(names, func(name catalog.Name) bool {
		r, _ := edit.Get(name)
		return r.allows(Admin, Everything)
	}):
		return nil
	case isNew:
		return refusal(ErrInvalid, "the first user turns logins on, so it must be an admin of the server, as `stele user add --admin` makes")
	}
	return refusal(ErrInvalid, "%s is the last admin of the server: make another first", changed)
}

func (r *record) regrant(change Change) error {
	if len(change.Revoke)+len(change.Grant) > len(levelNames)*MaxGrants {
		return errManyGrants
	}
	for _, g := range slices.Concat(change.Revoke, change.Grant) {
		if err := g.On.check(); err != nil {
			return err
		}
	}
	r.Grants = slices.DeleteFunc(r.Grants, func(held Grant) bool {
		return change.RevokeAll || slices.ContainsFunc(change.Revoke, func(g Grant) bool { return g.Level == held.Level && g.On.Covers(held.On) })
	})
	for _, g := range change.Revoke {
		if i := slices.IndexFunc(r.Grants, func(held Grant) bool {
			isNarrower := held.On != g.On && g.On.Covers(held.On)
			return held.Level >= g.Level && held.On.overlaps(g.On) && !isNarrower
		}); i >= 0 {
			return refusal(ErrInvalid, "%s would still have %s through the grant %s: revoke that one", r.name, g, r.Grants[i])
		}
	}
	for _, g := range change.Grant {
		if !slices.Contains(r.Grants, g) { // a name may point into a client's message
			r.Grants = append(r.Grants, Grant{g.Level, Name{strings.Clone(g.On.Database), strings.Clone(g.On.Table)}})
		}
	}
	if len(r.Grants) > MaxGrants {
		return errManyGrants
	}
	return nil
}

var errManyGrants = refusal(ErrInvalid, "a user has at most %d grants: let a name that ends in * stand for many", MaxGrants)
