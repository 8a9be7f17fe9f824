package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/steledb/stele/bench/cqlbench"
	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/memcachedbench"
	"github.com/steledb/stele/bench/mongobench"
	"github.com/steledb/stele/bench/redisbench"
)

// runSampling compares Stele with itself under --no-sampling. It takes the workloads whose requests are
// cheapest, and syncs periodically, since there the advisor's share of the work is largest.
func (b *bench) runSampling(ctx context.Context) error {
	size := cmp.Or(b.documents, coreDocuments)
	cqlWrites, cqlReads := cqlbench.Core(size)
	itemReads, itemWrites := memcachedbench.Core(size)
	var all []harness.Workload
	programs := map[string]bench{}
	for _, suite := range []struct {
		protocol  string
		flags     bench
		workloads []harness.Workload
		names     []string
	}{
		{"mongo", bench{}, mongobench.Core(size), []string{"read", "update"}},
		{"cql", bench{cql: true}, slices.Concat(cqlReads, cqlWrites), []string{"read-pipelined", "update-pipelined", "insert-pipelined"}},
		{"redis", bench{redis: true}, redisbench.Core(size), []string{"get-pipelined", "set-pipelined"}},
		{"memcached", bench{memcached: true}, slices.Concat(itemReads, itemWrites), []string{"get-pipelined", "set-pipelined"}},
	} {
		suite.flags.stele = b.stele
		for _, name := range suite.names {
			w := suite.workloads[slices.IndexFunc(suite.workloads, named(name))]
			w.Name = suite.protocol + "-" + name
			all, programs[w.Name] = append(all, w), suite.flags
		}
	}
	workloads, err := b.choose(all)
	if err != nil {
		return err
	}
	fmt.Println("| Workload | Sampling, ops/s | None, ops/s | Throughput lost | Sampling, CPU/op | None, CPU/op | CPU added |\n|---|--:|--:|--:|--:|--:|--:|")
	var rates, cpus float64
	for _, w := range workloads {
		c, err := b.compareSampling(ctx, programs[w.Name], w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
		fmt.Printf("| %s | %.0f | %.0f | %.1f%% | %v | %v | %.1f%% |\n",
			w.Name, c.Stele.PerSecond, c.Peer.PerSecond, 100*(1-c.Ratio), c.Stele.CPU, c.Peer.CPU, 100*(c.CPURatio-1))
		rates, cpus = rates+math.Log(c.Ratio), cpus+math.Log(c.CPURatio)
	}
	n := float64(len(workloads))
	fmt.Printf("\nBy the geometric mean, sampling loses %.1f%% of throughput and adds %.1f%% of CPU.\n", 100*(1-math.Exp(rates/n)), 100*(math.Exp(cpus/n)-1))
	return nil
}

// compareSampling gives a workload two fresh servers.
func (b *bench) compareSampling(ctx context.Context, flags bench, w harness.Workload) (c harness.Comparison, err error) {
	err = b.with(ctx, flags.steleProgram(cacheBytes, 0, "--durability", "periodic"), func(on *harness.Server) error {
		return b.with(ctx, flags.steleProgram(cacheBytes, 0, "--durability", "periodic", "--no-sampling"), func(off *harness.Server) (err error) {
			c, err = b.Compare(w, on, off)
			return err
		})
	})
	return c, err
}
