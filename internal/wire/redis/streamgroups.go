package redis

import "github.com/steledb/stele/internal/model/structure"

// secondKey is the key of a subcommand.
var secondKey = keySpec{first: 2, last: 2, step: 1}

var streamGroupCommands = []command{container("xgroup",
	row("create", -5, writes, secondKey, createGroup),
	row("setid", -5, writes, secondKey, seekGroup),
	row("destroy", 4, writes, secondKey, destroyGroup),
	row("createconsumer", 5, writes, secondKey, createConsumer),
	row("delconsumer", 5, writes, secondKey, deleteConsumer),
)}

const errNoStreamForGroup replyError = "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want " +
	"to use the MKSTREAM option to create an empty stream automatically."

// groupStream returns the stream of an XGROUP subcommand.
func (c *call) groupStream(mayBeAbsent bool) (*structure.Stream, error) {
	s, err := c.tx.Stream(c.args[2])
	if err == nil && !s.Exists() && !mayBeAbsent {
		return nil, errNoStreamForGroup
	}
	return s, err
}

// namedGroup returns the group that a subcommand names after its key.
func (c *call) namedGroup(s *structure.Stream, err error) (*structure.Group, error) {
	if err != nil {
		return nil, err
	}
	if g := s.Group(c.args[3]); g != nil {
		return g, nil
	}
	return nil, errorf("NOGROUP No such consumer group '%s' for key name '%s'", c.args[3], c.args[2])
}

func (c *call) parseGroupOptions(creating bool) (read int64, makeStream bool, err error) {
	read = structure.UnknownCount
	for args := c.args[5:]; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case creating && is(args[0], "mkstream"):
			makeStream = true
		case len(args) > 1 && is(args[0], "entriesread"):
			args = args[1:]
			if read, err = parseInt(args[0]); read < structure.UnknownCount {
				err = replyError("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			err = c.subcommandError()
		}
	}
	return read, makeStream, err
}

func createGroup(c *call) error {
	const maxArgs = 8
	read, makeStream, err := c.parseGroupOptions(true)
	if err != nil {
		return err
	}
	s, err := c.groupStream(makeStream)
	if err != nil {
		return err
	}
	if len(c.args) > maxArgs {
		return c.subcommandError()
	}
	id := s.Marks().LastID
	if !is(c.args[4], "$") {
		if id, err = parseStreamID(c.args[4], 0); err != nil {
			return err
		}
	}
	if s.CreateGroup(c.args[3], id, min(read, s.Marks().Added)) == nil {
		return replyError("BUSYGROUP Consumer Group name already exists")
	}
	c.notify(structure.EventStream, "xgroup-create", c.args[2])
	return c.ok()
}

func seekGroup(c *call) error {
	const maxArgs = 7
	read, _, err := c.parseGroupOptions(false)
	if err != nil {
		return err
	}
	s, err := c.groupStream(false)
	g, err := c.namedGroup(s, err)
	if err != nil {
		return err
	}
	if len(c.args) > maxArgs {
		return c.subcommandError()
	}
	id := s.Marks().LastID
	if !is(c.args[4], "$") {
		if id, err = parseIDOrEnd(c.args[4], 0); err != nil {
			return err
		}
	}
	g.Seek(id, min(read, s.Marks().Added))
	c.notify(structure.EventStream, "xgroup-setid", c.args[2])
	return c.ok()
}

func destroyGroup(c *call) error {
	s, err := c.groupStream(false)
	if err != nil {
		return err
	}
	g := s.Group(c.args[3])
	if g != nil {
		g.Destroy()
		c.notify(structure.EventStream, "xgroup-destroy", c.args[2])
	}
	return c.flag(g != nil)
}

// seeConsumer returns a consumer that has just been heard from, and may be new.
func (c *call) seeConsumer(key []byte, g *structure.Group, name []byte) *structure.Consumer {
	consumer := g.Consumer(name)
	if consumer == nil {
		c.notify(structure.EventStream, "xgroup-createconsumer", key)
		return g.CreateConsumer(name)
	}
	consumer.SeenAt = c.tx.Now()
	g.SaveConsumer(consumer)
	return consumer
}

func createConsumer(c *call) error {
	g, err := c.namedGroup(c.groupStream(false))
	if err != nil {
		return err
	}
	absent := g.Consumer(c.args[4]) == nil
	if absent {
		c.seeConsumer(c.args[2], g, c.args[4])
	}
	return c.flag(absent)
}

func deleteConsumer(c *call) error {
	g, err := c.namedGroup(c.groupStream(false))
	if err != nil {
		return err
	}
	consumer := g.Consumer(c.args[4])
	if consumer == nil {
		return c.integer(0)
	}
	g.DeleteConsumer(consumer)
	c.notify(structure.EventStream, "xgroup-delconsumer", c.args[2])
	return c.integer(consumer.Pending())
}
