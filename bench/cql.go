package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steledb/stele/bench/cassandra"
	"github.com/steledb/stele/bench/cqlbench"
	"github.com/steledb/stele/bench/harness"
)

const (
	widePartitionRows  = 1_000_000
	smallPartitionRows = 100
	// maxHeadRatio is how many times longer the first rows of a partition may take for its being large.
	maxHeadRatio = 2
	// queuePatience is how long a queue has to become as quick as that.
	queuePatience = time.Minute
)

// cqlMatches compare the servers with periodic syncs on both, and then the writes with both synced.
func (b *bench) cqlMatches() []match {
	rows := cmp.Or(b.documents, coreDocuments)
	writes, reads := cqlbench.Core(rows)
	again, _ := cqlbench.Core(rows)
	peer := func(tuning cassandra.Tuning) func() (harness.Program, error) {
		return func() (harness.Program, error) { return cassandra.Program(b.jars, tuning) }
	}
	return []match{{
		title: "Cassandra, periodic syncs", protocol: "cql", cache: cacheBytes, periodic: true,
		peer: peer(cassandra.Periodic), jvm: true, workloads: slices.Concat(reads, writes),
	}, {
		title: "Cassandra, synced", protocol: "cql", cache: cacheBytes,
		peer: peer(cassandra.Synced), jvm: true, workloads: synced(again),
	}}
}

// checkPartitions checks that neither the size of a partition nor its deleted rows slow a read of its head.
func (b *bench) checkPartitions(ctx context.Context) error {
	return b.with(ctx, b.steleProgram("cql", defaultCacheBytes), b.readPartitions)
}

func (b *bench) readPartitions(stele *harness.Server) error {
	rows := cmp.Or(b.documents, widePartitionRows)
	small := cqlbench.Partition{Table: "small", Rows: smallPartitionRows}
	wide := cqlbench.Partition{Table: "wide", Rows: rows}
	queue := cqlbench.Partition{Table: "queue", Rows: rows/10 + smallPartitionRows}
	if err := errors.Join(small.Load(stele.Addr), wide.Load(stele.Addr)); err != nil {
		return err
	}
	wideRatio, err := b.headRatio(stele, fmt.Sprintf("a partition of %d MB", rows*cqlbench.WideRowBytes/1e6), wide, small)
	if err != nil {
		return err
	}
	if err := errors.Join(checkPaging(stele, wide), queue.Load(stele.Addr), queue.Consume(stele.Addr, rows/10)); err != nil {
		return err
	}
	began := time.Now()
	if _, err := harness.Drive(queue.Head(), stele.Addr, 0); err != nil {
		return err
	}
	fmt.Printf("The first read of a queue after %d deletes took %v, connecting included.\n", rows/10, time.Since(began).Round(time.Microsecond))
	for time.Since(began) < queuePatience {
		ratio, err := b.headRatio(stele, fmt.Sprintf("that queue, from %v later,", time.Since(began).Round(time.Second)), queue, small)
		if err != nil {
			return err
		}
		if ratio <= maxHeadRatio && wideRatio <= maxHeadRatio {
			return nil
		} else if ratio <= maxHeadRatio {
			break
		}
	}
	return fmt.Errorf("that is over %d times as long", maxHeadRatio)
}

// headRatio reads the heads of two partitions in alternating rounds.
func (b *bench) headRatio(stele *harness.Server, what string, large, small cqlbench.Partition) (float64, error) {
	heads := []harness.Workload{small.Head(), large.Head()}
	c, err := b.Alternate(func(side int) (harness.Result, error) { return b.Round(heads[side], stele) })
	if err == nil {
		fmt.Printf("The first ten rows of %s take %.0f µs, and those of a small partition %.0f µs: %.2f times as long.\n",
			what, 1e6/c.Peer.PerSecond, 1e6/c.Stele.PerSecond, c.Ratio)
	}
	return c.Ratio, err
}

func checkPaging(stele *harness.Server, p cqlbench.Partition) error {
	var resident []int64
	began := time.Now()
	err := p.Page(stele.Addr, func() error {
		size, err := stele.ResidentBytes()
		resident = append(resident, size>>20)
		return err
	})
	if err != nil {
		return err
	}
	half := len(resident) / 2
	fmt.Printf("Paging through it took %v. With a budget of %d MiB, memory peaked at %d MiB in the first half and %d MiB in the second.\n",
		time.Since(began).Round(time.Millisecond), defaultCacheBytes>>20, slices.Max(resident[:half+1]), slices.Max(resident[half:]))
	if slices.Max(resident)<<20 > 2*defaultCacheBytes {
		return errors.New("that is over twice the budget")
	}
	return nil
}
