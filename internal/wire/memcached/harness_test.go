package memcached

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a server, and the items that it has, whose syncs it counts.
type fixture struct {
	*item.Engine
	t       testing.TB
	server  *Server
	faults  storetest.Faulty
	seconds atomic.Int64
	syncs   int
	syncErr error
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t}
	store := storetest.Wrapped(t, func(store kv.Store) kv.Store {
		f.faults.Store = store
		return &f.faults
	})
	now := func() time.Time { return time.Unix(1_800_000_000+f.seconds.Load(), 0) }
	var err error
	f.Engine, err = item.Open(t.Context(), store, item.Options{Now: now})
	must(t, err)
	t.Cleanup(f.Close)
	f.server = NewServer(f, Config{Now: now})
	return f
}

func (f *fixture) Sync(context.Context) error {
	f.syncs++
	return f.syncErr
}

// script is a client that sends its input in pieces, and then leaves.
type script struct {
	net.Conn
	input  []byte
	piece  int
	output bytes.Buffer
}

func (s *script) Read(p []byte) (int, error) {
	if len(s.input) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.input[:min(s.piece, len(s.input))])
	s.input = s.input[n:]
	return n, nil
}

func (s *script) Write(p []byte) (int, error)      { return s.output.Write(p) }
func (s *script) Close() error                     { return nil }
func (s *script) SetReadDeadline(time.Time) error  { return nil }
func (s *script) SetWriteDeadline(time.Time) error { return nil }
func (s *script) LocalAddr() net.Addr              { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 11211} }
func (s *script) RemoteAddr() net.Addr             { return s.LocalAddr() }

func (f *fixture) talk(input string, piece int) string {
	s := &script{input: []byte(input), piece: piece}
	f.server.ServeConn(context.Background(), s)
	return s.output.String()
}

func (f *fixture) expect(input, want string) {
	f.t.Helper()
	if got := f.talk(input, len(input)); got != want {
		f.t.Errorf("%.200q\n got %.200q\nwant %.200q", input, got, want)
	}
}

// frame makes a binary request, or with responseMagic a reply. It has no opaque and no CAS.
func frame(magic, opcode byte, status uint16, extras, key, value string) string {
	b := binary.BigEndian.AppendUint16([]byte{magic, opcode}, uint16(len(key)))
	b = binary.BigEndian.AppendUint16(append(b, byte(len(extras)), 0), status)
	b = binary.BigEndian.AppendUint32(b, uint32(len(extras+key+value)))
	return string(append(b, make([]byte, 12)...)) + extras + key + value
}

func ask(opcode byte, extras, key, value string) string {
	return frame(requestMagic, opcode, 0, extras, key, value)
}

func refusal(opcode byte, status uint16) string {
	return frame(responseMagic, opcode, status, "", "", statusTexts[status])
}

var noExtras = string(make([]byte, 8))
