package pb

import (
	"bytes"
	"context"
	"crypto/tls"
	"time"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/wire/riak"
)

const handshakeTimeout = 10 * time.Second

func (c *conn) startTLS(*message) error {
	if c.TLS == nil {
		return riak.Invalid("the server has no certificate: start it with --tls-cert and --tls-key")
	} else if c.secure || c.in.Buffered() > 0 {
		return riak.Invalid("TLS starts once, with no request sent after it")
	}
	c.begin(codeStartTLS)
	if err := c.send(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, handshakeTimeout)
	defer cancel()
	secured := tls.Server(c.socket, c.TLS)
	c.socket, c.secure, c.broken = secured, true, secured.HandshakeContext(ctx)
	return nil
}

func (c *conn) logIn(m *message) (err error) {
	var name, password string
	for m.next() {
		switch m.number {
		case 1:
			name = m.string()
		case 2:
			password = m.string()
		}
	}
	if err = m.err; err == nil && c.Users.Required() {
		if c.caller, err = c.Users.LogIn(c.ctx, c.socket.RemoteAddr().String(), name, password); err != nil {
			c.caller = c.Users.Anonymous()
		}
	}
	return c.reply(codeAuth+1, err)
}

func (c *conn) ping(*message) error { return c.reply(codePing+1, nil) }

func (c *conn) serverInfo(*message) error {
	c.begin(codeServerInfo + 1)
	c.out = appendBytes(appendBytes(c.out, 1, c.Status().Node), 2, riak.Version)
	return c.end()
}

func (c *conn) getClientID(*message) error {
	c.begin(codeGetClientID + 1)
	c.out = appendBytes(c.out, 1, c.clientID)
	return c.end()
}

func (c *conn) setClientID(m *message) error {
	for m.next() {
		if m.number == 1 && len(m.bytes()) > object.MaxNameBytes {
			return riak.Invalid("a client's id has at most %d bytes", object.MaxNameBytes)
		} else if m.number == 1 {
			c.clientID = bytes.Clone(m.bytes())
		}
	}
	return c.reply(codeSetClientID+1, m.err)
}
