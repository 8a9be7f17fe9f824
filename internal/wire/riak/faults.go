package riak

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
)

// Invalid returns the error of a request that is wrong whatever the data.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", object.ErrInvalid, fmt.Sprintf(format, args...))
}

// ErrUnsupported marks a feature of Riak's that is not built.
var ErrUnsupported = errors.New("not supported")

// Unsupported refuses a feature by name.
func Unsupported(what string) error { return fmt.Errorf("%s is %w", what, ErrUnsupported) }

// ErrTooLong means that a reply would pass [MaxReplyBytes].
var ErrTooLong = Invalid("the results take more than %d MiB: ask for them as a stream", MaxReplyBytes>>20)

// Fault is an error as Riak would report it.
type Fault struct {
	Status int
	// Message starts with Riak's word for the error, if it has one.
	Message string
}

var faults = []struct {
	cause  error
	status int
	word   string
	// bare is set where clients compare the whole message.
	bare bool
}{
	{object.ErrExists, http.StatusPreconditionFailed, "match_found", true},
	{object.ErrModified, http.StatusPreconditionFailed, "modified", true},
	{object.ErrNotFound, http.StatusPreconditionFailed, "notfound", true},
	{object.ErrNotPresent, http.StatusPreconditionFailed, "{precondition,not_present}", false},
	{object.ErrInvalid, http.StatusBadRequest, "", false},
	{object.ErrBadContext, http.StatusBadRequest, "invalid_vclock", false},
	{object.ErrBadQuorum, http.StatusBadRequest, "n_val_violation", false},
	{object.ErrNoType, http.StatusNotFound, "no_type", false},
	{object.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large", false},
	{object.ErrTooManySiblings, http.StatusInternalServerError, "too_many_siblings", false},
	{object.ErrScript, http.StatusInternalServerError, "", false},
	{ErrUnsupported, http.StatusNotImplemented, "", false},
	{auth.ErrLoginNeeded, http.StatusUnauthorized, "Security is enabled", false},
	{auth.ErrBadLogin, http.StatusUnauthorized, "Authentication failed", false},
	{auth.ErrDenied, http.StatusForbidden, "Permission denied", false},
	{kv.ErrUnknownOutcome, http.StatusInternalServerError, "", false},
	{kv.ErrNoSpace, http.StatusInsufficientStorage, "enospc", false},
	{headroom.ErrShort, http.StatusServiceUnavailable, "overload", false},
	{kv.ErrRetryable, http.StatusServiceUnavailable, "all_nodes_down", false},
	{kv.ErrConflict, http.StatusServiceUnavailable, "", false},
	{context.DeadlineExceeded, http.StatusServiceUnavailable, "timeout", true},
	{context.Canceled, http.StatusServiceUnavailable, "", false},
}

// FaultOf describes an error, and logs one that is the server's own.
func (c *Config) FaultOf(err error) Fault {
	if q, ok := errors.AsType[*object.QuorumError](err); ok {
		return Fault{http.StatusServiceUnavailable, fmt.Sprintf("{%s_val_unsatisfied,%d,%d}: %v", q.Name, q.Need, q.Got, err)}
	}
	for _, f := range faults {
		switch {
		case !errors.Is(err, f.cause):
		case f.bare:
			return Fault{f.status, f.word}
		case f.word == "":
			return Fault{f.status, err.Error()}
		default:
			return Fault{f.status, f.word + ": " + err.Error()}
		}
	}
	c.Logger.Error("a request failed", "error", err)
	return Fault{http.StatusInternalServerError, err.Error()}
}
