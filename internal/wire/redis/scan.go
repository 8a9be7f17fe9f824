package redis

import (
	"math"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/glob"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var scanCommands = []command{
	row("keys", 2, reads|scans, noKeys, keys),
	row("scan", -2, reads|scans, noKeys, scanKeys),
	row("hscan", -3, reads, oneKey, scanHash),
	row("sscan", -3, reads, oneKey, scanSet),
	row("zscan", -3, reads, oneKey, scanSortedSet),
}

func keys(c *call) error {
	mark, found := c.out.Mark(), 0
	c.tx.Scan(0, math.MaxInt64, func(name []byte, _ structure.Kind) {
		if glob.Match(c.args[1], name) {
			found++
			c.out.Bulk(name)
			c.boundReply(c.out)
		}
	})
	c.out.Close(mark, resp.Array, found)
	return nil
}

// scanner is one step of a SCAN, HSCAN, SSCAN or ZSCAN. It gathers its items apart, since the cursor goes first.
type scanner struct {
	call          *call
	cursor        uint64
	count         int64
	pattern, kind []byte
	noValues      bool
	items         resp.Writer
	found         int
}

func (c *call) parseCursor(arg []byte) (*scanner, error) {
	cursor, err := strconv.ParseUint(string(arg), 10, 64)
	if err != nil {
		return nil, replyError("ERR invalid cursor")
	}
	return &scanner{call: c, cursor: cursor, count: 10, pattern: []byte("*")}, nil
}

func (s *scanner) parseOptions(args [][]byte, name string) (err error) {
	for len(args) > 0 && err == nil {
		switch valued := len(args) > 1; {
		case is(args[0], "count") && valued:
			if s.count, err = parseInt(args[1]); err == nil && s.count < 1 {
				err = errSyntax
			}
		case is(args[0], "match") && valued:
			s.pattern = args[1]
		case is(args[0], "type") && valued && name == "scan":
			s.kind = args[1]
		case is(args[0], "novalues") && name == "hscan":
			s.noValues, args = true, args[1:]
			continue
		case is(args[0], "novalues"):
			return replyError("ERR NOVALUES option can only be used in HSCAN")
		default:
			return errSyntax
		}
		args = args[2:]
	}
	return err
}

// add takes an item, and what goes with it, if it matches.
func (s *scanner) add(items ...[]byte) bool {
	if glob.Match(s.pattern, items[0]) {
		for _, item := range items {
			s.found++
			s.items.Bulk(item)
		}
		s.call.boundReply(&s.items)
	}
	return true
}

func (s *scanner) reply(next uint64) error {
	c := s.call
	c.out.Array(2)
	c.out.Text(strconv.FormatUint(next, 10))
	c.out.Array(s.found)
	c.out.Bytes = append(c.out.Bytes, s.items.Bytes...)
	return nil
}

func scanKeys(c *call) error {
	s, err := c.parseCursor(c.args[1])
	if err == nil {
		err = s.parseOptions(c.args[2:], c.cmd.name)
	}
	if err != nil {
		return err
	}
	return s.reply(c.tx.Scan(s.cursor, s.count, func(name []byte, kind structure.Kind) {
		if s.kind == nil || is(s.kind, kind.String()) {
			s.add(name)
		}
	}))
}

// scanCollection reads the options only if the key exists, as Redis does.
func scanCollection[T interface{ Exists() bool }](c *call, open func([]byte) (T, error), step func(T, *scanner) uint64) error {
	s, err := c.parseCursor(c.args[2])
	if err != nil {
		return err
	}
	collection, err := open(c.args[1])
	if err == nil && collection.Exists() {
		err = s.parseOptions(c.args[3:], c.cmd.name)
	}
	if err != nil {
		return err
	}
	return s.reply(step(collection, s))
}

func scanHash(c *call) error {
	return scanCollection(c, c.tx.Hash, func(h structure.Hash, s *scanner) uint64 {
		return h.Scan(s.cursor, s.count, func(name []byte, f structure.Field) bool {
			if s.noValues {
				return s.add(name)
			}
			return s.add(name, f.Value)
		})
	})
}

func scanSet(c *call) error {
	return scanCollection(c, c.tx.Set, func(set structure.Set, s *scanner) uint64 {
		return set.Scan(s.cursor, s.count, func(member []byte) bool { return s.add(member) })
	})
}

func scanSortedSet(c *call) error {
	return scanCollection(c, c.tx.SortedSet, func(z structure.SortedSet, s *scanner) uint64 {
		return z.Scan(s.cursor, s.count, func(member []byte, score float64) bool {
			return s.add(member, resp.AppendDouble(nil, score))
		})
	})
}
