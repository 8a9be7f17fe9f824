package mesh

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/steledb/stele/internal/ring"
)

func TestMain(m *testing.M) {
	// A probe that is under way outlives memberlist's Shutdown until its timeout.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

const secret = "sixteen or more characters"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tapped keeps what a listener's connections read.
type tapped struct {
	net.Listener
	mu   sync.Mutex
	seen []byte
}

func (l *tapped) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = append(l.seen, b...)
	return len(b), nil
}

type tappedConn struct {
	net.Conn
	tap io.Writer
}

func (c tappedConn) Read(b []byte) (int, error) { return io.TeeReader(c.Conn, c.tap).Read(b) }

func (l *tapped) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return tappedConn{conn, l}, err
}

// echo starts a node that answers each request with itself.
func echo(t *testing.T, secret string) (*Mesh, *tapped) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	tap := &tapped{Listener: listener}
	m, err := New(Config{Name: listener.Addr().String(), Listener: tap, Secret: secret})
	check(t, err)
	t.Cleanup(m.Close)
	check(t, m.Serve(func(request []byte) []byte { return request }))
	return m, tap
}

func ask(from, to *Mesh, request []byte) ring.Reply {
	replies := from.NewInbox(1)
	from.Send(to.config.Name, request, false, replies)
	return replies.Take()
}

func TestOnlyTheSameSecretGetsThrough(t *testing.T) {
	request := []byte("a value that nobody else may read")
	for _, secrets := range [][2]string{{secret, secret}, {"", ""}, {secret, secret + "!"}, {"", secret}, {secret, ""}} {
		a, _ := echo(t, secrets[0])
		b, tap := echo(t, secrets[1])
		a.Track([]string{b.config.Name})
		reply := ask(a, b, request)
		if same := secrets[0] == secrets[1]; same != bytes.Equal(reply.Body, request) || !same && !strings.Contains(reply.Err.Error(), "--ring-secret") {
			t.Errorf("with the secrets %q, the reply is %q, %v", secrets, reply.Body, reply.Err)
		}
		if b.Close(); bytes.Contains(tap.seen, request) != (secrets == [2]string{}) {
			t.Errorf("with the secrets %q, the wire shows %q", secrets, tap.seen)
		}
	}
}

func TestAClientWithAnotherKeyIsRefusedThoughItTrustsTheNode(t *testing.T) {
	a, _ := echo(t, secret+"!")
	b, _ := echo(t, secret)
	a.tls.VerifyConnection = nil
	a.Track([]string{b.config.Name})
	if reply := ask(a, b, []byte("x")); !errors.Is(reply.Err, ring.ErrUnreachable) {
		t.Error(reply)
	}
}

func TestWithNoSecretOnlyLoopbackIsDialled(t *testing.T) {
	m := new(Mesh)
	if m.checkTarget("tcp", "192.0.2.1:7946", nil) == nil || m.checkTarget("tcp", "127.0.0.9:7946", nil) != nil {
		t.Error("the wrong address is refused")
	}
}

func TestRepliesFindTheirRequestsAndGossipRuns(t *testing.T) {
	a, _ := echo(t, "")
	b, _ := echo(t, "")
	a.Track([]string{b.config.Name})
	b.Track([]string{a.config.Name})
	var clients sync.WaitGroup
	for i := range 100 {
		clients.Go(func() {
			request := fmt.Append(make([]byte, i*i*10), i)
			if reply := ask(a, b, request); !bytes.Equal(reply.Body, request) {
				t.Errorf("request %d gets %d bytes, %v", i, len(reply.Body), reply.Err)
			}
		})
	}
	clients.Wait()
	for deadline := time.Now().Add(time.Minute); a.gossip.list.NumMembers() < 2; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("memberlist never learns of the other node")
		}
	}
	b.Close()
	if reply := ask(a, b, []byte("x")); !ring.IsAway(reply.Err) || a.Up(b.config.Name) {
		t.Errorf("a node that has stopped is up, or gives %v", reply.Err)
	}
}

func TestANodeThatStallsTakesOnlySoManyRequests(t *testing.T) {
	a, _ := echo(t, "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	b, err := New(Config{Name: listener.Addr().String(), Listener: listener})
	check(t, err)
	t.Cleanup(b.Close)
	stalled := make(chan struct{})
	check(t, b.Serve(func(request []byte) []byte {
		<-stalled
		return request
	}))
	b.served.Add(maxServedBytes - 1)
	a.Track([]string{b.config.Name})
	first := a.NewInbox(1)
	a.Send(b.config.Name, []byte("x"), false, first)
	if reply := ask(a, b, []byte("y")); !ring.IsAway(reply.Err) || !strings.Contains(reply.Err.Error(), "overloaded") {
		t.Errorf("a request past the limit gives %v", reply)
	}
	if close(stalled); first.Take().Err != nil || ask(a, b, []byte("z")).Err != nil {
		t.Error("a request within the limit fails")
	}
}

func TestRequestsThatWaitedOutAPauseAreNotRun(t *testing.T) {
	sender, receiver := newPipe(), newPipe()
	sender.post(1, []byte("request"))
	receiver.awake.Store(new(time.Now().Add(-longestPause - beat)))
	err := receiver.read(bytes.NewReader(sender.queued), func(uint64, []byte) { t.Error("the request is delivered") })
	if !errors.Is(err, errPaused) || !errors.Is(receiver.watch(t.Context()), errPaused) {
		t.Errorf("the connection stays, or ends with %v", err)
	}
}

func FuzzPipe(f *testing.F) {
	p := newPipe()
	p.post(1, []byte("request"))
	p.post(0, nil)
	f.Add(p.queued)
	f.Fuzz(func(t *testing.T, stream []byte) {
		delivered := 0
		err := newPipe().read(bytes.NewReader(stream), func(_ uint64, body []byte) { delivered += headerBytes + len(body) })
		if err == nil || delivered > len(stream) {
			t.Errorf("%d bytes give %d, and %v", len(stream), delivered, err)
		}
	})
}
