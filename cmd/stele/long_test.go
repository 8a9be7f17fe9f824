package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/steledb/stele/internal/server"
	"github.com/steledb/stele/internal/server/mixedload"
)

var (
	idleCount = flag.Int("idle", 0, "how many idle connections to measure")
	soakTime  = flag.Duration("soak", 0, "how long to watch the program under load")
)

// usage is what a process holds.
type usage struct{ residentMB, heapMB, goroutines, files int }

func numberAfter(t *testing.T, label string, text []byte) int {
	found := regexp.MustCompile(label + `\s*(\d+)`).FindSubmatch(text)
	if found == nil {
		t.Fatalf("%.200q has no %s", text, label)
	}
	n, err := strconv.Atoi(string(found[1]))
	check(t, err)
	return n
}

func residentMB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, err)
	return numberAfter(t, "VmRSS:", status) * 1024 / 1e6
}

func usageOf(t *testing.T, pid int, addresses map[string]string) usage {
	profile := func(query string) []byte {
		reply, err := http.Get("http://" + addresses["http"] + "/debug/pprof/" + query)
		check(t, err)
		text, err := io.ReadAll(reply.Body)
		check(t, err)
		check(t, reply.Body.Close())
		return text
	}
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	check(t, err)
	return usage{
		residentMB(t, pid), numberAfter(t, "# HeapAlloc =", profile("heap?debug=1&gc=1")) / 1e6,
		numberAfter(t, "total", profile("goroutine?debug=1")), len(files),
	}
}

// greeting is what a client of a protocol sends before it falls idle, and what the last reply ends with.
type greeting struct {
	requests []string
	ending   string
}

