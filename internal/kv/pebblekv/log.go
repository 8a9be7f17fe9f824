package pebblekv

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

type pebbleLogger struct {
	log  *slog.Logger
	now  func() time.Time
	halt func(error)
	// lastError is the second in which an error was last logged.
	lastError atomic.Int64
}

func (l *pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("pebble", "event", fmt.Sprintf(format, args...))
}

// Errorf logs at most once a second. Pebble tries a failed flush again at once, and its thousands
// of errors a second would fill whatever is left of a disk.
func (l *pebbleLogger) Errorf(format string, args ...any) {
	if second := l.now().Unix(); l.lastError.Swap(second) != second {
		l.log.Error("pebble", "error", fmt.Sprintf(format, args...))
	}
}

// Fatalf must not return: Pebble calls it when it cannot tell what its log holds.
func (l *pebbleLogger) Fatalf(format string, args ...any) { l.halt(fmt.Errorf(format, args...)) }
