package redis

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/steledb/stele/internal/model/structure"
)

var targetAndCountedKeys = keySpec{first: 1, last: 1, step: 1, count: 2}

var combineCommands = []command{
	row("zunion", -3, reads, keySpec{count: 1}, combineScored((*combination).union, true)),
	row("zinter", -3, reads, keySpec{count: 1}, combineScored((*combination).intersection, true)),
	row("zdiff", -3, reads, keySpec{count: 1}, combineScored((*combination).difference, false)),
	row("zunionstore", -4, writes, targetAndCountedKeys, combineScored((*combination).union, true)),
	row("zinterstore", -4, writes, targetAndCountedKeys, combineScored((*combination).intersection, true)),
	row("zdiffstore", -4, writes, targetAndCountedKeys, combineScored((*combination).difference, false)),
	row("zintercard", -3, reads, keySpec{count: 1}, countCommon),
}

// operand is a sorted set, or a set whose members all score 1.
type operand struct {
	size   int64
	weight float64
	all    iter.Seq2[[]byte, float64]
	score  func(member []byte) (float64, bool)
}

func (c *call) openOperand(name []byte) (operand, error) {
	if z, err := c.tx.SortedSet(name); err == nil {
		return operand{z.Len(), 1, z.Between(structure.First, structure.Last, false), z.Score}, nil
	}
	s, err := c.tx.Set(name)
	if err != nil {
		return operand{}, err
	}
	return setOperand(s), nil
}

func setOperand(s structure.Set) operand {
	all := func(yield func([]byte, float64) bool) { s.All()(func(member []byte) bool { return yield(member, 1) }) }
	return operand{s.Len(), 1, all, func(member []byte) (float64, bool) { return 1, s.Has(member) }}
}

// combination is the arguments of ZUNION and its like.
type combination struct {
	tx         *structure.Tx
	operands   []operand
	aggregate  int // the index of SUM, MIN or MAX
	withScores bool
	limit      int64
}

func (c *call) parseCombination(weighted bool) (*combination, error) {
	args, counts := c.args[c.cmd.keys.count:], c.cmd.name == "zintercard"
	keyCount, err := parseInt(args[0])
	switch {
	case err != nil:
		return nil, err
	case keyCount < 1:
		return nil, errorf("ERR at least 1 input key is needed for '%s' command", c.cmd.name)
	case keyCount >= int64(len(args)):
		return nil, errSyntax
	}
	comb := &combination{tx: c.tx, operands: make([]operand, keyCount)}
	for i := range comb.operands {
		if comb.operands[i], err = c.openOperand(args[1+i]); err != nil {
			return nil, err
		}
	}
	for args = args[1+keyCount:]; len(args) > 0; args = args[1:] {
		switch {
		case weighted && is(args[0], "weights") && int64(len(args)) > keyCount:
			for i := range comb.operands {
				if comb.operands[i].weight, err = parseFloat(args[1+i]); err != nil {
					return nil, replyError("ERR weight value is not a float")
				}
			}
			args = args[keyCount:]
		case weighted && is(args[0], "aggregate") && len(args) > 1:
			if comb.aggregate, args = which(args[1], "sum", "min", "max"), args[1:]; comb.aggregate < 0 {
				return nil, errSyntax
			}
		case !counts && c.cmd.flags&writes == 0 && is(args[0], "withscores"):
			comb.withScores = true
		case counts && is(args[0], "limit") && len(args) > 1:
			if comb.limit, err = parseAtLeast(args[1], 0, errNegativeLimit); err != nil {
				return nil, err
			}
			args = args[1:]
		default:
			return nil, errSyntax
		}
	}
	return comb, nil
}

// zeroIfNaN settles infinity times zero, and the sum of opposite infinities.
func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func (c *combination) merge(total, score float64) float64 {
	switch {
	case c.aggregate == 0:
		return zeroIfNaN(total + score)
	case c.aggregate == 1 && score < total, c.aggregate == 2 && score > total:
		return score
	}
	return total
}

// smallestFirst is also the order in which Redis adds scores, which shows in their rounding.
func (c *combination) smallestFirst() {
	slices.SortStableFunc(c.operands, func(a, b operand) int { return cmp.Compare(a.size, b.size) })
}

func (c *combination) union(yield func([]byte, float64) bool) {
	c.smallestFirst()
	totals, hoard := map[string]float64{}, c.tx.Hoard()
	for _, o := range c.operands {
		for member, score := range o.all {
			score = zeroIfNaN(float64(score * o.weight))
			if total, seen := totals[string(member)]; seen {
				score = c.merge(total, score)
			} else if !hoard.Count(member) {
				return
			}
			totals[string(member)] = score
		}
	}
	for member, total := range totals {
		if !yield([]byte(member), total) {
			return
		}
	}
}

func (c *combination) intersection(yield func([]byte, float64) bool) {
	c.smallestFirst()
	for member, score := range c.operands[0].all {
		total, found := zeroIfNaN(float64(score*c.operands[0].weight)), true
		for _, o := range c.operands[1:] {
			if score, found = o.score(member); !found {
				break
			}
			total = c.merge(total, float64(score*o.weight))
		}
		if found && !yield(member, total) {
			return
		}
	}
}

// difference reads many small operands once, so that each member of the first need not ask them all.
func (c *combination) difference(yield func([]byte, float64) bool) {
	const fewOperands, maxReadMembers = 4, 1 << 16
	excluded, hoard := map[string]bool{}, c.tx.Hoard()
	asked := slices.DeleteFunc(c.operands[1:], func(o operand) bool {
		if len(c.operands) <= fewOperands || o.size >= min(c.operands[0].size, maxReadMembers) {
			return false
		}
		for member := range o.all {
			if !excluded[string(member)] {
				excluded[string(member)] = hoard.Count(member)
			}
		}
		return true
	})
	for member, score := range c.operands[0].all {
		has := func(o operand) bool {
			_, found := o.score(member)
			return found
		}
		if !excluded[string(member)] && !slices.ContainsFunc(asked, has) && !yield(member, score) {
			return
		}
	}
}

func combineScored(operation func(*combination, func([]byte, float64) bool), weighted bool) func(*call) error {
	return func(c *call) error {
		comb, err := c.parseCombination(weighted)
		if err != nil {
			return err
		}
		var result []structure.Pair[float64]
		hoard := c.tx.Hoard()
		operation(comb, func(member []byte, score float64) bool {
			result = append(result, structure.Pair[float64]{Member: hoard.Keep(member), Value: score})
			return true
		})
		slices.SortFunc(result, func(a, b structure.Pair[float64]) int {
			return cmp.Or(cmp.Compare(a.Value, b.Value), bytes.Compare(a.Member, b.Member))
		})
		if c.cmd.flags&writes != 0 {
			return c.storeScored(c.args[1], result, c.cmd.name)
		}
		return c.writeScored(func(yield func([]byte, float64) bool) {
			for i := 0; i < len(result) && yield(result[i].Member, result[i].Value); {
				i++
			}
		}, comb.withScores)
	}
}

func countCommon(c *call) error {
	comb, err := c.parseCombination(false)
	if err != nil {
		return err
	}
	var size int64
	for range comb.intersection {
		if size++; size == comb.limit {
			break
		}
	}
	return c.integer(size)
}
