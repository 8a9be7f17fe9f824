package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
)

// A web page can make a browser open a connection to any port, and chooses much of what is sent: the
// method, path and body of an HTTP request, a ticket in a TLS greeting, a name in WebRTC's STUN. A
// protocol that skips lines which it does not know would run the rest as commands.

const (
	// maxMethodBytes is above the longest name of a command.
	maxMethodBytes = 64
	// maxScreenedBytes is how much of a line that starts as HTTP's do is read in search of its version.
	maxScreenedBytes = 64 << 10
)

var errBrowser = errors.New("the client speaks HTTP, TLS or STUN, which this port does not")

func isInMethod(b byte) bool {
	return ' ' < b && b < 0x7f && strings.IndexByte(`"(),/:;<=>?@[\]{}`, b) < 0
}

// judgeOpening reports whether a connection's first bytes are a browser's, or that more must be read to tell.
// A page whose host name has been rebound may choose any word as its method.
func judgeOpening(b []byte) (browser, sure bool) {
	method := 0
	for method < len(b) && isInMethod(b[method]) {
		method++
	}
	switch rest := b[method:]; {
	case method > maxMethodBytes:
		return true, true
	case len(rest) == 0 || method > 0 && string(rest) == " ":
		return false, false
	case method > 0 && bytes.HasPrefix(rest, []byte(" /")):
		// It is also how a command on a key that starts with a slash begins. A path has no space.
		const version = "HTTP/"
		line, _, ended := bytes.Cut(rest[1:], []byte("\n"))
		if _, after, _ := bytes.Cut(line, []byte(" ")); ended || len(after) >= len(version) {
			return bytes.HasPrefix(after, []byte(version)), true
		}
		return true, len(b) >= maxScreenedBytes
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
