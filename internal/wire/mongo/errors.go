package mongo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/document/bson"
	"github.com/steledb/stele/internal/model/document/errcode"
	"github.com/steledb/stele/internal/model/document/eval"
)

// storeErrors gives codes to the errors that come from below the document model.
var storeErrors = []struct {
	err  error
	code errcode.Code
}{
	{kv.ErrConflict, errcode.WriteConflict},
	// As from a mongos. After NotWritablePrimary a driver would shun this node until its next heartbeat.
	{kv.ErrRetryable, errcode.HostUnreachable},
	{headroom.ErrShort, errcode.ExceededMemoryLimit},
	{kv.ErrNoSpace, errcode.OutOfDiskSpace},
	{kv.ErrTooLarge, errcode.TransactionTooLarge},
}

// The codes after which a driver runs a whole transaction again, or one write.
var (
	transientCodes = []errcode.Code{
		errcode.WriteConflict, errcode.NoSuchTransaction, errcode.SnapshotUnavailable, errcode.LockTimeout,
		errcode.TransactionExceededLifetimeLimitSeconds,
	}
	retryableCodes = []errcode.Code{errcode.HostUnreachable, errcode.InterruptedAtShutdown}
	// interruptCodes end a whole batch of writes, even an unordered one.
	interruptCodes = []errcode.Code{
		errcode.MaxTimeMSExpired, errcode.Interrupted, errcode.ClientDisconnect,
		errcode.TransactionTooOld, errcode.IncompleteTransactionHistory,
	}
)

// clientError returns err as a client is told it. One without a code is ours, and is logged.
func (r *request) clientError(err error) *errcode.Error {
	if r.op != nil && r.context().Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		err = eval.Stopped(r.context())
	}
	if e, ok := errors.AsType[*errcode.Error](r.refusal(err)); ok {
		return e
	}
	for _, known := range storeErrors {
		if errors.Is(err, known.err) {
			return &errcode.Error{Code: known.code, Message: err.Error()}
		}
	}
	r.server.Logger.Error("a command failed", "command", r.name, "error", err)
	return &errcode.Error{Code: errcode.InternalError, Message: err.Error()}
}

// failsCommand reports whether one write's error must be the whole command's.
func (r *request) failsCommand(code errcode.Code) bool {
	return slices.Contains(interruptCodes, code) || slices.Contains(retryableCodes, code) ||
		r.session.inTransaction && slices.Contains(transientCodes, code)
}

func (r *request) addError(err error) {
	e := r.clientError(err)
	r.reply.Add("ok", bson.Double(0))
	r.reply.Add("errmsg", messageOf(e))
	r.reply.Add("code", bson.Int32(int32(e.Code)))
	r.reply.Add("codeName", bson.String(e.Code.Name()))
	r.reply.AddAll(e.Extra)
	if label := r.errorLabel(e.Code); label != "" {
		r.reply.Add("errorLabels", bson.ArrayOf(bson.String(label)))
	}
}

// maxMessageLength bounds an errmsg, which may quote what a client sent.
const maxMessageLength = 8 << 10

// messageOf makes the message valid UTF-8, without which a driver fails to read the reply.
func messageOf(e *errcode.Error) bson.Value {
	return bson.String(strings.ToValidUTF8(e.Message[:min(len(e.Message), maxMessageLength)], "\uFFFD"))
}

func (r *request) errorLabel(code errcode.Code) string {
	retryable := slices.Contains(retryableCodes, code)
	switch {
	case r.session.inTransaction && slices.Contains(transientCodes, code):
		return "TransientTransactionError"
	case r.session.inTransaction && retryable && !r.command.is(endsTransaction):
		return "TransientTransactionError"
	case retryable && r.args.has("txnNumber"):
		return "RetryableWriteError"
	case retryable && r.watching:
		return "ResumableChangeStreamError"
	case code == errcode.ChangeStreamFatalError || code == errcode.ChangeStreamHistoryLost:
		return "NonResumableChangeStreamError"
	}
	return ""
}
