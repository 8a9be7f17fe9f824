package server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// A probe that is under way outlives memberlist's Shutdown until its timeout.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, config Config) *Server {
	t.Helper()
	s, err := Start(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func takenPort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { check(t, listener.Close()) })
	return listener.Addr().(*net.TCPAddr).Port
}

// addProtocol adds a row to the table for the length of a test.
func addProtocol(t *testing.T, p protocol) {
	before := protocols
	protocols = append(slices.Clone(before), p)
	t.Cleanup(func() { protocols = before })
}

func TestRefusedConfigs(t *testing.T) {
	for want, config := range map[string]Config{
		"`stele user add":       {Host: "0.0.0.0"},
		"takes an IP address":   {Host: "not a host"},
		"--store":               {Store: "vitess://no-port/keyspace"},
		"add --ring":            {Join: []string{"127.0.0.1"}},
		"STELE_RING_SECRET":     {Ring: true, Host: "0.0.0.0"},
		"random characters":     {Ring: true, RingSecret: "short", Ports: map[string]int{"ring": 0}},
		"evicts nothing":        {Ring: true, MemcachedLimitBytes: 1 << 30},
		"at least 16MiB":        {CacheBytes: 1},
		"with no port":          {Advertise: "127.0.0.1:1"},
		`named "gopher"`:        {Only: []string{"gopher"}},
		`named "finger"`:        {Ports: map[string]int{"finger": 0}},
		"http=70000 is not":     {Ports: map[string]int{"http": 70000}},
		"port with --port http": {Only: []string{"http"}, Ports: map[string]int{"http": takenPort(t)}},
	} {
		if _, err := Start(t.Context(), config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTakenDefaultPortCostsOneProtocol(t *testing.T) {
	ports := map[string]int{}
	for _, name := range Protocols() {
		ports[name] = 0
	}
	addProtocol(t, protocol{name: "extra", defaultPort: takenPort(t)})
	var log bytes.Buffer
	s := start(t, Config{Ports: ports, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	check(t, s.Close())
	if len(s.Endpoints()) != len(ports) || !strings.Contains(log.String(), "--port extra=N") {
		t.Errorf("serving %v, with the log %q", s.Endpoints(), log.String())
	}
}

func TestHTTP(t *testing.T) {
	s := start(t, Config{Only: []string{"http"}, Ports: map[string]int{"http": 0}, Advertise: "localhost"})
	endpoint := s.Endpoints()[0]
	if !strings.HasPrefix(endpoint.URL, "http://localhost:") {
		t.Errorf("advertised %s", endpoint.URL)
	}
	for path, want := range map[string]int{
		"/healthz": 200, "/debug/pprof/heap": 200, "/debug/pprof/profile?seconds=0": 400, "/debug/pprof/none": 404,
	} {
		reply, err := http.Get("http://" + endpoint.Address + path)
		check(t, err)
		_, err = io.Copy(io.Discard, reply.Body)
		check(t, err)
		check(t, reply.Body.Close())
		if reply.StatusCode != want {
			t.Errorf("%s gives %d, want %d", path, reply.StatusCode, want)
		}
	}
}

// fragile echoes until it reads a zero byte, when it panics.
type fragile struct{}

func (fragile) Close() {}

func (fragile) ServeConn(_ context.Context, conn net.Conn) {
	for b := []byte{1}; ; _, _ = conn.Write(b) {
		if _, err := conn.Read(b); err != nil {
			return
		} else if b[0] == 0 {
			panic("zero")
		}
	}
}

func TestPanicEndsOneConnectionAndCloseEndsAll(t *testing.T) {
	addProtocol(t, protocol{"echo", 0, func(*Server, string) (handler, string) { return fragile{}, "" }})
	s := start(t, Config{Only: []string{"echo"}})
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", s.Endpoints()[0].Address)
		check(t, err)
		t.Cleanup(func() { check(t, conn.Close()) })
		return conn
	}
	echoes := func(conn net.Conn, b byte) bool {
		_, _ = conn.Write([]byte{b}) // a failure shows in the read
		_, err := conn.Read([]byte{0})
		return err == nil
	}
	bystander := dial()
	if echoes(dial(), 0) || !echoes(bystander, 1) {
		t.Error("a panic did not end exactly its own connection")
	}
	check(t, s.Close())
	if echoes(bystander, 1) {
		t.Error("a connection outlived Close")
	}
}

// polite greets, and takes a moment to say goodbye when the server stops.
type polite struct{}

func (polite) Close() {}

func (polite) ServeConn(ctx context.Context, conn net.Conn) {
	_, _ = conn.Write([]byte("<"))
	<-ctx.Done()
	time.Sleep(time.Millisecond)
	_, _ = conn.Write([]byte(">"))
}

func TestConnectionsLeaveFilesForTheStoreAndGetALastReply(t *testing.T) {
	addProtocol(t, protocol{"polite", 0, func(*Server, string) (handler, string) { return polite{}, "" }})
	s := start(t, Config{Only: []string{"polite"}, fileLimit: 8})
	var admitted []net.Conn
	for range 8 {
		conn, err := net.Dial("tcp", s.Endpoints()[0].Address)
		check(t, err)
		t.Cleanup(func() { check(t, conn.Close()) })
		if _, err := conn.Read([]byte{0}); err == nil {
			admitted = append(admitted, conn)
		}
	}
	if len(admitted) != 4 {
		t.Errorf("%d connections were served with 8 descriptors, want 4", len(admitted))
	}
	check(t, s.Close())
	for _, conn := range admitted {
		if last, err := io.ReadAll(conn); string(last) != ">" {
			t.Errorf("the last reply is %q, %v", last, err)
		}
	}
}
