package redis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/wire/redis/resp"
)

// flags say what a command does, and how it is run.
type flags uint16

const (
	// The first four are the access that a command needs. One with none touches no data.
	reads flags = 1 << iota
	writes
	publishes
	admin
	// local runs outside a transaction, unless it is queued by MULTI or called by a script.
	local
	// alone locks out every other transaction.
	alone
	// scans reads a database without naming its keys, so that an EXEC must run alone to isolate it.
	scans
	// blocks may wait for a key.
	blocks
	// noScript may not be called by a script.
	noScript
	// immediate is run at once, and never queued by MULTI.
	immediate
	// whileBusy is served while a script has run for too long.
	whileBusy
	// whileSubscribed is served to a RESP2 subscriber.
	whileSubscribed
)

// command is a row of the table that dispatch, COMMAND and the compatibility page all read.
type command struct {
	// name is in lower case. A subcommand's comes after its container's and a bar, once it is indexed.
	name string
	// arity counts the name too. If it is negative, it is the least.
	arity int
	flags flags
	keys  keySpec
	// run writes one reply, or returns an error and writes none.
	run func(*call) error

	group       string
	access      access
	subcommands []command
	byName      map[string]*command
}

// row is a command. A nil run refuses it by name.
func row(name string, arity int, flags flags, keys keySpec, run func(*call) error) command {
	return command{name: name, arity: arity, flags: flags, keys: keys, run: run}
}

// container is a command that has subcommands, and gains HELP. Their arities count both names.
func container(name string, subcommands ...command) command {
	help := row("help", 2, local, noKeys, func(c *call) error {
		c.out.Array(len(subcommands) + 1)
		c.out.Status(strings.ToUpper(name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
		for _, sub := range subcommands {
			c.out.Status(strings.ToUpper(sub.name))
		}
		return nil
	})
	return command{name: name, arity: -2, subcommands: append(slices.Clone(subcommands), help)}
}

func refused(names ...string) (rows []command) {
	for _, name := range names {
		rows = append(rows, row(name, -1, admin|local, noKeys, nil))
	}
	return rows
}

func allCommands() (all []command) {
	add := func(group string, families ...[]command) {
		for _, cmd := range slices.Concat(families...) {
			cmd.group = group
			all = append(all, cmd)
		}
	}
	add("string", stringCommands)
	add("bitmap", bitmapCommands)
	add("hash", hashCommands, fieldExpiryCommands)
	add("list", listCommands)
	add("set", setCommands)
	add("sorted-set", sortedSetCommands, rangeCommands, combineCommands)
	add("stream", streamCommands)
	add("hyperloglog", hyperLogLogCommands)
	add("geo", geoCommands)
	add("generic", keyCommands, expiryCommands, scanCommands, sortCommands, dumpCommands)
	add("transactions", transactionCommands)
	add("pubsub", pubSubCommands)
	add("scripting", scriptCommands)
	add("connection", connectionCommands, clientCommands)
	add("server", serverCommands, aclCommands, introspectionCommands, refused(
		"bgrewriteaof", "bgsave", "debug", "failover", "latency", "lolwut", "migrate", "pfdebug", "pfselftest", "psync",
		"replconf", "replicaof", "restore-asking", "save", "shutdown", "slaveof", "slowlog", "sync"))
	return all
}

func indexCommands(rows []command, parent *command) map[string]*command {
	index := make(map[string]*command, len(rows))
	for _, cmd := range rows {
		if index[cmd.name] = &cmd; parent != nil {
			cmd.name, cmd.group = parent.name+"|"+cmd.name, parent.group
		}
		cmd.access, _ = accessOf(&cmd)
		if cmd.subcommands != nil {
			cmd.byName = indexCommands(cmd.subcommands, &cmd)
		}
	}
	return index
}

func find(index map[string]*command, name []byte) *command {
	var lower [32]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, b := range name {
		lower[i] = lowerByte(b)
	}
	return index[string(lower[:len(name)])]
}

// lookup finds the command of a request and checks its arity. It returns a command that it has
// found even if it refuses the request.
func (s *Server) lookup(args [][]byte) (*command, error) {
	const shownBytes = 128
	cmd := find(s.commands, args[0])
	if cmd == nil {
		text := fmt.Sprintf("ERR unknown command '%.*s'", shownBytes, args[0])
		var shown string
		for i := 1; i < len(args) && len(shown) < shownBytes; i++ {
			shown += fmt.Sprintf("'%s' ", args[i][:min(len(args[i]), shownBytes-len(shown))])
		}
		if shown != "" {
			text += ", with args beginning with: " + shown
		}
		return nil, replyError(text)
	}
	if cmd.byName != nil && len(args) > 1 {
		sub := find(cmd.byName, args[1])
		if sub == nil {
			return nil, errorf("ERR unknown subcommand '%.*s'. Try %s HELP.", shownBytes, args[1], strings.ToUpper(cmd.name))
		}
		cmd = sub
	}
	switch {
	case len(args) != cmd.arity && (cmd.arity > 0 || len(args) < -cmd.arity):
		return cmd, arityError(cmd.name)
	case cmd.run == nil:
		return cmd, errorf("ERR the '%s' command is not supported by Stele", cmd.name)
	}
	return cmd, nil
}

// keySpec says which arguments are keys. A transaction that uses any other is run again, alone.
type keySpec struct {
	// The keys from first to last, which counts from the end if it is negative, a step apart.
	first, last, step int
	// count, if set, is the argument that says how many keys follow it.
	count int
	// find, if set, appends the keys that the fields above cannot describe.
	find func(dst, args [][]byte) [][]byte
}

var (
	noKeys  = keySpec{}
	oneKey  = keySpec{first: 1, last: 1, step: 1}
	twoKeys = keySpec{first: 1, last: 2, step: 1}
	allKeys = keySpec{first: 1, last: -1, step: 1}
)

// appendKeys needs no more of the arguments than that their arity is right.
func (k *keySpec) appendKeys(dst, args [][]byte) [][]byte {
	last := k.last
	if last < 0 {
		last += len(args)
	}
	for i := k.first; k.step > 0 && i <= last; i += k.step {
		dst = append(dst, args[i])
	}
	if k.count > 0 {
		if n, ok := resp.ParseInt(args[k.count]); ok && n > 0 && n < int64(len(args)-k.count) {
			dst = append(dst, args[k.count+1:][:n]...)
		}
	}
	if k.find != nil {
		dst = k.find(dst, args)
	}
	return dst
}
