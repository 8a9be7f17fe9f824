package redis

import (
	"math"
	"slices"
	"time"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var streamReadCommands = []command{
	row("xread", -4, reads|blocks, keySpec{find: appendStreamKeys}, readStreams),
	row("xreadgroup", -7, writes|blocks, keySpec{find: appendStreamKeys}, readStreams),
}

func appendStreamKeys(dst, args [][]byte) [][]byte {
	for i := 1; i < len(args); i++ {
		switch {
		case is(args[i], "streams"):
			return append(dst, args[i+1:][:(len(args)-i-1)/2]...)
		case is(args[i], "group"):
			i += 2
		case !is(args[i], "noack"):
			i++
		}
	}
	return dst
}

// streamRead is an XREAD or an XREADGROUP.
type streamRead struct {
	grouped, hasGroup bool
	group, consumer   []byte
	noAck, waits      bool
	count             int64 // 0 for all
	timeout           time.Duration
	keys, ids         [][]byte
}

func (r *streamRead) parse(c *call) (err error) {
	r.grouped = c.cmd.flags&writes != 0
	for args := c.args[1:]; r.keys == nil; {
		if len(args) == 0 {
			return errSyntax
		}
		used := 2
		switch option := args[0]; {
		case is(option, "noack"), is(option, "group") && len(args) > 2, is(option, "claim") && len(args) > 1:
			used, err = r.parseGroupOption(args)
		case len(args) < 2:
			err = errSyntax
		case is(option, "block"):
			r.waits = true
			r.timeout, err = parseMilliseconds(args[1], c.tx.Now())
		case is(option, "count"):
			r.count, err = parseInt(args[1])
			r.count = max(r.count, 0)
		case is(option, "streams"):
			err = r.parseStreams(args[1:])
		default:
			err = errSyntax
		}
		if err != nil {
			return err
		}
		args = args[used:]
	}
	if r.grouped && !r.hasGroup {
		return replyError("ERR Missing GROUP option for XREADGROUP")
	}
	return nil
}

func (r *streamRead) parseGroupOption(args [][]byte) (used int, err error) {
	names := []string{"NOACK", "GROUP", "CLAIM"}
	switch option := which(args[0], "noack", "group", "claim"); {
	case !r.grouped:
		return 0, errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", names[option])
	case option == 0:
		r.noAck = true
		return 1, nil
	case option == 1:
		r.hasGroup, r.group, r.consumer = true, args[1], args[2]
		return 3, nil
	}
	return 0, newerOption(args[0])
}

func (r *streamRead) parseStreams(args [][]byte) error {
	switch {
	case len(args)%2 == 0:
		r.keys, r.ids = args[:len(args)/2], args[len(args)/2:]
		return nil
	case r.grouped:
		return replyError("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	}
	return replyError("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
}

func parseMilliseconds(arg []byte, now int64) (time.Duration, error) {
	switch n, ok := resp.ParseInt(arg); {
	case !ok:
		return 0, replyError("ERR timeout is not an integer or out of range")
	case n < 0:
		return 0, replyError("ERR timeout is negative")
	case n > math.MaxInt64-now:
		return 0, replyError("ERR timeout is out of range")
	default:
		return waitFor(n), nil
	}
}

// source is a stream that is to be read after an id. A group's highest id stands for its new entries.
type source struct {
	stream *structure.Stream // nil if there is nothing to read
	group  *structure.Group
	after  streamID
}

func (r *streamRead) open(c *call, name, id []byte) (from source, err error) {
	if from.stream, err = c.tx.Stream(name); err != nil {
		if c.conn == nil && !r.grouped {
			return source{}, nil // a blocked XREAD waits for the key to be a stream again
		}
		return from, err
	}
	if r.grouped {
		if from.group = from.stream.Group(r.group); from.group == nil {
			return from, errorf("NOGROUP No such key '%s' or consumer group '%s' in XREADGROUP with GROUP option", name, r.group)
		}
	}
	switch text := string(id); {
	case r.grouped && (text == "$" || text == "+"):
		err = errorf("ERR The %[1]s ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by "+
			"specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", id)
	case text == "$":
		from.after = from.stream.Marks().LastID
	case text == "+":
		if last, found := from.stream.Last(); found {
			from.after, _ = last.ID.Previous()
		}
	case text != ">":
		from.after, err = parseStreamID(id, 0)
	case r.grouped:
		from.after = structure.MaxStreamID
	default:
		err = replyError("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	}
	return from, err
}

func readStreams(c *call) (err error) {
	var r streamRead
	if err := r.parse(c); err != nil {
		return err
	}
	sources := make([]source, len(r.keys))
	for i, name := range r.keys {
		if sources[i], err = r.open(c, name, r.ids[i]); err != nil {
			return err
		}
	}
	mark, served := c.out.Mark(), 0
	for i, from := range sources {
		start := c.out.Mark()
		if !c.out.Three {
			c.out.Array(2)
		}
		c.out.Bulk(r.keys[i])
		found, err := r.read(c, r.keys[i], from, i > 0)
		if err != nil {
			return err
		} else if found {
			served++
		} else {
			c.out.Bytes = c.out.Bytes[:start]
		}
	}
	switch {
	case served > 0 && c.out.Three:
		c.out.Close(mark, resp.Map, served)
	case served > 0:
		c.out.Close(mark, resp.Array, served)
	case r.waits:
		return c.block(structure.StreamKind, r.keys, r.timeout, r.pinned(c.args, sources))
	default:
		c.out.NullArray()
	}
	return nil
}

// pinned returns the arguments with each $ replaced by the id that it now stands for.
func (r *streamRead) pinned(args [][]byte, sources []source) [][]byte {
	args = slices.Clone(args)
	for i, id := range r.ids {
		if is(id, "$") {
			args[len(args)-len(r.ids)+i] = sources[i].after.Format(nil)
		}
	}
	return args
}

// read replies with the entries of one stream, and reports whether it belongs in the reply.
func (r *streamRead) read(c *call, name []byte, from source, later bool) (found bool, err error) {
	if from.stream == nil {
		return false, nil
	}
	if !r.grouped {
		n, err := c.entries(from.stream.After(from.after), r.count)
		return n > 0, err
	}
	if later {
		from.group = from.stream.Group(r.group) // the same stream may have been named before
	}
	history := from.after != structure.MaxStreamID
	// A waiter that finds nothing writes nothing, or each try would set off the next.
	if c.conn == nil && !from.group.HasNew() {
		return false, nil
	}
	consumer := c.seeConsumer(name, from.group, r.consumer)
	mark, n := c.out.Mark(), 0
	if history {
		n = r.readHistory(c, from, consumer)
	} else {
		from.group.ReadNew(consumer, r.count, !r.noAck, func(e structure.Entry) bool {
			c.entry(e)
			n++
			return len(c.out.Bytes) < maxReplyBytes
		})
	}
	c.out.Close(mark, resp.Array, n)
	return n > 0 || history, nil
}

// readHistory delivers a consumer's pending entries again, and returns how many there were.
func (r *streamRead) readHistory(c *call, from source, consumer *structure.Consumer) (n int) {
	first, _ := from.after.Next()
	for p := range from.group.PendingRange(consumer, first, structure.MaxStreamID) {
		if e, found := from.stream.Get(p.ID); found {
			c.entry(e)
			from.group.Assign(consumer, structure.Pending{ID: p.ID, DeliveredAt: c.tx.Now(), Deliveries: p.Deliveries + 1})
		} else {
			c.out.Array(2)
			c.streamID(p.ID)
			c.out.NullArray()
		}
		if n++; int64(n) == r.count || len(c.out.Bytes) >= maxReplyBytes {
			break
		}
	}
	return n
}
