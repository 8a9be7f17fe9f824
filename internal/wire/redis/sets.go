package redis

import (
	"cmp"
	"iter"
	"slices"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var setCommands = []command{
	row("sadd", -3, writes, oneKey, onSet(changeMembers(structure.Set.Add))),
	row("srem", -3, writes, oneKey, onSet(changeMembers(structure.Set.Remove))),
	row("sismember", 3, reads, oneKey, onSet(func(c *call, s structure.Set) error { return c.flag(s.Has(c.args[2])) })),
	row("smismember", -3, reads, oneKey, onSet(areMembers)),
	row("scard", 2, reads, oneKey, length((*structure.Tx).Set)),
	row("smove", 4, writes, twoKeys, moveMember),
	row("spop", -2, writes, oneKey, popMembers),
	row("srandmember", -2, reads, oneKey, randomMembers((*structure.Tx).Set, "", func(*resp.Writer, struct{}) {})),
	row("smembers", 2, reads, oneKey, combineSets(intersection)),
	row("sinter", -2, reads, allKeys, combineSets(intersection)),
	row("sunion", -2, reads, allKeys, combineSets(union)),
	row("sdiff", -2, reads, allKeys, combineSets(difference)),
	row("sinterstore", -3, writes, allKeys, storeSets(intersection)),
	row("sunionstore", -3, writes, allKeys, storeSets(union)),
	row("sdiffstore", -3, writes, allKeys, storeSets(difference)),
	row("sintercard", -3, reads, keySpec{count: 1}, intersectionSize),
}

func onSet(run func(*call, structure.Set) error) func(*call) error {
	return on((*structure.Tx).Set, run)
}

func changeMembers(change func(structure.Set, []byte) bool) func(*call, structure.Set) error {
	return func(c *call, s structure.Set) error {
		changed := count(c.args[2:], func(member []byte) bool { return change(s, member) })
		if changed > 0 {
			c.notify(structure.EventSet, c.cmd.name, c.args[1])
		}
		return c.integer(changed)
	}
}

func areMembers(c *call, s structure.Set) error {
	c.out.Array(len(c.args) - 2)
	for _, member := range c.args[2:] {
		c.out.Flag(s.Has(member))
	}
	return nil
}

func moveMember(c *call) error {
	if !c.tx.Key(c.args[1]).Exists() {
		return c.flag(false)
	}
	sets, err := c.openSets(c.args[1:3])
	if err != nil {
		return err
	}
	from, to, member := sets[0], sets[1], c.args[3]
	if from == to || !from.Remove(member) {
		return c.flag(from.Has(member))
	}
	if c.notify(structure.EventSet, "srem", c.args[1]); to.Add(member) {
		c.notify(structure.EventSet, "sadd", c.args[2])
	}
	return c.flag(true)
}

func popMembers(c *call) error {
	count, err := c.parsePopCount()
	if err != nil {
		return err
	}
	s, err := c.tx.Set(c.args[1])
	if err != nil {
		return err
	}
	chosen := s.Sample(max(count, -count), true)
	if count >= 0 {
		c.out.Set(len(chosen))
	} else if len(chosen) == 0 {
		return c.null()
	}
	if int64(len(chosen)) == s.Len() {
		c.tx.Key(c.args[1]).Delete()
	}
	for _, p := range chosen {
		c.out.Bulk(p.Member)
		s.Remove(p.Member)
	}
	if len(chosen) > 0 {
		c.notify(structure.EventSet, "spop", c.args[1])
	}
	return nil
}

func (c *call) openSets(names [][]byte) (sets []structure.Set, err error) {
	sets = make([]structure.Set, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		sets[i], err = c.tx.Set(names[i])
	}
	return sets, err
}

// setOperation yields each member of its result once.
type setOperation func(*structure.Tx, []structure.Set) iter.Seq[[]byte]

func intersection(_ *structure.Tx, sets []structure.Set) iter.Seq[[]byte] {
	slices.SortStableFunc(sets, func(a, b structure.Set) int { return cmp.Compare(a.Len(), b.Len()) })
	return func(yield func([]byte) bool) {
		for member := range sets[0].All() {
			if !slices.ContainsFunc(sets[1:], func(other structure.Set) bool { return !other.Has(member) }) && !yield(member) {
				return
			}
		}
	}
}

func difference(tx *structure.Tx, sets []structure.Set) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		comb := combination{tx: tx}
		for _, s := range sets {
			comb.operands = append(comb.operands, setOperand(s))
		}
		comb.difference(func(member []byte, _ float64) bool { return yield(member) })
	}
}

func union(tx *structure.Tx, sets []structure.Set) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		seen, hoard := map[string]bool{}, tx.Hoard()
		for _, s := range sets {
			for member := range s.All() {
				if !seen[string(member)] && (!hoard.Count(member) || !yield(member)) {
					return
				}
				seen[string(member)] = true
			}
		}
	}
}

func combineSets(operation setOperation) func(*call) error {
	return func(c *call) error {
		sets, err := c.openSets(c.args[1:])
		if err != nil {
			return err
		}
		mark, found := c.out.Mark(), 0
		for member := range operation(c.tx, sets) {
			found++
			if c.out.Bulk(member); isTooLarge(len(c.out.Bytes)) {
				return errReplyTooLarge
			}
		}
		c.out.Close(mark, resp.Set, found)
		return nil
	}
}

func storeSets(operation setOperation) func(*call) error {
	return func(c *call) error {
		sets, err := c.openSets(c.args[2:])
		if err != nil {
			return err
		}
		var members [][]byte
		hoard := c.tx.Hoard()
		for member := range operation(c.tx, sets) {
			members = append(members, hoard.Keep(member))
		}
		existed := c.tx.Key(c.args[1]).Delete()
		target, _ := c.tx.Set(c.args[1])
		return c.store(c.args[1], existed, count(members, target.Add), structure.EventSet, c.cmd.name)
	}
}

const errNegativeLimit replyError = "ERR LIMIT can't be negative"

func intersectionSize(c *call) error {
	keyCount, err := parseAtLeast(c.args[1], 1, errNumKeys)
	if err != nil {
		return err
	}
	if keyCount > int64(len(c.args)-2) {
		return replyError("ERR Number of keys can't be greater than number of args")
	}
	var limit, size int64
	for option := range slices.Chunk(c.args[2+keyCount:], 2) {
		if len(option) < 2 || !is(option[0], "limit") {
			return errSyntax
		}
		if limit, err = parseAtLeast(option[1], 0, errNegativeLimit); err != nil {
			return err
		}
	}
	sets, err := c.openSets(c.args[2:][:keyCount])
	if err != nil {
		return err
	}
	for range intersection(c.tx, sets) {
		if size++; size == limit {
			break
		}
	}
	return c.integer(size)
}
