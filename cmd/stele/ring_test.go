//go:build gms_pure_go

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/steledb/stele/internal/ring"
)

// member is a process of a ring, which may be stopped and started again on its folder.
type member struct {
	t          *testing.T
	host, data string
	flags      []string
	cmd        *exec.Cmd
	// ports are free ones at first, and then stay.
	ports map[string]string
}

var memberProtocols = []string{"memcached", "riak", "sql", "http", "ring"}

// membersMade gives each member an address of its own, where nothing else takes its port while it is down.
var membersMade atomic.Int32

func newMember(t *testing.T, flags ...string) *member {
	return &member{t: t, host: fmt.Sprint("127.0.9.", 1+membersMade.Add(1)%9), data: t.TempDir(), flags: flags, ports: map[string]string{}}
}

func (m *member) args() []string {
	args := []string{"serve", "--host", m.host, "--data", m.data, "--only", strings.Join(memberProtocols, ",")}
	for _, name := range memberProtocols {
		port := "0"
		if name == "ring" {
			port = cmp.Or(m.ports[name], port)
		}
		args = append(args, "--port", name+"="+port)
	}
	return append(args, m.flags...)
}

func (m *member) start() *member {
	m.t.Helper()
	m.cmd = stele(m.t, nil, m.args()...)
	cmd, log := m.cmd, new(strings.Builder)
	cmd.Stderr = log
	output, err := cmd.StdoutPipe()
	check(m.t, err)
	check(m.t, cmd.Start())
	m.t.Cleanup(func() {
		if _ = cmd.Wait(); m.t.Failed() { // its context has killed it, if it still ran
			m.t.Logf("%s:\n%s", m.address("ring"), log)
		}
	})
	lines := bufio.NewScanner(output)
	last := "http"
	if slices.Contains(m.flags, "--ring") {
		last = "ring"
	}
	for name := ""; name != last; {
		if !lines.Scan() {
			m.t.Fatal(cmd.Wait(), log)
		}
		name = strings.Fields(lines.Text())[0]
		m.ports[name] = printedPort.FindStringSubmatch(strings.ReplaceAll(lines.Text(), m.host, "127.0.0.1"))[1]
	}
	return m
}

func (m *member) stop(signal os.Signal) {
	m.t.Helper()
	check(m.t, m.cmd.Process.Signal(signal))
	if err := m.cmd.Wait(); signal != os.Kill {
		check(m.t, err)
	}
}

// refuses checks why the member does not start.
func (m *member) refuses(want string) {
	m.t.Helper()
	if output, err := stele(m.t, nil, m.args()...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
		m.t.Errorf("%v ends with %v and no %q:\n%s", m.flags, err, want, output)
	}
}

func (m *member) address(protocol string) string { return m.host + ":" + m.ports[protocol] }

func (m *member) join(flags ...string) *member {
	return newMember(m.t, append([]string{"--ring", "--join", m.address("ring")}, flags...)...).start()
}

func (m *member) http(protocol, method, path, body string) (int, string) {
	m.t.Helper()
	request, err := http.NewRequestWithContext(m.t.Context(), method, "http://"+m.address(protocol)+path, strings.NewReader(body))
	check(m.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	reply, err := http.DefaultTransport.RoundTrip(request)
	check(m.t, err)
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	check(m.t, err)
	return reply.StatusCode, string(text)
}

// riak makes a request, whose reply must have a status and contain some text.
func (m *member) riak(method, path, body string, status int, want string) {
	m.t.Helper()
	if got, text := m.http("riak", method, path, body); got != status || !strings.Contains(text, want) {
		m.t.Fatalf("%s %s on %s gives %d %q, and not %d %q", method, path, m.address("ring"), got, text, status, want)
	}
}

// memcached sends lines, which are parted by bars, and returns the replies in that form.
func (m *member) memcached(lines string) string {
	m.t.Helper()
	conn, err := net.Dial("tcp", m.address("memcached"))
	check(m.t, err)
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, strings.ReplaceAll(lines+"|quit|", "|", "\r\n"))
	check(m.t, err)
	replies, err := io.ReadAll(conn)
	check(m.t, err)
	return strings.ReplaceAll(strings.TrimSpace(string(replies)), "\r\n", "|")
}

