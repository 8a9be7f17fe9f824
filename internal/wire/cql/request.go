package cql

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/model/table/term"
)

const (
	cqlVersion = "3.4.7"
	noTracing  = "Tracing is not supported: the statement ran, and no trace was kept"
	// maxKeptValues is the longest list of values that a worker keeps for reuse.
	maxKeptValues = 1024
)

// request is the frame that a worker is serving, and the buffers that it reuses from one to the next.
type request struct {
	*conn
	header
	body, inflated []byte
	// size is what the request counts for in its connection's runningBytes.
	size    int
	account account
	// Of the worker's last request: whether others were waiting when it was taken up, and whether its reply was large.
	hadBacklog, wasLarge bool
	// err becomes the reply. If fatal, nothing can be read after this frame.
	err   error
	fatal bool

	decoder decoder
	values  []term.Bound
	options stmt.Options
	result  stmt.Result
	// prepared is the statement that PREPARE made or EXECUTE ran.
	prepared *table.Prepared
	// skipColumns means that the client knows the result's columns, and staleColumns that it is mistaken.
	skipColumns, staleColumns bool
}

// message is how one kind of request is run and answered.
type message struct {
	name  string
	run   func(*request) error
	reply opcode
	// body appends the body of the reply, if it has one.
	body func(*request, []byte) []byte
}

var messages = [256]message{
	opStartup:  {"STARTUP", (*request).startup, opReady, nil},
	opOptions:  {"OPTIONS", func(*request) error { return nil }, opSupported, (*request).appendSupported},
	opRegister: {"REGISTER", (*request).register, opReady, nil},
	opQuery:    {"QUERY", (*request).query, opResult, (*request).appendResult},
	opPrepare:  {"PREPARE", (*request).prepare, opResult, (*request).appendPrepared},
	opExecute:  {"EXECUTE", (*request).execute, opResult, (*request).appendResult},
	opBatch:    {"BATCH", (*request).batch, opResult, (*request).appendResult},

	opAuthResponse: {"AUTH_RESPONSE", (*request).logIn, opAuthSuccess, appendNoToken},
}

func (r *request) serve() {
	defer func() {
		if cause := recover(); cause != nil {
			r.logPanic(cause)
			_ = r.out.socket.Close() // there is no reply to give
		}
	}()
	wasStarted := r.started
	if r.err == nil {
		r.err = r.run()
	}
	if r.err != nil {
		r.err = r.clientError(r.err)
	}
	hold := r.result.MustSync && !r.server.Periodic
	if r.account.caller, r.account.failed = *r.caller.Load(), r.err != nil; !hold {
		r.record(&r.account, meter.Now())
	}
	r.out.add(r, hold)
	r.account = account{began: r.account.began}
	if r.started && !wasStarted {
		r.switchFraming()
	}
	r.wasLarge = len(r.result.Data) >= flushBytes
	r.result.Reset()
	r.body, r.inflated = reuse(r.body, maxKeptBytes), reuse(r.inflated, maxKeptBytes)
	clear(r.values)
	if r.values = r.values[:0]; cap(r.values) > maxKeptValues {
		r.values = nil
	}
	r.options, r.decoder, r.prepared, r.skipColumns, r.staleColumns = stmt.Options{}, decoder{}, nil, false, false
}

func (r *request) logPanic(cause any) {
	r.server.Logger.Error("a request met an internal error", "panic", cause, "stack", string(debug.Stack()))
}

