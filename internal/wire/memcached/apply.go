package memcached

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
)

// apply is [item.Engine.Apply], in which a panic fails the operations and leaves the connection.
func (c *conn) apply(ops []item.Op) (done int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			done, err = 0, fmt.Errorf("%w: panic: %v\n%s", kv.ErrUnknownOutcome, cause, debug.Stack())
		}
		c.logFailure(err)
	}()
	return c.items.Apply(c.ctx, ops)
}

// mayBeAnothers reports whether an operation may have failed only for sharing a commit or a read.
func mayBeAnothers(err error) bool {
	return errors.Is(err, kv.ErrNoSpace) || errors.Is(err, kv.ErrDamaged)
}