func (m *member) expect(lines, want string) {
	m.t.Helper()
	if got := m.memcached(lines); got != want {
		m.t.Errorf("%q gives %q, and not %q", lines, got, want)
	}
}

func (m *member) command(args ...string) (string, error) {
	return run(m.t, append(args, "--host", m.host, "--port", "http="+m.ports["http"]+",sql="+m.ports["sql"])...)
}

func (m *member) must(want string, args ...string) string {
	m.t.Helper()
	output, err := m.command(args...)
	if err != nil || !strings.Contains(output, want) {
		m.t.Fatalf("%v gives %v and no %q:\n%s", args, err, want, output)
	}
	return output
}

// await waits until the ring has settled, and each of its members holds so many keys. It reads none of them.
func (m *member) await(patience time.Duration, members int, keys func(total, own int) bool) {
	m.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		var s ring.Status
		check(m.t, json.Unmarshal([]byte(m.must("", "ring", "status", "--json")), &s))
		done, total := s.Settled && len(s.Members) == members, 0
		for _, other := range s.Members {
			if done = done && other.Work != nil && other.Work.Hints == 0; done {
				total += other.Work.Keys
			}
		}
		for _, other := range s.Members {
			done = done && keys(total, other.Work.Keys)
		}
		if done {
			return
		} else if time.Now().After(deadline) {
			m.t.Fatalf("after %v:\n%s", patience, m.must("", "ring", "status"))
		}
	}
}

func each(n int) func(int, int) bool { return func(_, own int) bool { return own == n } }

const ringPatience = time.Minute

func threeMembers(t *testing.T, flags ...string) (a, b, c *member) {
	a = newMember(t, append([]string{"--ring"}, flags...)...).start()
	b = a.join(flags...)
	c = b.join(flags...)
	a.await(ringPatience, 3, each(0))
	return a, b, c
}

func objectPath(i int) string { return fmt.Sprint("/buckets/b/keys/", i) }

func TestARingOutlivesItsNodes(t *testing.T) {
	t.Parallel()
	const objects = 60
	a, b, c := threeMembers(t)
	b.stop(os.Kill)
	c.stop(os.Kill)
	for i := range objects {
		a.riak("PUT", objectPath(i)+"?w=1", fmt.Sprint(i), 204, "")
	}
	a.riak("DELETE", objectPath(0)+"?w=1", "", 204, "")
	a.riak("PUT", objectPath(1), "0", 503, "")
	a.riak("GET", objectPath(1)+"?pr=2", "", 503, "")
	a.riak("GET", "/stats", "", 200, fmt.Sprintf(`"hints_waiting":%d`, 2*objects))
	if _, metrics := a.http("http", "GET", "/metrics", ""); !strings.Contains(metrics, "\nstele_ring_quorum_failures_total 2\n") {
		t.Error(metrics)
	}
	b.flags, c.flags = b.flags[:1], c.flags[:1] // their folders know the ring
	b.start()
	c.start()
	a.await(10*time.Second, 3, each(objects))

	// The first node was started with no --join, so after a wipe it is the others that find it.
	a.stop(os.Kill)
	check(t, os.RemoveAll(a.data))
	a.start().await(ringPatience, 3, each(objects))
	b.stop(os.Kill)
	c.stop(syscall.SIGTERM)
	a.riak("GET", objectPath(0)+"?r=1", "", 404, "")
	for i := 1; i < objects; i++ {
		a.riak("GET", objectPath(i)+"?r=1", "", 200, fmt.Sprint(i))
	}
	mustRun(t, "check", "--data", c.data)
	c.flags = nil
	c.refuses("only `stele serve --ring`")
	c.flags = []string{"--ring", "--site", "elsewhere"}
	c.refuses("must leave the ring")
}

