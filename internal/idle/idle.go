// Package idle lets a connection that has fallen silent give up the buffers which its last requests made it grow,
// and say that it is silent only because it waits for a reply.
package idle

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

const (
	// KeptBytes is what a connection may keep however long it is silent.
	KeptBytes = 8 << 10
	patience  = 2 * time.Second
)

// Await calls read, which waits for input from conn, for a connection that holds more than [KeptBytes]. It
// reports whether none came in time, after which read may be called again. It uses the read deadline: whoever
// else sets that to end the connection must first end ctx.
func Await(ctx context.Context, conn net.Conn, read func() error) (silent bool, err error) {
	if setDeadline(ctx, conn, time.Now().Add(patience)) {
		defer setDeadline(ctx, conn, time.Time{})
	}
	if err = read(); errors.Is(err, os.ErrDeadlineExceeded) && ctx.Err() == nil {
		return true, nil
	}
	return false, err
}

func setDeadline(ctx context.Context, conn net.Conn, at time.Time) (set bool) {
	_ = conn.SetReadDeadline(at) // a read reports a closed connection
	if ctx.Err() != nil {
		_ = conn.SetReadDeadline(time.Unix(1, 0))
		return false
	}
	return true
}
