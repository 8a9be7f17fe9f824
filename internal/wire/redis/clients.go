package redis

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/structure/pubsub"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

const ownClient = local | noScript

var clientCommands = []command{container("client", append(refused("caching", "getredir", "pause", "tracking", "trackinginfo", "unpause"),
	row("id", 2, ownClient, noKeys, func(c *call) error { return c.integer(c.conn.id) }),
	row("getname", 2, ownClient, noKeys, getName),
	row("setname", 3, ownClient, noKeys, setName),
	row("setinfo", 4, ownClient, noKeys, setInfo),
	row("info", 2, ownClient, noKeys, clientInfo),
	row("reply", 3, ownClient, noKeys, clientReply),
	row("no-evict", 3, ownClient, noKeys, acceptSwitch),
	row("no-touch", 3, ownClient, noKeys, acceptSwitch),
	row("list", -2, admin|ownClient, noKeys, listClients),
	row("kill", -3, admin|ownClient, noKeys, killClients),
	row("unblock", -3, admin|ownClient, noKeys, unblockClient),
)...)}

// profile is what other clients may see of one. Its connection brings it up to date before it replies.
type profile struct {
	mu                     sync.Mutex
	name, library, version string
	caller                 auth.Caller
	active                 meter.Time
	db, queued, watched    int
	subscriptions          [pubsub.Kinds]int
	protocol, commands     int64
	last                   *command
	unblock                chan<- error // set while it is blocked
}

func (p *profile) set(field *string, value string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*field = value
}

func (p *profile) setBlocked(unblock chan<- error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unblock = unblock
}

func (c *conn) updateProfile() {
	p := &c.profile
	c.server.processed.Add(c.commands)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active, p.db, p.watched, p.protocol, p.last = max(p.active, c.measured.Began()), c.tx.DB, c.watch.Len(), c.protocol(), c.last
	if p.commands, c.commands, p.queued = p.commands+c.commands, 0, -1; c.multi != nil {
		p.queued = len(c.multi.requests)
	}
	for kind, names := range c.subscriptions {
		p.subscriptions[kind] = len(names)
	}
}

// clientType may be called by any goroutine, as may describe.
func (c *conn) clientType() string {
	c.profile.mu.Lock()
	defer c.profile.mu.Unlock()
	if c.profile.subscriptions != [pubsub.Kinds]int{} {
		return "pubsub"
	}
	return "normal"
}

// describe gives 0 for the sizes of Redis's own buffers, since libraries parse those fields.
func (c *conn) describe() string {
	p := &c.profile
	p.mu.Lock()
	defer p.mu.Unlock()
	var flags string
	for i, set := range []bool{p.subscriptions != [pubsub.Kinds]int{}, p.queued >= 0, p.unblock != nil} {
		if set {
			flags += "Pxb"[i : i+1]
		}
	}
	last := "NULL"
	if p.last != nil {
		last = p.last.name
	}
	if flags == "" {
		flags = "N"
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=0 name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=0 tot-mem=0 events=r "+
		"cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s tot-cmds=%d\n",
		c.id, c.in.socket.RemoteAddr(), c.in.socket.LocalAddr(), p.name, time.Since(c.created)/time.Second, meter.Since(p.active)/time.Second,
		flags, p.db, p.subscriptions[pubsub.Channel], p.subscriptions[pubsub.Pattern], p.subscriptions[pubsub.Shard], p.queued, p.watched,
		last, userName(p.caller), p.protocol, p.library, p.version, p.commands)
}

const errBadName replyError = "ERR Client names cannot contain spaces, newlines or special characters."

// isLabel keeps a client's text from breaking the lines of CLIENT LIST.
func isLabel(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b <= ' ' || b > '~' })
}

func getName(c *call) error {
	name := c.conn.profile.name // only this goroutine changes it
	c.out.Maybe([]byte(name), name != "")
	return nil
}

func setName(c *call) error {
	if !isLabel(c.args[2]) {
		return errBadName
	}
	c.conn.profile.set(&c.conn.profile.name, string(c.args[2]))
	return c.ok()
}

func setInfo(c *call) error {
	p, field := &c.conn.profile, which(c.args[2], "lib-name", "lib-ver")
	if field < 0 {
		return errorf("ERR Unrecognized option '%s'", c.args[2])
	}
	if !isLabel(c.args[3]) {
		return errorf("ERR %s cannot contain spaces, newlines or special characters.", c.args[2])
	}
	p.set([]*string{&p.library, &p.version}[field], string(c.args[3]))
	return c.ok()
}

func clientInfo(c *call) error {
	c.conn.updateProfile()
	c.out.Verbatim("txt", c.conn.describe())
	return nil
}

