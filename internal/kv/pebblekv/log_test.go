package pebblekv

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestRepeatedErrorsDoNotFloodTheLog(t *testing.T) {
	var out strings.Builder
	now := time.Now()
	log := pebbleLogger{log: slog.New(slog.NewTextHandler(&out, nil)), now: func() time.Time { return now }}
	for range 300 {
		log.Errorf("no space left")
		now = now.Add(10 * time.Millisecond)
	}
	if lines := strings.Count(out.String(), "\n"); lines < 3 || lines > 4 {
		t.Errorf("three seconds of errors made %d lines", lines)
	}
}
