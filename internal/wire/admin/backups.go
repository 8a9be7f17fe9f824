package admin

import (
	"net/http"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/backup"
)

const ticketTime = time.Minute

// HandleBackups adds the route of `stele backup`, and those of the console. A browser saves a large file only
// from a link, which can carry no header, so a download has a ticket that is good once.
func (s *Server) HandleBackups(sender *backup.Sender) {
	var tickets tokens
	s.Handle("POST "+backup.Path, auth.Admin, sender.ServeHTTP)
	s.Handle("GET /api/backups", auth.Admin, func(w http.ResponseWriter, _ *http.Request) { reply(w, sender.History()) })
	s.Handle("POST /api/backups/tickets", auth.Admin, func(w http.ResponseWriter, r *http.Request) {
		caller := auth.From(r.Context())
		reply(w, map[string]string{"ticket": tickets.issue(caller, ticketTime, caller.IsAdmin)})
	})
	s.routes.HandleFunc("GET /api/backups/tickets/{ticket}", func(w http.ResponseWriter, r *http.Request) {
		if caller, found := tickets.take(r.PathValue("ticket")); found {
			s.vouchFor(r)
			sender.ServeFolder(w, r.WithContext(auth.With(r.Context(), caller)))
		} else {
			http.Error(w, "the ticket has been used, or has expired", http.StatusForbidden)
		}
	})
}
