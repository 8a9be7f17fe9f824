package redis

import (
	"maps"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/structure/glob"
)

var introspectionCommands = []command{commandCommand()}

func commandCommand() command {
	cmd := container("command", append(refused("getkeysandflags"),
		row("count", 2, local, noKeys, func(c *call) error { return c.integer(int64(len(served(c.server.commands)))) }),
		row("list", -2, local, noKeys, listCommandNames),
		row("info", -2, local, noKeys, commandInfo),
		row("docs", -2, local, noKeys, commandDocs),
		row("getkeys", -3, local, noKeys, commandKeys),
	)...)
	cmd.arity, cmd.flags, cmd.run = -1, local, commandInfo
	return cmd
}

// served returns the commands that are not refused, by name.
func served(index map[string]*command) (commands []*command) {
	for _, name := range slices.Sorted(maps.Keys(index)) {
		if cmd := index[name]; cmd.run != nil || cmd.byName != nil {
			commands = append(commands, cmd)
		}
	}
	return commands
}

// named returns the commands that a subcommand of COMMAND asks about, with nil for an unknown one.
func (c *call) named() (commands []*command) {
	if len(c.args) <= 2 {
		return served(c.server.commands)
	}
	for _, arg := range c.args[2:] {
		name, sub, isSub := strings.Cut(string(arg), "|")
		cmd := find(c.server.commands, []byte(name))
		if cmd != nil && isSub {
			cmd = find(cmd.byName, []byte(sub))
		}
		if cmd != nil && cmd.run == nil && cmd.byName == nil {
			cmd = nil
		}
		commands = append(commands, cmd)
	}
	return commands
}

func commandInfo(c *call) error {
	if c.describeCommands(c.named()); len(c.out.Bytes) > maxReplyBytes {
		return errReplyTooLarge
	}
	return nil
}

func (c *call) describeCommands(commands []*command) {
	statuses := func(names []string) {
		c.out.Set(len(names))
		for _, name := range names {
			c.out.Status(name)
		}
	}
	c.out.Array(len(commands))
	for _, cmd := range commands {
		if len(c.out.Bytes) > maxReplyBytes {
			return
		} else if cmd == nil {
			c.out.Null()
			continue
		}
		c.out.Array(10)
		c.out.Text(cmd.name)
		c.out.Int(int64(cmd.arity))
		statuses(cmd.flagNames())
		c.out.Int(int64(cmd.keys.first))
		c.out.Int(int64(cmd.keys.last))
		c.out.Int(int64(cmd.keys.step))
		statuses(cmd.categories())
		c.out.Set(0) // tips
		c.out.Set(0) // key specifications, which only a cluster's clients need
		c.describeCommands(served(cmd.byName))
	}
}

func (cmd *command) flagNames() (names []string) {
	add := func(name string, applies bool) {
		if applies {
			names = append(names, name)
		}
	}
	add("write", cmd.flags&(writes|admin) == writes)
	add("readonly", cmd.flags&(reads|writes|local) == reads)
	add("admin", cmd.flags&admin != 0)
	add("pubsub", cmd.group == "pubsub")
	add("noscript", cmd.flags&noScript != 0)
	add("blocking", cmd.flags&blocks != 0)
	add("allow_busy", cmd.flags&whileBusy != 0)
	add("movablekeys", cmd.keys.count > 0 || cmd.keys.find != nil)
	return names
}

func (cmd *command) categories() []string {
	renamed := strings.NewReplacer("sorted-set", "sortedset", "generic", "keyspace", "transactions", "transaction", "readonly", "read")
	var names []string
	for _, name := range append(cmd.flagNames(), cmd.group) {
		if category := "@" + renamed.Replace(name); !slices.Contains(names, category) &&
			!slices.Contains([]string{"noscript", "allow_busy", "movablekeys", "server"}, name) {
			names = append(names, category)
		}
	}
	return names
}

func commandDocs(c *call) error {
	c.documentCommands(slices.DeleteFunc(c.named(), func(cmd *command) bool { return cmd == nil }))
	if len(c.out.Bytes) > maxReplyBytes {
		return errReplyTooLarge
	}
	return nil
}

func (c *call) documentCommands(commands []*command) {
	c.out.Map(len(commands))
	for _, cmd := range commands {
		if len(c.out.Bytes) > maxReplyBytes {
			return
		}
		c.out.Text(cmd.name)
		if cmd.byName == nil {
			c.out.Map(1)
		} else {
			c.out.Map(2)
			c.out.Text("subcommands")
			c.documentCommands(served(cmd.byName))
		}
		c.out.Text("group")
		c.out.Text(cmd.group)
	}
}

func listCommandNames(c *call) error {
	filter := -1
	if len(c.args) == 5 && is(c.args[2], "filterby") {
		filter = which(c.args[3], "pattern", "aclcat", "module")
	}
	if len(c.args) > 2 && filter < 0 {
		return errSyntax
	}
	var names []string
	wanted := strings.ToLower(string(c.args[len(c.args)-1]))
	for _, top := range served(c.server.commands) {
		for _, cmd := range append(served(top.byName), top) {
			if filter < 0 || filter == 0 && glob.Match(wanted, cmd.name) || filter == 1 && slices.Contains(cmd.categories(), "@"+wanted) {
				names = append(names, cmd.name)
			}
		}
	}
	c.out.Texts(names...)
	return nil
}

func commandKeys(c *call) error {
	cmd, err := c.server.lookup(c.args[2:])
	switch {
	case cmd == nil:
		return replyError("ERR Invalid command specified")
	case cmd.keys.step == 0 && cmd.keys.count == 0 && cmd.keys.find == nil:
		return replyError("ERR The command has no key arguments")
	case err != nil:
		return replyError("ERR Invalid number of arguments specified for command")
	}
	c.out.Bulks(cmd.keys.appendKeys(nil, c.args[2:]))
	return nil
}
