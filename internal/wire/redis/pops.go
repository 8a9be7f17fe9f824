package redis

import (
	"time"

	"github.com/steledb/stele/internal/model/structure"
)

// end is an end of a list, or of a sorted set, whose left has the lowest scores.
type end int

const (
	left end = iota
	right
)

var keysThenTimeout = keySpec{first: 1, last: -2, step: 1}

// popper makes the commands that pop from the first of several lists, or sorted sets, that is not empty.
type popper struct {
	kind structure.Kind
	ends [2]string
	// one pops a member and replies, with the key's name. Many replies with only the members.
	one  func(c *call, name []byte, from end)
	many func(c *call, name []byte, from end, count int64)
}

// parseEnd returns -1 for any other word.
func (p popper) parseEnd(arg []byte) end { return end(which(arg, p.ends[0], p.ends[1])) }

// timeoutAt reads an argument as the timeout, if the command is one that blocks.
func (c *call) timeoutAt(index int) (time.Duration, error) {
	if c.cmd.flags&blocks == 0 {
		return 0, nil
	}
	return parseTimeout(c.args[index], c.tx.Now())
}

// parsePopCount reads the optional count of a pop. It is -1 if there is none.
func (c *call) parsePopCount() (int64, error) {
	switch {
	case len(c.args) == 2:
		return -1, nil
	case len(c.args) == 3:
		return parseAtLeast(c.args[2], 0, errNotPositive)
	case c.cmd.group == "list":
		return 0, arityError(c.cmd.name)
	}
	return 0, errSyntax
}

// withFirst calls pop on the first key that has members, or blocks.
func (p popper) withFirst(c *call, names [][]byte, timeoutIndex int, pop func(name []byte, length int64)) error {
	timeout, err := c.timeoutAt(timeoutIndex)
	if err != nil {
		return err
	}
	for _, name := range names {
		if key := c.tx.Key(name); key.Exists() && key.Kind() != p.kind {
			return structure.ErrWrongType
		} else if key.Exists() && c.mayTake(name) {
			pop(name, key.Len())
			return nil
		}
	}
	if c.cmd.flags&blocks != 0 {
		return c.block(p.kind, names, timeout, c.args)
	}
	c.out.NullArray()
	return nil
}

// popFirst is BLPOP and its like.
func (p popper) popFirst(from end) func(*call) error {
	return func(c *call) error {
		last := len(c.args) - 1
		return p.withFirst(c, c.args[1:last], last, func(name []byte, _ int64) { p.one(c, name, from) })
	}
}

// popMany is LMPOP and its like.
func (p popper) popMany(c *call) error {
	args := c.args[c.cmd.keys.count:]
	keyCount, err := parseAtLeast(args[0], 1, errNumKeys)
	if err != nil {
		return err
	}
	if keyCount > int64(len(args)-2) {
		return errSyntax
	}
	names, from, options := args[1:1+keyCount], p.parseEnd(args[1+keyCount]), args[2+keyCount:]
	count := int64(1)
	if from >= 0 && len(options) >= 2 && is(options[0], "count") {
		if count, err = parseAtLeast(options[1], 1, replyError("ERR count should be greater than 0")); err != nil {
			return err
		}
		options = options[2:]
	}
	if from < 0 || len(options) > 0 {
		return errSyntax
	}
	return p.withFirst(c, names, 1, func(name []byte, length int64) {
		c.out.Array(2)
		c.out.Bulk(name)
		p.many(c, name, from, min(count, length))
	})
}
