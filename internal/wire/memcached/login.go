package memcached

import (
	"strings"

	"github.com/steledb/stele/internal/auth"
)

// maxLoginBytes has room for a name, a space and a password.
const maxLoginBytes = auth.MaxUserNameBytes + 1 + auth.MaxPasswordBytes

// maxGreetingBytes is the longest body of a binary request that needs no login. SASL may give the name twice.
const maxGreetingBytes = 2 * maxLoginBytes

var levels = [...]auth.Level{reads: auth.Read, writes: auth.Write, administers: auth.Admin}

func (c *conn) permits(a access) bool {
	return !c.caller.Checked() || a == opens && c.caller.Admitted() || c.caller.Allows(levels[a], auth.Items)
}

func (c *conn) denial(a access) string {
	return "CLIENT_ERROR " + c.caller.Refusal(levels[a], auth.Items).Error()
}

// blockLength returns the length of the data that follows a line, if its command has any.
func blockLength(cmd *command, l *line) (length int, ok bool) {
	place := 3
	if cmd != nil && cmd.name == "ms" {
		place = 1
	} else if cmd == nil || cmd.minArgs < 4 {
		return 0, false
	}
	if len(l.args) <= place {
		return 0, false
	}
	return parseLength(l.args[place])
}

// turnDown answers a request that is not run. Its data is skipped, so that none of that is taken for a command.
func (c *conn) turnDown(cmd *command, l *line, text string) {
	if length, ok := blockLength(cmd, l); ok {
		c.skip = int64(length + len(crlf))
	}
	c.say(l, text)
}

// deny sends nothing to a client that asked for no reply, which would take it for that of its next request.
func (c *conn) deny(cmd *command, l *line) {
	if cmd.maxArgs != unbounded {
		l.noreply()
	}
	c.turnDown(cmd, l, c.denial(cmd.access))
}

// textLogIn takes any request before a login. The login is a set, of any key, to "name password".
func (c *conn) textLogIn(cmd *command, l *line) {
	length, ok := blockLength(cmd, l)
	switch {
	case !ok || cmd.name != "set":
		c.turnDown(cmd, l, "CLIENT_ERROR unauthenticated")
		return
	case length > maxLoginBytes:
		c.turnDown(cmd, l, "CLIENT_ERROR authentication failure")
		return
	}
	if l.data = length + len(crlf); l.data > len(l.after) {
		return
	}
	name, password, found := strings.Cut(string(l.after[:length]), " ")
	if string(l.after[length:l.data]) != crlf {
		c.say(l, "CLIENT_ERROR bad command line termination")
	} else if !found {
		c.say(l, "CLIENT_ERROR bad authentication token format")
	} else if caller, err := c.Users.LogIn(c.ctx, c.socket.RemoteAddr().String(), name, password); err != nil {
		c.say(l, "CLIENT_ERROR authentication failure")
	} else {
		c.caller = caller
		c.say(l, "STORED")
	}
}

// listMechanisms is unknown while there are no users, by which clients tell that they need no login.
func (c *conn) listMechanisms(p *packet) {
	if c.caller.Checked() {
		c.answer(&p.request, statusOK, "PLAIN")
	} else {
		c.refuse(&p.request, statusUnknown)
	}
}

// binaryLogIn ends an earlier login even if it fails, as memcached does.
func (c *conn) binaryLogIn(p *packet) {
	if !c.caller.Checked() {
		c.refuse(&p.request, statusUnknown)
		return
	}
	c.caller = c.Users.Anonymous()
	if string(p.key) == "PLAIN" {
		c.caller, _ = c.Users.LogInPlain(c.ctx, c.socket.RemoteAddr().String(), p.value) // the reply has no room for why
	}
	if c.caller.Admitted() {
		c.answer(&p.request, statusOK, "Authenticated")
	} else {
		c.refuse(&p.request, statusAuthError)
	}
}
