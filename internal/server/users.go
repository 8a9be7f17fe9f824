package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/httpconn"
)

// User is a user that a server starts with.
type User struct {
	Name, Password string
	// Grants are such as "admin:*" and "read:shop.orders".
	Grants []string
}

func (c Config) isExposed() bool { return !netip.MustParseAddr(c.Host).IsLoopback() }

func (s *Server) openUsers(ctx context.Context) (err error) {
	c := s.config
	options := auth.Options{Logger: c.Logger, Exposed: c.isExposed(), LoggedIn: s.strangers.loggedIn}
	if s.users, err = auth.Open(ctx, s.store, options); err != nil {
		return err
	}
	s.onClose(s.users.Close)
	for _, user := range c.Users {
		if err := s.addIfMissing(ctx, user); err != nil {
			return fmt.Errorf("add the user %s: %w", user.Name, err)
		}
	}
	if s.users.Exposed && s.users.Len() == 0 && len(c.Join) == 0 { // one that joins a ring gets its users
		where := "--data " + c.Dir
		if c.Store != "" {
			where = "--store URL"
		}
		return fmt.Errorf("--host %s would open the data to other machines with no password: "+
			"first run `stele user add NAME --admin %s`, or choose a loopback address", c.Host, where)
	}
	if s.users.Exposed && c.TLS.CertFile == "" {
		c.Logger.Warn("passwords and data cross the network unencrypted: give --tls-cert and --tls-key")
	}
	return nil
}

func (s *Server) addIfMissing(ctx context.Context, user User) error {
	change := auth.Change{Password: &user.Password}
	for _, text := range user.Grants {
		grant, err := auth.ParseGrant(text)
		if err != nil {
			return err
		}
		change.Grant = append(change.Grant, grant)
	}
	if err := s.users.Operator().AddUser(ctx, user.Name, change); !errors.Is(err, auth.ErrUserExists) {
		return err
	}
	return nil
}

// site describes the HTTP ports.
func (s *Server) site() httpconn.Site {
	return httpconn.Site{Name: s.config.Advertise, AnyHost: s.users.Required}
}

// ManageUsers opens a stopped server's folder, or the cluster at a URL if that is given, and calls do with the
// right to change its users. Only if create is set does it make a folder that is missing.
func ManageUsers(ctx context.Context, dir, url string, create bool, do func(auth.Caller) error) (err error) {
	if entries, _ := os.ReadDir(dir); url == "" && !create && len(entries) == 0 {
		return fmt.Errorf("%s is not a data folder", dir)
	}
	store, err := openStore(ctx, Config{Dir: dir, Store: url, Logger: slog.New(slog.DiscardHandler)}.withDefaults(), 0, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	users, err := auth.Open(ctx, store, auth.Options{})
	if err != nil {
		return err
	}
	defer users.Close()
	return do(users.Operator())
}
