package redis

import "github.com/steledb/stele/internal/model/structure"

// What XDELEX and XACKDEL reply for each id.
const (
	entryNotFound   = -1
	entryDeleted    = 1
	entryReferenced = 2
)

func deleteEntries(c *call) error {
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return err
	}
	if !s.Exists() {
		return c.integer(0)
	}
	ids, err := parseStreamIDs(c.args[2:])
	if err != nil {
		return err
	}
	before := s.Len()
	for _, id := range ids {
		s.Delete(id)
	}
	c.notifyDeleted(s, before)
	return c.integer(before - s.Len())
}

func (c *call) notifyDeleted(s *structure.Stream, before int64) {
	if s.Len() < before {
		c.notify(structure.EventStream, "xdel", c.args[1])
	}
}

// parseDeletion reads what follows the key of XDELEX, or the group of XACKDEL. It leaves the ids as text.
func parseDeletion(args [][]byte) (references structure.References, ids [][]byte, err error) {
	for chosen := false; len(args) > 0; {
		if choice, ok := parseReferences(args[0]); ok && !chosen {
			references, chosen, args = choice, true, args[1:]
			continue
		}
		if len(args) < 2 || !is(args[0], "ids") {
			return 0, nil, errSyntax
		}
		n, err := parseAtLeast(args[1], 1, replyError("ERR Number of IDs must be a positive integer"))
		if err != nil {
			return 0, nil, err
		}
		if n > int64(len(args)-2) {
			return 0, nil, replyError("ERR The `numids` parameter must match the number of arguments")
		}
		ids, args = args[2:2+n], args[2+n:]
	}
	if ids == nil {
		err = replyError("ERR IDS option is required")
	}
	return references, ids, err
}

// deleteEach replies with what remove says of each id. Without anything to look in, none is found.
func (c *call) deleteEach(s *structure.Stream, args [][]byte, present bool, remove func(streamID) int64) error {
	ids, err := parseStreamIDs(args)
	if err != nil && present {
		return err
	}
	before := s.Len()
	c.out.Array(len(ids))
	for _, id := range ids {
		if present {
			c.out.Int(remove(id))
		} else {
			c.out.Int(entryNotFound)
		}
	}
	c.notifyDeleted(s, before)
	return nil
}

func deleteEntriesWithReferences(c *call) error {
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return err
	}
	references, ids, err := parseDeletion(c.args[2:])
	if err != nil {
		return err
	}
	groups := s.Referrers(references)
	return c.deleteEach(s, ids, s.Exists(), func(id streamID) int64 {
		switch {
		case !groups.Release(id, references):
			return entryReferenced
		case s.Delete(id):
			return entryDeleted
		}
		return entryNotFound
	})
}

func acknowledgeAndDelete(c *call) error {
	s, err := c.tx.Stream(c.args[1])
	if err != nil {
		return err
	}
	references, ids, err := parseDeletion(c.args[3:])
	if err != nil {
		return err
	}
	groups := s.Referrers(references)
	g := groups.Find(c.args[2])
	if g == nil {
		g = s.Group(c.args[2])
	}
	return c.deleteEach(s, ids, g != nil, func(id streamID) int64 {
		switch {
		case !g.Acknowledge(id):
			return entryNotFound
		case !groups.Release(id, references):
			return entryReferenced
		}
		s.Delete(id)
		return entryDeleted
	})
}
