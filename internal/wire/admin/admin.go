// Package admin serves the HTTP port: the health check, and profiles for `go tool pprof`.
// Nothing here reads or changes the data.
package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/steledb/stele/internal/httpconn"
)

const (
	maxHeaderBytes    = 64 << 10
	healthTimeout     = 5 * time.Second
	maxProfileSeconds = 300
)

// Server answers HTTP requests on the connections that it is given.
type Server struct {
	*httpconn.Server
	health func(context.Context) error
}

// NewServer returns a server that is healthy whenever health returns nil.
func NewServer(log *slog.Logger, health func(context.Context) error) *Server {
	s := &Server{health: health}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", s.healthz)
	routes.HandleFunc("GET /debug/pprof/profile", cpuProfile)
	routes.HandleFunc("GET /debug/pprof/{name}", namedProfile)
	s.Server = httpconn.NewServer(routes, maxHeaderBytes, log)
	return s
}

func (s *Server) healthz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	if err := s.health(ctx); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // a client that left needs no answer
}

// The profiles do not come from net/http/pprof, since importing that adds routes to the default
// mux of any program that embeds Stele.

func cpuProfile(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(r.FormValue("seconds"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		http.Error(w, fmt.Sprintf("seconds must be from 1 to %d", maxProfileSeconds), http.StatusBadRequest)
		return
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	}
}

func namedProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	if profile == nil {
		http.NotFound(w, r)
		return
	}
	_ = profile.WriteTo(w, 0) // a client that left needs no answer
}
