package mesh

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"
)

const (
	dialTimeout  = 2 * time.Second
	maxNameBytes = 255
)

// A connection starts with the greeting, its kind, and the length and the name of the node that made it.
const (
	greeting   = "stele ring 1\n"
	kindPipe   = 'p'
	kindStream = 's'
)

var errGreeting = errors.New("that is no ring's port, or the two nodes do not have the same --ring-secret")

// shake runs one side's part of a connection's start, for a limited time.
func shake(ctx context.Context, socket net.Conn, steps func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	return steps()
}

func (m *Mesh) welcome(socket net.Conn) (conn net.Conn, kind byte, from string, err error) {
	if conn = socket; m.tls != nil {
		conn = tls.Server(socket, m.tls)
	}
	err = shake(m.ctx, socket, func() error {
		var start [len(greeting) + 2]byte
		if _, err := io.ReadFull(conn, start[:]); err != nil || string(start[:len(greeting)]) != greeting {
			return cmp.Or(err, errGreeting)
		}
		name := make([]byte, start[len(greeting)+1])
		if _, err := io.ReadFull(conn, name); err != nil {
			return err
		}
		kind, from = start[len(greeting)], string(name)
		_, err := io.WriteString(conn, greeting)
		return err
	})
	return conn, kind, from, err
}

// checkTarget runs once a name is resolved, and before anything is sent.
func (m *Mesh) checkTarget(_, address string, _ syscall.RawConn) error {
	if to, _ := netip.ParseAddrPort(address); m.tls == nil && !to.Addr().IsLoopback() {
		return errors.New("a node beyond loopback is reached only with --ring-secret")
	}
	return nil
}

func (m *Mesh) dial(ctx context.Context, name string, kind byte) (conn net.Conn, err error) {
	socket, err := (&net.Dialer{Timeout: dialTimeout, Control: m.checkTarget}).DialContext(ctx, "tcp", name)
	if err != nil {
		return nil, err
	}
	if conn = socket; m.tls != nil {
		conn = tls.Client(socket, m.tls)
	}
	err = shake(ctx, socket, func() error {
		var answer [len(greeting)]byte
		_, err := conn.Write(append(append([]byte(greeting), kind, byte(len(m.config.Name))), m.config.Name...))
		if err == nil {
			_, err = io.ReadFull(conn, answer[:])
		}
		if string(answer[:]) != greeting {
			return fmt.Errorf("%w (%w)", errGreeting, cmp.Or(err, io.ErrUnexpectedEOF))
		}
		return nil
	})
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return conn, nil
}
