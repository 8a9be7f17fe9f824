package redis

import (
	"slices"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var fieldExpiryCommands = []command{
	row("hexpire", -6, writes, oneKey, expireFields(inSeconds)),
	row("hpexpire", -6, writes, oneKey, expireFields(inMilliseconds)),
	row("hexpireat", -6, writes, oneKey, expireFields(atSecond)),
	row("hpexpireat", -6, writes, oneKey, expireFields(atMillisecond)),
	row("httl", -5, reads, oneKey, fieldTimes(inSeconds)),
	row("hpttl", -5, reads, oneKey, fieldTimes(inMilliseconds)),
	row("hexpiretime", -5, reads, oneKey, fieldTimes(atSecond)),
	row("hpexpiretime", -5, reads, oneKey, fieldTimes(atMillisecond)),
	row("hpersist", -5, writes, oneKey, onHash(persistFields)),
	row("hgetdel", -5, writes, oneKey, onHash(getAndDeleteFields)),
	row("hgetex", -5, writes, oneKey, onHash(getAndExpireFields)),
	row("hsetex", -6, writes, oneKey, setAndExpireFields),
}

// maxFieldExpiry is the latest time at which Redis lets a field expire.
const maxFieldExpiry = 1<<46 - 1

// What the commands that set a field's expiry reply, beside those of [replyAbsent].
const (
	replyRefused = iota
	replyChanged
	replyDeleted
)

// fieldExpiry reads an amount of time.
func (c *call) fieldExpiry(unit timeUnit, arg []byte) (int64, error) {
	amount, err := parseInt(arg)
	if err != nil {
		return 0, err
	} else if amount < 0 {
		return 0, replyError("ERR invalid expire time, must be >= 0")
	}
	at, ok := unit.time(amount, c.tx.Now())
	if !ok || at > maxFieldExpiry {
		return 0, c.invalidExpiry()
	}
	return at, nil
}

// trailingFields reads FIELDS, a count and that many names, which must be all the arguments after the key.
func (c *call) trailingFields() ([][]byte, error) {
	if !is(c.args[2], "fields") {
		return nil, replyError("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	n, err := parseAtLeast(c.args[3], 1, replyError("ERR Number of fields must be a positive integer"))
	if err == nil && n != int64(len(c.args)-4) {
		err = replyError("ERR The `numfields` parameter must match the number of arguments")
	}
	return c.args[4:], err
}

// fieldOptions are the arguments of HEXPIRE, HGETEX and HSETEX, which may come in any order.
type fieldOptions struct {
	fields    [][]byte
	condition expiryCondition // for HSETEX, FNX and FXX stand in the first two
	timed     bool
	at        int64
	keyword   bool
}

// parseFields reads FIELDS and what follows it, with width arguments for each field, and returns how many it used.
func (o *fieldOptions) parseFields(args [][]byte, width int64, badCount replyError) (int, error) {
	if o.fields != nil {
		return 0, replyError("ERR FIELDS keyword specified multiple times")
	}
	if len(args) < 3 {
		return 0, replyError("ERR FIELDS requires at least numfields and one field argument")
	}
	n, ok := resp.ParseInt(args[1])
	if !ok || n < 1 {
		return 0, badCount
	} else if n > int64(len(args)-2)/width {
		return 0, replyError("ERR wrong number of arguments")
	}
	o.fields = args[2:][:n*width]
	return 2 + len(o.fields), nil
}

func expireFields(unit timeUnit) func(*call) error {
	return onHash(func(c *call, h structure.Hash) (err error) {
		var o fieldOptions
		if o.at, err = c.fieldExpiry(unit, c.args[2]); err != nil {
			return err
		}
		for args, used := c.args[3:], 0; len(args) > 0; args = args[used:] {
			switch condition := parseExpiryCondition(args[0]); {
			case is(args[0], "fields"):
				used, err = o.parseFields(args, 1, "ERR Parameter `numFields` should be greater than 0")
			case condition == 0:
				err = errorf("ERR unknown argument: %s", args[0])
			case o.condition != 0:
				err = replyError("ERR Multiple condition flags specified")
			default:
				o.condition, used = condition, 1
			}
			if err != nil {
				return err
			}
		}
		if o.fields == nil {
			return replyError("ERR missing FIELDS argument")
		}
		c.out.Array(len(o.fields))
		var changed bool
		for _, name := range o.fields {
			switch f, found := h.Get(name); {
			case !found:
				c.out.Int(replyAbsent)
			case !o.condition.allows(f.ExpireAt, o.at):
				c.out.Int(replyRefused)
			default:
				changed = true
				c.out.Int(c.expireField(h, name, f, o.at))
			}
		}
		c.notifyExpiry(changed, o.at)
		return nil
	})
}

// expireField deletes the field if the time has come.
func (c *call) expireField(h structure.Hash, name []byte, f structure.Field, at int64) int64 {
	if at <= c.tx.Now() {
		h.Delete(name)
		return replyDeleted
	}
	h.Set(name, structure.Field{Value: f.Value, ExpireAt: at})
	return replyChanged
}

func (c *call) notifyExpiry(changed bool, at int64) {
	if changed && at <= c.tx.Now() {
		c.notify(structure.EventHash, "hdel", c.args[1])
	} else if changed {
		c.notify(structure.EventHash, "hexpire", c.args[1])
	}
}

// eachExpiry replies for each trailing field, and asks reply about those that have an expiry.
func (c *call) eachExpiry(h structure.Hash, reply func(name []byte, f structure.Field) int64) error {
	names, err := c.trailingFields()
	if err != nil {
		return err
	}
	c.out.Array(len(names))
	for _, name := range names {
		switch f, found := h.Get(name); {
		case !found:
			c.out.Int(replyAbsent)
		case f.ExpireAt == 0:
			c.out.Int(replyNoExpiry)
		default:
			c.out.Int(reply(name, f))
		}
	}
	return nil
}

func fieldTimes(unit timeUnit) func(*call) error {
	return onHash(func(c *call, h structure.Hash) error {
		return c.eachExpiry(h, func(_ []byte, f structure.Field) int64 { return unit.amount(f.ExpireAt, c.tx.Now(), 1) })
	})
}

func persistFields(c *call, h structure.Hash) error {
	var changed bool
	err := c.eachExpiry(h, func(name []byte, f structure.Field) int64 {
		h.Set(name, structure.Field{Value: f.Value})
		changed = true
		return replyChanged
	})
	if changed {
		c.notify(structure.EventHash, "hpersist", c.args[1])
	}
	return err
}

// takeFields replies with each field's value, and then lets change have it. It reports whether any call did.
func (c *call) takeFields(h structure.Hash, names [][]byte, change func(name []byte, f structure.Field) bool) (changed bool) {
	c.out.Array(len(names))
	for _, name := range names {
		f, found := h.Get(name)
		c.out.Maybe(f.Value, found)
		if c.boundReply(c.out); c.tx.Err() != nil {
			break
		}
		changed = found && change(name, f) || changed
	}
	return changed
}

func getAndDeleteFields(c *call, h structure.Hash) error {
	names, err := c.trailingFields()
	if err == nil && c.takeFields(h, names, func(name []byte, _ structure.Field) bool { return h.Delete(name) }) {
		c.notify(structure.EventHash, "hdel", c.args[1])
	}
	return err
}

// parseFieldOptions reads the arguments of HGETEX, or with a width of 2 those of HSETEX.
func (c *call) parseFieldOptions(width int64, keyword, shown string) (o fieldOptions, err error) {
	for args, used := c.args[2:], 0; len(args) > 0 && err == nil; args = args[used:] {
		used = 1
		switch unit, condition := timeUnit(which(args[0], "ex", "px", "exat", "pxat")), which(args[0], "fnx", "fxx"); {
		case is(args[0], "fields"):
			used, err = o.parseFields(args, width, "ERR invalid number of fields")
		case (unit >= 0 || is(args[0], keyword)) && (o.timed || o.keyword):
			err = errorf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", shown)
		case unit >= 0 && len(args) < 2:
			err = replyError("ERR missing expire time")
		case unit >= 0:
			o.timed, used = true, 2
			o.at, err = c.fieldExpiry(unit, args[1])
		case is(args[0], keyword):
			o.keyword = true
		case condition < 0 || width == 1:
			err = errorf("ERR unknown argument: %s", args[0])
		case o.condition != 0:
			err = replyError("ERR Only one of FXX or FNX arguments can be specified")
		default:
			o.condition = 1 << condition
		}
	}
	if err == nil && o.fields == nil {
		err = replyError("ERR missing FIELDS argument")
	}
	return o, err
}

func getAndExpireFields(c *call, h structure.Hash) error {
	o, err := c.parseFieldOptions(1, "persist", "PERSIST")
	if err != nil {
		return err
	}
	changed := c.takeFields(h, o.fields, func(name []byte, f structure.Field) bool {
		if o.timed {
			c.expireField(h, name, f, o.at)
		} else if o.keyword && f.ExpireAt != 0 {
			h.Set(name, structure.Field{Value: f.Value})
		}
		return o.timed || o.keyword && f.ExpireAt != 0
	})
	if changed && o.keyword {
		c.notify(structure.EventHash, "hpersist", c.args[1])
	}
	c.notifyExpiry(changed && o.timed, o.at)
	return nil
}

func setAndExpireFields(c *call) error {
	o, err := c.parseFieldOptions(2, "keepttl", "KEEPTTL")
	if err != nil {
		return err
	}
	h, err := c.tx.Hash(c.args[1])
	if err != nil {
		return err
	}
	for i := 0; o.condition != 0 && i < len(o.fields); i += 2 {
		if _, found := h.Get(o.fields[i]); found != (o.condition == ifExpiry) {
			return c.flag(false)
		}
	}
	for pair := range slices.Chunk(o.fields, 2) {
		f := structure.Field{Value: pair[1], ExpireAt: o.at}
		if o.keyword {
			old, _ := h.Get(pair[0])
			f.ExpireAt = old.ExpireAt
		}
		h.Set(pair[0], f)
	}
	c.notify(structure.EventHash, "hset", c.args[1])
	for i := 0; o.timed && o.at <= c.tx.Now() && i < len(o.fields); i += 2 {
		h.Delete(o.fields[i])
	}
	c.notifyExpiry(o.timed, o.at)
	return c.flag(true)
}
