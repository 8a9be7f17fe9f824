// Package authtest gives tests users and certificates.
package authtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Open returns the users of a new store in memory, of which there are none.
func Open(t testing.TB) *auth.Users {
	t.Helper()
	store, err := pebblekv.Open(pebblekv.Options{})
	must(t, err)
	users, err := auth.Open(t.Context(), store, auth.Options{})
	must(t, err)
	t.Cleanup(func() {
		users.Close()
		must(t, store.Close())
	})
	return users
}

// Password is the password that [Add] gives a user.
func Password(name string) string { return name + "-s3cret" }

// Grants parses grants.
func Grants(t testing.TB, texts ...string) (grants []auth.Grant) {
	t.Helper()
	for _, text := range texts {
		grant, err := auth.ParseGrant(text)
		must(t, err)
		grants = append(grants, grant)
	}
	return grants
}

// Add adds a user, and before the first of them the admin "root".
func Add(t testing.TB, users *auth.Users, name string, grants ...string) {
	t.Helper()
	if users.Len() == 0 && name != "root" {
		Add(t, users, "root", "admin:*")
	}
	must(t, users.Operator().AddUser(t.Context(), name, auth.Change{Password: new(Password(name)), Grant: Grants(t, grants...)}))
}

// Regrant replaces a user's grants.
func Regrant(t testing.TB, users *auth.Users, name string, grants ...string) {
	t.Helper()
	must(t, users.Operator().AlterUser(t.Context(), name, auth.Change{RevokeAll: true, Grant: Grants(t, grants...)}))
}

// Certificate is a certificate and its key, in memory and in PEM files.
type Certificate struct {
	tls.Certificate
	CertFile, KeyFile string
}

// NewAuthority returns a certificate that can issue others.
func NewAuthority(t testing.TB) *Certificate {
	return issue(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue returns a certificate for a client of that name, or for a server on 127.0.0.1.
func (c *Certificate) Issue(t testing.TB, name string) *Certificate {
	return issue(t, c, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

// Trusting returns the settings of a client that trusts an authority.
func (c *Certificate) Trusting() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(c.Leaf)
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

func issue(t testing.TB, issuer *Certificate, template *x509.Certificate) *Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	dir := t.TempDir()
	c := &Certificate{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	must(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	must(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	c.Certificate, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	must(t, err)
	return c
}
