package httpconn

import (
	"log/slog"
	"net/http"
	"runtime/debug"
)

// surviving answers a request that panics with a 500, where net/http would close the connection. If the
// reply has begun, only that can tell the client.
func surviving(next http.Handler, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := &watchedReply{ResponseWriter: w}
		defer func() {
			cause := recover()
			if cause != nil && cause != http.ErrAbortHandler {
				log.Error("a request panicked", "method", r.Method, "panic", cause, "stack", string(debug.Stack()))
			}
			if cause != nil && (reply.begun || cause == http.ErrAbortHandler) {
				panic(http.ErrAbortHandler)
			} else if cause != nil {
				http.Error(w, "internal error: see the server's log", http.StatusInternalServerError)
			}
		}()
		next.ServeHTTP(reply, r)
	})
}

type watchedReply struct {
	http.ResponseWriter
	begun bool
}

func (w *watchedReply) WriteHeader(status int) {
	w.begun = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedReply) Write(b []byte) (int, error) {
	w.begun = true
	return w.ResponseWriter.Write(b)
}

// Unwrap is for [http.ResponseController].
func (w *watchedReply) Unwrap() http.ResponseWriter { return w.ResponseWriter }
