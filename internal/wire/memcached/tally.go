package memcached

import (
	"sync/atomic"

	"github.com/steledb/stele/internal/model/item"
)

type counter int

// Each count of misses follows its count of hits.
const (
	totalConnections counter = iota
	cmdGet
	cmdSet
	cmdFlush
	cmdTouch
	getHits
	getMisses
	deleteHits
	deleteMisses
	incrHits
	incrMisses
	decrHits
	decrMisses
	casHits
	casMisses
	casBadval
	touchHits
	touchMisses
	storeTooLarge
	bytesRead
	bytesWritten
	totalItems
	counters
)

var counterNames = [counters]string{
	"total_connections", "cmd_get", "cmd_set", "cmd_flush", "cmd_touch", "get_hits", "get_misses", "delete_hits", "delete_misses",
	"incr_hits", "incr_misses", "decr_hits", "decr_misses", "cas_hits", "cas_misses", "cas_badval", "touch_hits", "touch_misses",
	"store_too_large", "bytes_read", "bytes_written", "total_items",
}

// tally is the counts of some connections.
type tally [counters]atomic.Uint64

func (t *tally) add(c counter) { t[c].Add(1) }

func (t *tally) count(op *item.Op) {
	var hits counter
	switch {
	case op.Kind == item.Get && op.Touch:
		t.add(cmdTouch)
		hits = touchHits
	case op.Kind == item.Get:
		t.add(cmdGet)
		hits = getHits
	case op.Kind == item.Delete:
		hits = deleteHits
	case op.Kind == item.Increment:
		hits = incrHits
	case op.Kind == item.Decrement:
		hits = decrHits
	default:
		if t.add(cmdSet); op.Status == item.OK {
			t.add(totalItems)
		}
		if !op.Compare {
			return
		}
		hits = casHits
	}
	switch {
	case op.Status == item.OK:
		t.add(hits)
	case op.Status == item.NotFound:
		t.add(hits + 1)
	case op.Status == item.Changed && hits == casHits:
		t.add(casBadval)
	}
}

func (s *Server) total(c counter) (sum uint64) {
	for i := range s.tallies {
		sum += s.tallies[i][c].Load()
	}
	return sum
}

func (s *Server) resetTallies() {
	for i := range s.tallies {
		for c := range counters {
			s.tallies[i][c].Store(0)
		}
	}
}
