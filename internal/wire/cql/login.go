package cql

import (
	"bytes"
	"errors"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/table/cqlerr"
)

// authenticator is the class by which drivers know to send a name and a password.
const authenticator = "org.apache.cassandra.auth.PasswordAuthenticator"

// The largest bodies from a client that has yet to log in. STARTUP, which needs most, is never compressed.
const maxAnonymousBytes, maxAnonymousCompressedBytes = 64 << 10, 4 << 10

const codeBadCredentials cqlerr.Code = 0x0100

var errNoLogin = cqlerr.Unauthorized("You have not logged in")

func appendAuthenticator(_ *request, b []byte) []byte { return appendString(b, authenticator) }

// appendNoToken is the body of AUTH_SUCCESS.
func appendNoToken(_ *request, b []byte) []byte { return appendInt(b, -1) }

func (r *request) logIn() error {
	token := r.decoder.bytes()
	// One connection must not make as many guesses at once as it has workers.
	r.loggingIn.Lock()
	defer r.loggingIn.Unlock()
	switch {
	case r.caller.Load().Admitted():
		return cqlerr.Protocol("Unexpected message AUTH_RESPONSE: no password was asked for")
	case r.decoder.err != nil:
		return r.decoder.err
	}
	// Like Cassandra, it pays no heed to the name to act for, which comes first.
	_, credentials, _ := bytes.Cut(token, []byte{0})
	caller, err := r.server.Users.LogInPlain(r.ctx, r.out.socket.RemoteAddr().String(), append([]byte{0}, credentials...))
	if errors.Is(err, auth.ErrBadLogin) {
		name, _, ended := bytes.Cut(credentials, []byte{0})
		if !ended {
			name = nil // it may be the password
		}
		return cqlerr.New(codeBadCredentials, "Provided username %.130s and/or password are incorrect", name)
	} else if err == nil {
		r.caller.Store(&caller)
	}
	return err
}