func clientReply(c *call) error {
	switch mode := which(c.args[2], "on", "off", "skip"); {
	case mode < 0:
		return errSyntax
	case c.nested:
		return replyError("ERR CLIENT REPLY is not allowed inside a transaction")
	case mode == 0:
		c.conn.silenced = false
		return c.ok()
	default:
		c.conn.silenced = c.conn.silenced || mode == 1
		c.conn.skipNext = !c.conn.silenced
		return nil
	}
}

// acceptSwitch is for settings that cannot matter, since nothing is ever evicted.
func acceptSwitch(c *call) error {
	if which(c.args[2], "on", "off") < 0 {
		return errSyntax
	}
	return c.ok()
}

// clientFilter returns the test that a word and its value put to a client.
func (s *Server) clientFilter(word, value []byte) (func(*conn) bool, error) {
	n, isNumber := resp.ParseInt(value)
	switch strings.ToLower(string(word)) {
	case "id":
		if !isNumber || n < 1 {
			return nil, replyError("ERR client-id should be greater than 0")
		}
		return func(c *conn) bool { return c.id == n }, nil
	case "maxage":
		if !isNumber || n < 1 {
			return nil, replyError("ERR maxage should be greater than 0")
		}
		return func(c *conn) bool { return int64(time.Since(c.created)/time.Second) >= n }, nil
	case "type":
		if which(value, "normal", "pubsub", "master", "replica", "slave") < 0 {
			return nil, errorf("ERR Unknown client type '%s'", value)
		}
		return func(c *conn) bool { return is(value, c.clientType()) }, nil
	case "user":
		if _, err := s.config.Users.Operator().User(string(value)); err != nil && string(value) != defaultUser {
			return nil, errorf("ERR No such user '%s'", value)
		}
		return func(c *conn) bool {
			c.profile.mu.Lock()
			defer c.profile.mu.Unlock()
			return userName(c.profile.caller) == string(value)
		}, nil
	case "addr":
		return func(c *conn) bool { return c.in.socket.RemoteAddr().String() == string(value) }, nil
	case "laddr":
		return func(c *conn) bool { return c.in.socket.LocalAddr().String() == string(value) }, nil
	}
	return nil, errSyntax
}

func listClients(c *call) error {
	c.conn.updateProfile()
	var tests []func(*conn) bool
	filtered := len(c.args) == 4 && is(c.args[2], "type") || len(c.args) > 3 && is(c.args[2], "id")
	if len(c.args) > 2 && !filtered {
		return errSyntax
	}
	for _, value := range c.args[min(3, len(c.args)):] {
		test, err := c.server.clientFilter(c.args[2], value)
		if err != nil {
			return err
		}
		tests = append(tests, test)
	}
	var list strings.Builder
	for _, client := range c.server.clients() {
		if len(tests) == 0 || slices.ContainsFunc(tests, func(test func(*conn) bool) bool { return test(client) }) {
			list.WriteString(client.describe())
		}
	}
	c.out.Verbatim("txt", list.String())
	return nil
}

func killClients(c *call) error {
	filters, byAddress := c.args[2:], len(c.args) == 3
	if byAddress {
		filters = [][]byte{[]byte("addr"), c.args[2]}
	}
	victims, spared := c.server.clients(), !byAddress
	for ; len(filters) > 1; filters = filters[2:] {
		if is(filters[0], "skipme") && which(filters[1], "yes", "no") >= 0 {
			spared = is(filters[1], "yes")
			continue
		}
		test, err := c.server.clientFilter(filters[0], filters[1])
		if err != nil {
			return err
		}
		victims = slices.DeleteFunc(victims, func(client *conn) bool { return !test(client) })
	}
	if len(filters) > 0 {
		return errSyntax
	}
	victims = slices.DeleteFunc(victims, func(client *conn) bool { return spared && client == c.conn })
	for _, victim := range victims {
		if victim == c.conn {
			victim.closing = true
		} else {
			victim.kill()
		}
	}
	switch {
	case !byAddress:
		return c.integer(int64(len(victims)))
	case len(victims) == 0:
		return replyError("ERR No such client")
	}
	return c.ok()
}

func unblockClient(c *call) error {
	var cause error
	switch {
	case len(c.args) > 4:
		return c.subcommandError()
	case len(c.args) == 4 && is(c.args[3], "error"):
		cause = replyError("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	case len(c.args) == 4 && !is(c.args[3], "timeout"):
		return replyError("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	c.server.mu.Lock()
	client := c.server.conns[id]
	c.server.mu.Unlock()
	if client == nil {
		return c.flag(false)
	}
	client.profile.mu.Lock()
	defer client.profile.mu.Unlock()
	unblock := client.profile.unblock
	if client.profile.unblock = nil; unblock != nil {
		unblock <- cause
	}
	return c.flag(unblock != nil)
}
