package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"strings"

	"github.com/xdg-go/scram"
)

// LogIn checks a password that a client at an address has sent as it is. Its error is [ErrBadLogin],
// or that of ctx. Only a password's first use costs the slow hash.
func (u *Users) LogIn(ctx context.Context, address, name, text string) (Caller, error) {
	if u == nil {
		return Caller{}, ErrBadLogin
	}
	return u.attempt(ctx, address, name, func(from source) *account {
		a, v := u.verifierOf(name, SHA256)
		digest := quickDigest(text)
		if hmac.Equal(a.provenDigest(v), digest[:]) {
			return a
		}
		if len(text) > MaxPasswordBytes || !u.throttle.beginHash(ctx, from) {
			return nil
		}
		defer u.throttle.endHash(from)
		given, err := derive(SHA256, name, text, v.Salt, v.Iterations)
		// HMAC pads its key with zeros, so the hash alone would take a password with some added.
		if err != nil || !hmac.Equal(given.StoredKey, v.StoredKey) || a == nil || strings.ContainsRune(text, 0) {
			return nil
		}
		a.proven.Store(&provenPassword{v.StoredKey, digest})
		return a
	})
}

// LogInPlain is [Users.LogIn] for a message of SASL's PLAIN. Nobody may act for another user.
func (u *Users) LogInPlain(ctx context.Context, address string, message []byte) (Caller, error) {
	parts := strings.SplitN(string(message), "\x00", 3)
	if len(parts) != 3 || parts[0] != "" && parts[0] != parts[1] {
		return u.Anonymous(), ErrBadLogin
	}
	return u.LogIn(ctx, address, parts[1], parts[2])
}

// LogInScrambled checks the first answer of MySQL's caching_sha2_password. After a no, the client
// must be asked for its password, and that given to [Users.LogIn].
func (u *Users) LogInScrambled(ctx context.Context, address, name string, nonce, scramble []byte) (_ Caller, ok bool) {
	var a *account
	// A failure counts, since a client that guesses need never go on to send a password.
	ok = u.throttle.judgeQuickly(ctx, sourceOf(address, name), func() bool {
		var v verifier
		a, v = u.verifierOf(name, SHA256)
		digest := a.provenDigest(v)
		if digest == nil || len(scramble) != sha256.Size {
			return false
		}
		once := sha256.Sum256(append(digest[:len(digest):len(digest)], nonce...))
		subtle.XORBytes(once[:], once[:], scramble)
		twice := sha256.Sum256(once[:])
		return hmac.Equal(twice[:], digest)
	})
	if !ok {
		return u.Anonymous(), false
	}
	return u.admit(address, a), true
}

func (u *Users) admit(address string, a *account) Caller {
	if u.LoggedIn != nil {
		u.LoggedIn(address)
	}
	return Caller{u, a}
}

// LogInCertified returns the user that a client's verified certificate has as its common name, or else nobody.
func (u *Users) LogInCertified(state tls.ConnectionState) Caller {
	if len(state.VerifiedChains) == 0 {
		return u.Anonymous()
	}
	return Caller{u, u.account(state.VerifiedChains[0][0].Subject.CommonName)}
}

// attempt slows a login as its source deserves. Check returns the account that it has proved, or nil.
func (u *Users) attempt(ctx context.Context, address, name string, check func(source) *account) (Caller, error) {
	from := sourceOf(address, name)
	var a *account
	right, news, err := u.throttle.judge(ctx, from, func() bool {
		a = check(from)
		return a != nil
	})
	if err != nil {
		return u.Anonymous(), err
	} else if right {
		return u.admit(address, a), nil
	}
	if u.failedLogins.Add(1); news {
		if u.account(name) == nil {
			name = "(unknown)" // it may be a password, typed in the wrong place
		}
		u.Logger.Warn("a login failed", "user", name, "client", address)
	}
	if err := pause(ctx, failurePause); err != nil {
		return u.Anonymous(), err
	}
	return u.Anonymous(), ErrBadLogin
}

// FailedLogins returns how many passwords this node has refused.
func (u *Users) FailedLogins() int64 { return u.failedLogins.Load() }

// maxSCRAMBytes is far above what a client's first message needs.
const maxSCRAMBytes = 4 << 10

// Conversation is a SCRAM login that waits for the client's proof.
type Conversation struct {
	users     *Users
	mechanism Mechanism
	steps     *scram.ServerConversation
	account   *account
	verifier  verifier
}

// StartSCRAM answers a client's first message. Its error is [ErrBadLogin].
func (u *Users) StartSCRAM(m Mechanism, first string) (_ *Conversation, challenge string, _ error) {
	if _, known := mechanisms[m]; !known || u == nil || len(first) > maxSCRAMBytes {
		return nil, "", ErrBadLogin
	}
	c := &Conversation{users: u, mechanism: m}
	server, err := mechanisms[m].hash.NewServer(func(name string) (scram.StoredCredentials, error) {
		c.account, c.verifier = u.verifierOf(name, m)
		v := c.verifier
		return scram.StoredCredentials{
			KeyFactors: scram.KeyFactors{Salt: string(v.Salt), Iters: v.Iterations}, StoredKey: v.StoredKey, ServerKey: v.ServerKey,
		}, nil
	})
	if err == nil {
		c.steps = server.NewConversation()
		challenge, err = c.steps.Step(strings.Clone(first))
	}
	if err != nil || c.steps.AuthzID() != "" && c.steps.AuthzID() != c.steps.Username() {
		return nil, "", ErrBadLogin
	}
	return c, challenge, nil
}

// Finish checks the client's proof, and returns the server's. Its error is as that of [Users.LogIn].
func (c *Conversation) Finish(ctx context.Context, address, final string) (caller Caller, proof string, err error) {
	name := c.steps.Username()
	caller, err = c.users.attempt(ctx, address, name, func(source) *account {
		var failure error
		proof, failure = c.steps.Step(final)
		// The password may have been changed since the first message.
		if _, now := c.users.verifierOf(name, c.mechanism); failure != nil || !c.steps.Valid() || !hmac.Equal(now.StoredKey, c.verifier.StoredKey) {
			return nil
		}
		return c.account
	})
	if err != nil {
		proof = ""
	}
	return caller, proof, err
}
