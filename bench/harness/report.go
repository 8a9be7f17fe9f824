package harness

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Header returns the head of a Markdown table, whose rows are comparisons with the named peer.
func Header(peer string) string {
	return fmt.Sprintf("| Workload | Stele, ops/s | %[1]s, ops/s | Ratio | Stele, CPU/op | %[1]s, CPU/op | Stele, p99 | %[1]s, p99 |\n|---%[2]s|",
		peer, strings.Repeat("|--:", 7))
}

// String returns a row of the table.
func (c Comparison) String() string {
	return fmt.Sprintf("| %s | %s | %s | %.2f | %v | %v | %v | %v |", c.Workload.Name, rate(c.Stele), rate(c.Peer), c.Ratio,
		short(c.Stele.CPU), short(c.Peer.CPU), short(c.Stele.P99), short(c.Peer.P99))
}

// String describes one round.
func (r Result) String() string {
	return fmt.Sprintf("%s ops/s, %v of CPU each, p99 %v", rate(r), short(r.CPU), short(r.P99))
}

// String describes the server's start.
func (s *Server) String() string {
	return fmt.Sprintf("%s was ready in %v and idled in %d MB.", s.Name, short(s.StartTime), s.IdleBytes/1e6)
}

// GeometricMean returns the mean ratio of the headline workloads, and how many there are.
func GeometricMean(comparisons []Comparison) (mean float64, count int) {
	sum := 0.0
	for _, c := range comparisons {
		if c.Workload.Headline {
			sum += math.Log(c.Ratio)
			count++
		}
	}
	return math.Exp(sum / float64(count)), count
}

func rate(r Result) string {
	if r.PerSecond < 100 {
		return fmt.Sprintf("%.3g", r.PerSecond)
	}
	return fmt.Sprintf("%.0f", r.PerSecond)
}

// short rounds to three digits.
func short(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
