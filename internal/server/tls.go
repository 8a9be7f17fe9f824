package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"
)

// handshakeTimeout is how long a client has to agree on TLS.
const handshakeTimeout = 10 * time.Second

// TLS names the PEM files that every port's TLS comes from. With none, no port has any.
type TLS struct {
	CertFile, KeyFile string
	// ClientCAFile has the authorities whose certificates name the users of the Thrift port.
	ClientCAFile string
}

func (t TLS) validate() error {
	if (t.CertFile == "") != (t.KeyFile == "") || t.ClientCAFile != "" && t.CertFile == "" {
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	return nil
}

// certificates follows the files. Each handshake looks at them, so a renewal needs no signal.
type certificates struct {
	TLS
	log *slog.Logger

	mu sync.Mutex
	// stamp describes the files as they were at the last attempt to load them.
	stamp string
	// failed makes each handshake try again, since a stamp does not show all that can cure a file, as a new owner.
	failed bool
	// asking is plain, and also asks for a client's certificate.
	plain, asking *tls.Config
}

func loadCertificates(files TLS, log *slog.Logger) (*certificates, error) {
	if files.CertFile == "" {
		return nil, nil
	}
	c := &certificates{TLS: files, log: log}
	c.stamp = c.stampNow()
	return c, c.load()
}

func (c *certificates) stampNow() (stamp string) {
	for _, name := range []string{c.CertFile, c.KeyFile, c.ClientCAFile} {
		if info, err := os.Stat(name); err == nil {
			stamp += fmt.Sprintln(info.ModTime().UnixNano(), info.Size(), info.Mode())
		}
	}
	return stamp
}

func (c *certificates) load() error {
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert %s and --tls-key %s: %w", c.CertFile, c.KeyFile, err)
	}
	plain := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	asking := plain.Clone()
	if c.ClientCAFile != "" {
		authorities, err := os.ReadFile(c.ClientCAFile)
		if err != nil {
			return fmt.Errorf("--tls-client-ca: %w", err)
		}
		asking.ClientAuth, asking.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
		if !asking.ClientCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("--tls-client-ca: %s has no certificate in PEM form", c.ClientCAFile)
		}
	}
	c.plain, c.asking = plain, asking
	return nil
}

func (c *certificates) refresh() {
	stamp := c.stampNow()
	if stamp == c.stamp && !c.failed {
		return
	}
	err := c.load()
	if err == nil {
		c.log.Info("loaded a new certificate")
	} else if stamp != c.stamp {
		c.log.Warn("keeping the certificate, since the new one does not load", "error", err)
	}
	c.stamp, c.failed = stamp, err != nil
}

// config returns a port's settings, or nil if there is no TLS. Files that do not load, as halfway
// through a renewal, leave those that did in force.
func (c *certificates) config(askClient bool) *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refresh()
		if askClient {
			return c.asking, nil
		}
		return c.plain, nil
	}}
}

// ifTLS chooses the form of an endpoint's URL.
func (s *Server) ifTLS(with, without string) string {
	if s.certificates != nil {
		return with
	}
	return without
}

// secured is a connection that has agreed on TLS.
type secured struct{ *tls.Conn }

func secure(ctx context.Context, conn net.Conn, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s := secured{tls.Server(conn, config)}
	return s, s.HandshakeContext(ctx)
}

// CloseRead ends reads, and lets replies go out.
func (s secured) CloseRead() error { return closeRead(s.NetConn()) }

func closeRead(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseRead() error }); ok {
		return half.CloseRead()
	}
	return errors.ErrUnsupported
}
