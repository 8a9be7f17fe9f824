// Package rest serves HBase's REST gateway.
//   - A message is one struct, whose tags give its XML, JSON and protobuf forms. Cells on their way
//     out are written straight from the model's result.
//   - A handler returns its reply, which is sent after a sync if its route does more than read.
//   - XML is read with no entities but the five that are built in, so nothing is fetched or expanded.
package rest

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/httpconn"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/model/cell/filter"
	"github.com/steledb/stele/internal/wire/hbase"
)

const (
	// maxHeaderBytes has room for the longest row key, percent-encoded.
	maxHeaderBytes = 256 << 10
	// maxBodyBytes has room for the largest value in base64.
	maxBodyBytes = 16 << 20
)

// Server answers HTTP requests on the connections that it is given.
type Server struct {
	*httpconn.Server
	config hbase.Config
	engine *cell.Engine
}

// NewServer returns a gateway to an engine.
func NewServer(engine *cell.Engine, config hbase.Config) *Server {
	s := &Server{config: config, engine: engine}
	s.Server = httpconn.NewServer(s, httpconn.Site{Name: config.Host, AnyHost: config.Users.Required}, maxHeaderBytes, config.Logger)
	return s
}

// request is one request, and the reply that its handler is making.
type request struct {
	*http.Request
	server *Server
	engine *cell.Engine
	out    http.ResponseWriter
	caller auth.Caller
	query  url.Values
	// name is the table or the namespace, and rest the parts of the path after the resource's own, still escaped.
	name string
	rest []string
	// format is that of the reply.
	format string
	// patterns are those of the query's filter, which a multi-get makes for each row.
	patterns filter.Patterns

	status   int
	body     []byte
	streamed bool
}

// statusError is a refusal that is the gateway's own.
type statusError struct {
	status int
	cause  string
}

func (e *statusError) Error() string { return e.cause }

func refusal(status int, format string, args ...any) error {
	return &statusError{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refusal(http.StatusBadRequest, format, args...)
}

var errNotFound = refusal(http.StatusNotFound, "")

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	r := &request{Request: httpRequest, server: s, engine: s.engine, out: w, status: http.StatusOK}
	var found *route
	var err error
	began, failed := meter.Now(), true // which a panic leaves set
	defer func() {
		s.config.Meter.Tally().Record(r.caller, meter.Since(began), failed, func() (string, []auth.Name) { return r.describe(found) })
	}()
	if r.caller, err = s.config.Users.LogInHTTP(httpRequest); err == nil {
		found, err = r.route()
	}
	if err == nil {
		err = r.permit(found)
	}
	if err == nil {
		err = found.run(r)
		if found.access != hbase.Reads {
			if syncErr := s.config.Sync(r.Context(), s.engine); syncErr != nil {
				err = syncErr
			}
		}
	}
	own, _ := errors.AsType[*statusError](err)
	absent := found != nil && own != nil && own.status == http.StatusNotFound // a row that is not there is an answer
	if failed = err != nil && !absent; r.streamed {
		if err != nil {
			s.config.FaultOf(err)
			panic(http.ErrAbortHandler) // a reply that ended in order would pass for the whole scan
		}
		return
	}
	if err != nil {
		r.fail(err)
	}
	if len(r.body) > 0 {
		w.Header().Set("Content-Type", r.format)
		w.Header().Set("Content-Length", strconv.Itoa(len(r.body)))
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a client that left needs no answer
}

// describe implements [meter.Describe].
func (r *request) describe(found *route) (shape string, tables []auth.Name) {
	if found == nil {
		return meter.Unknown, nil
	} else if strings.HasPrefix(found.path, "/{name}") {
		tables = []auth.Name{hbase.TableName(r.name)}
	}
	return r.Method + " " + found.path, tables
}

var headlines = map[int]string{
	http.StatusBadRequest: "Bad request", http.StatusNotFound: "Not found", http.StatusServiceUnavailable: "Unavailable",
}

func (r *request) fail(err error) {
	cause := err.Error()
	if own, ok := errors.AsType[*statusError](err); ok {
		r.status = own.status
	} else {
		fault := r.server.config.FaultOf(err)
		auth.HTTPStatus(r.out.Header(), err)
		r.status, cause = fault.Status, fault.Class+": "+cause
	}
	headline, found := headlines[r.status]
	if !found {
		headline = http.StatusText(r.status)
	}
	r.format, r.body = textFormat, []byte(strings.TrimSuffix(headline+"\r\n"+cause, "\r\n")+"\r\n")
}

// readBody returns the body and its format.
func (r *request) readBody() (body []byte, format string, err error) {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" && r.ContentLength <= maxBodyBytes {
		return nil, "", refusal(http.StatusUnsupportedMediaType, "the content encoding %.100q is not supported", coding)
	}
	body, err = httpconn.ReadBody(r.out, r.Request, maxBodyBytes)
	if errors.Is(err, httpconn.ErrTooLarge) {
		return nil, "", refusal(http.StatusRequestEntityTooLarge, "a body has at most %d bytes", maxBodyBytes)
	} else if err != nil {
		return nil, "", badRequest("%v", err)
	}
	format, _, _ = strings.Cut(r.Header.Get("Content-Type"), ";")
	return body, strings.ToLower(strings.TrimSpace(format)), nil
}

// read decodes the body into a message.
func (r *request) read(message any) error {
	body, format, err := r.readBody()
	if err != nil {
		return err
	}
	return decode(format, body, message)
}

// created makes the reply that of a new resource, at a path below the request's.
func (r *request) created(below string) {
	r.status = http.StatusCreated
	scheme := "http://"
	if r.server.config.HTTPS {
		scheme = "https://"
	}
	r.out.Header().Set("Location", scheme+r.Host+strings.TrimSuffix(r.URL.EscapedPath(), "/")+below)
}

// parameters reads numbers and flags from the query. It keeps its first error.
type parameters struct {
	url.Values
	err error
}

func (p *parameters) number(name string, otherwise int64) int64 {
	if !p.Has(name) {
		return otherwise
	}
	n, err := strconv.ParseInt(p.Get(name), 10, 64)
	if err != nil && p.err == nil {
		p.err = badRequest("%s must be a whole number", name)
	}
	return n
}

func (p *parameters) flag(name string, otherwise bool) bool {
	return strings.EqualFold(p.Get(name), "true") || otherwise && !p.Has(name)
}
