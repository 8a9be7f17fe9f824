package mesh

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
)

// minSecretBytes is the length of the shortest secret. Anyone who reaches the port can test guesses at leisure.
const minSecretBytes = 16

const secretRounds = 100_000

// secure returns TLS settings for both ends. Every node derives the same key from the secret, and takes no other.
func secure(secret string) (*tls.Config, error) {
	if len(secret) < minSecretBytes {
		return nil, fmt.Errorf("--ring-secret needs at least %d random characters, such as `openssl rand -hex 32` prints", minSecretBytes)
	}
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("stele ring"), secretRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key, template := ed25519.NewKeyFromSeed(seed), &x509.Certificate{SerialNumber: big.NewInt(1)}
	public := key.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// The handshake still proves that the peer holds its certificate's key, and that key is checked below.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other node has another secret")
			}
			return nil
		},
	}, err
}
