package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
)

// HandleAdvice adds the advisor's routes, which show each caller what it may read. A is nil if sampling is off.
func (s *Server) HandleAdvice(a *advisor.Advisor) {
	route := func(pattern string, list func(ctx context.Context, caller auth.Caller, target string) (any, error)) {
		s.Handle(pattern, LoggedIn, func(w http.ResponseWriter, r *http.Request) {
			if a == nil {
				http.Error(w, "the advisor is off, since the server was started with --no-sampling", http.StatusConflict)
				return
			}
			switch reply, err := list(r.Context(), auth.From(r.Context()), r.URL.Query().Get("target")); {
			case errors.Is(err, advisor.ErrNoTarget):
				http.Error(w, err.Error(), http.StatusNotFound)
			case err != nil:
				s.conclude(w, err)
			default:
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(reply) // a client that left needs no answer
			}
		})
	}
	route("GET /api/advice", func(ctx context.Context, caller auth.Caller, _ string) (any, error) {
		return a.Findings(ctx, caller)
	})
	route("GET /api/hot-keys", func(ctx context.Context, caller auth.Caller, target string) (any, error) {
		return a.HotKeys(ctx, caller, target)
	})
	route("GET /api/sizes", func(ctx context.Context, caller auth.Caller, target string) (any, error) {
		return a.Sizes(ctx, caller, target)
	})
}
