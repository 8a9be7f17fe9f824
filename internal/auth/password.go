package auth

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/xdg-go/scram"
	"github.com/xdg-go/stringprep"
)

// Mechanism is a kind of SCRAM, by its name in SASL.
type Mechanism string

// The mechanisms.
const (
	SHA1   Mechanism = "SCRAM-SHA-1"
	SHA256 Mechanism = "SCRAM-SHA-256"
)

// mechanisms has MongoDB's default costs. Its C driver takes no other length of salt.
var mechanisms = map[Mechanism]struct {
	hash                  scram.HashGeneratorFcn
	iterations, saltBytes int
}{
	SHA1:   {scram.SHA1, 10_000, 16},
	SHA256: {scram.SHA256, 15_000, 28},
}

// verifier is what SCRAM keeps of a password.
type verifier struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	StoredKey  []byte `json:"storedKey"`
	ServerKey  []byte `json:"serverKey"`
}

// password has a verifier for each mechanism. That of [SHA256] also checks passwords that come as they are.
type password map[Mechanism]verifier

func newPassword(user, text string) (password, error) {
	// SASL's PLAIN ends a password at a zero byte.
	if text == "" || len(text) > MaxPasswordBytes || strings.ContainsRune(text, 0) {
		return nil, refusal(ErrInvalid, "a password has 1 to %d bytes, none of them zero", MaxPasswordBytes)
	}
	p := password{}
	for name, m := range mechanisms {
		first, second := newID(), newID()
		v, err := derive(name, user, text, append(first[:], second[:]...)[:m.saltBytes], m.iterations)
		if err != nil {
			return nil, err
		}
		p[name] = v
	}
	return p, nil
}

// derive is the slow hash.
func derive(m Mechanism, user, text string, salt []byte, iterations int) (verifier, error) {
	if m == SHA1 { // as MongoDB defines it
		digest := md5.Sum([]byte(user + ":mongo:" + text))
		text = hex.EncodeToString(digest[:])
	} else if prepared, err := stringprep.SASLprep.Prepare(text); err == nil && prepared != "" {
		text = prepared // one that SASLprep refuses still serves every other way to log in
	}
	client, err := mechanisms[m].hash.NewClientUnprepped(user, text, "")
	var keys scram.StoredCredentials
	if err == nil {
		keys, err = client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: iterations})
	}
	if err != nil {
		return verifier{}, errors.New("cannot hash the password") // the library's error might quote it
	}
	return verifier{salt, iterations, keys.StoredKey, keys.ServerKey}, nil
}

// verifierOf returns a user's account and verifier. For a name that no user has, it makes up a
// verifier that is always the same, and that no password fits.
func (u *Users) verifierOf(name string, m Mechanism) (*account, verifier) {
	a := u.account(name)
	if r := (Caller{account: a}).record(); r != nil {
		return a, r.Password[m]
	}
	var secret []byte
	if entry := u.catalog.Get(secretName); entry != nil {
		secret = entry.Value.ID
	}
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(string(m) + name))
	none := make([]byte, mechanisms[m].hash().Size())
	return nil, verifier{mac.Sum(nil)[:mechanisms[m].saltBytes], mechanisms[m].iterations, none, none}
}

// PasswordVersion returns text that changes whenever a user's password is set, and tells nothing of the password.
func (u *Users) PasswordVersion(name string) string {
	_, v := u.verifierOf(name, SHA256)
	return string(v.Salt)
}

// provenPassword spares a password that has passed the slow hash from doing so again. It lies only
// in memory, and has the form that MySQL's caching_sha2_password needs.
type provenPassword struct {
	// storedKey is that of the verifier that it fitted.
	storedKey []byte
	digest    [sha256.Size]byte
}

func quickDigest(text string) [sha256.Size]byte {
	once := sha256.Sum256([]byte(text))
	return sha256.Sum256(once[:])
}

// provenDigest returns the [quickDigest] of the password of a verifier, if that is known.
func (a *account) provenDigest(v verifier) []byte {
	if a != nil {
		if p := a.proven.Load(); p != nil && hmac.Equal(p.storedKey, v.StoredKey) {
			return p.digest[:]
		}
	}
	return nil
}
