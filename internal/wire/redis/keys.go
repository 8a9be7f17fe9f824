package redis

import (
	"bytes"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var secondIsKey = keySpec{first: 2, last: 2, step: 1}

var keyCommands = []command{
	row("del", -2, writes, allKeys, del),
	row("unlink", -2, writes, allKeys, del),
	row("exists", -2, reads, allKeys, exists),
	row("touch", -2, reads, allKeys, exists),
	row("type", 2, reads, oneKey, func(c *call) error { c.out.Status(c.tx.Key(c.args[1]).Kind().String()); return nil }),
	row("rename", 3, writes, twoKeys, rename),
	row("renamenx", 3, writes, twoKeys, rename),
	row("copy", -3, writes, twoKeys, copyKey),
	row("move", 3, writes, oneKey, move),
	row("randomkey", 1, reads|scans, noKeys, func(c *call) error { c.out.Maybe(c.tx.RandomKey()); return nil }),
	container("object", append(refused("freq", "idletime", "refcount"), row("encoding", 3, reads, secondIsKey, encoding))...),
}

const errSameObject replyError = "ERR source and destination objects are the same"

// delete reports whether the key existed.
func (c *call) delete(name []byte) bool {
	existed := c.tx.Key(name).Delete()
	if existed {
		c.notify(structure.EventGeneric, "del", name)
	}
	return existed
}

// count returns how many of the arguments pass a test.
func count(args [][]byte, test func([]byte) bool) (n int64) {
	for _, arg := range args {
		if test(arg) {
			n++
		}
	}
	return n
}

func del(c *call) error { return c.integer(count(c.args[1:], c.delete)) }

func exists(c *call) error {
	return c.integer(count(c.args[1:], func(name []byte) bool { return c.tx.Key(name).Exists() }))
}

func rename(c *call) error {
	from, to, onlyIfAbsent := c.tx.Key(c.args[1]), c.tx.Key(c.args[2]), c.cmd.name == "renamenx"
	if !from.Exists() {
		return errNoKey
	}
	moves := from != to && (!onlyIfAbsent || !to.Exists())
	if moves {
		from.MoveTo(to)
		c.notify(structure.EventGeneric, "rename_from", c.args[1])
		c.notify(structure.EventGeneric, "rename_to", c.args[2])
	}
	if onlyIfAbsent {
		return c.flag(moves)
	}
	return c.ok()
}

// inDatabase runs do with another database selected.
func (c *call) inDatabase(db int, do func()) {
	own := c.tx.DB
	c.tx.DB = db
	do()
	c.tx.DB = own
}

func copyKey(c *call) error {
	db, replace := c.tx.DB, false
	for args := c.args[3:]; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "replace"):
			replace = true
		case is(args[0], "db") && len(args) > 1:
			var err error
			if db, err = parseDatabase(args[1]); err != nil {
				return err
			}
			args = args[1:]
		default:
			return errSyntax
		}
	}
	if db == c.tx.DB && bytes.Equal(c.args[1], c.args[2]) {
		return errSameObject
	}
	if err := c.permitWrite(db); err != nil {
		return err
	}
	from := c.tx.Key(c.args[1])
	c.inDatabase(db, func() {
		to := c.tx.Key(c.args[2])
		copies := from.Exists() && (replace || !to.Exists())
		if c.out.Flag(copies); copies {
			from.CopyTo(to)
			c.notify(structure.EventGeneric, "copy_to", c.args[2])
		}
	})
	return nil
}

func move(c *call) error {
	db, err := parseDatabase(c.args[2])
	if err != nil {
		return err
	}
	if db == c.tx.DB {
		return errSameObject
	}
	if err := c.permitWrite(db); err != nil {
		return err
	}
	name := c.args[1]
	var to structure.Key
	from := c.tx.Key(name)
	c.inDatabase(db, func() { to = c.tx.Key(name) })
	moves := from.Exists() && !to.Exists()
	if moves {
		from.MoveTo(to)
		c.notify(structure.EventGeneric, "move_from", name)
		c.inDatabase(db, func() { c.notify(structure.EventGeneric, "move_to", name) })
	}
	return c.flag(moves)
}

// encoding gives Redis's nearest name for a value that lies in one record, or in many.
func encoding(c *call) error {
	const maxEmbeddedBytes = 44
	key := c.tx.Key(c.args[2])
	switch s, err := c.tx.String(c.args[2]); {
	case !key.Exists():
		c.out.Null()
	case key.Large() || err == nil && s.Len() > maxEmbeddedBytes:
		c.out.Text([]string{"", "raw", "quicklist", "hashtable", "skiplist", "hashtable", "stream"}[key.Kind()])
	case err != nil:
		c.out.Text("listpack")
	default:
		if _, isInteger := resp.ParseInt(s.Bytes()); isInteger {
			c.out.Text("int")
		} else {
			c.out.Text("embstr")
		}
	}
	return nil
}
