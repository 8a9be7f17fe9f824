package redis

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/auth"
)

var aclCommands = []command{container("acl", append(refused("cat", "dryrun", "load", "log", "save"),
	row("whoami", 2, ownClient, noKeys, func(c *call) error { c.out.Text(userName(*c.caller)); return nil }),
	row("genpass", -2, ownClient, noKeys, makePassword),
	row("users", 2, admin|ownClient, noKeys, listUsers),
	row("list", 2, admin|ownClient, noKeys, listUsers),
	row("getuser", 3, admin|ownClient, noKeys, getUser),
	row("setuser", -3, admin|ownClient, noKeys, setUser),
	row("deluser", -3, admin|ownClient, noKeys, deleteUsers),
)...)}

const (
	// defaultUser is who a password with no name is for, and who every client is while there are no users.
	defaultUser = "default"

	errWrongPassword replyError = "WRONGPASS invalid username-password pair or user is disabled."
	// These wait for other things than keys, which no transaction may do.
	errUsersInMulti replyError = "ERR logins and changes of users are not allowed inside a transaction"
)

func userName(caller auth.Caller) string {
	if name := caller.Name(); name != "" {
		return name
	}
	return defaultUser
}

func (c *conn) become(caller auth.Caller) {
	c.caller = caller
	c.profile.mu.Lock()
	c.profile.caller = caller
	c.profile.mu.Unlock()
	if c.outbox != nil {
		c.outbox.setCaller(caller)
	}
}

// logIn takes any password for the default user while there are no users, as a Redis with no password does.
func (c *call) logIn(user, password []byte) error {
	switch checked := c.caller.Checked(); {
	case !checked && string(user) == defaultUser:
		return nil
	case !checked:
		return errWrongPassword
	case c.nested:
		return errUsersInMulti
	}
	caller, err := c.server.config.Users.LogIn(c.conn.ctx, c.conn.in.socket.RemoteAddr().String(), string(user), string(password))
	if err == nil {
		c.conn.become(caller)
	}
	return err
}

