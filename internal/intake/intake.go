// Package intake is how a port takes in connections and messages whose length comes first, and how it stops taking any.
package intake

import (
	"io"
	"net"
	"slices"
	"time"
)

// farewell is how long a client has to take its last replies.
const farewell = time.Second

// Append reads exactly n more bytes onto dst. A client's word for n costs it nothing, so memory is asked for in
// steps, each of as many bytes as dst has by then, or of eagerBytes if that is more.
func Append(dst []byte, from io.Reader, n, eagerBytes int) ([]byte, error) {
	for end := len(dst) + n; len(dst) < end; {
		have := len(dst)
		step := min(end-have, max(have, eagerBytes))
		dst = slices.Grow(dst, step)[:have+step]
		if _, err := io.ReadFull(from, dst[have:]); err != nil {
			return dst[:have], err
		}
	}
	return dst, nil
}

// Stop fails the reads of a connection, even one that is waiting, and leaves a moment for its last writes.
func Stop(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Unix(1, 0)) // a closed connection needs no deadlines
	_ = conn.SetWriteDeadline(time.Now().Add(farewell))
}
