package redis

import (
	"math"
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
)

var keysAndValues = keySpec{first: 1, last: -1, step: 2}

var stringCommands = []command{
	row("get", 2, reads, oneKey, get),
	row("mget", -2, reads, allKeys, mget),
	row("getdel", 2, writes, oneKey, getDel),
	row("getex", -2, writes, oneKey, getEx),
	row("set", -3, writes, oneKey, set),
	row("setnx", 3, writes, oneKey, setNX),
	row("setex", 4, writes, oneKey, setExpiring(inSeconds)),
	row("psetex", 4, writes, oneKey, setExpiring(inMilliseconds)),
	row("getset", 3, writes, oneKey, func(c *call) error { return c.setString(setOptions{get: true}, c.args[2], 0) }),
	row("mset", -3, writes, keysAndValues, mset),
	row("msetnx", -3, writes, keysAndValues, mset),
	row("strlen", 2, reads, oneKey, strlen),
	row("getrange", 4, reads, oneKey, getRange),
	row("substr", 4, reads, oneKey, getRange),
	row("setrange", 4, writes, oneKey, setRange),
	row("append", 3, writes, oneKey, appendString),
	row("incr", 2, writes, oneKey, func(c *call) error { return c.increment(1) }),
	row("decr", 2, writes, oneKey, func(c *call) error { return c.increment(-1) }),
	row("incrby", 3, writes, oneKey, incrementBy(1)),
	row("decrby", 3, writes, oneKey, incrementBy(-1)),
	row("incrbyfloat", 3, writes, oneKey, incrementByFloat),
	row("lcs", -3, reads, twoKeys, lcs),
}

const errStringTooLong replyError = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

func get(c *call) error {
	s, err := c.tx.String(c.args[1])
	if err == nil {
		c.out.Maybe(s.Bytes(), s.Exists())
	}
	return err
}

func mget(c *call) error {
	c.out.Array(len(c.args) - 1)
	for _, name := range c.args[1:] {
		if s, err := c.tx.String(name); err != nil {
			c.out.Null()
		} else if c.out.Maybe(s.Bytes(), s.Exists()); isTooLarge(len(c.out.Bytes)) {
			return errReplyTooLarge
		}
	}
	return nil
}

func getDel(c *call) error {
	err := get(c)
	if err == nil {
		c.delete(c.args[1])
	}
	return err
}

// setOptions are those of SET and GETEX.
type setOptions struct {
	ifAbsent, ifPresent, get bool
	expiry                   expiryOption
}

func parseSetOptions(args [][]byte, isSet bool) (o setOptions, err error) {
	keyword := "persist"
	if isSet {
		keyword = "keepttl"
	}
	for len(args) > 0 {
		used := 1
		switch {
		case isSet && is(args[0], "nx") && !o.ifPresent:
			o.ifAbsent = true
		case isSet && is(args[0], "xx") && !o.ifAbsent:
			o.ifPresent = true
		case isSet && is(args[0], "get"):
			o.get = true
		default:
			if used = o.expiry.parse(args, keyword); used == 0 {
				return o, errSyntax
			}
		}
		args = args[used:]
	}
	return o, nil
}

// stringExpiry returns the time that an option of a string command gives, or 0 if it gives none.
func (c *call) stringExpiry(option expiryOption) (int64, error) {
	if option.amount == nil {
		return 0, nil
	}
	n, err := parseInt(option.amount)
	if err != nil {
		return 0, err
	}
	at, ok := option.unit.time(n, c.tx.Now())
	if !ok || n <= 0 {
		return 0, c.invalidExpiry()
	}
	return at, nil
}

func getEx(c *call) error {
	o, err := parseSetOptions(c.args[2:], false)
	if err != nil {
		return err
	}
	name := c.args[1]
	if err := get(c); err != nil || !c.tx.Key(name).Exists() {
		return err
	}
	at, err := c.stringExpiry(o.expiry)
	if at != 0 {
		c.expireAt(name, at)
	} else if o.expiry.keyword {
		c.persist(name)
	}
	return err
}

func set(c *call) error {
	o, err := parseSetOptions(c.args[3:], true)
	if err != nil {
		return err
	}
	at, err := c.stringExpiry(o.expiry)
	if err != nil {
		return err
	}
	return c.setString(o, c.args[2], at)
}