func authenticate(c *call) error {
	user := c.args[1]
	switch {
	case len(c.args) > 3:
		return errSyntax
	case len(c.args) == 2 && !c.caller.Checked():
		return replyError("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	case len(c.args) == 2:
		user = []byte(defaultUser)
	}
	if err := c.logIn(user, c.args[len(c.args)-1]); err != nil {
		return err
	}
	return c.ok()
}

func makePassword(c *call) error {
	const maxBits = 4096
	bits := int64(256)
	if len(c.args) > 3 {
		return c.subcommandError()
	} else if len(c.args) == 3 {
		var err error
		if bits, err = parseInt(c.args[2]); err != nil {
			return err
		} else if bits < 1 || bits > maxBits {
			return errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxBits)
		}
	}
	random := make([]byte, (bits+7)/8)
	_, _ = rand.Read(random) // it never fails
	c.out.Text(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

// commandRules are the rules that give each level on every database. Admin is that of the whole server,
// since +@all has ACL SETUSER.
var commandRules = []string{"-@all", auth.Read: "-@all +@read", auth.Write: "+@all -@admin", auth.Admin: "+@all"}

// levelOf goes by the grants on every database, since Redis's rules cannot name one.
func levelOf(user auth.User) (level auth.Level) {
	for _, g := range user.Grants {
		if g.On.Covers(everyDatabase) {
			level = max(level, min(g.Level, auth.Write))
		}
	}
	if user.IsAdmin() {
		return auth.Admin
	}
	return level
}

func listUsers(c *call) error {
	var lines []string
	users := c.caller.Users()
	if !c.caller.Checked() {
		users = []auth.User{{Name: defaultUser, Grants: []auth.Grant{auth.ServerAdmin}}}
	}
	for _, user := range users {
		if c.cmd.name == "acl|users" {
			lines = append(lines, user.Name)
		} else {
			lines = append(lines, "user "+user.Name+" on ~* &* "+commandRules[levelOf(user)])
		}
	}
	c.out.Texts(lines...)
	return nil
}

func getUser(c *call) error {
	user, err := c.caller.User(string(c.args[2]))
	if errors.Is(err, auth.ErrNoUser) {
		return c.null()
	} else if err != nil {
		return err
	}
	c.out.Map(6)
	c.out.Text("flags")
	c.out.Set(1)
	c.out.Text("on")
	c.out.Text("passwords") // Redis gives their unsalted hashes, which are not kept
	c.out.Array(0)
	for _, text := range []string{"commands", commandRules[levelOf(user)], "keys", "~*", "channels", "&*", "selectors"} {
		c.out.Text(text)
	}
	c.out.Array(0)
	return nil
}

// aclRules is a user as the rules of an ACL SETUSER have left it so far.
type aclRules struct {
	change auth.Change
	// on, keys and password say whether Redis would now have the user enabled, with every key, and with a password.
	on, keys, password bool
	read, write, admin bool
	// relevel is set once a rule has been about commands.
	relevel bool
}

// impliedRules allow what every user has already, or what follows from its level.
var impliedRules = []string{
	"&*", "allchannels", "sanitize-payload", "+@connection", "+@transaction", "+@scripting", "+@pubsub", "+ping", "+select", "+info",
}

func (a *aclRules) apply(rule string) (known bool) {
	commands := func(read, write, admin bool) { a.read, a.write, a.admin, a.relevel = read, write, admin, true }
	switch word := strings.ToLower(rule); {
	case strings.HasPrefix(rule, ">"):
		a.change.Password, a.password = new(rule[1:]), true
	case word == "reset":
		*a = aclRules{change: auth.Change{RevokeAll: true}}
	case word == "resetpass":
		a.change.Password, a.password = nil, false
	case word == "on" || word == "off":
		a.on = word == "on"
	case word == "~*" || word == "allkeys" || word == "%rw~*" || word == "resetkeys":
		a.keys = word != "resetkeys"
	case word == "+@all" || word == "allcommands":
		commands(true, true, true)
	case word == "-@all" || word == "nocommands":
		commands(false, false, false)
	case word == "+@read" || word == "-@read":
		commands(word[0] == '+', a.write, a.admin)
	case word == "+@write" || word == "-@write":
		commands(a.read, word[0] == '+', a.admin)
	case word == "-@admin":
		commands(a.read, a.write, false)
	default:
		return slices.Contains(impliedRules, word)
	}
	return true
}

// finish refuses a user that Redis would allow less than any grants do.
func (a *aclRules) finish(wasAdmin bool) (auth.Change, error) {
	switch {
	case !a.on:
		return a.change, replyError("ERR a user that is 'off' is not supported by Stele: give the rule 'on', or use ACL DELUSER")
	case !a.password:
		return a.change, replyError("ERR a user with no password is not supported by Stele: give one after '>'")
	case a.write && !a.read || a.admin && !a.write:
		return a.change, replyError("ERR in Stele '+@write' needs '+@read', and a user that lacks either needs '-@admin'")
	case a.read && !a.keys:
		return a.change, replyError("ERR a user with commands and no keys is not supported by Stele: give the rule '~*'")
	case !a.relevel:
		return a.change, nil
	}
	if !a.admin {
		if a.change.Revoke = auth.EveryLevel(everyDatabase); wasAdmin {
			a.change.Revoke = append(a.change.Revoke, auth.ServerAdmin)
		}
	}
	switch {
	case a.admin:
		a.change.Grant = []auth.Grant{auth.ServerAdmin}
	case a.write:
		a.change.Grant = []auth.Grant{{Level: auth.Write, On: everyDatabase}}
	case a.read:
		a.change.Grant = []auth.Grant{{Level: auth.Read, On: everyDatabase}}
	}
	return a.change, nil
}

func setUser(c *call) error {
	name := string(c.args[2])
	user, err := c.caller.User(name)
	exists, level := err == nil, levelOf(user)
	if c.nested {
		return errUsersInMulti
	} else if !exists && !errors.Is(err, auth.ErrNoUser) {
		return err
	}
	rules := aclRules{on: exists, password: exists, keys: level > 0, read: level >= auth.Read, write: level >= auth.Write, admin: level == auth.Admin}
	for i, rule := range c.args[3:] {
		if rules.apply(string(rule)) {
			continue
		}
		// Any other text may be a password, with the wrong sign before it or none.
		if len(rule) == 0 || !strings.ContainsRune("+-~%&(", rune(rule[0])) && which(rule, "nopass", "resetchannels", "clearselectors") < 0 {
			return errorf("ERR Error in ACL SETUSER modifier number %d: it is not supported by Stele", i+1)
		}
		return errorf("ERR Error in ACL SETUSER modifier '%.128s': it is not supported by Stele, which has `stele user grant` for finer grants", rule)
	}
	change, err := rules.finish(user.IsAdmin())
	if err == nil && exists {
		err = c.caller.AlterUser(c.conn.ctx, name, change)
	} else if err == nil {
		err = c.caller.AddUser(c.conn.ctx, name, change)
	}
	if err != nil {
		return err
	}
	return c.ok()
}

// deleteUsers stops at the first that it may not remove, and those before it stay removed.
func deleteUsers(c *call) error {
	if c.nested {
		return errUsersInMulti
	}
	var removed int64
	for _, name := range c.args[2:] {
		if err := c.caller.RemoveUser(c.conn.ctx, string(name), false); err == nil {
			removed++
		} else if !errors.Is(err, auth.ErrNoUser) {
			return err
		}
	}
	return c.integer(removed)
}
