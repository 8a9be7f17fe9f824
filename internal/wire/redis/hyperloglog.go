package redis

import (
	"errors"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/hll"
)

var hyperLogLogCommands = []command{
	row("pfadd", -2, writes, oneKey, addToSketch),
	row("pfcount", -2, reads, allKeys, countSketches),
	row("pfmerge", -2, writes, allKeys, mergeSketches),
}

func sketchError(err error) error {
	switch {
	case errors.Is(err, hll.ErrNotHyperLogLog):
		return replyError("WRONGTYPE Key is not a valid HyperLogLog string value.")
	case errors.Is(err, hll.ErrCorrupt):
		return replyError("INVALIDOBJ Corrupted HLL object detected")
	}
	return err
}

// sketch returns a key and its bytes, which are nil only if it is missing.
func (c *call) sketch(name []byte) (structure.String, []byte, error) {
	s, err := c.tx.String(name)
	switch {
	case err != nil || !s.Exists():
		return s, nil, err
	case s.Len() == 0:
		return s, nil, hll.ErrNotHyperLogLog
	}
	return s, s.Bytes(), nil
}

func (c *call) maxSparseBytes() int { return int(c.server.settings.number("hll-sparse-max-bytes")) }

func addToSketch(c *call) error {
	s, sketch, err := c.sketch(c.args[1])
	if err == nil {
		sketch, err = hll.Add(sketch, c.args[2:], c.maxSparseBytes())
	}
	if err != nil {
		return sketchError(err)
	}
	if sketch != nil {
		s.Set(sketch)
		c.notify(structure.EventString, "pfadd", c.args[1])
	}
	return c.flag(sketch != nil)
}

// countSketches keeps one key's count in its header, as Redis does. That write needs no sync: the
// count is the same without it.
func countSketches(c *call) error {
	if len(c.args) > 2 {
		union, err := c.unite(c.args[1:])
		if err != nil {
			return err
		}
		return c.integer(union.Count())
	}
	s, sketch, err := c.sketch(c.args[1])
	if err != nil {
		return sketchError(err)
	}
	n, refreshed, err := hll.Count(sketch)
	if refreshed != nil {
		s.Set(refreshed)
	}
	c.out.Int(n)
	return sketchError(err)
}

func (c *call) unite(names [][]byte) (*hll.Union, error) {
	union := new(hll.Union)
	for _, name := range names {
		_, sketch, err := c.sketch(name)
		if err == nil {
			err = union.Add(sketch)
		}
		if err != nil {
			return nil, sketchError(err)
		}
	}
	return union, nil
}

func mergeSketches(c *call) error {
	union, err := c.unite(c.args[1:])
	if err != nil {
		return err
	}
	s, old, _ := c.sketch(c.args[1]) // unite has checked it
	s.Set(union.Bytes(old, c.maxSparseBytes()))
	c.notify(structure.EventString, "pfadd", c.args[1])
	return c.ok()
}
