package memcached

import (
	"math"

	"github.com/steledb/stele/internal/model/item"
)

// access is the most that a command does, and so the grant that it needs.
type access uint8

const (
	// opens is for commands that touch no data.
	opens access = iota
	reads
	writes
	administers
)

const unbounded = math.MaxInt

// command is a row of the text and meta protocols.
type command struct {
	name string
	// A line with a number of arguments outside these bounds is an ERROR.
	minArgs, maxArgs int
	access           access
	// run is nil for a command that is refused.
	run func(*conn, *line)
	// manyKeys allows a long line.
	manyKeys bool
	// note says what differs from memcached, or why the command is refused.
	note string
}

const noSlabs = "there are no slabs or LRU queues to tune"

var textCommands = []command{
	{name: "get", minArgs: 1, maxArgs: unbounded, access: reads, run: retrieval(false, false), manyKeys: true},
	{name: "gets", minArgs: 1, maxArgs: unbounded, access: reads, run: retrieval(true, false), manyKeys: true},
	{name: "gat", minArgs: 1, maxArgs: unbounded, access: writes, run: retrieval(false, true), manyKeys: true},
	{name: "gats", minArgs: 1, maxArgs: unbounded, access: writes, run: retrieval(true, true), manyKeys: true},
	{name: "set", minArgs: 4, maxArgs: 5, access: writes, run: storage(item.Set, false)},
	{name: "add", minArgs: 4, maxArgs: 5, access: writes, run: storage(item.Add, false)},
	{name: "replace", minArgs: 4, maxArgs: 5, access: writes, run: storage(item.Replace, false)},
	{name: "append", minArgs: 4, maxArgs: 5, access: writes, run: storage(item.Append, false)},
	{name: "prepend", minArgs: 4, maxArgs: 5, access: writes, run: storage(item.Prepend, false)},
	{name: "cas", minArgs: 5, maxArgs: 6, access: writes, run: storage(item.Set, true)},
	{name: "incr", minArgs: 2, maxArgs: 3, access: writes, run: arithmetic(item.Increment)},
	{name: "decr", minArgs: 2, maxArgs: 3, access: writes, run: arithmetic(item.Decrement)},
	{name: "delete", minArgs: 1, maxArgs: 3, access: writes, run: (*conn).delete},
	{name: "touch", minArgs: 2, maxArgs: 3, access: writes, run: (*conn).touch},
	{name: "mg", minArgs: 1, maxArgs: unbounded, access: reads, run: (*conn).metaGet,
		note: "It writes with `T`, and when it vivifies or wins an item. `h` and `l` know only this node's recent reads."},
	{name: "ms", minArgs: 1, maxArgs: unbounded, access: writes, run: (*conn).metaSet},
	{name: "md", minArgs: 1, maxArgs: unbounded, access: writes, run: (*conn).metaDelete},
	{name: "ma", minArgs: 1, maxArgs: unbounded, access: writes, run: (*conn).metaArithmetic},
	{name: "me", maxArgs: unbounded, access: reads, run: (*conn).metaDebug,
		note: "`exp` is the seconds left, which 1.6.18 negates. `cls` is always 1."},
	{name: "mn", maxArgs: unbounded, run: constant("MN")},
	{name: "flush_all", maxArgs: 2, access: writes, run: (*conn).flush},
	{name: "stats", maxArgs: unbounded, access: reads, run: (*conn).stats, note: "See [Statistics](#statistics)."},
	{name: "lru_crawler", maxArgs: unbounded, access: administers, run: (*conn).crawl, note: "Only `metadump`, which lists every item."},
	{name: "verbosity", minArgs: 1, maxArgs: 2, access: administers, run: (*conn).setVerbosity,
		note: "It shows in `stats settings`. The log follows `--log-level`."},
	{name: "version", maxArgs: unbounded, run: constant("VERSION " + version)},
	{name: "quit", maxArgs: unbounded, run: func(c *conn, _ *line) { c.closing = true }},
	{name: "shutdown", maxArgs: unbounded, access: administers, run: constant("ERROR: shutdown not enabled"),
		note: "Not enabled, as by default in memcached."},
	{name: "cache_memlimit", access: administers, note: "start the server with --memcached-limit"},
	{name: "slabs", access: administers, note: noSlabs},
	{name: "lru", access: administers, note: noSlabs},
	{name: "extstore", access: administers, note: "every item is on disk already"},
	{name: "watch", access: administers, note: "there is no log of requests"},
}

