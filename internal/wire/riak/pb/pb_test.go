package pb

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/auth/authtest"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/wire/riak"
	"github.com/steledb/stele/internal/wire/riak/riaktest"
)

var must = riaktest.Must

// client writes a message as its code and then its fields: 9 1:"bucket" 3:2 4:{1:"inner"}. $CONTEXT is the last that it got.
type client struct {
	t       testing.TB
	conn    net.Conn
	context string
}

func dial(t testing.TB, service *riak.Service) *client {
	ours, theirs := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		NewServer(service).ServeConn(context.Background(), theirs)
	}()
	t.Cleanup(func() {
		_ = ours.Close()
		<-done
	})
	return &client{t: t, conn: ours}
}

var token = regexp.MustCompile("(\\d+):(\\{|\\d+|\\$CONTEXT|\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`)|\\}")

func (c *client) encode(text string) []byte {
	first, rest, _ := strings.Cut(text, " ")
	code, _ := strconv.Atoi(first)
	frame, open := []byte{0, 0, 0, 0, byte(code)}, []field(nil)
	for _, m := range token.FindAllStringSubmatch(rest, -1) {
		n, _ := strconv.Atoi(m[1])
		number := protowire.Number(n)
		if value, err := strconv.ParseUint(m[2], 10, 64); err == nil {
			frame = appendUint(frame, number, value)
		} else if value, err := strconv.Unquote(m[2]); err == nil {
			frame = appendBytes(frame, number, value)
		} else if m[2] == "$CONTEXT" {
			frame = appendBytes(frame, number, c.context)
		} else if m[2] == "{" {
			open = append(open, field{})
			frame, open[len(open)-1] = openField(frame, number, 0)
		} else {
			frame, open = open[len(open)-1].close(frame), open[:len(open)-1]
		}
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

var chosenKey = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// show takes bytes that are not all printable for a message.
func (c *client) show(body []byte) string {
	var fields []string
	for m := (message{rest: body}); m.next(); {
		value := strconv.Quote(string(m.value))
		switch {
		case m.kind == protowire.VarintType:
			value = strconv.FormatUint(m.varint, 10)
		case bytes.HasPrefix(m.value, []byte{1, 1, 0}):
			value, c.context = "$CONTEXT", string(m.value)
		case chosenKey.Match(m.value):
			value = "RANDOM"
		case bytes.ContainsFunc(m.value, func(r rune) bool { return r < ' ' }):
			value = "{" + c.show(m.value) + "}"
		case strings.Contains(value, `\"`):
			value = "`" + string(m.value) + "`"
		}
		fields = append(fields, fmt.Sprint(m.number, ":", value))
	}
	return strings.Join(fields, " ")
}

func (c *client) read() string {
	header := make([]byte, 5)
	_, err := io.ReadFull(c.conn, header)
	must(c.t, err)
	body := make([]byte, binary.BigEndian.Uint32(header)-1)
	_, err = io.ReadFull(c.conn, body)
	must(c.t, err)
	return strings.TrimSpace(fmt.Sprint(header[4], " ", c.show(body)))
}

func (c *client) send(frames []byte) {
	go func() { _, _ = c.conn.Write(frames) }() // a pipe holds nothing, and a failure shows in the reply
}

// ask returns the replies up to that to a request for the client's id, which it sends behind.
func (c *client) ask(text string) string {
	c.send(append(c.encode(text), c.encode("3")...))
	replies := []string{c.read()}
	for next := c.read(); !strings.HasPrefix(next, "4 ") && !strings.Contains(next, "Security is"); next = c.read() {
		replies = append(replies, next)
	}
	return strings.Join(replies, "\n")
}

func (c *client) want(text, want string) {
	if c.t.Helper(); !strings.Contains(c.ask(text), want) {
		c.t.Errorf("%.100s gives %.200s, want %s", text, c.ask(text), want)
	}
}

func TestRecordedCases(t *testing.T) {
	riaktest.Replay(t, "testdata/cases.txt", dial(t, riaktest.Open(t, riak.Config{})).ask)
}

func TestLargeAndBrokenFramesLeaveTheConnection(t *testing.T) {
	c := dial(t, riaktest.Open(t, riak.Config{}))
	value := strings.Repeat("v", 3*outputBytes)
	c.want(`11 1:"b" 2:"k" 4:{1:"`+value+`"} 7:1`, value)
	huge := binary.BigEndian.AppendUint32(nil, riak.MaxRequestBytes+1)
	for want, frame := range map[string][]byte{
		"too_large": append(huge, make([]byte, riak.MaxRequestBytes+1)...), "no code": {0, 0, 0, 0}, "not valid": {0, 0, 0, 3, 9, 10, 5},
	} {
		c.send(append(frame, c.encode("1")...))
		if got := c.read() + c.read(); !strings.Contains(got, want) || !strings.HasSuffix(got, "2") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	deep := `82 1:"b" 2:"k" 3:"map" 5:{3:{` + strings.Repeat(`2:{1:{1:"m" 2:5} 6:{`, 40) + strings.Repeat("}}", 40) + "}}"
	c.want(deep, "more than 32 deep")
	c.want(`82 1:"b" 2:"k" 3:"map" 5:{3:{2:{1:{1:"`+value+`" 2:2} 3:{`+strings.Repeat(`1:"" `, 200)+`}}}}`, "too_large")
}

func TestEveryCallNeedsItsGrant(t *testing.T) {
	users := authtest.Open(t)
	service := riaktest.Open(t, riak.Config{Users: users})
	dial(t, service).want(`253 1:"any" 2:"thing"`, "254")
	const names = ` 1:"b" 2:"k"`
	requests := map[byte]string{
		codeGet: names, codePut: names, codeDelete: names, codeBuckets: "", codeKeys: ` 1:"b"`, codeGetProps: ` 1:"b"`, codeSetProps: ` 1:"b"`,
		codeMapReduce: " 1:`{\"inputs\":\"b\",\"query\":[]}`", codeIndex: names, codeResetProps: ` 1:"b"`, codeGetType: "", codeSetType: "",
		codePreflist: names, codeAddCounter: names, codeGetCounter: names, codeFetchData: names, codeUpdateData: names,
	}
	needs := map[byte]auth.Level{
		codePut: auth.Write, codeDelete: auth.Write, codeAddCounter: auth.Write, codeUpdateData: auth.Write,
		codeSetProps: auth.Admin, codeResetProps: auth.Admin, codeSetType: auth.Admin,
	}
	for level, grant := range []string{"admin:riak_other", "read:riak_default", "write:riak_default", "admin:riak_default"} {
		user := fmt.Sprint("user", level)
		authtest.Add(t, users, user, grant)
		c, anonymous := dial(t, service), dial(t, service)
		c.want(fmt.Sprintf("253 1:%q 2:%q", user, authtest.Password(user)), "254")
		for _, call := range calls {
			if call.run != nil && call.code < codeAuth {
				anonymous.want(fmt.Sprint(call.code), "Security is enabled")
			}
			if rest, found := requests[call.code]; found != (call.level != 0) {
				t.Errorf("%s is not tested", call.name)
			} else if found && strings.Contains(c.ask(fmt.Sprint(call.code)+rest), "Permission denied") != (auth.Level(level) < max(needs[call.code], auth.Read)) {
				t.Errorf("%s with %s gives %s", call.name, grant, c.ask(fmt.Sprint(call.code)+rest))
			}
		}
		if level == 0 {
			c.want(`253 1:"user0" 2:"wrong"`, "Authentication failed")
			c.want("1", "Security is enabled")
			c.want(`253 1:"`+strings.Repeat("u", eagerBytes)+`"`, "Security is enabled")
		}
	}
}

func TestTLSComesFirst(t *testing.T) {
	authority := authtest.NewAuthority(t)
	c := dial(t, riaktest.Open(t, riak.Config{TLS: &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "server").Certificate}}}))
	c.want(`253 1:"u" 2:"p"`, "STARTTLS")
	c.want("255", "no request sent after it")
	if c.send(c.encode("255")); c.read() != "255" {
		t.Fatal("TLS is refused")
	}
	config := authority.Trusting()
	config.ServerName = "127.0.0.1"
	c.conn = tls.Client(c.conn, config)
	c.want("1", "2")
}

