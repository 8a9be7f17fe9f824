package redis

import (
	"maps"
	"slices"

	"github.com/steledb/stele/internal/model/structure/glob"
	"github.com/steledb/stele/internal/model/structure/pubsub"
)

const subscribing = reads | local | noScript | whileSubscribed

var pubSubCommands = []command{
	row("subscribe", -2, subscribing, noKeys, subscribe(pubsub.Channel)),
	row("psubscribe", -2, subscribing, noKeys, subscribe(pubsub.Pattern)),
	row("ssubscribe", -2, subscribing, noKeys, subscribe(pubsub.Shard)),
	row("unsubscribe", -1, subscribing, noKeys, unsubscribe(pubsub.Channel)),
	row("punsubscribe", -1, subscribing, noKeys, unsubscribe(pubsub.Pattern)),
	row("sunsubscribe", -1, subscribing, noKeys, unsubscribe(pubsub.Shard)),
	row("publish", 3, publishes, noKeys, publish(pubsub.Channel)),
	row("spublish", 3, publishes, noKeys, publish(pubsub.Shard)),
	container("pubsub",
		row("channels", -2, reads|local, noKeys, listChannels(pubsub.Channel)),
		row("shardchannels", -2, reads|local, noKeys, listChannels(pubsub.Shard)),
		row("numsub", -2, reads|local, noKeys, countSubscribers(pubsub.Channel)),
		row("shardnumsub", -2, reads|local, noKeys, countSubscribers(pubsub.Shard)),
		row("numpat", 2, reads|local, noKeys, func(c *call) error {
			return c.integer(int64(len(c.server.engine.Hub.Names(pubsub.Pattern))))
		}),
	),
}

var kindPrefixes = [pubsub.Kinds]string{pubsub.Shard: "s", pubsub.Pattern: "p"}

// noteIntent keeps a connection among the hub's listeners for as long as it only greets and subscribes.
// Any other command may wait for a publisher's keys, so no publisher may wait for it.
func (c *conn) noteIntent(cmd *command) {
	switch {
	case cmd.flags == subscribing:
		c.listening = true
	case cmd.name != "ping":
		c.arrivals.Leave()
		c.listening = cmd.flags == greeting || cmd.flags == ownClient || cmd.name == "select"
	}
}

func (c *conn) subscribed() bool {
	return c.subscriptionCount(pubsub.Channel)+c.subscriptionCount(pubsub.Shard) > 0
}

// subscriptionCount counts channels and patterns together, as their replies do.
func (c *conn) subscriptionCount(kind pubsub.Kind) int64 {
	if kind == pubsub.Shard {
		return int64(len(c.subscriptions[kind]))
	}
	return int64(len(c.subscriptions[pubsub.Channel]) + len(c.subscriptions[pubsub.Pattern]))
}

func (c *call) confirm(kind pubsub.Kind, verb string, name []byte, named bool) {
	c.out.Push(3)
	c.out.Text(kindPrefixes[kind] + verb)
	c.out.Maybe(name, named)
	c.out.Int(c.conn.subscriptionCount(kind))
}

func subscribe(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		c.conn.openOutbox().noteSubscription(c.tx.DB)
		names := &c.conn.subscriptions[kind]
		if *names == nil {
			*names = map[string]struct{}{}
		}
		for _, name := range c.args[1:] {
			(*names)[string(name)] = struct{}{}
			c.server.engine.Hub.Add(kind, string(name), c.conn.openOutbox())
			c.confirm(kind, "subscribe", name, true)
		}
		return nil
	}
}

func unsubscribe(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		names := c.args[1:]
		if len(names) == 0 {
			for _, name := range slices.Sorted(maps.Keys(c.conn.subscriptions[kind])) {
				names = append(names, []byte(name))
			}
		}
		if len(names) == 0 {
			c.confirm(kind, "unsubscribe", nil, false)
		}
		for _, name := range names {
			delete(c.conn.subscriptions[kind], string(name))
			if c.server.engine.Hub.Remove(kind, string(name), c.conn.outbox); !c.nested {
				c.conn.takeMessages() // none may follow the confirmation
			}
			c.confirm(kind, "unsubscribe", name, true)
		}
		return nil
	}
}

func publish(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		c.server.engine.Hub.Listeners.Await() // so that the count includes them
		return c.integer(int64(c.tx.Publish(pubsub.Message{Kind: kind, Channel: c.args[1], Text: c.args[2]})))
	}
}

func listChannels(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		if len(c.args) > 3 {
			return c.subcommandError()
		}
		c.out.Texts(slices.DeleteFunc(c.server.engine.Hub.Names(kind), func(name string) bool {
			return len(c.args) == 3 && !glob.Match(c.args[2], name)
		})...)
		return nil
	}
}

func countSubscribers(kind pubsub.Kind) func(*call) error {
	return func(c *call) error {
		c.out.Array(2 * len(c.args[2:]))
		for _, name := range c.args[2:] {
			c.out.Bulk(name)
			c.out.Int(int64(c.server.engine.Hub.Subscribers(kind, name)))
		}
		return nil
	}
}