var textCommandNamed = func() map[string]*command {
	named := map[string]*command{}
	for i := range textCommands {
		named[textCommands[i].name] = &textCommands[i]
	}
	return named
}()

// presence says whether a binary request has a part.
type presence uint8

const (
	never presence = iota
	always
	optional
)

// opcode is a row of the binary protocol.
type opcode struct {
	name   string
	access access
	// extras is the length that they have, if they are there.
	extras                int
	hasExtras, key, value presence
	// quiet leaves out the usual reply: a miss for a read, and success for the rest.
	quiet bool
	// greets may come before a login.
	greets bool
	run    func(*conn, *packet)
}

// opcodes is filled by init, since the replies look at it.
var opcodes [256]opcode

func init() {
	fetch := opcode{access: reads, key: always}
	touch := opcode{access: writes, key: always, extras: 4, hasExtras: always}
	store := opcode{access: writes, key: always, extras: 8, hasExtras: always, value: optional}
	extend := opcode{access: writes, key: always, value: optional}
	count := opcode{access: writes, key: always, extras: 20, hasExtras: always}
	for _, row := range []struct {
		name string
		// The second code, if there is one, is the quiet form's.
		codes []byte
		shape opcode
		run   func(*conn, *packet)
	}{
		{"Get", []byte{0x00, 0x09}, fetch, binaryFetch(replyValue, true)},
		{"GetK", []byte{0x0c, 0x0d}, fetch, binaryFetch(replyKeyed, true)},
		{"GAT", []byte{0x1d, 0x1e}, touch, binaryFetch(replyValue, true)},
		{"GATK", []byte{0x23, 0x24}, touch, binaryFetch(replyKeyed, true)},
		{"Touch", []byte{0x1c}, touch, binaryFetch(replyValue, false)},
		{"Set", []byte{0x01, 0x11}, store, binaryStore(item.Set)},
		{"Add", []byte{0x02, 0x12}, store, binaryStore(item.Add)},
		{"Replace", []byte{0x03, 0x13}, store, binaryStore(item.Replace)},
		{"Append", []byte{0x0e, 0x19}, extend, binaryStore(item.Append)},
		{"Prepend", []byte{0x0f, 0x1a}, extend, binaryStore(item.Prepend)},
		{"Delete", []byte{0x04, 0x14}, opcode{access: writes, key: always}, (*conn).binaryDelete},
		{"Increment", []byte{0x05, 0x15}, count, binaryCount(item.Increment)},
		{"Decrement", []byte{0x06, 0x16}, count, binaryCount(item.Decrement)},
		{"Flush", []byte{0x08, 0x18}, opcode{access: writes, extras: 4, hasExtras: optional}, (*conn).binaryFlush},
		{"Stat", []byte{0x10}, opcode{access: reads, key: optional}, (*conn).binaryStats},
		{"Noop", []byte{0x0a}, opcode{}, func(c *conn, p *packet) { c.answer(&p.request, statusOK, "") }},
		{"Version", []byte{0x0b}, opcode{greets: true}, func(c *conn, p *packet) { c.answer(&p.request, statusOK, version) }},
		{"SASL List Mechs", []byte{0x20}, opcode{greets: true}, (*conn).listMechanisms},
		{"SASL Auth", []byte{0x21}, opcode{greets: true, key: always, value: optional}, (*conn).binaryLogIn},
		{"SASL Step", []byte{0x22}, opcode{greets: true, key: always, value: optional}, (*conn).binaryLogIn},
		{"Quit", []byte{0x07, 0x17}, opcode{}, (*conn).binaryQuit},
	} {
		for i, code := range row.codes {
			o := row.shape
			if o.name, o.run, o.quiet = row.name, row.run, i > 0; o.quiet {
				o.name += "Q"
			}
			opcodes[code] = o
		}
	}
}
