package harness

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Header returns the head of a Markdown table, whose rows are comparisons with the named peer.
func Header(peer string) string {
	return fmt.Sprintf("| Workload | Stele, ops/s | %[1]s | Ratio (range) | Stele, CPU/op | %[1]s | Offered, requests/s | Stele, p99 | %[1]s |\n|---%[2]s|",
		peer, strings.Repeat("|--:", 8))
}

// String returns a row of the table.
func (c Comparison) String() string {
	paced := "| |"
	if c.Offered > 0 {
		paced = fmt.Sprintf("%.0f | %v | %v", c.Offered, Short(c.PacedP99[0]), Short(c.PacedP99[1]))
	}
	return fmt.Sprintf("| %s | %s | %s | %.2f (%.1f-%.1f) | %v | %v | %s |", c.Workload.Name, rate(c.Stele), rate(c.Peer),
		c.Ratio, c.Least, c.Most, Short(c.Stele.CPU), Short(c.Peer.CPU), paced)
}

// String describes one round.
func (r Result) String() string {
	return fmt.Sprintf("%s ops/s, %v of CPU each, p99 %v", rate(r), Short(r.CPU), Short(r.P99))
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

// Short rounds to three digits.
func Short(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
