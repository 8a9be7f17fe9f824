package redis

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/redistest"
)

// withSmallLimit returns a client of a server whose limit is 64 KiB, and whose collections hold 200 KB each.
func withSmallLimit(t *testing.T, limit *int) *redistest.Client {
	usual := *limit
	t.Cleanup(func() { *limit = usual })
	*limit = 64 << 10
	c := connect(t)
	c.Want(`EVAL "for i=1,200 do local m=i..string.rep('x',1000) redis.call('rpush','l',m) redis.call('sadd','s',m) `+
		`redis.call('zadd','z',i,m) redis.call('hset','h',i,m) redis.call('set',m,'') end `+
		`redis.call('rpush','ones',1,1,1) redis.call('setrange','big1',30000,'x')" 0`, "nil")
	return c
}

func wantNothingLost(c *redistest.Client) {
	for _, command := range []string{"LLEN l", "SCARD s", "ZCARD z", "HLEN h"} {
		c.Want(command, "200")
	}
	c.Want("EXISTS d", "0")
}

func TestEveryLongReplyIsBounded(t *testing.T) {
	c := withSmallLimit(t, &maxReplyBytes)
	for _, command := range []string{
		"LRANGE l 0 -1", "LPOP l 200", "BLMPOP 0 1 l RIGHT COUNT 200", "SMEMBERS s", "ZRANGE z 0 -1", "HGETALL h", "KEYS *",
		"SCAN 0 COUNT 999", "SSCAN s 0 COUNT 999", "ZSCAN z 0 COUNT 999", "HSCAN h 0 COUNT 999", "MGET big1 big1 big1",
		"COMMAND INFO" + strings.Repeat(" client", 100), "COMMAND DOCS" + strings.Repeat(" client", 200),
	} {
		c.Want(command, "-"+string(errReplyTooLarge))
	}
	wantNothingLost(c)
}

func TestWhatACommandGathersIsBounded(t *testing.T) {
	c := withSmallLimit(t, &structure.MaxHoardBytes)
	middle := "100" + strings.Repeat("x", 1000)
	for _, command := range []string{
		"SORT l ALPHA LIMIT 0 1", "SORT ones BY big* ALPHA", "SORT ones GET big* STORE d", "LINSERT l BEFORE " + middle + " x",
		"LREM l 1 " + middle, "SUNION s s", "SINTERSTORE d s s", "SPOP s 100", "HRANDFIELD h 100", "ZUNION 1 z", "ZINTERSTORE d 1 z",
		"ZRANGESTORE d z 0 -1", "ZPOPMIN z 200", "ZREMRANGEBYRANK z 0 99",
	} {
		c.Want(command, "-ERR this would hold more than ...")
	}
	wantNothingLost(c)
}

func TestATransactionStopsAtItsReplysLimit(t *testing.T) {
	const gets = 1000
	c := withSmallLimit(t, &maxReplyBytes)
	c.Do("SET", "whole", strings.Repeat("x", 50_000))
	c.Do("MULTI")
	c.Send(slices.Repeat([][]string{{"GET", "whole"}}, gets)...)
	for range gets {
		c.Receive()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.Want("EXEC", "-"+string(errReplyTooLarge))
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 20<<20 {
		t.Errorf("it allocated %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func TestADifferenceDoesNotAskEveryOperandAboutEveryMember(t *testing.T) {
	const members, others = 1000, 500
	var steps int
	// between holds the numbers from one up to another.
	between := func(from, to int) operand {
		all := func(yield func([]byte, float64) bool) {
			for n := from; n < to && yield(fmt.Appendf(nil, "%04d", n), 0); n++ {
				steps++
			}
		}
		return operand{int64(to - from), 1, all, func(member []byte) (float64, bool) {
			steps++
			return 0, fmt.Sprintf("%04d", from) <= string(member) && string(member) < fmt.Sprintf("%04d", to)
		}}
	}
	comb := combination{tx: new(structure.Tx), operands: []operand{between(0, members), between(others+2, 2*members)}}
	for n := range others {
		comb.operands = append(comb.operands, between(n, n+1))
	}
	var left []string
	for member := range comb.difference {
		left = append(left, string(member))
	}
	if fmt.Sprint(left) != "[0500 0501]" || steps > 2*(members+others) {
		t.Errorf("%v is left after %d steps", left, steps)
	}
}
