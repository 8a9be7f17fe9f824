// Package contain keeps a bug from ending the process, in work that a request has handed to another goroutine
// and in upkeep, which would meet the same record after each restart.
package contain

import (
	"fmt"
	"runtime/debug"
)

// Panic runs work, and returns a panic as an error with its stack. The work must give up its locks by defer.
func Panic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
