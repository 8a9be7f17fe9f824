package ring

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/steledb/stele/internal/frame"
)

// op is the kind of a request. Its numbers are part of the protocol between nodes.
type op int

const (
	opGossip op = iota
	opStatus
	opRead
	opMerge
	opWrite
	opAsk
	opRoots
	opKeys
	opFetch
	// The rest are answered only by a node that has the sender's view.
	opAgree
	opCover
	opOffer
	opVouch
	opForget
	opCount
)

const (
	// pageBytes ends a page of states.
	pageBytes = 1 << 20
	// listBytes ends a page of keys once the states that it sums up are this large, so that it is answered in time.
	listBytes = 32 << 20
)

// request starts a request that has room for so many more bytes.
func (n *Node) request(v *view, kind op, room int) []byte {
	return frame.Word(frame.Word(frame.Word(frame.Int(make([]byte, 0, 48+room), int(kind)), v.ring), n.folder), v.digest)
}

// Handle answers a request of another node. It may wait, and keep the request's bytes.
func (n *Node) Handle(request []byte) (reply []byte) {
	defer func() {
		if cause := recover(); cause != nil {
			n.logPanic(cause)
			reply = n.appendError(nil, fmt.Errorf("an internal error on %s: %v", n.config.Name, cause))
		}
	}()
	reply, err := n.dispatch(frame.Read(request), frame.Int(nil, statusOK))
	if err != nil {
		return n.appendError(nil, err)
	}
	return reply
}

// outlivePanic is deferred by the work that goes on after a request has its answer. The trees mend what that leaves undone.
func (n *Node) outlivePanic() {
	if cause := recover(); cause != nil {
		n.logPanic(cause)
	}
}

func (n *Node) logPanic(cause any) {
	n.config.Logger.Error("an internal error in the ring", "panic", cause, "stack", string(debug.Stack()))
}

func (n *Node) dispatch(in frame.Reader, out []byte) ([]byte, error) {
	v := n.view.Load()
	kind, ring, folder, digest := op(in.Below(int(opCount))), in.Word(), in.Word(), in.Word()
	shutOut := slices.ContainsFunc(v.members, func(m member) bool { return m.folder == folder && !m.present() })
	switch {
	case in.Err() != nil:
		return nil, in.Err()
	case kind == opGossip:
		return n.serveGossip(v, digest, shutOut, &in, out)
	case ring != v.ring || shutOut || !v.self.present():
		return nil, errStranger
	case kind >= opAgree && digest != v.digest:
		return nil, errUnsettled
	}
	switch kind {
	case opStatus:
		return n.Work().append(out), nil
	case opRead:
		return n.serveRead(v, &in, out)
	case opMerge:
		return out, n.serveMerge(&in)
	case opWrite:
		return n.serveWrite(&in, out)
	case opAsk, opCover:
		return n.serveQuestion(v, kind, &in, out)
	case opRoots:
		return n.serveRoots(out), nil
	case opKeys:
		return n.serveKeys(&in, out)
	case opFetch:
		return n.serveFetch(&in, out)
	case opAgree:
		return frame.Flags(out, n.drained(), v.filled.Load()), nil
	case opOffer, opVouch:
		return n.serveComparison(v, kind, &in, out)
	}
	return out, n.serveForget(v, &in)
}

// A reply starts with a status. Those from statusKnown on stand for the errors that keep their identity.
const (
	statusOK = iota
	statusFailed
	statusQuorum
	statusKnown
)

func (n *Node) knownErrors() []error {
	return append([]error{errStranger, errUnsettled, errBehind, ErrGone}, n.config.Errors...)
}

func (n *Node) appendError(dst []byte, err error) []byte {
	if q, ok := errors.AsType[*QuorumError](err); ok {
		return frame.Int(frame.Int(frame.Bytes(frame.Int(dst, statusQuorum), q.Name), q.Need), q.Got)
	}
	status := statusFailed
	if i := slices.IndexFunc(n.knownErrors(), func(known error) bool { return errors.Is(err, known) }); i >= 0 {
		status = statusKnown + i
	}
	return append(frame.Int(dst, status), err.Error()...)
}

type remoteError struct {
	kind    error
	message string
}

func (e *remoteError) Error() string { return e.message }
func (e *remoteError) Unwrap() error { return e.kind }

// open returns a reader of a reply's fields, or its error.
func (n *Node) open(reply Reply) (frame.Reader, error) {
	in := frame.Read(reply.Body)
	switch status := in.Int(); {
	case reply.Err != nil || status == statusOK:
		return in, cmp.Or(reply.Err, in.Err())
	case status == statusQuorum:
		return in, &QuorumError{in.Text(), in.Int(), in.Int()}
	case status >= statusKnown && status-statusKnown < len(n.knownErrors()):
		return in, &remoteError{n.knownErrors()[status-statusKnown], string(in.Rest())}
	}
	return in, fmt.Errorf("on %s: %s", reply.From, in.Rest())
}

// IsAway reports whether an error is only that of a node which is away or behind.
func IsAway(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrNoReply) || errors.Is(err, errUnsettled) || errors.Is(err, errStranger)
}

func (n *Node) send(to string, request []byte, patient bool, inbox Inbox) {
	if to == n.config.Name {
		n.config.Clock.Go(func() { inbox.Put(Reply{From: to, Body: n.Handle(request)}) })
	} else {
		n.config.Transport.Send(to, request, patient, inbox)
	}
}

func (n *Node) call(to string, request []byte) (frame.Reader, error) {
	inbox := n.config.Clock.NewInbox(1)
	n.send(to, request, false, inbox)
	return n.open(inbox.Take())
}

// callAll sends one request to several nodes, visits each answer, and returns the first error.
func (n *Node) callAll(names []string, request []byte, visit func(from string, in *frame.Reader) error) (first error) {
	inbox := n.config.Clock.NewInbox(len(names))
	for _, name := range names {
		n.send(name, request, false, inbox)
	}
	for range names {
		reply := inbox.Take()
		in, err := n.open(reply)
		if err == nil && visit != nil {
			err = cmp.Or(visit(reply.From, &in), in.Err())
		}
		first = cmp.Or(first, err)
	}
	return first
}
