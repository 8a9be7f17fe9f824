// Package hbasetest makes Thrift calls that are written as text, and returns their replies as text.
//
// A call is a method's name and its arguments' struct. A struct is {number:value ...}, a list is
// [value ...], a map is <key:value ...>, a string is quoted as in Go, an i64 ends in L and a byte in B:
//
//	getRowTs {1:"table" 2:"row" 3:99L}
package hbasetest

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

var ctx = context.Background()

// Client is a connection. A failure to reach the server ends the test.
type Client struct {
	t        testing.TB
	protocol thrift.TProtocol
	sequence int32
}

// Dial connects until the test ends.
func Dial(t testing.TB, addr string, framed, compact bool) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() }) // the server may have closed it first
	return NewClient(t, conn, framed, compact)
}

// NewClient makes calls on a connection.
func NewClient(t testing.TB, conn net.Conn, framed, compact bool) *Client {
	config := &thrift.TConfiguration{SocketTimeout: time.Minute, MaxFrameSize: 100 << 20}
	var transport thrift.TTransport = thrift.NewTSocketFromConnConf(conn, config)
	if framed {
		transport = thrift.NewTFramedTransportConf(transport, config)
	} else {
		transport = thrift.NewTBufferedTransport(transport, 64<<10)
	}
	if compact {
		return &Client{t: t, protocol: thrift.NewTCompactProtocolConf(transport, config)}
	}
	return &Client{t: t, protocol: thrift.NewTBinaryProtocolConf(transport, config)}
}

// Call formats a call, makes it, and returns the struct of its result. A refusal by the protocol
// starts with "exception".
func (c *Client) Call(format string, args ...any) string {
	c.t.Helper()
	reply, err := c.Try(fmt.Sprintf(format, args...))
	if err != nil {
		c.t.Fatalf("%.200s: %v", fmt.Sprintf(format, args...), err)
	}
	return reply
}

// Try is Call for a server that may be gone.
func (c *Client) Try(call string) (reply string, err error) {
	name, text, _ := strings.Cut(call, " ")
	c.sequence++
	p := &codec{TProtocol: c.protocol, text: text}
	p.check(p.WriteMessageBegin(ctx, name, thrift.CALL, c.sequence))
	p.write(p.parse())
	p.check(p.WriteMessageEnd(ctx))
	if p.check(p.Flush(ctx)); p.err != nil {
		return "", p.err
	}
	answered, kind, sequence, err := p.ReadMessageBegin(ctx)
	if p.check(err); kind == thrift.EXCEPTION {
		p.out.WriteString("exception ")
	} else if answered != name || sequence != c.sequence {
		p.check(fmt.Errorf("the reply is to %s number %d", answered, sequence))
	}
	p.read(thrift.STRUCT)
	p.check(p.ReadMessageEnd(ctx))
	return p.out.String(), p.err
}

// Scan opens a scanner with a TScan, reads it to its end so many rows at a time, and closes it. It
// returns the rows as one result, or else the first reply that is a failure.
func (c *Client) Scan(table, scan string, step int) string {
	c.t.Helper()
	reply := c.Call("scannerOpenWithScan {1:%q 2:%s}", table, scan)
	id, opened := strings.CutPrefix(reply, "{0:")
	if !opened {
		return reply
	}
	defer c.Call("scannerClose {1:%s", id)
	for rows := []string{}; ; {
		reply := c.Call("scannerGetList {2:%d 1:%s", step, id)
		if reply == "{0:[]}" {
			return "{0:[" + strings.Join(rows, " ") + "]}"
		} else if !strings.HasPrefix(reply, "{0:[") {
			return reply
		}
		rows = append(rows, reply[len("{0:["):len(reply)-len("]}")])
	}
}

var (
	causes     = regexp.MustCompile(`TableNotFound|TableNotEnabled|TableNotDisabled|NoSuchColumnFamily|IllegalArgument|DoNotRetry`)
	wallClocks = regexp.MustCompile(`\b\d{13}L`)
)

// Outcome returns what two servers must agree on: a failure's Java class, or a result in which the
// timestamps of these years are "now".
func Outcome(reply string) string {
	if reply == "{}" || strings.HasPrefix(reply, "{0:") {
		return wallClocks.ReplaceAllString(reply, "now")
	} else if cause := causes.FindString(reply); cause != "" {
		return cause
	}
	return reply
}

// Play makes a call, or a scan that is written `scan TABLE STEP {TScan}`, and returns its outcome.
func (c *Client) Play(line string) string {
	c.t.Helper()
	if words := strings.SplitN(line, " ", 4); words[0] == "scan" {
		step, _ := strconv.Atoi(words[2])
		return Outcome(c.Scan(words[1], words[3], step))
	}
	return Outcome(c.Call("%s", line))
}
