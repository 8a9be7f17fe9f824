package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/steledb/stele/internal/auth"
)

// maxChangeBytes has room for a user's most grants.
const maxChangeBytes = 4 << 20

// The routes need only a login, since package auth says who may change whom.
func (s *Server) handleUsers() {
	s.Handle("GET /api/users", LoggedIn, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(append([]auth.User{}, auth.From(r.Context()).Users()...)) // a client that left needs no answer
	})
	s.Handle("POST /api/users/{name}", LoggedIn, func(w http.ResponseWriter, r *http.Request) {
		if change, ok := readChange(w, r); ok {
			s.conclude(w, auth.From(r.Context()).AddUser(r.Context(), r.PathValue("name"), change))
		}
	})
	s.Handle("PATCH /api/users/{name}", LoggedIn, func(w http.ResponseWriter, r *http.Request) {
		if change, ok := readChange(w, r); ok {
			s.conclude(w, auth.From(r.Context()).AlterUser(r.Context(), r.PathValue("name"), change))
		}
	})
	s.Handle("DELETE /api/users/{name}", LoggedIn, func(w http.ResponseWriter, r *http.Request) {
		s.conclude(w, auth.From(r.Context()).RemoveUser(r.Context(), r.PathValue("name"), r.URL.Query().Get("turnLoginsOff") == "true"))
	})
}

func readChange(w http.ResponseWriter, r *http.Request) (change auth.Change, ok bool) {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxChangeBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&change)
	if auth.IsRefusal(err) {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if err != nil { // which may quote a password
		http.Error(w, "the body must be a JSON object with any of password, revokeAll, revoke and grant", http.StatusBadRequest)
	}
	return change, err == nil
}

// conclude sends the outcome of a request that has no other reply.
func (s *Server) conclude(w http.ResponseWriter, err error) {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	status := auth.HTTPStatus(w.Header(), err)
	if errors.Is(err, errNoSession) {
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Bearer realm="Stele"`) // Basic would make a browser ask for a password
	} else if status == 0 {
		status = http.StatusServiceUnavailable
		if !errors.Is(err, context.Canceled) {
			s.Logger.Error("a request failed", "error", err)
		}
	}
	http.Error(w, err.Error(), status)
}
