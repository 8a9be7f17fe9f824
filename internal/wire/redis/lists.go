package redis

import (
	"bytes"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var listCommands = []command{
	row("lpush", -3, writes, oneKey, push(left, false)),
	row("rpush", -3, writes, oneKey, push(right, false)),
	row("lpushx", -3, writes, oneKey, push(left, true)),
	row("rpushx", -3, writes, oneKey, push(right, true)),
	row("lpop", -2, writes, oneKey, pop(left)),
	row("rpop", -2, writes, oneKey, pop(right)),
	row("blpop", -3, writes|blocks, keysThenTimeout, lists.popFirst(left)),
	row("brpop", -3, writes|blocks, keysThenTimeout, lists.popFirst(right)),
	row("lmpop", -4, writes, keySpec{count: 1}, lists.popMany),
	row("blmpop", -5, writes|blocks, keySpec{count: 2}, lists.popMany),
	row("lmove", 5, writes, twoKeys, moveElement),
	row("blmove", 6, writes|blocks, twoKeys, moveElement),
	row("rpoplpush", 3, writes, twoKeys, moveElement),
	row("brpoplpush", 4, writes|blocks, twoKeys, moveElement),
	row("llen", 2, reads, oneKey, length((*structure.Tx).List)),
	row("lindex", 3, reads, oneKey, elementAt),
	row("lset", 4, writes, oneKey, setElement),
	row("lrange", 4, reads, oneKey, listRange),
	row("ltrim", 4, writes, oneKey, trimList),
	row("linsert", 5, writes, oneKey, insertElement),
	row("lrem", 4, writes, oneKey, removeElements),
	row("lpos", -3, reads, oneKey, findElements),
}

var lists = popper{
	kind: structure.ListKind, ends: [2]string{"left", "right"},
	one: func(c *call, name []byte, from end) {
		c.out.Array(2)
		c.out.Bulk(name)
		c.popElements(name, from, 1)
	},
	many: func(c *call, name []byte, from end, count int64) {
		c.out.Array(int(count))
		c.popElements(name, from, count)
	},
}

func push(to end, onlyIfPresent bool) func(*call) error {
	return func(c *call) error {
		l, err := c.tx.List(c.args[1])
		if err != nil {
			return err
		}
		if l.Exists() || !onlyIfPresent {
			c.pushElements(l, c.args[1], to, c.args[2:]...)
		}
		return c.integer(l.Len())
	}
}

func (c *call) pushElements(l structure.List, name []byte, to end, elements ...[]byte) {
	for _, element := range elements {
		l.Insert(int64(to)*l.Len(), element)
	}
	c.notify(structure.EventList, [...]string{"lpush", "rpush"}[to], name)
}

func (c *call) dropElements(l structure.List, name []byte, from end, count int64) {
	if from == left {
		l.Trim(count, l.Len())
	} else {
		l.Trim(0, l.Len()-count)
	}
	c.notify(structure.EventList, [...]string{"lpop", "rpop"}[from], name)
}

// popElements writes the elements, with no header, of a list that has that many.
func (c *call) popElements(name []byte, from end, count int64) {
	l, _ := c.tx.List(name)
	first := int64(from) * (l.Len() - count)
	for _, element := range l.Range(first, first+count, from == right) {
		c.out.Bulk(element)
		c.boundReply(c.out)
	}
	c.dropElements(l, name, from, count)
}

func pop(from end) func(*call) error {
	return func(c *call) error {
		count, err := c.parsePopCount()
		if err != nil {
			return err
		}
		switch l, err := c.tx.List(c.args[1]); {
		case err != nil:
			return err
		case !l.Exists() && count < 0:
			c.out.Null()
		case !l.Exists():
			c.out.NullArray()
		case count < 0:
			c.popElements(c.args[1], from, 1)
		case count == 0:
			c.out.Array(0)
		default:
			lists.many(c, c.args[1], from, min(count, l.Len()))
		}
		return nil
	}
}

func moveElement(c *call) error {
	from, to := right, left
	if len(c.args) >= 5 {
		if from, to = lists.parseEnd(c.args[3]), lists.parseEnd(c.args[4]); from < 0 || to < 0 {
			return errSyntax
		}
	}
	timeout, err := c.timeoutAt(len(c.args) - 1)
	if err != nil {
		return err
	}
	source, err := c.tx.List(c.args[1])
	switch {
	case err != nil:
		return err
	case !source.Exists() && (c.cmd.flags&blocks == 0 || c.nested):
		return c.null()
	case !source.Exists() || !c.mayTake(c.args[1]):
		return c.block(structure.ListKind, c.args[1:2], timeout, c.args)
	}
	target, err := c.tx.List(c.args[2])
	if err != nil {
		return err
	}
	// Pushing first keeps a list of one element alive, with its expiry, while it turns.
	element := source.At(int64(from) * (source.Len() - 1))
	c.out.Bulk(element)
	c.pushElements(target, c.args[2], to, element)
	c.dropElements(source, c.args[1], from, 1)
	return nil
}

// indexed returns a list, and its index at an argument or -1 if that lies outside it.
func (c *call) indexed() (l structure.List, index int64, err error) {
	if l, err = c.tx.List(c.args[1]); err != nil || !l.Exists() {
		return l, -1, err
	}
	if index, err = parseInt(c.args[2]); index < 0 {
		index += l.Len()
	}
	if index < 0 || index >= l.Len() {
		index = -1
	}
	return l, index, err
}

func elementAt(c *call) error {
	switch l, index, err := c.indexed(); {
	case err != nil:
		return err
	case index < 0:
		c.out.Null()
	default:
		c.out.Bulk(l.At(index))
	}
	return nil
}

func setElement(c *call) error {
	l, index, err := c.indexed()
	switch {
	case err != nil:
		return err
	case !l.Exists():
		return errNoKey
	case index < 0:
		return replyError("ERR index out of range")
	}
	l.Set(index, c.args[3])
	c.notify(structure.EventList, "lset", c.args[1])
	return c.ok()
}

func (c *call) ranged() (l structure.List, from, to int64, err error) {
	first, last, err := parseInts(c.args[2:])
	if err != nil {
		return l, 0, 0, err
	}
	if l, err = c.tx.List(c.args[1]); err == nil {
		from, to = clampRange(first, last, l.Len())
	}
	return l, from, to, err
}

func listRange(c *call) error {
	l, from, to, err := c.ranged()
	if err != nil {
		return err
	}
	c.out.Array(int(to - from))
	for _, element := range l.Range(from, to, false) {
		if c.out.Bulk(element); isTooLarge(len(c.out.Bytes)) {
			return errReplyTooLarge
		}
	}
	return nil
}

func trimList(c *call) error {
	l, from, to, err := c.ranged()
	if err != nil {
		return err
	}
	if l.Exists() {
		l.Trim(from, to)
		l.Touch()
		c.notify(structure.EventList, "ltrim", c.args[1])
	}
	return c.ok()
}

// matches returns the indexes of up to count elements that equal one, among the first limit from an end.
func matches(l structure.List, wanted []byte, from end, count, limit int64) (indexes []int64) {
	limit = min(limit, l.Len())
	first := int64(from) * (l.Len() - limit)
	for index, element := range l.Range(first, first+limit, from == right) {
		if bytes.Equal(element, wanted) {
			if indexes = append(indexes, index); int64(len(indexes)) == count {
				break
			}
		}
	}
	return indexes
}

// endAndCount splits a number whose sign chooses the end to count from.
func endAndCount(n int64) (end, int64) {
	if n < 0 {
		return right, -n
	}
	return left, n
}

func insertElement(c *call) error {
	after := which(c.args[2], "before", "after")
	if after < 0 {
		return errSyntax
	}
	l, err := c.tx.List(c.args[1])
	if err != nil {
		return err
	}
	if !l.Exists() {
		return c.integer(0)
	}
	pivot := matches(l, c.args[3], left, 1, math.MaxInt64)
	if len(pivot) == 0 {
		return c.integer(-1)
	}
	l.Insert(pivot[0]+int64(after), c.args[4])
	c.notify(structure.EventList, "linsert", c.args[1])
	return c.integer(l.Len())
}

func removeElements(c *call) error {
	n, err := parseBetween(c.args[2], -math.MaxInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	l, err := c.tx.List(c.args[1])
	if err != nil {
		return err
	}
	from, count := endAndCount(n)
	indexes := matches(l, c.args[3], from, count, math.MaxInt64)
	if slices.Sort(indexes); len(indexes) > 0 {
		l.Remove(indexes)
		c.notify(structure.EventList, "lrem", c.args[1])
	}
	return c.integer(int64(len(indexes)))
}

func findElements(c *call) (err error) {
	var rank, count, limit int64 = 1, -1, 0
	for option := range slices.Chunk(c.args[3:], 2) {
		switch {
		case len(option) < 2:
			err = errSyntax
		case is(option[0], "rank"):
			if rank, err = parseBetween(option[1], -math.MaxInt64, math.MaxInt64); err == nil && rank == 0 {
				err = replyError("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case is(option[0], "count"):
			count, err = parseAtLeast(option[1], 0, replyError("ERR COUNT can't be negative"))
		case is(option[0], "maxlen"):
			limit, err = parseAtLeast(option[1], 0, replyError("ERR MAXLEN can't be negative"))
		default:
			err = errSyntax
		}
		if err != nil {
			return err
		}
	}
	l, err := c.tx.List(c.args[1])
	if err != nil {
		return err
	}
	from, rank := endAndCount(rank)
	skipped, wanted := min(rank-1, l.Len()), min(max(count, 1), l.Len())
	if count == 0 {
		wanted = l.Len()
	}
	if limit == 0 {
		limit = l.Len()
	}
	indexes := matches(l, c.args[2], from, skipped+wanted, limit)
	indexes = indexes[min(skipped, int64(len(indexes))):]
	mark := c.out.Mark()
	for _, index := range indexes {
		c.out.Int(index)
	}
	if count >= 0 {
		c.out.Close(mark, resp.Array, len(indexes))
	} else if len(indexes) == 0 {
		c.out.Null()
	}
	return nil
}
