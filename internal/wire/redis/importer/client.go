package importer

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

const (
	dialTimeout = 10 * time.Second
	// replyTimeout is for one batch of commands, which a server may take long over.
	replyTimeout = 5 * time.Minute
)

// AllDatabases stands for a database's number.
const AllDatabases = -1

// Source is a Redis to copy from.
type Source struct {
	Address        string
	Database       int
	user, password string
}

// ParseSource reads redis://[user:password@]HOST[:PORT][/DB]. Its errors quote none of the text,
// since a password that lacks its escapes can turn up in any part.
func ParseSource(text string) (Source, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return Source{}, errors.New("write the source as redis://[user:password@]HOST[:PORT][/DB], " +
			"with characters such as / ? # in a password percent-encoded")
	}
	s := Source{Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), Database: AllDatabases}
	if number := strings.TrimPrefix(u.Path, "/"); number != "" {
		if s.Database, err = strconv.Atoi(number); err != nil || s.Database < 0 {
			return Source{}, errors.New("what follows the source's host must be the number of a database")
		}
	}
	if password, ok := u.User.Password(); ok {
		s.user, s.password = u.User.Username(), password
	} else {
		s.password = u.User.Username() // as redis-cli reads redis://password@HOST
	}
	return s, nil
}

// refusal is an error reply. Any other error of a client means that its connection is lost.
type refusal struct{ server, text string }

func (r refusal) Error() string { return r.server + " replied: " + r.text }

// client is a connection that sends commands in batches.
type client struct {
	name    string
	conn    net.Conn
	reader  *bufio.Reader
	batch   resp.Writer
	queued  int
	release func() bool
}

func dial(ctx context.Context, name, address string, secure *tls.Config) (*client, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	connect := dialer.DialContext
	if secure != nil {
		connect = (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext
	}
	conn, err := connect(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", name, err)
	}
	release := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &client{name: name, conn: conn, reader: bufio.NewReaderSize(conn, 64<<10), release: release}, nil
}

func (c *client) close() {
	c.release()
	_ = c.conn.Close() // Every write has been answered.
}

func (c *client) authenticate(s Source) (err error) {
	if s.user != "" {
		_, err = c.do("AUTH", s.user, s.password)
	} else if s.password != "" {
		_, err = c.do("AUTH", s.password)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		// The rest of the reply may quote the command.
		code, _, _ := strings.Cut(refused.text, " ")
		return fmt.Errorf("%s did not accept the user and password (%s)", c.name, code)
	}
	return err
}

// queue adds a command to the batch. Its arguments are strings, bytes and integers.
func (c *client) queue(args ...any) {
	c.queued++
	c.batch.Array(len(args))
	for _, arg := range args {
		switch arg := arg.(type) {
		case []byte:
			c.batch.Bulk(arg)
		case string:
			c.batch.Text(arg)
		default:
			c.batch.Text(fmt.Sprint(arg))
		}
	}
}

// flush sends the batch and returns its replies, some of which may be errors.
func (c *client) flush() ([]resp.Value, error) {
	replies := make([]resp.Value, c.queued)
	err := c.conn.SetDeadline(time.Now().Add(replyTimeout))
	if err == nil {
		_, err = c.conn.Write(c.batch.Bytes)
	}
	c.batch.Bytes, c.queued = c.batch.Bytes[:0], 0
	for i := 0; i < len(replies) && err == nil; i++ {
		replies[i], err = resp.Read(c.reader)
	}
	if err != nil {
		return nil, fmt.Errorf("the connection to %s failed: %w", c.name, err)
	}
	return replies, nil
}

func (c *client) check(reply resp.Value) error {
	if reply.Kind == resp.Error {
		return refusal{c.name, string(reply.Text)}
	}
	return nil
}

// do sends the batch with one more command, and returns the last reply unless any is an error.
func (c *client) do(args ...any) (resp.Value, error) {
	c.queue(args...)
	replies, err := c.flush()
	for _, reply := range replies {
		err = cmp.Or(err, c.check(reply))
	}
	if err != nil {
		return resp.Value{}, err
	}
	return replies[len(replies)-1], nil
}

// scan runs a command of the SCAN family to its end.
func (c *client) scan(command []any, count int, visit func(items []resp.Value) error) error {
	for cursor := "0"; ; {
		page, err := c.do(append(command, cursor, "COUNT", count)...)
		if err != nil {
			return err
		}
		if err := visit(item(page, 1).Items); err != nil {
			return err
		}
		if cursor = string(item(page, 0).Text); cursor == "0" {
			return nil
		}
	}
}

// info returns the fields of INFO.
func (c *client) info() (map[string]string, error) {
	reply, err := c.do("INFO")
	fields := map[string]string{}
	for line := range strings.Lines(string(reply.Text)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, err
}

// item returns an item of an array, or the zero value if the server has sent too few.
func item(array resp.Value, i int) resp.Value {
	if i >= len(array.Items) {
		return resp.Value{}
	}
	return array.Items[i]
}

// field returns a value from an array of names and values, or the zero value.
func field(pairs resp.Value, name string) resp.Value {
	for i := 0; i < len(pairs.Items); i += 2 {
		if string(pairs.Items[i].Text) == name {
			return item(pairs, i+1)
		}
	}
	return resp.Value{}
}