// greetings send and receive a value of a size, as a connection in a pool once has.
func greetings(size int) map[string]greeting {
	value := strings.Repeat("v", size) + "!"
	long := func(text string) string { return string(binary.BigEndian.AppendUint32(nil, uint32(len(text)))) + text }
	command, _ := bson.Marshal(bson.D{ // these always encode
		{Key: "aggregate", Value: 1}, {Key: "pipeline", Value: bson.A{bson.M{"$documents": bson.A{bson.M{"v": value}}}}},
		{Key: "cursor", Value: bson.M{}}, {Key: "$db", Value: "test"},
	})
	message := binary.LittleEndian.AppendUint32(nil, uint32(21+len(command)))
	query := "\x03SELECT '" + value + "' AS v"
	field := func(to []byte, number byte, text string) []byte {
		return append(binary.AppendUvarint(append(to, number<<3|2), uint64(len(text))), text...)
	}
	put := field([]byte{11}, 1, "b") // to which are added a key, a content and return_body
	return map[string]greeting{
		"sql": {[]string{
			"\x26\x00\x00\x01\x00\x82\x00\x00" + strings.Repeat("\x00", 28) + "root\x00\x00",
			string(binary.LittleEndian.AppendUint32(nil, uint32(len(query)))) + query,
		}, "v!"},
		"mongo": {[]string{string(message) + "\x01\x00\x00\x00\x00\x00\x00\x00\xdd\x07\x00\x00\x00\x00\x00\x00\x00" + string(command)}, "v!"},
		"cql": {[]string{
			"\x04\x00\x00\x01\x01" + long("\x00\x01\x00\x0bCQL_VERSION\x00\x053.0.0"),
			"\x04\x00\x00\x02\x07" + long(long("SELECT (text)'"+value+"' AS v FROM system.local")+"\x00\x01\x00"),
		}, "v!"},
		"redis":     {[]string{fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s\r\nGET k\r\n", len(value), value)}, "v!"},
		"memcached": {[]string{fmt.Sprintf("set k 0 0 %d\r\n%s\r\nget k\r\n", len(value), value)}, "v!"},
		"hbase":     {[]string{"\x80\x01\x00\x01" + long("getRow") + "1234\x0b\x00\x01" + long("absent") + "\x0b\x00\x02" + long(value) + "\x00"}, "absent"},
		"riak-pb":   {[]string{long(string(field(field(put, 2, "k"), 4, string(field(nil, 1, value)))) + "\x38\x01")}, "v!"},
		"riak": {[]string{fmt.Sprintf("PUT /buckets/b/keys/k?returnbody=true HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n"+
			"Content-Length: %d\r\n\r\n%s", len(value), value)}, "v!"},
		"http":       {[]string{"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"}, "200 OK"},
		"hbase-rest": {[]string{"GET /version/cluster HTTP/1.1\r\nHost: localhost\r\nAccept: text/plain\r\n\r\n"}, "200 OK"},
	}
}

func greet(t *testing.T, address string, g greeting) net.Conn {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	check(t, conn.(*net.TCPConn).SetLinger(0)) // or thousands of ports would stay taken
	exchange(t, conn, strings.Join(g.requests, ""), g.ending)
	return conn
}

func exchange(t *testing.T, conn net.Conn, request, ending string) {
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := io.WriteString(conn, request)
	check(t, err)
	var got []byte
	for in := bufio.NewReader(conn); !bytes.HasSuffix(got, []byte(ending)); {
		part, err := in.ReadBytes(ending[len(ending)-1])
		if got = append(got, part...); err != nil {
			t.Fatalf("%v after %.300q", err, got)
		}
	}
}

func TestAConnectionWorksAfterGivingUpItsBuffers(t *testing.T) {
	t.Parallel()
	running, addresses := startHere(t, inMemory(vfs.NewMem()))
	conns, all := map[string]net.Conn{}, greetings(30_000)
	if _, hasSQL := mixedload.New().Record()["sql"]; !hasSQL {
		delete(all, "sql")
	}
	for _, protocol := range server.Protocols() {
		if _, has := greetings(0)[protocol]; !has {
			t.Errorf("%s has no greeting", protocol)
		}
	}
	for protocol, g := range all {
		conns[protocol] = greet(t, addresses[protocol], g)
	}
	time.Sleep(2200 * time.Millisecond)
	for protocol, g := range all {
		exchange(t, conns[protocol], g.requests[len(g.requests)-1], g.ending)
	}
	check(t, running.Close()) // while they wait with a deadline
	for _, conn := range conns {
		check(t, conn.Close())
	}
}

func TestIdleConnectionsCostLittle(t *testing.T) {
	if *idleCount == 0 || runtime.GOOS != "linux" {
		t.Skip("it needs Linux, and -idle 10000")
	}
	const bytesEach, settling = 30_000, 12 * time.Second
	for _, size := range []int{10, 30_000} {
		for protocol, g := range greetings(size) {
			t.Run(fmt.Sprint(protocol, "/", size), func(t *testing.T) {
				cmd, addresses := serveAll(t, t.TempDir())
				for range *idleCount {
					defer greet(t, addresses[protocol], g).Close() //nolint:errcheck // the server ends next
				}
				atOnce := residentMB(t, cmd.Process.Pid)
				time.Sleep(settling)
				resident := residentMB(t, cmd.Process.Pid)
				t.Logf("%s, values of %d bytes: the process takes %d MB once they are open, and %d MB when idle", protocol, size, atOnce, resident)
				if resident*1e6 > bytesEach**idleCount {
					t.Errorf("that is over %d bytes for each", bytesEach)
				}
				check(t, cmd.Process.Kill())
			})
		}
	}
}

// The caches are small, so that they are full by the end of the first third. The clients reconnect
// before each sample.
func TestALongLoadStaysFlat(t *testing.T) {
	if *soakTime == 0 || runtime.GOOS != "linux" {
		t.Skip("it needs Linux, and -soak 20m")
	}
	const samplesEach = 8
	load, data := mixedload.New(), t.TempDir()
	cmd, addresses := serveAll(t, data, "--cache", "32MiB")
	var samples []usage
	for i := range 3 * samplesEach {
		session, until := load.Connect(t, addresses), time.Now().Add(*soakTime/(3*samplesEach))
		if i == 0 {
			session.Create(t.Context())
		}
		check(t, session.RunWhile(t.Context(), func(int) bool { return time.Now().Before(until) }))
		check(t, session.Verify(t.Context(), load.Record()))
		samples = append(samples, usageOf(t, cmd.Process.Pid, addresses))
		session.Close()
		t.Logf("%+v", samples[i])
	}
	for _, measure := range []struct {
		name  string
		of    func(usage) int
		slack int
	}{
		{"resident memory", func(u usage) int { return u.residentMB }, 16}, {"the live heap", func(u usage) int { return u.heapMB }, 6},
		{"goroutines", func(u usage) int { return u.goroutines }, 8}, {"open files", func(u usage) int { return u.files }, 16},
	} {
		median := func(third int) int {
			part := slices.SortedFunc(slices.Values(samples[third*samplesEach:][:samplesEach]), func(a, b usage) int { return measure.of(a) - measure.of(b) })
			return measure.of(part[samplesEach/2])
		}
		if middle, last := median(1), median(2); last > middle+middle/10+measure.slack {
			t.Errorf("%s grew from %d in the middle third to %d in the last", measure.name, middle, last)
		}
	}
	t.Logf("steps: %v", load.Record())
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
	mustRun(t, "check", "--data", data)
}
