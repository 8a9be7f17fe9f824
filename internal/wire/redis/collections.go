package redis

import (
	"math"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis/resp"
)

// maxRepeatedSample bounds a sample that may repeat members, whose size owes nothing to what is stored.
const maxRepeatedSample = 10_000_000

// on makes a command that opens its key before it looks at anything else.
func on[T any](open func(*structure.Tx, []byte) (T, error), run func(*call, T) error) func(*call) error {
	return func(c *call) error {
		value, err := open(c.tx, c.args[1])
		if err != nil {
			return err
		}
		return run(c, value)
	}
}

// length is LLEN and its like.
func length[T interface{ Len() int64 }](open func(*structure.Tx, []byte) (T, error)) func(*call) error {
	return on(open, func(c *call, collection T) error { return c.integer(collection.Len()) })
}

type sampler[V any] interface {
	Sample(count int64, distinct bool) []structure.Pair[V]
}

// randomMembers is SRANDMEMBER and its like. The option, if there is one, has write give each member's value.
func randomMembers[T sampler[V], V any](open func(*structure.Tx, []byte) (T, error), option string, write func(*resp.Writer, V)) func(*call) error {
	single := on(open, func(c *call, collection T) error {
		for _, p := range collection.Sample(1, true) {
			c.out.Bulk(p.Member)
			return nil
		}
		return c.null()
	})
	return func(c *call) error {
		if len(c.args) == 2 {
			return single(c)
		}
		withValues := len(c.args) > 3
		if withValues && option == "" {
			return errSyntax
		}
		count, err := parseBetween(c.args[2], -math.MaxInt64, math.MaxInt64)
		switch {
		case err != nil:
			return err
		case withValues && (len(c.args) > 4 || !is(c.args[3], option)):
			return errSyntax
		case withValues && max(count, -count) > math.MaxInt64/2:
			return errOutOfRange
		}
		collection, err := open(c.tx, c.args[1])
		if err != nil {
			return err
		}
		if count < -maxRepeatedSample && c.tx.Key(c.args[1]).Exists() {
			return errOutOfRange
		}
		chosen := collection.Sample(max(count, -count), count > 0)
		if !withValues {
			c.out.Array(len(chosen))
		} else {
			c.pairs(len(chosen))
		}
		for _, p := range chosen {
			if !withValues {
				c.out.Bulk(p.Member)
			} else {
				c.pair()
				c.out.Bulk(p.Member)
				write(c.out, p.Value)
			}
			if isTooLarge(len(c.out.Bytes)) {
				return errReplyTooLarge
			}
		}
		return nil
	}
}