func setExpiring(unit timeUnit) func(*call) error {
	return func(c *call) error {
		at, err := c.stringExpiry(expiryOption{unit: unit, amount: c.args[2]})
		if err != nil {
			return err
		}
		return c.setString(setOptions{}, c.args[3], at)
	}
}

func (c *call) setString(o setOptions, value []byte, at int64) error {
	name := c.args[1]
	key := c.tx.Key(name)
	refused := o.ifAbsent && key.Exists() || o.ifPresent && !key.Exists()
	switch {
	case o.get:
		if err := get(c); err != nil {
			return err
		}
	case refused:
		c.out.Null()
	default:
		c.out.OK()
	}
	switch {
	case refused:
	case at != 0 && at <= c.tx.Now():
		c.delete(name)
	case o.expiry.keyword:
		key.SetString(value, key.ExpireAt())
		c.notify(structure.EventString, "set", name)
	default:
		key.SetString(value, at)
		if c.notify(structure.EventString, "set", name); at != 0 {
			c.notify(structure.EventGeneric, "expire", name)
		}
	}
	return nil
}

func setNX(c *call) error { return c.flag(c.setAll(true)) }

func mset(c *call) error {
	if len(c.args)%2 == 0 {
		return arityError(c.cmd.name)
	}
	if c.cmd.name == "msetnx" {
		return setNX(c)
	}
	c.setAll(false)
	return c.ok()
}

func (c *call) setAll(onlyIfNone bool) bool {
	for i := 1; onlyIfNone && i < len(c.args); i += 2 {
		if c.tx.Key(c.args[i]).Exists() {
			return false
		}
	}
	for pair := range slices.Chunk(c.args[1:], 2) {
		c.tx.Key(pair[0]).SetString(pair[1], 0)
		c.notify(structure.EventString, "set", pair[0])
	}
	return true
}

func strlen(c *call) error {
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	return c.integer(s.Len())
}

// clampBytes is clampRange for strings, where a last index before the start still takes in the first byte.
func clampBytes(first, last, length int64) (from, to int64) {
	if last < 0 {
		last = max(last+length, 0)
	}
	return clampRange(first, last, length)
}

func getRange(c *call) error {
	first, last, err := parseInts(c.args[2:])
	if err != nil {
		return err
	}
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	if last < first && first < 0 {
		first = s.Len()
	}
	c.out.Bulk(s.Slice(clampBytes(first, last, s.Len())))
	return nil
}

func setRange(c *call) error {
	offset, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return replyError("ERR offset is out of range")
	}
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	if len(c.args[3]) == 0 {
		return c.integer(s.Len())
	}
	return c.overwrite(s, offset, c.args[3])
}

func appendString(c *call) error {
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	return c.overwrite(s, s.Len(), c.args[2])
}

func (c *call) overwrite(s structure.String, offset int64, data []byte) error {
	if offset > structure.MaxStringBytes-int64(len(data)) {
		return errStringTooLong
	}
	s.WriteAt(offset, data)
	c.notify(structure.EventString, c.cmd.name, c.args[1])
	return c.integer(s.Len())
}

func incrementBy(sign int64) func(*call) error {
	return func(c *call) error {
		by, err := parseInt(c.args[2])
		if err != nil {
			return err
		}
		if sign < 0 && by == math.MinInt64 {
			return replyError("ERR decrement would overflow")
		}
		return c.increment(sign * by)
	}
}

func (c *call) increment(by int64) error {
	var n int64
	s, err := c.tx.String(c.args[1])
	if err == nil && s.Exists() {
		n, err = parseInt(s.Slice(0, maxNumberBytes))
	}
	if err == nil {
		n, err = addInts(n, by)
	}
	if err != nil {
		return err
	}
	var digits [20]byte
	s.Set(strconv.AppendInt(digits[:0], n, 10))
	c.notify(structure.EventString, "incrby", c.args[1])
	return c.integer(n)
}

func incrementByFloat(c *call) error {
	s, err := c.tx.String(c.args[1])
	if err != nil {
		return err
	}
	old := []byte("0")
	if s.Exists() {
		old = s.Slice(0, maxNumberBytes)
	}
	a, b := parseLongDouble(old), parseLongDouble(c.args[2])
	if a == nil || b == nil {
		return errNotFloat
	}
	sum, err := addLongDoubles(a, b)
	if err != nil {
		return err
	}
	s.Set(sum)
	c.notify(structure.EventString, "incrbyfloat", c.args[1])
	c.out.Bulk(sum)
	return nil
}
