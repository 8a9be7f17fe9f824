package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
)

// A web page can make a browser open a connection to any port, and chooses much of what is sent: the
// path and body of an HTTP request, a ticket in a TLS greeting, a name in WebRTC's STUN. A protocol
// that skips lines which it does not know would run the rest as commands.

// maxScreenedBytes is how much of a line that starts as HTTP's GET does is read in search of its end.
const maxScreenedBytes = 64 << 10

var (
	errBrowser = errors.New("the client speaks HTTP, TLS or STUN, which this port does not")

	httpStarts = []string{"GET /", "POST /", "HEAD /", "OPTIONS /", "PUT /", "DELETE /", "PATCH /"}
)

// judgeOpening reports whether a connection's first bytes are a browser's, or that more must be read to tell.
func judgeOpening(b []byte) (browser, sure bool) {
	for i, start := range httpStarts {
		if len(b) < len(start) && start[:len(b)] == string(b) {
			return false, false
		} else if !bytes.HasPrefix(b, []byte(start)) {
			continue
		} else if i > 0 {
			return true, true
		}
		// It is also how a person asks Redis for a key that starts with a slash.
		line, _, ended := bytes.Cut(b, []byte("\n"))
		return !ended || bytes.Contains(line, []byte(" HTTP/")), ended || len(b) >= maxScreenedBytes
	}
	// A browser sends each of these in one piece.
	greeting := len(b) > 9 && b[0] == 0x16 && b[1] == 3 && b[5] == 1 && b[9] == 3
	stun := len(b) > 9 && b[0] < 0x40 && bytes.Contains(b[4:10], []byte("\x21\x12\xa4\x42")) && (b[0] == 0 || b[2] == 0)
	return greeting || stun, true
}

// screened is a connection whose first read fails if the client is a browser.
type screened struct {
	net.Conn
	log *slog.Logger
	// opening is what has been read and not passed on.
	opening []byte
	passed  bool
}

// Read implements [net.Conn].
func (s *screened) Read(b []byte) (int, error) {
	for !s.passed {
		if browser, sure := judgeOpening(s.opening); sure && browser {
			s.log.Warn("closed a connection", "client", s.RemoteAddr(), "error", errBrowser)
			return 0, errors.Join(errBrowser, s.Close())
		} else if s.passed = sure; !sure {
			s.opening = slices.Grow(s.opening, 64)
			n, err := s.Conn.Read(s.opening[len(s.opening):cap(s.opening)])
			if s.opening = s.opening[:len(s.opening)+n]; n == 0 {
				return 0, err
			}
		}
	}
	if s.opening == nil {
		return s.Conn.Read(b)
	}
	n := copy(b, s.opening)
	if s.opening = s.opening[n:]; len(s.opening) == 0 {
		s.opening = nil
	}
	return n, nil
}

// ConnectionState is zero without TLS.
func (s *screened) ConnectionState() tls.ConnectionState {
	if conn, ok := s.Conn.(secured); ok {
		return conn.ConnectionState()
	}
	return tls.ConnectionState{}
}

// CloseRead ends reads, and lets replies go out.
func (s *screened) CloseRead() error { return closeRead(s.Conn) }
