package admin

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/steledb/stele/internal/auth"
)

const (
	sessionTime   = 12 * time.Hour
	maxLoginBytes = 16 << 10
)

var errNoSession = errors.New("a login is needed: the session has ended, or never began")

// bearer returns the token of a request from the console. A token is no cookie, which a browser would
// also send to the host's other ports.
func bearer(r *http.Request) (token string, given bool) {
	return strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *Server) callerOf(r *http.Request) (auth.Caller, error) {
	token, given := bearer(r)
	if !given || !s.Users.Required() {
		return s.Users.LogInHTTP(r)
	}
	if caller, found := s.sessions.find(token); found {
		s.vouchFor(r)
		return caller, nil
	}
	return s.Users.Anonymous(), errNoSession
}

// vouchFor counts a connection that has shown a token as one that has logged in.
func (s *Server) vouchFor(r *http.Request) {
	if s.Users.LoggedIn != nil {
		s.Users.LoggedIn(r.RemoteAddr)
	}
}

// session is what a browser is told of its login.
type session struct {
	// Logins says that the server has users, and LoginNeeded that the request is not from one.
	Logins      bool   `json:"logins"`
	LoginNeeded bool   `json:"loginNeeded"`
	User        string `json:"user"`
	Admin       bool   `json:"admin"`
	Token       string `json:"token,omitempty"`
}

func describeSession(caller auth.Caller, token string) session {
	return session{caller.Checked(), !caller.Admitted(), caller.Name(), caller.IsAdmin(), token}
}

func (s *Server) handleSessions() {
	s.routes.HandleFunc("GET /api/session", func(w http.ResponseWriter, r *http.Request) {
		caller, _ := s.callerOf(r) // which is nobody after an error
		reply(w, describeSession(caller, ""))
	})
	s.routes.HandleFunc("POST /api/session", func(w http.ResponseWriter, r *http.Request) {
		var login struct{ User, Password string }
		if !readBody(w, r, maxLoginBytes, &login, "user and password") {
			return
		}
		version := s.Users.PasswordVersion(login.User) // first, so that a change during the login is not missed
		caller, err := s.Users.LogIn(r.Context(), r.RemoteAddr, login.User, login.Password)
		if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		holds := func() bool { return caller.Admitted() && s.Users.PasswordVersion(login.User) == version }
		reply(w, describeSession(caller, s.sessions.issue(caller, sessionTime, holds)))
	})
	s.routes.HandleFunc("DELETE /api/session", func(w http.ResponseWriter, r *http.Request) {
		token, _ := bearer(r)
		s.sessions.take(token)
		s.conclude(w, nil)
	})
}
