package redis

import (
	"math"

	"github.com/steledb/stele/internal/model/structure"
)

var expiryCommands = []command{
	row("expire", -3, writes, oneKey, expire(inSeconds)),
	row("pexpire", -3, writes, oneKey, expire(inMilliseconds)),
	row("expireat", -3, writes, oneKey, expire(atSecond)),
	row("pexpireat", -3, writes, oneKey, expire(atMillisecond)),
	row("ttl", 2, reads, oneKey, timeToLive(inSeconds)),
	row("pttl", 2, reads, oneKey, timeToLive(inMilliseconds)),
	row("expiretime", 2, reads, oneKey, timeToLive(atSecond)),
	row("pexpiretime", 2, reads, oneKey, timeToLive(atMillisecond)),
	row("persist", 2, writes, oneKey, func(c *call) error { return c.flag(c.persist(c.args[1])) }),
}

// timeUnit is a way to give a time. The order is that of the options EX, PX, EXAT and PXAT.
type timeUnit int

const (
	inSeconds timeUnit = iota
	inMilliseconds
	atSecond
	atMillisecond
)

func (u timeUnit) scale() int64 {
	if u == inSeconds || u == atSecond {
		return 1000
	}
	return 1
}

func (u timeUnit) origin(now int64) int64 {
	if u >= atSecond {
		return 0
	}
	return now
}

// time returns an amount as milliseconds since 1970, unless that overflows.
func (u timeUnit) time(amount, now int64) (int64, bool) {
	if amount > math.MaxInt64/u.scale() || amount < math.MinInt64/u.scale() {
		return 0, false
	}
	at, err := addInts(u.origin(now), amount*u.scale())
	return at, err == nil
}

// amount is the reverse of time. It rounds up from the given part of a unit, in thousandths.
func (u timeUnit) amount(at, now, roundFrom int64) int64 {
	left := max(at-u.origin(now), 0)
	if left%u.scale() >= roundFrom {
		return left/u.scale() + 1
	}
	return left / u.scale()
}

// expiryOption is EX, PX, EXAT or PXAT with its amount, or the keyword that a command takes in their place.
type expiryOption struct {
	unit    timeUnit
	amount  []byte
	keyword bool
}

// parse returns how many arguments it used. That is 0 if they are not an expiry, or contradict an earlier one.
func (o *expiryOption) parse(args [][]byte, keyword string) int {
	switch unit := timeUnit(which(args[0], "ex", "px", "exat", "pxat")); {
	case is(args[0], keyword) && o.amount == nil:
		o.keyword = true
		return 1
	case unit >= 0 && len(args) > 1 && !o.keyword && (o.amount == nil || o.unit == unit):
		o.unit, o.amount = unit, append([]byte{}, args[1]...)
		return 2
	}
	return 0
}

func (c *call) invalidExpiry() error {
	return errorf("ERR invalid expire time in '%s' command", c.cmd.name)
}

// expiryCondition is a set of NX, XX, GT and LT.
type expiryCondition int

const (
	ifNoExpiry expiryCondition = 1 << iota
	ifExpiry
	ifLater
	ifSooner
)

// parseExpiryCondition returns 0 for any other word.
func parseExpiryCondition(arg []byte) expiryCondition {
	return 1 << (which(arg, "nx", "xx", "gt", "lt") + 1) >> 1
}

// allows takes an old time of 0 for never.
func (e expiryCondition) allows(old, next int64) bool {
	if old == 0 {
		return e&(ifExpiry|ifLater) == 0
	}
	return e&ifNoExpiry == 0 && (e&ifLater == 0 || next > old) && (e&ifSooner == 0 || next < old)
}

func expire(unit timeUnit) func(*call) error {
	return func(c *call) error {
		var condition expiryCondition
		for _, arg := range c.args[3:] {
			if parseExpiryCondition(arg) == 0 {
				return errorf("ERR Unsupported option %s", arg)
			}
			condition |= parseExpiryCondition(arg)
		}
		if condition&ifNoExpiry != 0 && condition != ifNoExpiry {
			return replyError("ERR NX and XX, GT or LT options at the same time are not compatible")
		} else if condition&(ifLater|ifSooner) == ifLater|ifSooner {
			return replyError("ERR GT and LT options at the same time are not compatible")
		}
		amount, err := parseInt(c.args[2])
		if err != nil {
			return err
		}
		at, ok := unit.time(amount, c.tx.Now())
		if !ok {
			return c.invalidExpiry()
		}
		key := c.tx.Key(c.args[1])
		if ok = key.Exists() && condition.allows(key.ExpireAt(), at); ok {
			c.expireAt(c.args[1], at)
		}
		return c.flag(ok)
	}
}

// expireAt deletes the key if the time has come.
func (c *call) expireAt(name []byte, at int64) {
	if at <= c.tx.Now() {
		c.delete(name)
		return
	}
	c.tx.Key(name).SetExpireAt(at)
	c.notify(structure.EventGeneric, "expire", name)
}

func (c *call) persist(name []byte) bool {
	key := c.tx.Key(name)
	expiring := key.ExpireAt() != 0
	if expiring {
		key.SetExpireAt(0)
		c.notify(structure.EventGeneric, "persist", name)
	}
	return expiring
}

// What the commands that read an expiry reply when there is none.
const (
	replyAbsent   = -2
	replyNoExpiry = -1
)

func timeToLive(unit timeUnit) func(*call) error {
	return func(c *call) error {
		switch key := c.tx.Key(c.args[1]); {
		case !key.Exists():
			return c.integer(replyAbsent)
		case key.ExpireAt() == 0:
			return c.integer(replyNoExpiry)
		default:
			return c.integer(unit.amount(key.ExpireAt(), c.tx.Now(), 500))
		}
	}
}
