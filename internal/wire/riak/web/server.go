// Package web serves Riak's HTTP API.
//   - A route's row says what it needs of the caller, and that is checked before its handler runs.
//   - A list is written as it is read. If that fails halfway, a stream ends with an error of its own, and any other reply
//     is cut off, so that it cannot pass for the whole list.
//   - A browser runs nothing that a stored object holds.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/httpconn"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

// maxHeaderBytes bounds an object's metadata, links and index entries too.
const maxHeaderBytes = 1 << 20

const (
	jsonType = "application/json"
	textType = "text/plain"
)

// Server answers HTTP requests on the connections that it is given.
type Server struct {
	*httpconn.Server
	service *riak.Service
}

// NewServer returns a server with no connections.
func NewServer(service *riak.Service) *Server {
	s := &Server{service: service}
	s.Server = httpconn.NewServer(s, service.Site, maxHeaderBytes, service.Logger)
	return s
}

// request is one request, and its reply.
type request struct {
	*http.Request
	service *riak.Service
	ctx     context.Context
	out     http.ResponseWriter
	caller  auth.Caller
	query   url.Values
	found   *route
	// id and names are what the path has in its route's blanks.
	id    object.ID
	names map[string]string
	// old is set for a path under /riak, whose links have that form too.
	old     bool
	quorums object.Quorums
	// err is the first parameter's that could not be read.
	err   error
	begun bool
}

// statusError is a refusal that is HTTP's own.
type statusError struct {
	status int
	cause  string
}

func (e *statusError) Error() string { return e.cause }

var errNotFound = &statusError{http.StatusNotFound, "not found"}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	r := &request{Request: httpRequest, service: s.service, out: w}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "sandbox")
	began, failed := meter.Now(), true // which a panic leaves set
	defer func() { s.service.WebMeter.Tally().Record(r.caller, meter.Since(began), failed, r.outline) }()
	err := r.serve()
	failed = err != nil && (r.found == nil || !errors.Is(err, errNotFound)) // a key that is not there is an answer
	if err == nil {
		return
	}
	fault := r.faultOf(err)
	if r.begun {
		panic(http.ErrAbortHandler)
	}
	auth.HTTPStatus(w.Header(), err)
	_ = r.send(fault.Status, textType, []byte(fault.Message+"\n"))
}

// outline implements [meter.Describe].
func (r *request) outline() (shape string, tables []auth.Name) {
	if r.found == nil {
		return meter.Unknown, nil
	} else if r.found.level != 0 {
		tables = []auth.Name{riak.NameOf(r.id.Bucket)}
	}
	return r.Method + " " + r.found.path, tables
}

func (r *request) faultOf(err error) riak.Fault {
	if own, ok := errors.AsType[*statusError](err); ok {
		return riak.Fault{Status: own.status, Message: own.cause}
	}
	return r.service.FaultOf(err)
}

func (r *request) serve() (err error) {
	if r.caller, err = r.service.Users.LogInHTTP(r.Request); err != nil {
		return err
	} else if !r.caller.Admitted() {
		return auth.ErrLoginNeeded
	}
	if r.found, err = r.route(); err == nil && r.found.level != 0 {
		err = riak.Permit(r.caller, r.found.level, r.id.Bucket)
	}
	if err != nil {
		return err
	} else if r.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return riak.Invalid("%v", err)
	}
	r.quorums = object.Quorums{
		R: r.quorum("r", "rw"), PR: r.quorum("pr"), W: r.quorum("w", "rw"), DW: r.quorum("dw"), PW: r.quorum("pw"), N: int(r.number("n_val")),
		NotFoundOK: r.choice("notfound_ok"), BasicQuorum: r.choice("basic_quorum"), Sloppy: r.choice("sloppy_quorum"),
	}
	var cancel context.CancelFunc
	r.ctx, cancel = riak.Within(r.Context(), r.number("timeout"))
	defer cancel()
	if r.quorum("node_confirms").Asks() || r.choice("asis") == object.Yes {
		return riak.Unsupported("node_confirms or asis")
	} else if r.err != nil {
		return r.err
	}
	return r.found.run(r)
}

func (r *request) refuse(name, must string) {
	if r.err == nil {
		r.err = riak.Invalid("the query parameter %s must be %s", name, must)
	}
}

// quorum reads the first of some parameters that is given.
func (r *request) quorum(names ...string) object.Quorum {
	for _, name := range names {
		if r.query.Has(name) {
			q, err := object.ParseQuorum(r.query.Get(name))
			if err != nil {
				r.refuse(name, `an integer, "one", "quorum", "all" or "default"`)
			}
			return q
		}
	}
	return 0
}

func (r *request) number(name string) uint32 {
	n, err := strconv.ParseUint(r.query.Get(name), 10, 32)
	if err != nil && r.query.Has(name) {
		r.refuse(name, "a whole number")
	}
	return uint32(n)
}

func (r *request) choice(name string) object.Choice {
	if text := r.query.Get(name); text == "" || text == "default" {
		return 0
	}
	yes, err := strconv.ParseBool(r.query.Get(name))
	if err != nil {
		r.refuse(name, "true or false")
	}
	return object.ChoiceOf(yes)
}

func (r *request) flag(name string) bool { return r.choice(name) == object.Yes }

// body reads the body, and returns any fault of the parameters that were read before.
func (r *request) body() ([]byte, error) {
	body, err := httpconn.ReadBody(r.out, r.Request, riak.MaxRequestBytes)
	if errors.Is(err, httpconn.ErrTooLarge) {
		return nil, fmt.Errorf("%w: a request has at most %d bytes", object.ErrTooLarge, riak.MaxRequestBytes)
	} else if err != nil {
		return nil, riak.Invalid("%v", err)
	}
	return body, r.err
}

// text is [request.body] for one that must be UTF-8.
func (r *request) text() ([]byte, error) {
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	return riak.Text(body)
}

// begin starts the reply, unless it has started.
func (r *request) begin(status int, contentType string) {
	if !r.begun {
		r.begun = true
		r.out.Header().Set("Content-Type", contentType)
		r.out.WriteHeader(status)
	}
}

func (r *request) write(b []byte) error {
	if _, err := r.out.Write(b); err != nil {
		return fmt.Errorf("%w: %w", context.Canceled, err)
	}
	return nil
}

func (r *request) send(status int, contentType string, body []byte) error {
	r.out.Header().Set("Content-Length", strconv.Itoa(len(body)))
	r.begin(status, contentType)
	return r.write(body)
}

func (r *request) sendJSON(status int, value any) error {
	return r.send(status, jsonType, marshal(value))
}

// done answers that there is nothing to say, unless there is an error.
func (r *request) done(err error) error {
	if err == nil {
		r.out.WriteHeader(http.StatusNoContent)
	}
	return err
}

// marshal is for strings, numbers and what came from JSON, which cannot fail.
func marshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
