package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/steledb/stele/internal/auth"
)

// Users manages a running server's users, as the methods of [auth.Caller] do.
type Users struct{ *Server }

const usersPath = "/api/users"

// List returns those that the login may know of.
func (u Users) List(ctx context.Context) (all []auth.User, _ error) {
	reply, err := u.HTTP(ctx, http.MethodGet, usersPath, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	err = json.NewDecoder(reply.Body).Decode(&all)
	return all, err
}

// AddUser makes a user.
func (u Users) AddUser(ctx context.Context, name string, change auth.Change) error {
	return u.send(ctx, http.MethodPost, url.PathEscape(name), change)
}

// AlterUser changes a user.
func (u Users) AlterUser(ctx context.Context, name string, change auth.Change) error {
	return u.send(ctx, http.MethodPatch, url.PathEscape(name), change)
}

// RemoveUser removes a user.
func (u Users) RemoveUser(ctx context.Context, name string, turnLoginsOff bool) error {
	return u.send(ctx, http.MethodDelete, url.PathEscape(name)+"?turnLoginsOff="+strconv.FormatBool(turnLoginsOff), auth.Change{})
}

func (u Users) send(ctx context.Context, method, target string, change auth.Change) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	reply, err := u.HTTP(ctx, method, usersPath+"/"+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	return reply.Body.Close()
}
