package redis

import (
	"math"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var sortedSetCommands = []command{
	row("zadd", -4, writes, oneKey, addScores),
	row("zincrby", 4, writes, oneKey, addScores),
	row("zrem", -3, writes, oneKey, onSortedSet(removeScored)),
	row("zcard", 2, reads, oneKey, length((*structure.Tx).SortedSet)),
	row("zscore", 3, reads, oneKey, onSortedSet(scores)),
	row("zmscore", -3, reads, oneKey, onSortedSet(scores)),
	row("zrank", -3, reads, oneKey, rank(left)),
	row("zrevrank", -3, reads, oneKey, rank(right)),
	row("zpopmin", -2, writes, oneKey, popScored(left)),
	row("zpopmax", -2, writes, oneKey, popScored(right)),
	row("bzpopmin", -3, writes|blocks, keysThenTimeout, sortedSets.popFirst(left)),
	row("bzpopmax", -3, writes|blocks, keysThenTimeout, sortedSets.popFirst(right)),
	row("zmpop", -4, writes, keySpec{count: 1}, sortedSets.popMany),
	row("bzmpop", -5, writes|blocks, keySpec{count: 2}, sortedSets.popMany),
	row("zrandmember", -2, reads, oneKey, randomMembers((*structure.Tx).SortedSet, "withscores", (*resp.Writer).Double)),
}

var sortedSets = popper{
	kind: structure.SortedSetKind, ends: [2]string{"min", "max"},
	one: func(c *call, name []byte, from end) {
		c.out.Array(3)
		c.out.Bulk(name)
		c.popEntries(name, from, 1, false)
	},
	many: func(c *call, name []byte, from end, count int64) {
		c.out.Array(int(count))
		c.popEntries(name, from, count, true)
	},
}

func onSortedSet(run func(*call, structure.SortedSet) error) func(*call) error {
	return on((*structure.Tx).SortedSet, run)
}

// addOptions are those of ZADD.
type addOptions struct{ ifAbsent, ifPresent, ifGreater, ifLess, countChanged, increment bool }

func parseAddOptions(args [][]byte) (o addOptions, pairs [][]byte, err error) {
	for pairs = args; len(pairs) > 0; pairs = pairs[1:] {
		option := which(pairs[0], "nx", "xx", "gt", "lt", "ch", "incr")
		if option < 0 {
			break
		}
		*[...]*bool{&o.ifAbsent, &o.ifPresent, &o.ifGreater, &o.ifLess, &o.countChanged, &o.increment}[option] = true
	}
	switch {
	case len(pairs) == 0 || len(pairs)%2 == 1:
		err = errSyntax
	case o.ifAbsent && o.ifPresent:
		err = replyError("ERR XX and NX options at the same time are not compatible")
	case o.ifGreater && o.ifLess || o.ifAbsent && (o.ifGreater || o.ifLess):
		err = replyError("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.increment && len(pairs) > 2:
		err = replyError("ERR INCR option supports a single increment-element pair")
	}
	return o, pairs, err
}

func addScores(c *call) error {
	o, pairs, err := parseAddOptions(c.args[2:])
	o.increment = o.increment || c.cmd.name == "zincrby"
	given := make([]float64, 0, 8)
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		var score float64
		score, err = parseFloat(pairs[i])
		given = append(given, score)
	}
	if err != nil {
		return err
	}
	z, err := c.tx.SortedSet(c.args[1])
	if err != nil {
		return err
	}
	var added, changed int64
	var allowed bool
	for i := range given {
		member, score := pairs[2*i+1], &given[i]
		old, found := z.Score(member)
		if allowed = found && !o.ifAbsent || !found && !o.ifPresent; allowed && found && o.increment {
			*score += old
		}
		if math.IsNaN(*score) {
			return replyError("ERR resulting score is not a number (NaN)")
		}
		if allowed = allowed && (!found || (!o.ifGreater || *score > old) && (!o.ifLess || *score < old)); !allowed || found && *score == old {
			continue
		}
		z.Replace(member, old, found, *score)
		if changed++; !found {
			added++
		}
	}
	if changed > 0 && o.increment {
		c.notify(structure.EventSortedSet, "zincr", c.args[1])
	} else if changed > 0 {
		c.notify(structure.EventSortedSet, "zadd", c.args[1])
	}
	switch {
	case o.increment:
		c.maybeScore(given[0], allowed)
	case o.countChanged:
		c.out.Int(changed)
	default:
		c.out.Int(added)
	}
	return nil
}

func (c *call) maybeScore(score float64, found bool) {
	if found {
		c.out.Double(score)
	} else {
		c.out.Null()
	}
}

func removeScored(c *call, z structure.SortedSet) error {
	removed := count(c.args[2:], z.Remove)
	if removed > 0 {
		c.notify(structure.EventSortedSet, "zrem", c.args[1])
	}
	return c.integer(removed)
}

func scores(c *call, z structure.SortedSet) error {
	if c.cmd.name == "zmscore" {
		c.out.Array(len(c.args) - 2)
	}
	for _, member := range c.args[2:] {
		c.maybeScore(z.Score(member))
	}
	return nil
}

func rank(from end) func(*call) error {
	return func(c *call) error {
		withScore := len(c.args) == 4
		if len(c.args) > 4 {
			return arityError(c.cmd.name)
		} else if withScore && !is(c.args[3], "withscore") {
			return errSyntax
		}
		z, err := c.tx.SortedSet(c.args[1])
		if err != nil {
			return err
		}
		score, found := z.Score(c.args[2])
		if !found && withScore {
			c.out.NullArray()
			return nil
		} else if !found {
			return c.null()
		}
		rank := z.Rank(c.args[2], score)
		if from == right {
			rank = z.Len() - 1 - rank
		}
		if !withScore {
			return c.integer(rank)
		}
		c.out.Array(2)
		c.out.Int(rank)
		c.out.Double(score)
		return nil
	}
}

// popEntries writes the members and scores, with no header, of a sorted set that has that many.
func (c *call) popEntries(name []byte, from end, count int64, inArrays bool) {
	z, _ := c.tx.SortedSet(name)
	first := int64(from) * (z.Len() - count)
	for _, p := range z.Collect(z.Range(first, first+count, from == right)) {
		if inArrays {
			c.out.Array(2)
		}
		c.out.Bulk(p.Member)
		c.out.Double(p.Value)
		z.RemoveScored(p.Member, p.Value)
	}
	if count > 0 {
		c.notify(structure.EventSortedSet, [...]string{"zpopmin", "zpopmax"}[from], name)
	}
}

func popScored(from end) func(*call) error {
	return func(c *call) error {
		asked, err := c.parsePopCount()
		if err != nil {
			return err
		}
		z, err := c.tx.SortedSet(c.args[1])
		if err != nil {
			return err
		}
		count := min(max(asked, -asked), z.Len())
		if asked < 0 {
			c.out.Array(2 * int(count))
		} else {
			c.pairs(int(count))
		}
		c.popEntries(c.args[1], from, count, asked >= 0 && c.out.Three)
		return nil
	}
}
