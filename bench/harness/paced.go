package harness

import (
	"math/rand/v2"
	"time"
)

// OfferedShare is the part of the slower server's throughput at which latencies are compared.
const OfferedShare = 0.5

// Pace adds to a comparison each server's p99 at one offered load. It leaves out the workloads that
// end by themselves or pipeline, and those too slow to have a 99th percentile in a round.
func (m Method) Pace(c *Comparison, stele, peer *Server) error {
	const minRequests = 100
	offered := OfferedShare * min(c.Stele.Requests, c.Peer.Requests)
	if c.Workload.Finite || c.Workload.Pipelined || offered*m.Duration.Seconds() < minRequests {
		return nil
	}
	servers := []*Server{stele, peer}
	paced, err := m.Alternate(func(side int) (Result, error) { return m.PacedRound(c.Workload, servers[side], offered) })
	c.Offered, c.PacedP99 = offered, [2]time.Duration{paced.Stele.P99, paced.Peer.P99}
	return err
}

// PacedRound offers so many requests a second, at random times.
func (m Method) PacedRound(w Workload, server *Server, perSecond float64) (Result, error) {
	return PacedUntil(w, server, perSecond, func(elapsed time.Duration) bool { return elapsed > m.Duration })
}

// PacedUntil is [Method.PacedRound] for as long as its caller likes. Every connection calls over.
func PacedUntil(w Workload, server *Server, perSecond float64, over func(elapsed time.Duration) bool) (Result, error) {
	gap := float64(time.Second) * float64(w.Connections) / perSecond
	tally, err := drive(w, server.Addr, func(c Client, began time.Time) (Tally, error) {
		var tally Tally
		var q queue
		for due := time.Duration(0); ; {
			if due += time.Duration(gap * rand.ExpFloat64()); over(due) && tally.operations > 0 {
				return tally, nil
			}
			time.Sleep(due - time.Since(began))
			start := time.Now()
			operations, err := c.Step()
			if err != nil {
				return tally, err
			}
			tally.operations += operations
			tally.latencies = append(tally.latencies, q.latency(due, time.Since(start)))
		}
	})
	if err != nil {
		return Result{}, server.failed(err)
	}
	return tally.Result(), server.Settle()
}

// queue is one connection as it would be with a perfect timer. A request's latency includes its wait behind
// those before it, so a stall counts against every request that it delays. The client's oversleeping does not count.
type queue struct{ free time.Duration }

func (q *queue) latency(due, took time.Duration) time.Duration {
	q.free = max(q.free, due) + took
	return q.free - due
}
