//go:build vitess

package faults

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele"
	"github.com/steledb/stele/internal/kv/vitesskv"
)

// writeIdentity makes a key, and a certificate for loopback that it signs itself.
func writeIdentity(t *testing.T, dir, name string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	certFile, keyFile = filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key")
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o644))
	return certFile, keyFile
}

func TestLoginWithTLSAndAPassword(t *testing.T) {
	const secret = "hunter2"
	const password = secret + "@/?#%"
	dir := openFolder(t)
	gateCert, gateKey := writeIdentity(t, dir, "vtgate")
	cert, key := writeIdentity(t, dir, "node")
	users := filepath.Join(dir, "users.json")
	check(t, os.WriteFile(users, fmt.Appendf(nil, `{"stele": [{}], "app": [{"Password": %q, "UserData": "app"}]}`, password), 0o644))
	c := startCluster(t, strings.Join([]string{
		"--mysql-auth-server-impl static --mysql-auth-server-static-file", users,
		"--mysql-server-ssl-cert", gateCert, "--mysql-server-ssl-key", gateKey, "--mysql-server-ssl-ca", cert,
	}, " "))
	address, err := vitesskv.ParseAddress(c.url)
	check(t, err)

	trusted := url.Values{"ca": {gateCert}, "cert": {cert}, "key": {key}}
	for _, login := range []struct {
		name, password string
		options        url.Values
		refusal        string
	}{
		{"all in order", password, trusted, ""},
		{"a wrong password", secret, trusted, "Access denied"},
		{"an unknown vtgate", password, url.Values{"tls": {"true"}, "cert": {cert}, "key": {key}}, "unknown authority"},
		{"no certificate of its own", password, url.Values{"ca": {gateCert}}, "cannot use vtgate at " + address.Gates[0]},
	} {
		t.Run(login.name, func(t *testing.T) {
			store := url.URL{
				Scheme: "vitess", User: url.UserPassword("app", login.password), Host: address.Gates[0],
				Path: address.Keyspace, RawQuery: login.options.Encode(),
			}
			var log bytes.Buffer
			logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			server, err := stele.Start(t.Context(), stele.Options{Store: store.String(), Logger: logger})
			if err == nil {
				check(t, server.Close())
			}
			if (err == nil) != (login.refusal == "") || !strings.Contains(fmt.Sprint(err), login.refusal) {
				t.Errorf("got %v, want %q", err, login.refusal)
			}
			if said := fmt.Sprint(err, &log); strings.Contains(said, secret) {
				t.Errorf("the password shows in %s", said)
			}
		})
	}
}
