package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/steledb/stele/bench/harness"
)

const growthFactor = 10

// unloaded are the workloads whose data does not grow with what is loaded.
var unloaded = []string{"get-one-key", "set-one-key", "incr", "lpush", "hset"}

// singly returns each protocol's workloads that make one request at a time, on so many documents, rows or keys.
func (b *bench) singly(documents int) ([]match, error) {
	matches := (&bench{documents: documents}).firstMatches()
	for i, m := range matches {
		matches[i].workloads = slices.DeleteFunc(m.workloads, func(w harness.Workload) bool { return w.Pipelined || slices.Contains(unloaded, w.Name) })
	}
	return b.choose(matches)
}

// checkGrowth runs each workload on two Steles with the default cache, of which one holds ten times the data.
func (b *bench) checkGrowth(ctx context.Context) error {
	documents := cmp.Or(b.documents, coreDocuments)
	small, smallErr := b.singly(documents)
	large, largeErr := b.singly(growthFactor * documents)
	if err := cmp.Or(smallErr, largeErr); err != nil {
		return err
	}
	fmt.Printf("| Workload | %[1]d, ops/s | %[2]d, ops/s | %[1]d, CPU/op | %[2]d, CPU/op | CPU ratio |\n|---|--:|--:|--:|--:|--:|\n",
		documents, growthFactor*documents)
	peaks := make([]int64, len(small))
	for i, m := range small {
		program := b.steleProgram(m.protocol, defaultCacheBytes, m.flags()...)
		err := b.withBoth(ctx, program, program, func(fuller, emptier *harness.Server) (err error) {
			for j, w := range m.workloads {
				sides, servers := []harness.Workload{large[i].workloads[j], w}, []*harness.Server{fuller, emptier}
				c, err := b.Alternate(func(side int) (harness.Result, error) { return b.Round(sides[side], servers[side]) })
				if err != nil {
					return fmt.Errorf("%s %s: %w", m.protocol, w.Name, err)
				}
				fmt.Printf("| %s %s | %.0f | %.0f | %v | %v | %.2f |\n", m.protocol, w.Name,
					c.Peer.PerSecond, c.Stele.PerSecond, harness.Short(c.Peer.CPU), harness.Short(c.Stele.CPU), c.CPURatio)
			}
			peaks[i], err = fuller.PeakBytes()
			return err
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("\nWith a budget of %d MiB, the larger server's memory peaked at:\n", defaultCacheBytes>>20)
	for i, m := range small {
		fmt.Printf("- %s: %d MiB\n", m.protocol, peaks[i]>>20)
	}
	if slices.Max(peaks) > 2*defaultCacheBytes {
		return errors.New("that is over twice the budget")
	}
	return nil
}
