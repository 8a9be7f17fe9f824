package redis

import (
	"math"
	"slices"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var pendingCommands = []command{
	row("xack", -4, writes, oneKey, acknowledge),
	row("xackdel", -6, writes, oneKey, acknowledgeAndDelete),
	row("xpending", -3, reads, oneKey, listPending),
	row("xclaim", -6, writes, oneKey, claimEntries),
	row("xautoclaim", -6, writes, oneKey, claimIdleEntries),
}

const (
	defaultAutoClaims = 100
	maxAutoClaims     = math.MaxInt64 / 16
	// attemptsPerClaim bounds the pending entries that an XAUTOCLAIM looks at.
	attemptsPerClaim = 10
)

// streamAndGroup returns what a command's first two arguments name.
func (c *call) streamAndGroup() (*structure.Stream, *structure.Group, error) {
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return nil, nil, err
	}
	if g := s.Group(c.args[2]); g != nil {
		return s, g, nil
	}
	return nil, nil, errorf("NOGROUP No such key '%s' or consumer group '%s'", c.args[1], c.args[2])
}

func acknowledge(c *call) error {
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return err
	}
	g := s.Group(c.args[2])
	if g == nil {
		return c.integer(0)
	}
	ids, err := parseStreamIDs(c.args[3:])
	if err != nil {
		return err
	}
	before := g.PendingCount()
	for _, id := range ids {
		g.Acknowledge(id)
	}
	return c.integer(before - g.PendingCount())
}

func summarizePending(c *call) error {
	_, g, err := c.streamAndGroup()
	if err != nil {
		return err
	}
	c.out.Array(4)
	if c.out.Int(g.PendingCount()); g.PendingCount() == 0 {
		c.out.Null()
		c.out.Null()
		c.out.NullArray()
		return nil
	}
	low, high := g.PendingEnds()
	c.streamID(low)
	c.streamID(high)
	owners := slices.DeleteFunc(g.Consumers(), func(consumer *structure.Consumer) bool { return consumer.Pending() == 0 })
	c.out.Array(len(owners))
	for _, owner := range owners {
		c.out.Texts(string(owner.Name), strconv.FormatInt(owner.Pending(), 10))
	}
	return nil
}

// pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	minIdle, count int64
	first, last    streamID
	owner          [][]byte // the consumer's name, if one is given
}

func (q *pendingQuery) parse(args [][]byte) (err error) {
	if len(args) < 3 || len(args) > 6 {
		return errSyntax
	}
	if is(args[0], "idle") {
		if q.minIdle, err = parseInt(args[1]); err != nil {
			return err
		}
		if args = args[2:]; len(args) < 3 {
			return errSyntax
		}
	}
	if q.count, err = parseInt(args[2]); err == nil {
		q.first, q.last, err = parseIDRange(args[0], args[1])
	}
	q.owner = args[3:]
	return err
}

func listPending(c *call) error {
	if len(c.args) == 3 {
		return summarizePending(c)
	}
	var q pendingQuery
	if err := q.parse(c.args[3:]); err != nil {
		return err
	}
	_, g, err := c.streamAndGroup()
	if err != nil {
		return err
	}
	var owner *structure.Consumer
	if len(q.owner) > 0 {
		if owner = g.Consumer(q.owner[0]); owner == nil {
			c.out.Array(0)
			return nil
		}
	}
	mark, n := c.out.Mark(), 0
	for p := range g.PendingRange(owner, q.first, q.last) {
		if int64(n) >= q.count {
			break
		}
		if idle := c.idleSince(p.DeliveredAt); idle >= q.minIdle {
			c.out.Array(4)
			c.streamID(p.ID)
			c.out.Bulk(p.Consumer)
			c.out.Int(idle)
			c.out.Int(p.Deliveries)
			n++
		}
	}
	c.out.Close(mark, resp.Array, n)
	return nil
}

// idleSince is never negative, even if a clock has gone back.
func (c *call) idleSince(at int64) int64 { return max(c.tx.Now()-at, 0) }

// claim is an XCLAIM or an XAUTOCLAIM under way.
type claim struct {
	*call
	stream   *structure.Stream
	group    *structure.Group
	consumer *structure.Consumer

	minIdle     int64
	deliveredAt int64
	deliveries  int64 // negative to count one more
	force       bool
	justID      bool
	lastID      streamID
	claimed     int
}

// take claims an entry if it has been idle for long enough, and replies with it. One that has been
// deleted from the stream is taken off the pending list instead.
func (c *claim) take(p structure.Pending, pending bool) (dropped bool) {
	e, found := c.stream.Get(p.ID)
	switch {
	case !found:
		if dropped = c.group.Acknowledge(p.ID); dropped {
			c.consumer = c.group.Consumer(c.consumer.Name) // it may have been the owner
		}
		return dropped
	case pending && c.idleSince(p.DeliveredAt) < c.minIdle:
		return false
	case c.deliveries >= 0:
		p.Deliveries = c.deliveries
	case !c.justID && p.Deliveries < math.MaxInt64:
		p.Deliveries++
	}
	p.DeliveredAt, c.consumer.ActiveAt = c.deliveredAt, c.tx.Now()
	c.group.Assign(c.consumer, p)
	if c.claimed++; c.justID {
		c.streamID(p.ID)
	} else if c.entry(e); isTooLarge(len(c.out.Bytes)) {
		c.tx.Fail(errReplyTooLarge)
	}
	return false
}

