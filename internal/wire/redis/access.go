package redis

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/structure"
)

// maxAnonymousBytes is the longest request from a client that has yet to log in.
const maxAnonymousBytes = 64 << 10

const errNoAuth replyError = "NOAUTH Authentication required."

// reach says what a command needs its level on. The zero value is the narrowest gate.
type reach uint8

const (
	allDatabases reach = iota
	// beforeLogin and afterLogin need no grant.
	beforeLogin
	afterLogin
	// itsDatabase is the selected one. A command that names another checks that itself.
	itsDatabase
	// itsKeys is the table of the command's family, if it has one, and that of each of its keys that exists.
	itsKeys
	// keyNames is the table that lists the selected database's keys.
	keyNames
	// swapped is the databases that SWAPDB names.
	swapped
)

// access is what a command needs of its caller.
type access struct {
	level auth.Level
	reach reach
	// table is the family's.
	table string
}

var (
	everyDatabase = auth.Name{Database: auth.RedisPrefix + auth.All, Table: auth.All}
	databaseNames = func() (names [structure.Databases]string) {
		for db := range names {
			names[db] = auth.RedisPrefix + strconv.Itoa(db)
		}
		return names
	}()

	kindTables = map[structure.Kind]string{
		structure.StringKind: "strings", structure.HashKind: "hashes", structure.ListKind: "lists",
		structure.SetKind: "sets", structure.SortedSetKind: "zsets", structure.StreamKind: "streams",
	}
	groupTables = map[string]string{
		"string": "strings", "bitmap": "strings", "hyperloglog": "strings", "hash": "hashes", "list": "lists",
		"set": "sets", "sorted-set": "zsets", "geo": "zsets", "stream": "streams",
	}
)

func tableName(db int, table string) auth.Name {
	return auth.Name{Database: databaseNames[db], Table: table}
}

// exceptions are the commands whose flags and keys do not say what they need.
var exceptions = []struct {
	access
	commands []string
}{
	{access{reach: beforeLogin}, []string{"auth", "hello", "quit", "reset"}},
	{access{reach: afterLogin}, []string{
		"ping", "echo", "select", "time", "lastsave", "role", "info", "wait", "waitaof", "cluster", "readonly", "readwrite", "asking",
		"multi", "exec", "discard", "unwatch", "unsubscribe", "punsubscribe", "sunsubscribe",
		"command", "command|count", "command|list", "command|info", "command|docs", "command|getkeys",
		"client|id", "client|getname", "client|setname", "client|setinfo", "client|info", "client|reply", "client|no-evict", "client|no-touch",
		"script|load", "script|exists", "script|debug",
		// Package auth says who may see and change whom.
		"acl|whoami", "acl|users", "acl|list", "acl|getuser", "acl|setuser", "acl|deluser", "acl|genpass",
	}},
	// Each command that a script calls is checked in its turn.
	{access{level: auth.Read, reach: itsKeys}, []string{"eval", "evalsha", "fcall"}},
	// These use keys that they do not name, or make one of any kind.
	{access{level: auth.Read, reach: itsDatabase}, []string{"sort_ro"}},
	{access{level: auth.Write, reach: itsDatabase}, []string{"sort", "restore", "copy", "move", "georadius", "georadiusbymember"}},
	{access{level: auth.Write, reach: swapped}, []string{"swapdb"}},
	// Every database runs the same functions.
	{access{level: auth.Write}, []string{"flushall", "function|load", "function|delete", "function|flush", "function|restore"}},
}

// accessOf keeps a command that has no rule for admins.
func accessOf(cmd *command) (a access, ruled bool) {
	for _, row := range exceptions {
		if slices.Contains(row.commands, cmd.name) {
			return row.access, true
		}
	}
	switch {
	case cmd.flags&admin != 0:
		return access{level: auth.Admin}, true
	case cmd.flags&(writes|publishes) != 0:
		a.level = auth.Write
	case cmd.flags&reads != 0:
		a.level = auth.Read
	case cmd.run == nil || strings.HasSuffix(cmd.name, "|help"):
		return access{reach: afterLogin}, true
	default:
		return access{level: auth.Admin}, false
	}
	switch k := cmd.keys; {
	case cmd.flags&scans != 0:
		a.reach = keyNames
	case k.step > 0 || k.count > 0 || k.find != nil:
		a.reach, a.table = itsKeys, groupTables[cmd.group]
	default:
		a.reach = itsDatabase
	}
	return a, true
}

// lack returns a name on which a caller lacks what a command needs in a database. The kinds of its keys
// are looked at only in an open transaction.
func (a access) lack(caller auth.Caller, db int, r request, tx *structure.Tx) (_ auth.Name, lacks bool) {
	name := tableName(db, auth.All)
	switch a.reach {
	case beforeLogin:
		return name, false
	case afterLogin:
		return name, !caller.Admitted()
	case allDatabases:
		name = everyDatabase
	case keyNames:
		name.Table = "keys"
	case swapped:
		for _, arg := range r.args[1:] {
			if other, err := parseDatabase(arg); err == nil && !caller.Allows(a.level, tableName(other, auth.All)) {
				return tableName(other, auth.All), true
			}
		}
		return name, !caller.Admitted()
	case itsKeys:
		if !caller.Allows(a.level, name) {
			return a.lackOfKinds(caller, db, r, tx)
		}
		return name, false
	}
	return name, !caller.Allows(a.level, name)
}

func (a access) lackOfKinds(caller auth.Caller, db int, r request, tx *structure.Tx) (_ auth.Name, lacks bool) {
	if name := tableName(db, a.table); a.table != "" && !caller.Allows(a.level, name) {
		return name, true
	} else if !caller.AllowsSome(a.level, name.Database) {
		return tableName(db, auth.All), true
	}
	if tx != nil && tx.Open() {
		for _, key := range r.cmd.keys.appendKeys(nil, r.args) {
			if table, exists := kindTables[tx.Key(key).Kind()]; exists && !caller.Allows(a.level, tableName(db, table)) {
				return tableName(db, table), true
			}
		}
	}
	return auth.Name{}, false
}

// permit is asked when a request arrives, and again when it runs: its database, its keys and its
// caller's grants may all have changed by then.
func permit(caller auth.Caller, db int, r request, tx *structure.Tx) error {
	if name, lacks := r.cmd.access.lack(caller, db, r, tx); lacks {
		return denial(caller, r.cmd, r.cmd.access.level, name)
	}
	return nil
}

func denial(caller auth.Caller, cmd *command, level auth.Level, on auth.Name) error {
	if !caller.Admitted() {
		return errNoAuth
	}
	return errorf("NOPERM User %s has no permissions to run the '%s' command: it needs the grant %s",
		caller.Name(), cmd.name, auth.Grant{Level: level, On: on})
}

// permitWrite is for a command that writes to another database than the selected one.
func (c *call) permitWrite(db int) error {
	if name := tableName(db, auth.All); !c.caller.Allows(auth.Write, name) {
		return denial(*c.caller, c.cmd, auth.Write, name)
	}
	return nil
}

// mayHear keeps the announcements of a database's keys from those who may not list them.
func mayHear(caller auth.Caller, channel []byte) bool {
	for _, prefix := range []string{"__keyspace@", "__keyevent@"} {
		if rest, found := bytes.CutPrefix(channel, []byte(prefix)); found {
			number, _, _ := bytes.Cut(rest, []byte("__:"))
			db, err := parseDatabase(number)
			return err != nil || caller.Allows(auth.Read, tableName(db, "keys"))
		}
	}
	return true
}
