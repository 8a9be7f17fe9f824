// Package meter counts and times clients' requests, and keeps the slow ones.
//   - Counts are exact. Recording takes no lock and allocates nothing, unless the request was slow.
//   - A request's time runs from when the server takes it up until its reply is ready, and so includes the sync.
//     Requests that are answered together share one time: see [Pipeline].
//   - Nothing here holds a value that a client sent. A slow query is kept as its shape.
//   - A nil *Meter or *Tally records nothing.
package meter

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/courtesy"
)

// Time is a reading of the monotonic clock. It costs half of what [time.Now] does.
type Time time.Duration

var epoch = time.Now()

// Now reads the clock.
func Now() Time { return Time(time.Since(epoch)) }

// Since returns the time that has passed since t.
func Since(t Time) time.Duration { return time.Duration(Now() - t) }

// Bounds are the longest times of the histogram's buckets. One more bucket takes the rest.
var Bounds = [...]time.Duration{
	5 * time.Microsecond, 10 * time.Microsecond, 25 * time.Microsecond, 50 * time.Microsecond,
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// stripes is how many tallies a meter spreads its connections over.
const stripes = 64

// Meter measures one protocol. It is safe for concurrent use.
type Meter struct {
	tallies  [stripes]Tally
	protocol string
	log      *SlowLog
	slow     atomic.Uint64
	// Connections is how many are open. The listener keeps it.
	Connections atomic.Int64
}

// Tally is the part of a meter that some connections write to. It fills whole cache lines.
type Tally struct {
	// ticks is the sum of the times. In nanoseconds, a pipeline's could overflow within months.
	ticks, failures atomic.Uint64
	threshold       time.Duration
	meter           *Meter
	buckets         [len(Bounds) + 1]atomic.Uint64
	_               [56]byte
}

const tick = 128 * time.Nanosecond

// New returns the meter of a protocol, whose slow queries go to a log.
func New(protocol string, log *SlowLog) *Meter {
	m := &Meter{protocol: protocol, log: log}
	for i := range m.tallies {
		m.tallies[i].meter, m.tallies[i].threshold = m, log.threshold
	}
	return m
}

// Protocol returns the meter's name.
func (m *Meter) Protocol() string { return m.protocol }

// Tally returns the tally for a new connection.
func (m *Meter) Tally() *Tally {
	if m == nil {
		return nil
	}
	return &m.tallies[rand.Uint32()%stripes]
}

// Describe returns the shape of a slow query, and the tables that the shape tells of.
type Describe func() (shape string, tables []auth.Name)

// Record counts a request. It calls describe only if that was slow.
func (t *Tally) Record(by auth.Caller, took time.Duration, failed bool, describe Describe) {
	var failures uint64
	if failed {
		failures = 1
	}
	t.record(by, took, 1, failures, describe)
}

func (t *Tally) record(by auth.Caller, took time.Duration, requests, failures uint64, describe Describe) {
	if t == nil {
		return
	}
	if by.Admitted() {
		courtesy.Served()
	} else {
		took = 0 // all that it can have waited for is the pause after a wrong password
	}
	bucket := 0
	for bucket < len(Bounds) && took > Bounds[bucket] {
		bucket++
	}
	t.buckets[bucket].Add(requests)
	t.ticks.Add(requests * uint64((took+tick/2)/tick))
	if failures > 0 {
		t.failures.Add(failures)
	}
	if t.threshold > 0 && took >= t.threshold && requests > 0 {
		t.meter.slow.Add(1)
		t.meter.log.add(Query{Protocol: t.meter.protocol, Took: took, Failed: failures > 0, by: by}, describe)
	}
}

// Counts is what a meter has recorded.
type Counts struct {
	Requests, Failures, Slow uint64
	Seconds                  float64
	// Buckets has the requests that took up to each of the [Bounds], and longer than the one before.
	Buckets [len(Bounds) + 1]uint64
}

// Counts adds up the tallies.
func (m *Meter) Counts() Counts {
	c := Counts{Slow: m.slow.Load()}
	for i := range m.tallies {
		t := &m.tallies[i]
		c.Failures += t.failures.Load()
		c.Seconds += float64(t.ticks.Load()) * tick.Seconds()
		for bucket := range t.buckets {
			n := t.buckets[bucket].Load()
			c.Buckets[bucket], c.Requests = c.Buckets[bucket]+n, c.Requests+n
		}
	}
	return c
}

// Since returns what was recorded after an earlier reading.
func (c Counts) Since(before Counts) Counts {
	c.Requests, c.Failures, c.Slow = c.Requests-before.Requests, c.Failures-before.Failures, c.Slow-before.Slow
	c.Seconds -= before.Seconds
	for bucket, n := range before.Buckets {
		c.Buckets[bucket] -= n
	}
	return c
}

// Quantile estimates the time within which a share of the requests ended, as Prometheus does: they are taken
// to lie evenly in their bucket, and those past the last bound to lie on it. There must be some.
func (c Counts) Quantile(share float64) time.Duration {
	rank, lower := share*float64(c.Requests), time.Duration(0)
	for bucket, upper := range Bounds {
		n := float64(c.Buckets[bucket])
		if n > 0 && rank <= n {
			return lower + time.Duration(float64(upper-lower)*rank/n)
		}
		rank, lower = rank-n, upper
	}
	return lower
}
