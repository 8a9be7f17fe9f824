package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
)

// Login says who a client is, and which server it trusts.
type Login struct {
	// User is empty for a server that has no users.
	User string
	// AskPassword is called at most once, and only if there is a user.
	AskPassword func(user string) (string, error)
	// TLS is implied by CAFile, whose authorities are trusted in place of the system's.
	TLS    bool
	CAFile string

	asked    sync.Once
	password string
	err      error
}

// Credentials returns the user's password, and the settings of TLS, which are nil if there is none.
func (s *Server) Credentials() (password string, secure *tls.Config, err error) {
	if s.TLS || s.CAFile != "" {
		secure = &tls.Config{ServerName: s.Host}
	}
	if s.CAFile != "" {
		authorities, err := os.ReadFile(s.CAFile)
		if err != nil {
			return "", nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return "", nil, fmt.Errorf("--tls-ca: %s has no certificate in PEM form", s.CAFile)
		}
	}
	if s.User != "" {
		s.asked.Do(func() { s.password, s.err = s.AskPassword(s.User) })
	}
	return s.password, secure, s.err
}

// IsUnreachable reports whether nothing answered at a server's address.
func IsUnreachable(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// HTTP sends a request to the HTTP port. A reply that is no success becomes an error.
func (s *Server) HTTP(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	return s.HTTPOn(ctx, "http", method, path, body)
}

// HTTPOn is [Server.HTTP] for the port of any protocol that speaks HTTP.
func (s *Server) HTTPOn(ctx context.Context, protocol, method, path string, body io.Reader) (*http.Response, error) {
	password, secure, err := s.Credentials()
	if err != nil {
		return nil, err
	}
	scheme := "http://"
	if secure != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+s.Address(protocol)+path, body)
	if err != nil {
		return nil, err
	}
	if s.User != "" {
		request.SetBasicAuth(s.User, password)
	}
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: secure, DisableKeepAlives: true}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return nil, s.Unreachable(protocol, err)
	}
	if reply.StatusCode/100 == 2 {
		return reply, nil
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode == http.StatusUnauthorized && s.User == "" {
		return nil, errors.New("the server has users: log in with --user")
	}
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 4<<10)) // what did arrive is still the best account
	if len(text) == 0 {
		return nil, errors.New(reply.Status)
	}
	return nil, errors.New(strings.TrimSpace(string(text)))
}
