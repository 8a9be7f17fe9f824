// Package auth keeps the users, checks their passwords, and decides what each may do.
//   - Every protocol asks a [Caller], and nothing else decides. A caller follows its user: a change of
//     grants or a removal holds from the next question on.
//   - While there are no users, anyone may do anything, unless the server is open to other machines.
//   - While there are users, one of them is an admin of [Everything].
//   - The store has only salted verifiers. No error or log line has a password.
//   - A name that no user has is refused as a wrong password is, in its replies and in its time.
//   - The stored records are described in docs/format/users.md.
package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

// The kinds of refusal. Each comes wrapped in a message for the client.
var (
	ErrLoginNeeded = errors.New("a login is needed")
	ErrBadLogin    = errors.New("the user name or the password is wrong")
	ErrDenied      = errors.New("not allowed")
	ErrInvalid     = errors.New("invalid change of users")
	ErrNoUser      = errors.New("no such user")
	ErrUserExists  = errors.New("the user exists")
)

type refused struct {
	kind    error
	message string
}

func (r *refused) Error() string { return r.message }
func (r *refused) Unwrap() error { return r.kind }

func refusal(kind error, format string, args ...any) error {
	return &refused{kind, fmt.Sprintf(format, args...)}
}

// IsRefusal reports whether err is of one of the kinds above, and so no fault of the server.
func IsRefusal(err error) bool {
	_, ours := errors.AsType[*refused](err)
	return ours || errors.Is(err, ErrLoginNeeded) || errors.Is(err, ErrBadLogin)
}

// The catalog's names.
const (
	model        = "auth"
	userDatabase = "users"
	// removedDatabase has the ID and the stamp of each name that no longer has a user.
	removedDatabase = "removed"
)

// secretName is the record whose ID seeds the salts of names that no user has. Every node must give
// the same ones, or they would tell those names from real ones.
var secretName = catalog.Name{Database: "secret"}

// id tells a user from an earlier one of the same name.
type id [16]byte

func newID() (i id) {
	_, _ = rand.Read(i[:]) // it never fails
	return i
}

// record is one version of a user.
type record struct {
	ID       []byte   `json:"id"`
	Grants   []Grant  `json:"grants,omitempty"`
	Password password `json:"password,omitzero"`
	// Stamp orders the versions of one name, on nodes that each have their own store.
	Stamp uint64 `json:"stamp,omitempty"`

	name string
}

func (r *record) allows(level Level, on Name) bool {
	for _, g := range r.Grants {
		if g.allows(level, on) {
			return true
		}
	}
	return false
}

type codec struct{}

func (codec) Spaces(*record) []kv.Space { return nil }

func (codec) Encode(r *record) []byte {
	encoded, _ := json.Marshal(r) // none of its fields can fail
	return encoded
}

func (codec) Decode(name catalog.Name, encoded []byte) (*record, error) {
	r := &record{name: name.Object}
	err := json.Unmarshal(encoded, r)
	if err == nil && len(r.ID) != len(id{}) {
		err = errors.New("the record has no ID")
	}
	return r, err
}

// account is a user through all of its versions.
type account struct {
	id   id
	name string
	// current is nil once the user is removed.
	current atomic.Pointer[record]
	proven  atomic.Pointer[provenPassword]
}

// Options configures [Open].
type Options struct {
	Logger *slog.Logger
	// Exposed means that other machines can reach the server, so that it needs logins even with no users.
	Exposed bool
	// LoggedIn, if set, is told the address of each client that proves a password.
	LoggedIn func(address string)
}

// Users is the users of a store. It is safe for concurrent use. A nil *Users has none, and never will.
type Users struct {
	Options
	store   kv.Store
	catalog *catalog.Catalog[*record]

	required     atomic.Bool
	accounts     atomic.Pointer[map[string]*account]
	throttle     throttle
	spread       func() error
	failedLogins atomic.Int64
}

// Open loads the users, and follows the changes that other nodes make.
func Open(ctx context.Context, store kv.Store, options Options) (*Users, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	records, err := catalog.Open(ctx, store, model, codec{}, options.Logger)
	if err != nil {
		return nil, err
	}
	u := &Users{Options: options, store: store, catalog: records}
	u.throttle.init()
	u.accounts.Store(new(map[string]*account))
	records.Listen(catalog.Listener[*record]{After: func([]catalog.Name) { u.adopt() }})
	records.BetweenChanges(u.adopt)
	return u, nil
}

// Close leaves the store open.
func (u *Users) Close() { u.catalog.Close() }

// adopt brings the accounts up to the catalog, while that cannot change.
func (u *Users) adopt() {
	before, after := *u.accounts.Load(), map[string]*account{}
	for _, entry := range u.catalog.List(userDatabase) {
		r := entry.Value
		a := before[r.name]
		if a == nil || a.id != id(r.ID) {
			a = &account{id: id(r.ID), name: r.name}
		}
		a.current.Store(r)
		after[r.name] = a
	}
	u.accounts.Store(&after)
	u.required.Store(u.Exposed || len(after) > 0)
	for name, a := range before {
		if after[name] != a {
			a.current.Store(nil)
		}
	}
}

// Required reports whether clients must log in.
func (u *Users) Required() bool { return u != nil && u.required.Load() }

// Len returns the number of users.
func (u *Users) Len() int { return len(*u.accounts.Load()) }

func (u *Users) account(name string) *account {
	if u == nil {
		return nil
	}
	return (*u.accounts.Load())[name]
}

// Anonymous returns the caller of a connection that has not logged in.
func (u *Users) Anonymous() Caller { return Caller{users: u} }

// operator is whoever holds the store itself.
var operator = func() *account {
	a := new(account)
	a.current.Store(&record{Grants: []Grant{ServerAdmin}})
	return a
}()

// Operator returns a caller that may do anything, for a program that has opened the store itself.
func (u *Users) Operator() Caller { return Caller{u, operator} }
