package intake

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func TestAppendTakesExactlyItsBytes(t *testing.T) {
	const text = "abcdefghijklmnopqrstuvwxyz"
	for n := range len(text) + 1 {
		from := strings.NewReader(text)
		got, err := Append([]byte("1"), iotest.HalfReader(from), n, 3)
		if string(got) != "1"+text[:n] || from.Len() != len(text)-n || err != nil {
			t.Errorf("%d bytes: got %q and %v, and left %d", n, got, err, from.Len())
		}
	}
}

func TestAppendTakesNoMemoryForWhatNeverComes(t *testing.T) {
	const sent = 5000
	got, err := Append(nil, strings.NewReader(strings.Repeat("x", sent)), 1<<30, 1024)
	if !errors.Is(err, io.ErrUnexpectedEOF) || cap(got) > 4*sent {
		t.Errorf("got %v, with room for %d bytes", err, cap(got))
	}
}

func TestStopEndsReadsAtOnceAndWritesSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, client := net.Pipe()
		began := time.Now()
		go Stop(conn)
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) > 0 {
			t.Errorf("a read gets %v after %v", err, time.Since(began))
		}
		go func() { _, _ = client.Read(make([]byte, 1)) }()
		if n, err := conn.Write([]byte("ab")); n != 1 || !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) != farewell {
			t.Errorf("a write sends %d bytes, and gets %v after %v", n, err, time.Since(began))
		}
	})
}