func (c *claim) parseOptions(args [][]byte) (err error) {
	now := c.tx.Now()
	for ; len(args) > 0 && err == nil; args = args[1:] {
		number := func(name string) (n int64) {
			args = args[1:]
			n, err = parseAtLeast(args[0], math.MinInt64, errorf("ERR Invalid %s option argument for XCLAIM", name))
			return n
		}
		switch option, more := args[0], len(args) > 1; {
		case is(option, "force"):
			c.force = true
		case is(option, "justid"):
			c.justID = true
		case more && is(option, "idle"):
			c.deliveredAt = now - number("IDLE")
		case more && is(option, "time"):
			c.deliveredAt = number("TIME")
		case more && is(option, "retrycount"):
			c.deliveries = number("RETRYCOUNT")
		case more && is(option, "lastid"):
			args = args[1:]
			c.lastID, err = parseStreamID(args[0], 0)
		default:
			err = errorf("ERR Unrecognized XCLAIM option '%s'", option)
		}
	}
	if c.deliveredAt < 0 || c.deliveredAt > now {
		c.deliveredAt = now
	}
	return err
}

func claimEntries(call *call) (err error) {
	c := claim{call: call, deliveredAt: -1, deliveries: -1}
	if c.stream, c.group, err = c.streamAndGroup(); err != nil {
		return err
	}
	if c.minIdle, err = parseAtLeast(c.args[4], math.MinInt64, replyError("ERR Invalid min-idle-time argument for XCLAIM")); err != nil {
		return err
	}
	var ids []streamID
	for _, arg := range c.args[5:] {
		id, err := parseStreamID(arg, 0)
		if err != nil {
			break
		}
		ids = append(ids, id)
	}
	if err := c.parseOptions(c.args[5+len(ids):]); err != nil {
		return err
	}
	if c.group.LastID().Less(c.lastID) {
		c.group.Seek(c.lastID, c.group.EntriesRead())
	}
	c.consumer = c.seeConsumer(c.args[1], c.group, c.args[3])
	mark := c.out.Mark()
	for _, id := range ids {
		if p, pending := c.group.FindPending(id); pending {
			c.take(p, true)
		} else if c.force {
			c.take(structure.Pending{ID: id, Deliveries: 1}, false)
		}
	}
	c.out.Close(mark, resp.Array, c.claimed)
	return nil
}

func (c *claim) parseAutomatic(args [][]byte) (first streamID, count int64, err error) {
	const errCount replyError = "ERR COUNT must be > 0"
	count = defaultAutoClaims
	if c.minIdle, err = parseAtLeast(args[0], math.MinInt64, replyError("ERR Invalid min-idle-time argument for XAUTOCLAIM")); err == nil {
		first, err = parseFirstID(args[1])
	}
	for args = args[2:]; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case is(args[0], "justid"):
			c.justID = true
		case len(args) > 1 && is(args[0], "count"):
			args = args[1:]
			if count, err = parseAtLeast(args[0], 1, errCount); count > maxAutoClaims {
				err = errCount
			}
		default:
			err = errSyntax
		}
	}
	return first, count, err
}

func claimIdleEntries(call *call) error {
	c := claim{call: call, deliveredAt: call.tx.Now(), deliveries: -1}
	first, count, err := c.parseAutomatic(c.args[4:])
	if err != nil {
		return err
	}
	if c.stream, c.group, err = c.streamAndGroup(); err != nil {
		return err
	}
	c.consumer = c.seeConsumer(c.args[1], c.group, c.args[3])
	var cursor streamID
	var dropped []streamID
	start, attempts := c.out.Mark(), count*attemptsPerClaim
	for p := range c.group.PendingRange(nil, first, structure.MaxStreamID) {
		if attempts--; attempts < 0 || int64(c.claimed+len(dropped)) == count {
			cursor = p.ID
			break
		}
		if c.take(p, true) {
			dropped = append(dropped, p.ID)
		}
	}
	// The cursor comes first in the reply, and is known last.
	claimed := slices.Clone(c.out.Bytes[start:])
	c.out.Bytes = c.out.Bytes[:start]
	c.out.Array(3)
	c.streamID(cursor)
	c.out.Array(c.claimed)
	c.out.Bytes = append(c.out.Bytes, claimed...)
	c.out.Array(len(dropped))
	for _, id := range dropped {
		c.streamID(id)
	}
	return nil
}
