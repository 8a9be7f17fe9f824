package redis

import (
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var hashCommands = []command{
	row("hset", -4, writes, oneKey, setFields),
	row("hmset", -4, writes, oneKey, setFields),
	row("hsetnx", 4, writes, oneKey, onHash(setFieldIfAbsent)),
	row("hget", 3, reads, oneKey, onHash(getField)),
	row("hmget", -3, reads, oneKey, onHash(func(c *call, h structure.Hash) error { return c.writeFields(h, c.args[2:]) })),
	row("hexists", 3, reads, oneKey, onHash(hasField)),
	row("hstrlen", 3, reads, oneKey, onHash(fieldLength)),
	row("hdel", -3, writes, oneKey, onHash(deleteFields)),
	row("hlen", 2, reads, oneKey, length((*structure.Tx).Hash)),
	row("hkeys", 2, reads, oneKey, onHash(allFields(true, false))),
	row("hvals", 2, reads, oneKey, onHash(allFields(false, true))),
	row("hgetall", 2, reads, oneKey, onHash(allFields(true, true))),
	row("hincrby", 4, writes, oneKey, incrementField),
	row("hincrbyfloat", 4, writes, oneKey, incrementFieldByFloat),
	row("hrandfield", -2, reads, oneKey, randomMembers((*structure.Tx).Hash, "withvalues", (*resp.Writer).Bulk)),
}

func onHash(run func(*call, structure.Hash) error) func(*call) error {
	return on((*structure.Tx).Hash, run)
}

func setFields(c *call) error {
	if len(c.args)%2 == 1 {
		return arityError(c.cmd.name)
	}
	h, err := c.tx.Hash(c.args[1])
	if err != nil {
		return err
	}
	var added int64
	for pair := range slices.Chunk(c.args[2:], 2) {
		if h.Set(pair[0], structure.Field{Value: pair[1]}) {
			added++
		}
	}
	if c.notify(structure.EventHash, "hset", c.args[1]); c.cmd.name == "hmset" {
		return c.ok()
	}
	return c.integer(added)
}

func setFieldIfAbsent(c *call, h structure.Hash) error {
	_, found := h.Get(c.args[2])
	if !found {
		h.Set(c.args[2], structure.Field{Value: c.args[3]})
		c.notify(structure.EventHash, "hset", c.args[1])
	}
	return c.flag(!found)
}

func getField(c *call, h structure.Hash) error {
	f, found := h.Get(c.args[2])
	c.out.Maybe(f.Value, found)
	return nil
}

func (c *call) writeFields(h structure.Hash, names [][]byte) error {
	c.out.Array(len(names))
	for _, name := range names {
		f, found := h.Get(name)
		if c.out.Maybe(f.Value, found); isTooLarge(len(c.out.Bytes)) {
			return errReplyTooLarge
		}
	}
	return nil
}

func hasField(c *call, h structure.Hash) error {
	_, found := h.Get(c.args[2])
	return c.flag(found)
}

func fieldLength(c *call, h structure.Hash) error {
	f, _ := h.Get(c.args[2])
	return c.integer(int64(len(f.Value)))
}

func deleteFields(c *call, h structure.Hash) error {
	deleted := count(c.args[2:], h.Delete)
	if deleted > 0 {
		c.notify(structure.EventHash, "hdel", c.args[1])
	}
	return c.integer(deleted)
}

func allFields(names, values bool) func(*call, structure.Hash) error {
	kind := resp.Array
	if names && values {
		kind = resp.Map
	}
	return func(c *call, h structure.Hash) error {
		mark, found := c.out.Mark(), 0
		for name, f := range h.All() {
			if found++; names {
				c.out.Bulk(name)
			}
			if values {
				c.out.Bulk(f.Value)
			}
			if isTooLarge(len(c.out.Bytes)) {
				return errReplyTooLarge
			}
		}
		c.out.Close(mark, kind, found)
		return nil
	}
}

// changeField replaces a field's value, which is 0 if it is absent, and keeps its expiry.
func (c *call) changeField(change func(old []byte) ([]byte, error)) error {
	h, err := c.tx.Hash(c.args[1])
	if err != nil {
		return err
	}
	f, found := h.Get(c.args[2])
	if !found {
		f.Value = []byte("0")
	}
	if f.Value, err = change(f.Value); err == nil {
		h.Set(c.args[2], f)
		c.notify(structure.EventHash, c.cmd.name, c.args[1])
	}
	return err
}

func incrementField(c *call) error {
	by, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	return c.changeField(func(old []byte) ([]byte, error) {
		n, ok := resp.ParseInt(old)
		if !ok {
			return nil, replyError("ERR hash value is not an integer")
		}
		n, err := addInts(n, by)
		c.out.Int(n)
		return strconv.AppendInt(nil, n, 10), err
	})
}

func incrementFieldByFloat(c *call) error {
	by := parseLongDouble(c.args[3])
	if by == nil {
		return errNotFloat
	} else if by.IsInf() {
		return replyError("ERR value is NaN or Infinity")
	}
	return c.changeField(func(old []byte) ([]byte, error) {
		n := parseLongDouble(old)
		if n == nil {
			return nil, replyError("ERR hash value is not a float")
		}
		sum, err := addLongDoubles(n, by)
		c.out.Bulk(sum)
		return sum, err
	})
}
