package server

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// startAll returns each protocol's address.
func startAll(t *testing.T, config Config) (*Server, map[string]string) {
	config.Ports = map[string]int{}
	for _, name := range Protocols() {
		config.Ports[name] = 0
	}
	s, addresses := start(t, config), map[string]string{}
	for _, endpoint := range s.Endpoints() {
		addresses[endpoint.Protocol] = endpoint.Address
	}
	return s, addresses
}

// exchange sends pieces, and returns all that comes back until the server closes the connection.
func exchange(t *testing.T, address string, pieces ...string) string {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	defer func() { _ = conn.Close() }()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	for _, piece := range pieces {
		_, _ = io.WriteString(conn, piece) // the server may have closed it already
		time.Sleep(time.Millisecond)
	}
	reply, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%.40q has left the connection open", pieces)
	}
	return string(reply)
}

func TestABrowserCannotUseThePortsThatAreNotHTTP(t *testing.T) {
	_, addresses := startAll(t, Config{})
	const commands = "\r\nSET owned 1\r\nset owned 0 0 1\r\n1\r\n"
	for name, address := range addresses {
		if strings.HasPrefix(name, "http") || name == "hbase-rest" || name == "riak" {
			continue
		}
		for _, pieces := range [][]string{
			{"POST / HTTP/1.1\r\nHost: localhost\r\n" + commands}, {"PO", "ST", " / HTTP/1.1" + commands}, {"OPTIONS / HTTP/1.1" + commands},
			{"ANY / HTTP/1.1" + commands}, {"set", " ", "/a HT", "TP/1.1" + commands}, {"*", "1 / HTTP/1.1" + commands},
			{strings.Repeat("A", 100) + " / HTTP/1.1" + commands},
			{"GET /a", " HTTP/1.1" + commands}, {"GET /" + strings.Repeat("a", maxScreenedBytes) + " HTTP/1.1" + commands},
			{"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03" + commands}, {"\x00\x03\x00\x20\x21\x12\xa4\x42abcdefghijkl" + commands},
		} {
			if reply := exchange(t, address, pieces...); reply != "" && name != "sql" { // which greets first
				t.Errorf("%s answers %.40q with %.100q", name, pieces, reply)
			}
		}
	}
	redistest.Dial(t, addresses["redis"]).Want("DBSIZE", "0")
	if reply := exchange(t, addresses["redis"], "GET", " /path\r\nQUIT\r\n"); reply != "$-1\r\n+OK\r\n" {
		t.Errorf("a key that starts with a slash gives %q", reply)
	}
	if reply := exchange(t, addresses["memcached"], "get"+strings.Repeat(" /path", maxScreenedBytes/5), "\r\nquit\r\n"); reply != "END\r\n" {
		t.Errorf("many keys that start with a slash give %q", reply)
	}
	if reply := exchange(t, addresses["memcached"], "get owned\r\nquit\r\n"); reply != "END\r\n" {
		t.Errorf("memcached has %q", reply)
	}
}

func FuzzOpening(f *testing.F) {
	for _, opening := range []string{"GET /a HTTP/1.1\r\n", "GET /a\r\n", "POST /", "*1\r\n$4\r\nPING\r\n", "\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03"} {
		f.Add([]byte(opening))
	}
	f.Fuzz(func(t *testing.T, opening []byte) {
		if _, sure := judgeOpening(opening); !sure && strings.Contains(string(opening), "\n") {
			t.Errorf("a whole request, %q, would wait for more", opening)
		}
	})
}

