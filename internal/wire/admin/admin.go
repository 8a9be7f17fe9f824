// Package admin serves the HTTP port: the console, the health check, the API, and profiles for `go tool pprof`.
// Once there are users, every route needs a login but the health check, the console's own files and logging in.
package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/httpconn"
)

const (
	maxHeaderBytes    = 64 << 10
	healthTimeout     = 5 * time.Second
	maxProfileSeconds = 300
)

// Config configures a [Server].
type Config struct {
	Logger *slog.Logger
	Users  *auth.Users
	Site   httpconn.Site
	// Health returns nil while the server is healthy.
	Health func(context.Context) error
}

// Server answers HTTP requests on the connections that it is given.
type Server struct {
	*httpconn.Server
	Config
	routes *http.ServeMux
	// sessions are browsers' logins.
	sessions tokens
}

// NewServer returns a server, to which [Server.Handle] may add routes before its first connection.
func NewServer(config Config) *Server {
	s := &Server{Config: config, routes: http.NewServeMux()}
	s.routes.HandleFunc("GET /healthz", s.healthz)
	s.Handle("GET /debug/pprof/profile", auth.Admin, cpuProfile)
	s.Handle("GET /debug/pprof/{name}", auth.Admin, namedProfile)
	s.handleUsers()
	s.handleSessions()
	s.handleFiles()
	s.Server = httpconn.NewServer(confined(s.routes), config.Site, maxHeaderBytes, config.Logger)
	return s
}

// LoggedIn is the level of a route that any user may call, and whose handler decides the rest.
const LoggedIn auth.Level = 0

// Handle adds a route, by a pattern of [http.ServeMux], that needs a level on [auth.Everything].
// [auth.From] gives the handler its caller, from the request's context.
func (s *Server) Handle(pattern string, level auth.Level, handler http.HandlerFunc) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.callerOf(r)
		if err == nil && level != LoggedIn {
			err = caller.Check(level, auth.Everything)
		}
		if err != nil {
			s.conclude(w, err)
			return
		}
		handler(w, r.WithContext(auth.With(r.Context(), caller)))
	})
}

func (s *Server) healthz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	if err := s.Health(ctx); err != nil {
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
	if r.FormValue("gc") == "1" {
		runtime.GC()
	}
	debug, _ := strconv.Atoi(r.FormValue("debug")) // with none, it is for go tool pprof
	_ = profile.WriteTo(w, debug)                  // a client that left needs no answer
}
