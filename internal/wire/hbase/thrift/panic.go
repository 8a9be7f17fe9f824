package thrift

import (
	"runtime/debug"

	"github.com/apache/thrift/lib/go/thrift"
)

// survive is deferred by a call whose reply starts at an offset. A panic is a bug of ours, and ends only that call.
func (c *conn) survive(start int) {
	cause := recover()
	if cause == nil {
		return
	}
	c.Logger.Error("a call panicked", "call", c.name, "panic", cause, "stack", string(debug.Stack()))
	if c.out.buffer.Truncate(start); c.in.compact { // it remembers the structs that it is in
		c.out.protocol = thrift.NewTCompactProtocolConf(c.out.buffer, nil)
	}
	c.refuse(thrift.INTERNAL_ERROR, "internal error: see the server's log")
}
