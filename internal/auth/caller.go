package auth

import (
	"context"
	"crypto/sha256"
	"strings"
)

// Caller is who makes a request. Two are equal if they are the same user. The zero Caller is the
// server's own code, or a client of a server that keeps no users, and may do anything with the data.
type Caller struct {
	users   *Users
	account *account
}

// Checked reports whether logins are on. If they are not, every question below is answered yes.
func (c Caller) Checked() bool { return c.users.Required() }

func (c Caller) record() *record {
	if c.account == nil {
		return nil
	}
	return c.account.current.Load()
}

// Name returns the user's name, or nothing if the caller has not logged in or has been removed.
func (c Caller) Name() string {
	if c.record() == nil {
		return ""
	}
	return c.account.name
}

// Admitted reports whether the caller may do what needs a login and no grant.
func (c Caller) Admitted() bool { return !c.Checked() || c.record() != nil }

// Allows reports whether the caller has a level on all that a name stands for.
func (c Caller) Allows(level Level, on Name) bool {
	if !c.Checked() {
		return true
	}
	r := c.record()
	return r != nil && r.allows(level, on)
}

// AllowsSome reports whether the caller has a level on any table that a database could have. With
// [Read], it says whether a listing shows the database.
func (c Caller) AllowsSome(level Level, database string) bool {
	if !c.Checked() {
		return true
	}
	if r := c.record(); r != nil {
		for _, g := range r.Grants {
			if g.Level >= level && g.On.coversDatabase(database) {
				return true
			}
		}
	}
	return false
}

// IsAdmin reports whether the caller may do anything at all.
func (c Caller) IsAdmin() bool { return c.Allows(Admin, Everything) }

// Check is [Caller.Allows], with [ErrLoginNeeded] or [ErrDenied] for a no.
func (c Caller) Check(level Level, on Name) error {
	if c.Allows(level, on) {
		return nil
	}
	return c.Refusal(level, on)
}

// Refusal returns the error for a caller that lacks a level on a name.
func (c Caller) Refusal(level Level, on Name) error {
	if c.record() == nil {
		return ErrLoginNeeded
	}
	// The copies keep the callers' names off the heap.
	name := Name{strings.Clone(on.Database), strings.Clone(on.Table)}
	return refusal(ErrDenied, "user %s has no %s grant on %.300s", c.account.name, level, name)
}

// Scope turns an identifier that a client chose, such as a session's, into one that no other user can choose.
func (c Caller) Scope(chosen [16]byte) [16]byte {
	if c.account == nil {
		return chosen
	}
	var both [32]byte
	copy(both[copy(both[:], c.account.id[:]):], chosen[:])
	sum := sha256.Sum256(both[:])
	return [16]byte(sum[:])
}

// Scopes returns what [Caller.Scope] gives for each user.
func (u *Users) Scopes(chosen [16]byte) (all [][16]byte) {
	if u != nil {
		for _, a := range *u.accounts.Load() {
			all = append(all, Caller{u, a}.Scope(chosen))
		}
	}
	return all
}

type callerKey struct{}

// With returns a context that carries a caller.
func With(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// From returns the caller that a context carries, or the zero Caller.
func From(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}