func TestMembersComeAndGo(t *testing.T) {
	t.Parallel()
	const objects = 100
	a := newMember(t).start()
	for i := range objects {
		a.riak("PUT", objectPath(i), "1", 204, "")
	}
	a.expect("set old 5 0 2|hi", "STORED")
	if _, err := a.command("ring", "status"); err == nil || !strings.Contains(err.Error(), "--ring") {
		t.Error(err)
	}
	a.stop(syscall.SIGTERM)
	a.flags = []string{"--ring"}
	if _, err := a.start().command("ring", "leave"); err == nil || !strings.Contains(err.Error(), "last member") {
		t.Error(err)
	}
	b, c, d := a.join(), a.join(), a.join()
	thrice := func(total, own int) bool { return total == 3*(objects+1) && own > objects/2 }
	a.await(ringPatience, 4, thrice)
	job := `{"inputs":"b","query":[{"map":{"language":"javascript","name":"Riak.mapValuesJson"}},{"reduce":{"language":"javascript","name":"Riak.reduceSum"}}]}`
	d.riak("POST", "/mapred", job, 200, "[100]")
	d.riak("GET", "/buckets?buckets=true", "", 200, `["b"]`)
	d.must("100", "sql", "-e", "SELECT COUNT(*) FROM riak_default.b")
	d.must("hi", "sql", "-e", "SELECT value FROM memcached.items")
	d.must("hi", "sql", "-e", "SELECT value FROM memcached.items WHERE `key` = 'old'")
	if _, err := d.command("sql", "-e", "DELETE FROM memcached.items WHERE flags = 5"); err == nil || !strings.Contains(err.Error(), "--ring") {
		t.Error(err)
	}

	a.must("has left", "ring", "leave")
	a.riak("GET", objectPath(0), "", 503, "")
	b.await(ringPatience, 3, thrice)
	if _, err := b.command("ring", "remove", c.address("ring")); err == nil || !strings.Contains(err.Error(), "is running") {
		t.Error(err)
	}
	c.stop(os.Kill)
	b.must("has been removed", "ring", "remove", c.address("ring"))
	c.refuses("start it on an empty folder")
	d.await(ringPatience, 2, each(objects+1))
	d.riak("POST", "/mapred", job, 200, "[100]")
	d.expect("get old", "VALUE old 5 2|hi|END")
}

func TestEveryNodeOfARingAnswersAlike(t *testing.T) {
	const secret = "0123456789abcdef"
	a, b, c := threeMembers(t, "--ring-secret", secret)
	a.expect("set n 0 0 1|0|add n 0 0 1|5|set gone 0 -1 1|x|get gone", "STORED|NOT_STORED|STORED|END")
	var clients sync.WaitGroup
	for _, m := range []*member{a, b, c} {
		clients.Go(func() { m.memcached(strings.Repeat("incr n 1 noreply|", 30) + "mn") })
	}
	clients.Wait()
	token := strings.Fields(strings.Split(b.memcached("gets n"), "|")[0])[4]
	c.expect("get n|cas n 0 0 1 "+token+"|7", "VALUE n 0 2|90|END|STORED")
	a.expect("cas n 0 0 1 "+token+"|8|append n 0 0 1|0|get n", "EXISTS|STORED|VALUE n 0 2|70|END")
	b.expect("flush_all|set after 0 0 1|y", "OK|STORED")
	c.expect("get n after|delete after|delete after", "VALUE after 0 1|y|END|DELETED|NOT_FOUND")
	b.riak("GET", "/buckets?buckets=true", "", 200, "[]")
	if _, err := b.command("sql", "-e", "SELECT * FROM riak_.m"); err == nil {
		t.Error("SQL reaches the items as a bucket")
	}

	a.riak("PUT", "/buckets/b/props", `{"props":{"n_val":2}}`, 204, "")
	c.riak("GET", "/buckets/b/props", "", 200, `"n_val":2`)
	c.stop(os.Kill)
	t.Setenv(passwordVariable, "a long password")
	t.Setenv(newPasswordVariable, "a long password")
	a.must("", "user", "add", "root", "--admin")
	b.riak("GET", objectPath(0), "", 401, "")
	c.start().riak("GET", objectPath(0), "", 401, "")
	if _, err := c.command("ring", "status"); err == nil {
		t.Error("the status needs no login")
	}
	c.must("active", "ring", "status", "--user", "root")
	b.must("", "user", "remove", "root", "--turn-logins-off", "--user", "root")
	a.riak("GET", objectPath(0), "", 404, "")
}