func (r *request) run() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.logPanic(cause)
			err = cqlerr.New(cqlerr.CodeServer, "internal error: %v", cause)
		}
	}()
	m := &messages[r.op]
	switch {
	case m.run == nil:
		return cqlerr.Protocol("Unknown opcode %d", r.op)
	case r.started && r.version != r.out.version:
		return cqlerr.Protocol("Invalid message version. Got %d but previous messages on this connection had version %d", r.version, r.out.version)
	case r.started && r.op == opStartup:
		return cqlerr.Protocol("Unexpected message STARTUP, the connection is already initialized")
	case !r.started && r.op != opStartup && r.op != opOptions:
		return cqlerr.Protocol("Unexpected message %s, expecting STARTUP or OPTIONS", m.name)
	case !r.caller.Load().Admitted() && r.op != opStartup && r.op != opOptions && r.op != opAuthResponse:
		return errNoLogin
	}
	d := &r.decoder
	d.rest = r.body
	if r.flags&flagCompressed != 0 && r.version < v5 && len(r.body) > 0 {
		if r.compressor == nil {
			return cqlerr.Protocol("The frame is compressed, but STARTUP chose no compression")
		}
		if r.inflated, err = r.compressor.decode(r.inflated, r.body); err != nil {
			return err
		}
		d.rest = r.inflated
	}
	if r.flags&flagPayload != 0 {
		// A payload is for plug-ins of the server. Like a Cassandra that has none, Stele ignores it.
		d.each(func() { _, _ = d.shortBytes(), d.bytes() })
	}
	if err = m.run(r); err == nil && r.flags&flagTracing != 0 && m.reply == opResult {
		r.result.Warnings = append(slices.Clip(r.result.Warnings), noTracing)
	}
	return err
}

func (r *request) appendReply(dst []byte) []byte {
	m := &messages[r.op]
	h, body := header{version: r.version, stream: r.stream, op: m.reply}, m.body
	if r.started {
		h.version = r.out.version
	}
	if r.err != nil {
		h.op, body = opError, (*request).appendError
	} else if r.op == opStartup && r.server.Users.Required() {
		h.op, body = opAuthenticate, appendAuthenticator
	} else if len(r.result.Warnings) > 0 && h.version >= v4 {
		h.flags = flagWarnings
	}
	return h.appendReply(dst, func(b []byte) []byte {
		if h.flags&flagWarnings != 0 {
			const maxWarnings = 100
			b = appendStrings(b, r.result.Warnings[:min(len(r.result.Warnings), maxWarnings)])
		}
		if body != nil {
			b = body(r, b)
		}
		return b
	})
}

func (r *request) appendSupported(b []byte) []byte {
	compression := slices.Sorted(maps.Keys(compressors))
	if r.version >= v5 {
		compression = []string{lz4Name}
	}
	b = appendShort(b, 3)
	b = appendStrings(appendString(b, "CQL_VERSION"), []string{cqlVersion})
	b = appendStrings(appendString(b, "COMPRESSION"), compression)
	return appendStrings(appendString(b, "PROTOCOL_VERSIONS"), []string{"3/v3", "4/v4", "5/v5"})
}

func (r *request) startup() error {
	d, options := &r.decoder, map[string]string{}
	d.each(func() {
		name := strings.ToUpper(d.string())
		options[name] = d.string()
	})
	compression, major := strings.ToLower(options["COMPRESSION"]), 0
	switch _, err := fmt.Sscanf(options["CQL_VERSION"], "%d.", &major); {
	case d.err != nil:
		return d.err
	case options["CQL_VERSION"] == "":
		return cqlerr.Protocol("Missing value CQL_VERSION in STARTUP message")
	case err != nil || major < 3:
		return cqlerr.Protocol("CQL version %s is not supported: this server speaks %s", options["CQL_VERSION"], cqlVersion)
	case compression != "" && compressors[compression] == nil:
		return cqlerr.Protocol("Unknown compression algorithm: %s", compression)
	case compression != "" && compression != lz4Name && r.version >= v5:
		return cqlerr.Protocol("Snappy compression is not supported in protocol V5")
	}
	r.started, r.out.version, r.compressor = true, r.version, compressors[compression]
	return nil
}

// switchFraming follows the reply to STARTUP, which is the last to go bare.
func (r *request) switchFraming() {
	r.out.flush()
	switch {
	case r.version >= v5:
		s := &segments{compressed: r.compressor != nil}
		r.in.useSegments(s)
		r.out.wrap = s.appendFrames
	case r.compressor != nil:
		r.out.wrap = r.compressor.appendFrames
	}
}
