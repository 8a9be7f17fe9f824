package redis

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"strconv"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

var rangeCommands = []command{
	row("zrange", -4, reads, oneKey, readRange(rangeQuery{open: true})),
	row("zrevrange", -4, reads, oneKey, readRange(rangeQuery{reverse: true})),
	row("zrangebyscore", -4, reads, oneKey, readRange(rangeQuery{by: byScore})),
	row("zrevrangebyscore", -4, reads, oneKey, readRange(rangeQuery{by: byScore, reverse: true})),
	row("zrangebylex", -4, reads, oneKey, readRange(rangeQuery{by: byMember})),
	row("zrevrangebylex", -4, reads, oneKey, readRange(rangeQuery{by: byMember, reverse: true})),
	row("zrangestore", -5, writes, twoKeys, storeRange),
	row("zcount", 4, reads, oneKey, countRange(byScore)),
	row("zlexcount", 4, reads, oneKey, countRange(byMember)),
	row("zremrangebyrank", 4, writes, oneKey, removeRange(byRank)),
	row("zremrangebyscore", 4, writes, oneKey, removeRange(byScore)),
	row("zremrangebylex", 4, writes, oneKey, removeRange(byMember)),
}

// measure is what the ends of a range are given in.
type measure int

const (
	byRank measure = iota
	byScore
	byMember
)

// rangeQuery is a range of a sorted set, as a command asks for it.
type rangeQuery struct {
	by      measure
	reverse bool
	// open lets the options choose the two above.
	open          bool
	withScores    bool
	offset, count int64

	set         structure.SortedSet
	first, last int64 // by rank
	low, high   structure.Cut
}

