package redis

import (
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var streamInfoCommands = []command{container("xinfo",
	row("stream", -3, reads, secondKey, describeStream),
	row("groups", 3, reads, secondKey, describeGroups),
	row("consumers", 4, reads, secondKey, describeConsumers),
)}

// defaultFullCount is how much of each list XINFO STREAM FULL shows.
const defaultFullCount = 10

func (c *call) namedInt(name string, n int64) {
	c.out.Text(name)
	c.out.Int(n)
}

func (c *call) namedID(name string, id streamID) {
	c.out.Text(name)
	c.streamID(id)
}

// startDescription starts a map of so many fields, with its first.
func (c *call) startDescription(fields int, name []byte) {
	c.out.Map(fields)
	c.out.Text("name")
	c.out.Bulk(name)
}

func (c *call) describeProgress(g *structure.Group) {
	maybe := func(name string, n int64, known bool) {
		if c.out.Text(name); known {
			c.out.Int(n)
		} else {
			c.out.Null()
		}
	}
	c.namedID("last-delivered-id", g.LastID())
	maybe("entries-read", g.EntriesRead(), g.EntriesRead() != structure.UnknownCount)
	lag, known := g.Lag()
	maybe("lag", lag, known)
}

func describeGroups(c *call) error {
	s, err := c.existingStream(c.args[2])
	if err != nil {
		return err
	}
	groups := s.Groups()
	c.out.Array(len(groups))
	for _, g := range groups {
		c.startDescription(6, g.Name)
		c.namedInt("consumers", g.ConsumerCount())
		c.namedInt("pending", g.PendingCount())
		c.describeProgress(g)
	}
	return nil
}

func describeConsumers(c *call) error {
	g, err := c.namedGroup(c.existingStream(c.args[2]))
	if err != nil {
		return err
	}
	consumers := g.Consumers()
	c.out.Array(len(consumers))
	for _, consumer := range consumers {
		c.startDescription(4, consumer.Name)
		c.namedInt("pending", consumer.Pending())
		c.namedInt("idle", c.idleSince(consumer.SeenAt))
		if consumer.ActiveAt == structure.UnknownCount {
			c.namedInt("inactive", structure.UnknownCount)
		} else {
			c.namedInt("inactive", c.idleSince(consumer.ActiveAt))
		}
	}
	return nil
}

func describeStream(c *call) error {
	s, err := c.existingStream(c.args[2])
	if err != nil {
		return err
	}
	switch options := c.args[3:]; {
	case len(options) == 0:
		c.summarizeStream(s)
		return nil
	case len(options) == 1 && is(options[0], "full"):
		return c.describeFully(s, defaultFullCount)
	case len(options) == 3 && is(options[0], "full") && is(options[1], "count"):
		count, err := parseInt(options[2])
		if err != nil {
			return err
		} else if count < 0 {
			count = defaultFullCount
		}
		return c.describeFully(s, count)
	}
	return c.subcommandError()
}

// describeMarks starts a stream's map, which is to have so many more fields.
func (c *call) describeMarks(s *structure.Stream, more int) {
	c.out.Map(7 + more)
	c.namedInt("length", s.Len())
	c.namedInt("radix-tree-keys", s.Blocks())
	c.namedInt("radix-tree-nodes", s.Blocks()+1)
	c.namedID("last-generated-id", s.Marks().LastID)
	c.namedID("max-deleted-entry-id", s.Marks().MaxDeletedID)
	c.namedInt("entries-added", s.Marks().Added)
	c.namedID("recorded-first-entry-id", s.FirstID())
}

func (c *call) summarizeStream(s *structure.Stream) {
	maybe := func(e structure.Entry, found bool) {
		if found {
			c.entry(e)
		} else {
			c.out.Null()
		}
	}
	c.describeMarks(s, 3)
	c.namedInt("groups", s.GroupCount())
	c.out.Text("first-entry")
	maybe(s.Get(s.FirstID()))
	c.out.Text("last-entry")
	maybe(s.Last())
}

// describeFully shows up to count of each list, or all if it is 0.
func (c *call) describeFully(s *structure.Stream, count int64) error {
	c.describeMarks(s, 2)
	c.out.Text("entries")
	if _, err := c.entries(s.After(streamID{}), count); err != nil {
		return err
	}
	groups := s.Groups()
	c.out.Text("groups")
	c.out.Array(len(groups))
	for _, g := range groups {
		c.startDescription(7, g.Name)
		c.describeProgress(g)
		c.namedInt("pel-count", g.PendingCount())
		c.describePending(g, nil, count)
		consumers := g.Consumers()
		c.out.Text("consumers")
		c.out.Array(len(consumers))
		for _, consumer := range consumers {
			c.startDescription(5, consumer.Name)
			c.namedInt("seen-time", consumer.SeenAt)
			c.namedInt("active-time", consumer.ActiveAt)
			c.namedInt("pel-count", consumer.Pending())
			c.describePending(g, consumer, count)
		}
	}
	return nil
}

// describePending shows the pending entries of a consumer, or those of all with their owners.
func (c *call) describePending(g *structure.Group, of *structure.Consumer, count int64) {
	c.out.Text("pending")
	mark, n := c.out.Mark(), 0
	for p := range g.PendingRange(of, streamID{}, structure.MaxStreamID) {
		if of == nil {
			c.out.Array(4)
			c.streamID(p.ID)
			c.out.Bulk(p.Consumer)
		} else {
			c.out.Array(3)
			c.streamID(p.ID)
		}
		c.out.Int(p.DeliveredAt)
		c.out.Int(p.Deliveries)
		if n++; int64(n) == count {
			break
		}
	}
	c.out.Close(mark, resp.Array, n)
}
