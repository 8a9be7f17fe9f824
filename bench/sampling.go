package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/steledb/stele/bench/harness"
)

var cheapest = []string{
	"mongo-read", "mongo-update", "cql-read-pipelined", "cql-update-pipelined", "cql-insert-pipelined",
	"redis-get-pipelined", "redis-set-pipelined", "memcached-get-pipelined", "memcached-set-pipelined",
}

// runSampling compares Stele with itself under --no-sampling. It takes the workloads whose requests are
// cheapest, and syncs periodically, since there the advisor's share of the work is largest.
func (b *bench) runSampling(ctx context.Context) error {
	var matches []match // of one workload each, so that it has fresh servers
	for _, m := range b.firstMatches() {
		for _, w := range m.workloads {
			if w.Name = m.protocol + "-" + w.Name; slices.Contains(cheapest, w.Name) {
				matches = append(matches, match{protocol: m.protocol, workloads: []harness.Workload{w}})
			}
		}
	}
	matches, err := b.choose(matches)
	if err != nil {
		return err
	}
	fmt.Println("| Workload | Sampling, ops/s | None, ops/s | Throughput lost | Sampling, CPU/op | None, CPU/op | CPU added |\n|---|--:|--:|--:|--:|--:|--:|")
	var rates, cpus float64
	for _, m := range matches {
		w := m.workloads[0]
		c, err := b.compareSampling(ctx, m.protocol, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		fmt.Printf("| %s | %.0f | %.0f | %.1f%% | %v | %v | %.1f%% |\n",
			w.Name, c.Stele.PerSecond, c.Peer.PerSecond, 100*(1-c.Ratio), c.Stele.CPU, c.Peer.CPU, 100*(c.CPURatio-1))
		rates, cpus = rates+math.Log(c.Ratio), cpus+math.Log(c.CPURatio)
	}
	n := float64(len(matches))
	fmt.Printf("\nBy the geometric mean, sampling loses %.1f%% of throughput and adds %.1f%% of CPU.\n", 100*(1-math.Exp(rates/n)), 100*(math.Exp(cpus/n)-1))
	return nil
}

func (b *bench) compareSampling(ctx context.Context, protocol string, w harness.Workload) (c harness.Comparison, err error) {
	sampling := b.steleProgram(protocol, cacheBytes, "--durability", "periodic")
	none := b.steleProgram(protocol, cacheBytes, "--durability", "periodic", "--no-sampling")
	err = b.withBoth(ctx, sampling, none, func(on, off *harness.Server) (err error) {
		c, err = b.cold().Compare(w, on, off)
		return err
	})
	return c, err
}
