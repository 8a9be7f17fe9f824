package thrift

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/cluster/storetest"
	"github.com/steledb/stele/internal/wire/hbase/hbasetest"
)

// certified is a connection whose client has shown a certificate.
type certified struct {
	net.Conn
	name string
}

func (c certified) ConnectionState() tls.ConnectionState {
	return tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{Subject: pkix.Name{CommonName: c.name}}}}}
}

func connectAs(t *testing.T, s *Server, name string) *hbasetest.Client {
	ours, theirs := net.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.ServeConn(t.Context(), certified{theirs, name})
	}()
	t.Cleanup(func() { <-ended })
	return hbasetest.NewClient(t, ours, false, false)
}

func TestEveryMethodWithNoLoginAndAsAReader(t *testing.T) {
	s := newServer(t, storetest.Open(t))
	s.Users = authtest.Open(t)
	authtest.Add(t, s.Users, "reader", "read:hbase_default.t")
	root, reader, stranger, unknown := connectAs(t, s, "root"), connectAs(t, s, "reader"), connect(t, s, false, false), connectAs(t, s, "nobody")
	root.Call(createCall)
	root.Call(`createTable {1:"secret" 2:[{1:"a"}]}`)
	forReaders, onNoTable := regexp.MustCompile(`^(get|is|scanner)`), regexp.MustCompile(`^(getTableNames|getThrift|scannerGet|scannerClose)`)
	denied := func(reply string) bool { return strings.Contains(reply, "AccessDeniedException") }
	for name := range methods {
		arguments := map[string]string{
			"increment": `{1:{1:"%s" 2:"r" 3:"a:q" 4:1L}}`, "incrementRows": `{1:[{1:"%s" 2:"r" 3:"a:q" 4:1L}]}`, "append": `{1:{1:"%s" 2:"r"}}`,
		}[name]
		if arguments == "" {
			arguments = `{1:"%s"}`
		}
		call := name + " " + arguments
		if !denied(stranger.Call(call, "t")) || !denied(unknown.Call(call, "t")) {
			t.Errorf("%s needs no user", name)
		}
		if reply := reader.Call(call, "t"); denied(reply) == forReaders.MatchString(name) {
			t.Errorf("%s as a reader: %s", name, reply)
		}
		if reply := reader.Call(call, "secret"); denied(reply) == onNoTable.MatchString(name) || !denied(reply) && strings.Contains(reply, "secret") {
			t.Errorf("%s on another table: %s", name, reply)
		}
	}

	open := func(c *hbasetest.Client) string { return strings.TrimPrefix(c.Call(`scannerOpen {1:"t"}`), "{0:") }
	theirs, ours := open(root), open(reader)
	for _, name := range []string{"scannerGet", "scannerClose"} {
		if reply := reader.Call(name+" {1:%s", theirs); !strings.Contains(reply, "IllegalArgument") {
			t.Errorf("%s of another user's scanner: %s", name, reply)
		}
	}
	before := reader.Call("scannerGet {1:%s", ours)
	authtest.Regrant(t, s.Users, "reader")
	if after := reader.Call("scannerGet {1:%s", ours); before != "{0:[]}" || !denied(after) {
		t.Errorf("a scanner gives %s, and after a revoke %s", before, after)
	}
}
