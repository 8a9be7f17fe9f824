// Package harness measures Stele beside another server, whatever the protocol.
//   - Both servers stay up and take turns in short rounds, and at going first, so that a
//     machine's drift falls on both. Figures are medians of the rounds.
//   - A round's CPU time includes the background work that it leaves behind, and the next round
//     starts only when that is over. What a server puts off for longer than its [Program.Lull] escapes.
package harness

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

// Workload is one line of a report.
type Workload struct {
	Name string
	// Headline puts it in the geometric mean.
	Headline    bool
	Connections int
	// Prepare runs untimed before each round.
	Prepare func(addr string) error
	// Connect opens the connection with that number.
	Connect func(addr string, number int) (Client, error)
	// Finite makes a round last until every client returns io.EOF, however long that is.
	Finite bool
	// Pipelined says that a client has several requests under way.
	Pipelined bool
	// Tool, if set, runs a program that makes the requests at full speed, in place of Connect. It returns their number too.
	Tool func(addr string, about time.Duration) (Result, int, error)
}

// Client is one connection's part of a workload.
type Client struct {
	// Step makes a request, checks the reply, and returns how many operations that counts for.
	Step  func() (int, error)
	Close func() error
}

// Result is what a round measured.
type Result struct {
	// PerSecond counts operations, and Requests the steps of clients in a second.
	PerSecond, Requests float64
	// CPU is the server's, for one operation. P99 is the latency of a request.
	CPU, P99 time.Duration
}

// Comparison is the medians of a workload's rounds.
type Comparison struct {
	Workload    Workload
	Stele, Peer Result
	// Ratio is the median, over the pairs of rounds, of Stele's rate over the peer's. The others are likewise.
	Ratio, CPURatio, P99Ratio float64
	// Least and Most are the extremes of the ratios whose median is Ratio.
	Least, Most float64
	// PacedP99 is Stele's and the peer's with Offered requests a second. [Method.Pace] sets them.
	Offered  float64
	PacedP99 [2]time.Duration
}

// Method is how long to measure.
type Method struct {
	Rounds   int
	Duration time.Duration
	// Warmup is how long the peer runs a workload before its rounds, for a JVM to compile it.
	// Stele then has one round that does not count.
	Warmup time.Duration
}

// Compare runs a workload on both servers.
func (m Method) Compare(w Workload, stele, peer *Server) (Comparison, error) {
	servers := []*Server{stele, peer}
	for side, duration := range []time.Duration{min(m.Warmup, m.Duration), m.Warmup} {
		if duration > 0 {
			if _, err := (Method{Duration: duration}).Round(w, servers[side]); err != nil {
				return Comparison{}, err
			}
		}
	}
	c, err := m.Alternate(func(side int) (Result, error) { return m.Round(w, servers[side]) })
	c.Workload = w
	return c, err
}

// Alternate runs rounds on two sides in turn. Side 0 takes Stele's place in the comparison.
func (m Method) Alternate(run func(side int) (Result, error)) (Comparison, error) {
	var results [2][]Result
	var ratios, cpuRatios, p99Ratios []float64
	for round := range m.Rounds {
		for turn := range 2 {
			side := (round + turn) % 2
			result, err := run(side)
			if err != nil {
				return Comparison{}, err
			}
			results[side] = append(results[side], result)
		}
		ratios = append(ratios, results[0][round].PerSecond/results[1][round].PerSecond)
		cpuRatios = append(cpuRatios, float64(results[0][round].CPU)/float64(results[1][round].CPU))
		p99Ratios = append(p99Ratios, float64(results[0][round].P99)/float64(results[1][round].P99))
	}
	return Comparison{
		Stele: medianResult(results[0]), Peer: medianResult(results[1]),
		Ratio: Median(ratios), CPURatio: Median(cpuRatios), P99Ratio: Median(p99Ratios),
		Least: slices.Min(ratios), Most: slices.Max(ratios),
	}, nil
}

// Round runs a workload once.
func (m Method) Round(w Workload, server *Server) (result Result, err error) {
	defer func() {
		if err != nil {
			err = server.failed(err)
		}
	}()
	if err := w.Prepare(server.Addr); err != nil {
		return Result{}, err
	}
	before, err := server.settle()
	if err != nil {
		return Result{}, err
	}
	var tally Tally
	if w.Tool != nil {
		result, tally.operations, err = w.Tool(server.Addr, m.Duration)
	} else if tally, err = Drive(w, server.Addr, m.Duration); err == nil {
		result = tally.Result()
	}
	if err != nil {
		return Result{}, err
	}
	after, err := server.settle()
	result.CPU = (after - before) / time.Duration(tally.operations)
	return result, err
}

// Tally is what the clients of a round did.
type Tally struct {
	operations int
	latencies  []time.Duration
	elapsed    time.Duration
}

// Result returns what the clients can tell: all but the server's CPU time.
func (t Tally) Result() Result {
	seconds := t.elapsed.Seconds()
	return Result{PerSecond: float64(t.operations) / seconds, Requests: float64(len(t.latencies)) / seconds, P99: quantile(t.latencies, 0.99)}
}

// Drive runs the clients of a workload. Each makes at least one request.
func Drive(w Workload, addr string, duration time.Duration) (Tally, error) {
	return drive(w, addr, func(c Client, began time.Time) (Tally, error) {
		return c.run(func(now time.Time) bool { return !w.Finite && now.Sub(began) >= duration })
	})
}

func drive(w Workload, addr string, run func(c Client, began time.Time) (Tally, error)) (total Tally, err error) {
	var clients []Client
	defer func() {
		for _, client := range clients {
			err = errors.Join(err, client.Close())
		}
	}()
	for number := range w.Connections {
		client, err := w.Connect(addr, number)
		if err != nil {
			return Tally{}, err
		}
		clients = append(clients, client)
	}
	tallies, errs := make([]Tally, len(clients)), make([]error, len(clients))
	var running sync.WaitGroup
	began := time.Now()
	for i, client := range clients {
		running.Go(func() { tallies[i], errs[i] = run(client, began) })
	}
	running.Wait()
	total.elapsed = time.Since(began)
	for _, tally := range tallies {
		total.operations += tally.operations
		total.latencies = append(total.latencies, tally.latencies...)
	}
	return total, cmp.Or(errs...)
}

func (c Client) run(over func(now time.Time) bool) (tally Tally, err error) {
	for start := time.Now(); ; {
		operations, err := c.Step()
		if err == io.EOF {
			return tally, nil
		} else if err != nil {
			return tally, err
		}
		end := time.Now()
		tally.operations += operations
		tally.latencies = append(tally.latencies, end.Sub(start))
		if start = end; over(end) {
			return tally, nil
		}
	}
}

// quantile returns the value that has the given share of the values below it.
func quantile[T cmp.Ordered](values []T, share float64) T {
	slices.Sort(values)
	return values[int(share*float64(len(values)-1))]
}

// Median returns the middle value, or the lower of the two.
func Median[T cmp.Ordered](values []T) T { return quantile(values, 0.5) }

func medianResult(results []Result) Result {
	var rates, requests []float64
	var cpus, p99s []time.Duration
	for _, r := range results {
		rates, requests = append(rates, r.PerSecond), append(requests, r.Requests)
		cpus, p99s = append(cpus, r.CPU), append(p99s, r.P99)
	}
	return Result{Median(rates), Median(requests), Median(cpus), Median(p99s)}
}
