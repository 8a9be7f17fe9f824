package redis

import "runtime/debug"

// A panic is a bug of ours, and ends only its command. The commands that share a transaction with it run
// again, unless it came during their commit.
const (
	errPanicked       = replyError("ERR internal error, and nothing was written: see the server's log")
	errCommitPanicked = replyError("ERR internal error, and the write may or may not have happened: see the server's log")
)

func (s *Server) logPanic(cause any) {
	s.config.Logger.Error("a command panicked", "panic", cause, "stack", string(debug.Stack()))
}

// attempt runs the call's command.
func (c *call) attempt() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.logPanic(cause)
			if err = errPanicked; c.tx.Open() {
				c.tx.Fail(err)
			}
		}
	}()
	return c.cmd.run(c)
}

// surviving runs what reaches the store outside a command. A transaction rolls back as the panic passes.
func (s *Server) surviving(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logPanic(cause)
			err = errCommitPanicked
		}
	}()
	return work()
}
