package redis

import "github.com/steledb/stele/internal/wire/redis/resp"

const greeting = local | noScript | whileBusy

var connectionCommands = []command{
	row("hello", -1, greeting, noKeys, hello),
	row("auth", -2, greeting, noKeys, authenticate),
	row("quit", -1, greeting|immediate|whileSubscribed, noKeys, quit),
	row("reset", 1, greeting|immediate|whileSubscribed, noKeys, reset),
	row("ping", -1, local|whileSubscribed, noKeys, ping),
	row("echo", 2, local, noKeys, echo),
	row("select", 2, local, noKeys, selectDatabase),
	row("monitor", 1, admin|local|noScript, noKeys, monitor),
}

func hello(c *call) error {
	version := c.conn.protocol()
	if len(c.args) > 1 {
		var ok bool
		if version, ok = resp.ParseInt(c.args[1]); !ok {
			return replyError("ERR Protocol version is not an integer or out of range")
		} else if version != 2 && version != 3 {
			return replyError("NOPROTO unsupported protocol version")
		}
	}
	var user, password, name []byte
	for options := c.args[min(2, len(c.args)):]; len(options) > 0; {
		switch {
		case is(options[0], "auth") && len(options) > 2:
			user, password, options = options[1], options[2], options[3:]
		case is(options[0], "setname") && len(options) > 1:
			if name, options = options[1], options[2:]; !isLabel(name) {
				return errBadName
			}
		default:
			return errorf("ERR Syntax error in HELLO option '%s'", options[0])
		}
	}
	if user != nil {
		if err := c.logIn(user, password); err != nil {
			return err
		}
	} else if !c.caller.Admitted() {
		return replyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	if name != nil {
		c.conn.profile.set(&c.conn.profile.name, string(name))
	}
	c.conn.setProtocol(version == 3)
	c.out.Map(7)
	for _, text := range []string{"server", "redis", "version", Version, "proto"} {
		c.out.Text(text)
	}
	c.out.Int(version)
	c.out.Text("id")
	c.out.Int(c.conn.id)
	for _, text := range []string{"mode", "standalone", "role", "master", "modules"} {
		c.out.Text(text)
	}
	c.out.Array(0)
	return nil
}

func (c *conn) protocol() int64 {
	if c.out.Three {
		return 3
	}
	return 2
}

func quit(c *call) error {
	c.conn.closing = true
	return c.ok()
}

func reset(c *call) error {
	c.conn.reset()
	c.conn.takeMessages()
	c.out.Status("RESET")
	return nil
}

func ping(c *call) error {
	switch {
	case len(c.args) > 2:
		return arityError("ping")
	case !c.out.Three && !c.inScript && c.conn.subscribed():
		c.out.Bulks([][]byte{[]byte("pong"), append(c.args[1:], nil)[0]})
	case len(c.args) == 2:
		c.out.Bulk(c.args[1])
	default:
		c.out.Status("PONG")
	}
	return nil
}

func echo(c *call) error {
	c.out.Bulk(c.args[1])
	return nil
}

func selectDatabase(c *call) error {
	db, err := parseDatabase(c.args[1])
	if err != nil {
		return err
	}
	c.tx.DB = db
	return c.ok()
}

func monitor(c *call) error {
	if c.nested {
		return replyError("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	c.server.monitors.add(c.conn.openOutbox())
	return c.ok()
}
