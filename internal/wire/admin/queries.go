package admin

import (
	"errors"
	"net/http"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/wire/admin/query"
)

// maxQueryBytes has room for the longest script, with every character escaped.
const maxQueryBytes = 7 * query.MaxScriptBytes

// HandleQueries adds the routes of the editor. They need only a login, since each statement is checked as on its own port.
func (s *Server) HandleQueries(runner *query.Runner) {
	s.Handle("POST /api/queries", LoggedIn, func(w http.ResponseWriter, r *http.Request) {
		var asked query.Request
		if readBody(w, r, maxQueryBytes, &asked, "language and text, and any of database, explain and seconds") {
			page, err := runner.Start(r.Context(), query.Client{Caller: auth.From(r.Context()), Address: r.RemoteAddr}, asked)
			s.sendPage(w, page, err)
		}
	})
	s.Handle("POST /api/queries/{id}", LoggedIn, func(w http.ResponseWriter, r *http.Request) {
		page, err := runner.Next(r.Context(), auth.From(r.Context()), r.PathValue("id"))
		s.sendPage(w, page, err)
	})
	s.Handle("DELETE /api/queries/{id}", LoggedIn, func(w http.ResponseWriter, r *http.Request) {
		runner.Cancel(auth.From(r.Context()), r.PathValue("id"))
		s.conclude(w, nil)
	})
}

func (s *Server) sendPage(w http.ResponseWriter, page *query.Page, err error) {
	switch {
	case err == nil:
		reply(w, page)
	case errors.Is(err, query.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, query.ErrGone):
		http.Error(w, err.Error(), http.StatusGone)
	case errors.Is(err, query.ErrBusy):
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	default:
		s.conclude(w, err)
	}
}
