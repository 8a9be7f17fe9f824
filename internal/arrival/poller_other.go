//go:build !linux

package arrival

import "syscall"

// poller is never made here, so no connection joins a set.
type poller struct{}

func newPoller() *poller                        { return nil }
func (*poller) add(syscall.RawConn, int32) bool { return false }
func (*poller) remove(syscall.RawConn)          {}
func (*poller) ready() []int32                  { return nil }
func (*poller) close()                          {}
