package server

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func TestAQuickenedSocketIsStillAConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	dialled, dialErr := net.Dial("tcp", listener.Addr().String())
	accepted, err := listener.Accept()
	if err = errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	from, _ := quicken(dialled)
	to, _ := quicken(accepted)

	_ = to.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := to.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline gives %v", err)
	}
	_ = to.SetReadDeadline(time.Time{})

	// Far more than the sockets hold, so that writes are cut short.
	const pieces = 200
	piece := bytes.Repeat([]byte("0123456789a"), 10_000)
	go func() {
		for range pieces {
			if n, err := from.Write(piece); n != len(piece) || err != nil {
				t.Errorf("a write gives %d, %v", n, err)
			}
		}
		_ = from.Close()
	}()
	if got, err := io.ReadAll(to); err != nil || !bytes.Equal(got, bytes.Repeat(piece, pieces)) {
		t.Errorf("%d bytes arrived, or other ones: %v", len(got), err)
	}
	for err = nil; err == nil; {
		_, err = to.Write(piece)
	}
	if _ = to.Close(); errors.Is(err, net.ErrClosed) {
		t.Errorf("a write to a peer that has left gives %v", err)
	}
	if _, err := to.Read(piece); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after Close gives %v", err)
	}
}
