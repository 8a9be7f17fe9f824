package riak

import (
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/steledb/stele/internal/model/object"
)

// Tally counts what this node's clients have asked since it started.
type Tally struct {
	Gets, Puts, QuorumFailures atomic.Int64
	// SiblingReads counts the gets that found siblings, and MostSiblings the most that one found.
	SiblingReads, MostSiblings atomic.Int64
	// Connects and Connected count connections to the protocol buffers.
	Connects, Connected atomic.Int64
}

func (t *Tally) noteGet(state object.State, err error) {
	t.Gets.Add(1)
	t.noteFailure(err)
	n := int64(state.Siblings())
	if n > 1 {
		t.SiblingReads.Add(1)
	}
	for most := t.MostSiblings.Load(); n > most && !t.MostSiblings.CompareAndSwap(most, n); {
		most = t.MostSiblings.Load()
	}
}

func (t *Tally) noteWrite(err error) {
	t.Puts.Add(1)
	t.noteFailure(err)
}

func (t *Tally) noteFailure(err error) {
	if _, unmet := errors.AsType[*object.QuorumError](err); unmet {
		t.QuorumFailures.Add(1)
	}
}

// Counts returns the tally under the names that /stats has for it.
func (t *Tally) Counts() map[string]int64 {
	return map[string]int64{
		"node_gets_total": t.Gets.Load(), "node_puts_total": t.Puts.Load(), "quorum_failures_total": t.QuorumFailures.Load(),
		"node_gets_with_siblings_total": t.SiblingReads.Load(), "node_get_fsm_siblings_100": t.MostSiblings.Load(),
		"pbc_connects_total": t.Connects.Load(), "pbc_active": t.Connected.Load(),
	}
}

// Stats returns the fields of /stats.
func (s *Service) Stats() map[string]any {
	status := s.Status()
	stats := map[string]any{
		"nodename": status.Node, "ring_members": status.Members, "connected_nodes": append([]string{}, status.Connected...),
		"ring_num_partitions": status.Partitions, "ring_creation_size": status.Partitions,
		"riak_kv_version": Version, "storage_backend": "stele", "sys_logical_processors": runtime.NumCPU(),
	}
	for _, counts := range []map[string]int64{s.Counts(), status.Counters} {
		for name, count := range counts {
			stats[name] = count
		}
	}
	return stats
}
