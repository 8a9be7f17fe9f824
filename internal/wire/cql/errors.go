package cql

import (
	"context"
	"errors"
	"strings"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/cqlerr"
	"github.com/steledb/stele/internal/model/table/stmt"
)

// The codes that only the store gives rise to.
const (
	// codeUnavailable tells a driver that nothing was written, so it may try another node.
	codeUnavailable cqlerr.Code = 0x1000
	// codeWriteTimeout tells it that the write may have happened. By default it does not retry.
	codeWriteTimeout cqlerr.Code = 0x1100
)

// storeErrors gives codes to the errors that come from below the table model.
var storeErrors = []struct {
	err  error
	code cqlerr.Code
}{
	{kv.ErrUnknownOutcome, codeWriteTimeout},
	{kv.ErrRetryable, codeUnavailable},
	{kv.ErrConflict, codeUnavailable},
	// As Cassandra's guardrail on disk usage answers. No driver retries it.
	{kv.ErrNoSpace, cqlerr.CodeInvalid},
	{kv.ErrTooLarge, cqlerr.CodeInvalid},
	{headroom.ErrShort, cqlerr.CodeOverloaded},
	// Drivers retry after this one only what the application marked as idempotent.
	{context.Canceled, cqlerr.CodeOverloaded},
}

// clientError returns err as a client is told it. One without a code is ours, and is logged.
func (r *request) clientError(err error) *cqlerr.Error {
	if e, ok := errors.AsType[*cqlerr.Error](err); ok {
		return e
	}
	for _, known := range storeErrors {
		if errors.Is(err, known.err) {
			return &cqlerr.Error{Code: known.code, Message: err.Error()}
		}
	}
	r.server.Logger.Error("a request failed", "request", messages[r.op].name, "error", err)
	return &cqlerr.Error{Code: cqlerr.CodeServer, Message: err.Error()}
}

// maxMessageBytes bounds the message of an error, which may quote what a client sent.
const maxMessageBytes = 8 << 10

func (r *request) appendError(b []byte) []byte {
	e := r.err.(*cqlerr.Error)
	code := e.Code
	if code == cqlerr.CodeFunctionFailure && r.version < v4 {
		code = cqlerr.CodeInvalid
	}
	b = appendString(appendInt(b, int(code)), strings.ToValidUTF8(e.Message[:min(len(e.Message), maxMessageBytes)], "\uFFFD"))
	switch level := int(r.options.Consistency); code {
	case codeUnavailable: // one replica is required, and none is alive
		return appendInt(appendInt(appendShort(b, level), 1), 0)
	case codeWriteTimeout: // none answered, and one is required
		return appendString(appendInt(appendInt(appendShort(b, level), 0), 1), "SIMPLE")
	case cqlerr.CodeFunctionFailure:
		return appendStrings(appendString(appendString(b, e.Keyspace), e.Function), e.ArgTypes)
	case cqlerr.CodeAlreadyExists:
		return appendString(appendString(b, e.Keyspace), e.Table)
	case cqlerr.CodeUnprepared:
		return appendShortBytes(b, e.ID)
	}
	return b
}

// unsynced returns what to send in place of replies whose sync failed.
func unsynced(replies []byte, cause error) (failures []byte) {
	r := &request{
		err:     &cqlerr.Error{Code: codeWriteTimeout, Message: "The write may not be durable: " + cause.Error()},
		options: stmt.Options{Consistency: stmt.One},
	}
	for h, frame := range frames(replies) {
		if h.op == opEvent {
			failures = append(failures, frame...)
		} else {
			failures = header{version: h.version, stream: h.stream, op: opError}.appendReply(failures, r.appendError)
		}
	}
	return failures
}