func TestABrowserCannotUseTheHTTPPortsFromAnotherSite(t *testing.T) {
	s, addresses := startAll(t, Config{Advertise: "localhost"})
	status := func(address, path, headers string) string {
		return exchange(t, address, "GET "+path+" HTTP/1.1\r\nConnection: close\r\n"+strings.ReplaceAll(headers, "|", "\r\n")+"\r\n\r\n")[9:12]
	}
	paths := map[string]string{"http": "/api/users", "hbase-rest": "/version", "riak": "/ping"}
	for name, path := range paths {
		for headers, want := range map[string]string{
			"Host: 127.0.0.1:1": "200", "Host: LocalHost": "200", "Host: [::1]:1|Sec-Fetch-Site: none": "200",
			"Host: localhost:1|Origin: http://localhost:1": "200", "Host: localhost:1|Sec-Fetch-Site: same-origin": "200",
			"Host: localhost:1|Sec-Fetch-Site: cross-site": "403", "Host: localhost:1|Sec-Fetch-Site: same-site": "403",
			"Host: localhost:1|Origin: http://localhost:2": "403", "Host: localhost:1|Origin: null": "403",
			"Host: localhost:1|Referer: http://page.example/": "403", "Host: rebound.example|Sec-Fetch-Site: same-origin": "403",
			"Host: 0.0.0.0:1": "403", "Host: [::ffff:127.0.0.1]": "403", "Host: localhost.example": "403",
		} {
			if got := status(addresses[name], path, headers); got != want {
				t.Errorf("%s with %s: got %s, want %s", name, headers, got, want)
			}
		}
	}

	authtest.Add(t, s.users, "reader", "read:*")
	as := func(user string) string {
		r := &http.Request{Header: http.Header{}}
		r.SetBasicAuth(user, authtest.Password(user))
		return "Host: db.example|Authorization: " + r.Header.Get("Authorization")
	}
	for _, test := range [][3]string{
		{"/healthz", "Host: db.example", "200"}, {"/api/users", "Host: db.example", "401"}, {"/api/users", as("nobody"), "401"},
		{"/api/users", as("reader"), "200"}, {"/api/users", as("root") + "|Sec-Fetch-Site: cross-site", "403"},
		{"/debug/pprof/heap", "Host: localhost", "401"}, {"/debug/pprof/heap", as("reader"), "403"}, {"/debug/pprof/heap", as("root"), "200"},
	} {
		if got := status(addresses["http"], test[0], test[1]); got != test[2] {
			t.Errorf("%s: got %s", test, got)
		}
	}
}

