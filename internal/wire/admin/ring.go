package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/ring"
)

// HandleRing adds the routes of `stele ring`. Node is nil on a server that has no ring.
func (s *Server) HandleRing(node *ring.Node) {
	route := func(pattern string, change func(*http.Request) error) {
		s.Handle(pattern, auth.Admin, func(w http.ResponseWriter, r *http.Request) {
			if node == nil {
				http.Error(w, "this server is no member of a ring: start it with --ring", http.StatusNotFound)
			} else if err := change(r); errors.Is(err, ring.ErrRefused) || errors.Is(err, ring.ErrGone) {
				http.Error(w, err.Error(), http.StatusConflict)
			} else if err != nil {
				s.conclude(w, err)
			} else {
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(node.Status(true)) // a client that left needs no answer
			}
		})
	}
	route("GET /api/ring", func(*http.Request) error { return nil })
	route("POST /api/ring/leave", func(*http.Request) error { return node.Leave() })
	route("DELETE /api/ring/members/{name}", func(r *http.Request) error { return node.Remove(r.PathValue("name")) })
}