// offline answers requests with no connection.
func offline(t testing.TB) func(frame []byte) ([]byte, error) {
	c := &conn{Service: riaktest.Open(t, riak.Config{}), ctx: context.Background(), socket: discard{}}
	c.measured = meter.New("riak-pb", meter.NewSlowLog(0, nil)).Tally()
	return func(frame []byte) ([]byte, error) {
		c.out = c.out[:0]
		err := c.dispatch(frame[4], frame[5:])
		return c.out, err
	}
}

type discard struct{ net.Conn }

func (discard) Write(b []byte) (int, error) { return len(b), nil }

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`11 1:"b" 2:"k" 4:{1:"v" 6:{1:"b"} 10:{1:"a_int" 2:"1"}} 7:1`, `25 1:"b" 2:"a_int" 3:1 5:"0" 6:"9" 9:1`, `21 1:"b" 2:{1:2 15:1 24:1}`, `19 1:"b"`,
		`82 1:"b" 2:"k" 3:"map" 5:{3:{1:{1:"x" 2:1} 2:{1:{1:"s" 2:2} 3:{1:"m"}}}} 9:1`,
	} {
		f.Add(new(client).encode(seed))
	}
	do := offline(f)
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) < 5 || bytes.Contains(frame, []byte("panic")) {
			return
		}
		if _, err := do(frame); err != nil && strings.HasPrefix(err.Error(), "internal error") {
			t.Error(err)
		}
	})
}

func TestCompatibilityPageIsCurrent(t *testing.T) {
	page, refused := "\n| Code | Request | Needs | Note |\n|---|---|---|---|\n", ""
	for _, c := range calls {
		needs := ""
		if c.level != 0 {
			needs = "`" + c.level.String() + "`"
		} else if !slices.Contains([]byte{codeAuth, codeStartTLS}, c.code) {
			needs = "a login"
		}
		if c.run == nil {
			refused += fmt.Sprintf("| %d | `%s` | | Refused |\n", c.code, c.name)
		} else {
			page += fmt.Sprintf("| %d | `%s` | %s | %s |\n", c.code, c.name, needs, c.note)
		}
	}
	riaktest.CheckPage(t, "pb", page+refused+"\n")
}
