//go:build unix

package server

import (
	"math"
	"syscall"
)

// fileLimit returns how many descriptors the process may have. Go has raised that as far as it can.
func fileLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // it is signed on FreeBSD
}