func (q *rangeQuery) parseOptions(args [][]byte, stores bool) (err error) {
	q.count = -1
	for ; len(args) > 0; args = args[1:] {
		switch by := measure(which(args[0], "byscore", "bylex") + 1); {
		case is(args[0], "withscores") && !stores:
			q.withScores = true
		case is(args[0], "limit") && len(args) > 2:
			if q.offset, q.count, err = parseInts(args[1:]); err != nil {
				return err
			}
			args = args[2:]
		case q.open && !q.reverse && is(args[0], "rev"):
			q.reverse = true
		case q.open && q.by == byRank && by != byRank:
			q.by = by
		default:
			return errSyntax
		}
	}
	if q.by == byRank && q.count != -1 {
		return replyError("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	} else if q.by == byMember && q.withScores {
		return replyError("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return nil
}

// resolve reads a key and the two ends that follow it.
func (q *rangeQuery) resolve(tx *structure.Tx, args [][]byte) (err error) {
	low, high := args[1], args[2]
	if q.reverse {
		low, high = high, low
	}
	switch q.by {
	case byRank:
		q.first, q.last, err = parseInts(args[1:])
	case byScore:
		if q.low, q.high = scoreCut(low, false), scoreCut(high, true); q.low == nil || q.high == nil {
			err = replyError("ERR min or max is not a float")
		}
	case byMember:
		if !isMemberBound(low) || !isMemberBound(high) {
			err = replyError("ERR min or max not valid string range item")
		}
	}
	if err != nil {
		return err
	}
	if q.set, err = tx.SortedSet(args[0]); err == nil && q.by == byMember {
		q.low, q.high = q.memberCut(low, false), q.memberCut(high, true)
	}
	return err
}

// scoreCut returns nil for what is not a number. Redis is laxer here than with a score that it stores.
func scoreCut(arg []byte, isHigh bool) structure.Cut {
	number, excluded := bytes.CutPrefix(arg, []byte("("))
	score, err := strconv.ParseFloat(cNumber(bytes.TrimLeft(number, " \t\r\n")), 64)
	if len(number) > 0 && err != nil && !errors.Is(err, strconv.ErrRange) || math.IsNaN(score) {
		return nil
	}
	return structure.ScoreCut(score, excluded != isHigh)
}

func isMemberBound(arg []byte) bool {
	return string(arg) == "-" || string(arg) == "+" || len(arg) > 0 && (arg[0] == '(' || arg[0] == '[')
}

func (q *rangeQuery) memberCut(arg []byte, isHigh bool) structure.Cut {
	switch arg[0] {
	case '-':
		return structure.First
	case '+':
		return structure.Last
	}
	return q.set.MemberCut(arg[1:], (arg[0] == '(') != isHigh)
}

// ranks returns the whole range, whatever its limit.
func (q *rangeQuery) ranks() (from, to int64) {
	if q.by != byRank {
		from = q.set.Before(q.low)
		return from, max(from, q.set.Before(q.high))
	}
	length := q.set.Len()
	if from, to = clampRange(q.first, q.last, length); q.reverse {
		return length - to, length - from
	}
	return from, to
}

func (q *rangeQuery) members() iter.Seq2[[]byte, float64] {
	if q.by == byRank {
		from, to := q.ranks()
		return q.set.Range(from, to, q.reverse)
	}
	return func(yield func([]byte, float64) bool) {
		if q.offset < 0 || q.count == 0 {
			return
		}
		all, left := q.set.Between(q.low, q.high, q.reverse), q.count
		if q.offset > 0 {
			from, to := q.ranks()
			if skipped := min(q.offset, to-from); q.reverse {
				all = q.set.Range(from, to-skipped, true)
			} else {
				all = q.set.Range(from+skipped, to, false)
			}
		}
		for member, score := range all {
			if left--; !yield(member, score) || left == 0 {
				return
			}
		}
	}
}

func readRange(preset rangeQuery) func(*call) error {
	return func(c *call) error {
		q := preset
		if err := q.parseOptions(c.args[4:], false); err != nil {
			return err
		}
		if err := q.resolve(c.tx, c.args[1:]); err != nil {
			return err
		}
		return c.writeScored(q.members(), q.withScores)
	}
}

func (c *call) writeScored(members iter.Seq2[[]byte, float64], withScores bool) error {
	mark, items := c.out.Mark(), 0
	for member, score := range members {
		if items++; !withScores {
			c.out.Bulk(member)
		} else {
			c.pair()
			c.out.Bulk(member)
			c.out.Double(score)
		}
		if isTooLarge(len(c.out.Bytes)) {
			return errReplyTooLarge
		}
	}
	if withScores && !c.out.Three {
		items *= 2
	}
	c.out.Close(mark, resp.Array, items)
	return nil
}

// storeScored replaces a key with a sorted set of distinct members, and replies with their number.
func (c *call) storeScored(name []byte, members []structure.Pair[float64], event string) error {
	existed := c.tx.Key(name).Delete()
	target, _ := c.tx.SortedSet(name)
	for _, p := range members {
		target.Replace(p.Member, 0, false, p.Value)
	}
	return c.store(name, existed, int64(len(members)), structure.EventSortedSet, event)
}

func storeRange(c *call) error {
	q := rangeQuery{open: true}
	if err := q.parseOptions(c.args[5:], true); err != nil {
		return err
	}
	if err := q.resolve(c.tx, c.args[2:]); err != nil {
		return err
	}
	return c.storeScored(c.args[1], q.set.Collect(q.members()), c.cmd.name)
}

func countRange(by measure) func(*call) error {
	return func(c *call) error {
		q := rangeQuery{by: by}
		if err := q.resolve(c.tx, c.args[1:]); err != nil {
			return err
		}
		from, to := q.ranks()
		return c.integer(to - from)
	}
}

func removeRange(by measure) func(*call) error {
	return func(c *call) error {
		q := rangeQuery{by: by}
		if err := q.resolve(c.tx, c.args[1:]); err != nil {
			return err
		}
		from, to := q.ranks()
		if from < to {
			q.set.RemoveRange(from, to)
			c.notify(structure.EventSortedSet, c.cmd.name, c.args[1])
		}
		return c.integer(to - from)
	}
}