func TestEveryPortHasTheCertificateAndItsRenewal(t *testing.T) {
	authority := authtest.NewAuthority(t)
	first, renewed := authority.Issue(t, "first"), authority.Issue(t, "renewed")
	_, addresses := startAll(t, Config{
		TLS:   TLS{CertFile: first.CertFile, KeyFile: first.KeyFile, ClientCAFile: authority.CertFile},
		Users: []User{{Name: "root", Password: "p", Grants: []string{"admin:*"}}},
	})
	dial := func(protocol string, own *authtest.Certificate) *tls.Conn {
		config := authority.Trusting()
		if own != nil {
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
		}
		conn, err := tls.Dial("tcp", addresses[protocol], config)
		check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	wantEverywhere := func(want string) {
		t.Helper()
		for name := range addresses {
			if name == "sql" || name == "riak-pb" { // whose protocols start TLS, and have their own tests
				continue
			}
			if got := dial(name, nil).ConnectionState().PeerCertificates[0].Subject.CommonName; got != want {
				t.Errorf("%s has the certificate %s, want %s", name, got, want)
			}
		}
	}
	wantEverywhere("first")
	before := dial("redis", nil)
	check(t, os.Rename(renewed.CertFile, first.CertFile))
	wantEverywhere("first")
	check(t, os.Rename(renewed.KeyFile, first.KeyFile))
	wantEverywhere("renewed")

	_, err := io.WriteString(before, "AUTH root p\r\n")
	check(t, err)
	if reply, err := bufio.NewReader(before).ReadString('\n'); reply != "+OK\r\n" {
		t.Errorf("a connection from before the renewal gives %q, %v", reply, err)
	}
	if reply := exchange(t, addresses["redis"], "AUTH root p\r\n"); reply != "" {
		t.Errorf("Redis answers %q without TLS", reply)
	}
	if reply := exchange(t, addresses["http"], "GET /"); !strings.Contains(reply, "only HTTPS") {
		t.Errorf("HTTP answers %q without TLS", reply)
	}
	for own, want := range map[*authtest.Certificate]string{
		authority.Issue(t, "root"): "{0:[]}", authority.Issue(t, "nobody"): "AccessDenied", nil: "AccessDenied",
		authtest.NewAuthority(t).Issue(t, "root"): "failed",
	} {
		reply, err := hbasetest.NewClient(t, dial("hbase", own), false, false).Try("getTableNames {}")
		if err != nil {
			reply = fmt.Sprint("failed: ", err)
		}
		if !strings.Contains(reply, want) {
			t.Errorf("Thrift gives %s, want %s", reply, want)
		}
	}
}

// It opens the data, and binds no port.
func TestAnAddressBeyondLoopbackNeedsAUser(t *testing.T) {
	config := Config{Host: "192.0.2.1", Dir: t.TempDir(), Only: []string{"http"}}.withDefaults()
	open := func() error {
		s := &Server{config: config, stop: func() {}}
		return errors.Join(s.openData(t.Context(), 0), s.Close())
	}
	if err := open(); err == nil || !strings.Contains(err.Error(), "`stele user add NAME --admin --data "+config.Dir+"`") {
		t.Errorf("with no users: %v", err)
	}
	config.Users = []User{{Name: "root", Password: "p", Grants: []string{"admin:*"}}}
	check(t, open())
	config.Users = nil
	check(t, open())
}

func TestACertificateThatDidNotLoadIsTriedAgain(t *testing.T) {
	authority := authtest.NewAuthority(t)
	old, renewed := authority.Issue(t, "old"), authority.Issue(t, "renewed")
	c, err := loadCertificates(TLS{CertFile: old.CertFile, KeyFile: old.KeyFile}, slog.New(slog.DiscardHandler))
	check(t, err)
	check(t, os.Rename(renewed.CertFile, old.CertFile))
	key, err := os.ReadFile(renewed.KeyFile)
	check(t, err)
	// The key is cured with no change of its size, time or mode.
	for _, step := range []struct {
		key  []byte
		want string
	}{{make([]byte, len(key)), "old"}, {key, "renewed"}} {
		check(t, os.WriteFile(old.KeyFile, step.key, 0o600))
		check(t, os.Chtimes(old.KeyFile, time.Time{}, time.Unix(1, 0)))
		if c.refresh(); c.plain.Certificates[0].Leaf.Subject.CommonName != step.want {
			t.Errorf("the certificate is not the %s one", step.want)
		}
	}
}

func TestAClientThatHasNotLoggedInCannotFillMemory(t *testing.T) {
	s, addresses := startAll(t, Config{})
	authtest.Add(t, s.users, "root", "admin:*")
	for _, test := range [][3]string{
		{"memcached", "get " + strings.Repeat("k ", 9<<10), "line too long"},
		{"memcached", "\x80\x21\x00\x05\x00\x00\x00\x00\x00\x01\x00\x00" + strings.Repeat("\x00", 12), "Auth"},
		{"hbase", "\x00\x10\x00\x00\x80\x01\x00\x01", "client certificate"},
		{"hbase", "\x80\x01\x00\x01\x00\x00\x00\x03get\x00\x00\x00\x01\x0b\x00\x02\x00\x10\x00\x00", "client certificate"},
	} {
		if reply := exchange(t, addresses[test[0]], test[1]); !strings.Contains(reply, test[2]) {
			t.Errorf("%s answers %.40q with %.100q", test[0], test[1], reply)
		}
	}
	// A Redis client that reads no replies has its requests kept for it.
	conn, err := net.Dial("tcp", addresses["redis"])
	check(t, err)
	defer func() { _ = conn.Close() }()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	requests := []byte(strings.Repeat("PING\r\n", 1<<20/6))
	for sent := 0; err == nil && sent < 128; sent++ {
		_, err = conn.Write(requests)
	}
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("Redis did not close the connection: %v", err)
	}
}
