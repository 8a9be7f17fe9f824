package redis

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure"
)

// replyError is an error as the client gets it, starting with its code.
type replyError string

func (e replyError) Error() string { return string(e) }

func errorf(format string, args ...any) error { return replyError(fmt.Sprintf(format, args...)) }

const (
	errSyntax      replyError = "ERR syntax error"
	errNotInteger  replyError = "ERR value is not an integer or out of range"
	errNotFloat    replyError = "ERR value is not a valid float"
	errNotPositive replyError = "ERR value is out of range, must be positive"
	errNoKey       replyError = "ERR no such key"
	errOverflow    replyError = "ERR increment or decrement would overflow"
	errOutOfRange  replyError = "ERR value is out of range"
	errNoDatabase  replyError = "ERR DB index is out of range"
	errNumKeys     replyError = "ERR numkeys should be greater than 0"
)

func arityError(name string) error {
	return errorf("ERR wrong number of arguments for '%s' command", name)
}

// subcommandError is for a subcommand whose arity does not say that it has too many arguments.
func (c *call) subcommandError() error {
	return errorf("ERR unknown subcommand or wrong number of arguments for '%.128s'. Try %s HELP.", c.args[1], bytes.ToUpper(c.args[0]))
}

var modelErrors = []struct {
	err   error
	reply string
}{
	{auth.ErrBadLogin, string(errWrongPassword)},
	{auth.ErrLoginNeeded, string(errNoAuth)},
	{structure.ErrWrongType, "WRONGTYPE Operation against a key holding the wrong kind of value"},
	{kv.ErrTooLarge, fmt.Sprintf("ERR this would write more than %d MiB at once, and nothing was written", kv.MaxBatchBytes>>20)},
	{structure.ErrHoardFull, "ERR this would hold more than 1 GiB in memory at once, or more than --request-memory has left, and nothing was written"},
	{kv.ErrNoSpace, "OOM command not allowed: " + kv.ErrNoSpace.Error()},
	{kv.ErrRetryable, "TRYAGAIN the store is briefly unavailable, and nothing was written"},
	{kv.ErrUnknownOutcome, "IOERR the store did not answer, and the write may or may not have happened"},
	{context.Canceled, "ERR the server is stopping"},
}

// errorText returns the reply for an error, and logs one that no client could have caused.
func (s *Server) errorText(err error) string {
	if reply, ok := errors.AsType[replyError](err); ok {
		return string(reply)
	}
	for _, known := range modelErrors {
		if errors.Is(err, known.err) {
			return known.reply
		}
	}
	if errors.Is(err, auth.ErrDenied) {
		return "NOPERM " + err.Error()
	} else if auth.IsRefusal(err) {
		return "ERR " + err.Error()
	}
	s.config.Logger.Error("a command failed", "error", err)
	return "ERR internal error: " + err.Error()
}
