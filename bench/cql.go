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
	syncedSuffix  = "-synced"
)

// runCQL compares the servers with periodic syncs on both, and then the writes with both synced.
func (b *bench) runCQL(ctx context.Context) error {
	rows := cmp.Or(b.documents, coreDocuments)
	writes, reads := cqlbench.Core(rows)
	synced, _ := cqlbench.Core(rows)
	for i := range synced {
		synced[i].Name += syncedSuffix
	}
	chosen, err := b.choose(slices.Concat(reads, writes, synced))
	if err != nil {
		return err
	}
	for _, mode := range []struct {
		durability string
		tuning     cassandra.Tuning
	}{{"periodic", cassandra.Periodic}, {"sync", cassandra.Synced}} {
		workloads := slices.DeleteFunc(slices.Clone(chosen), func(w harness.Workload) bool {
			return slices.ContainsFunc(synced, named(w.Name)) != (mode.durability == "sync")
		})
		if len(workloads) == 0 {
			continue
		}
		if err := b.compareCQL(ctx, mode.durability, mode.tuning, workloads); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compareCQL(ctx context.Context, durability string, tuning cassandra.Tuning, workloads []harness.Workload) error {
	if b.profiles != "" {
		return b.profile(ctx, workloads, "--durability", durability)
	}
	peer, err := cassandra.Program(b.jars, tuning)
	if err != nil {
		return err
	}
	return b.with(ctx, b.steleProgram(cacheBytes, 0, "--durability", durability), func(stele *harness.Server) error {
		fmt.Printf("\nWith durability %s: %v\n", durability, stele)
		return b.compare(ctx, stele, peer, workloads)
	})
}

// checkPartitions checks that neither the size of a partition nor its deleted rows slow a read of its head.
func (b *bench) checkPartitions(stele *harness.Server) error {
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
		time.Since(began).Round(time.Millisecond), smallCacheBytes>>20, slices.Max(resident[:half+1]), slices.Max(resident[half:]))
	if slices.Max(resident)<<20 > 2*smallCacheBytes {
		return errors.New("that is over twice the budget")
	}
	return nil
}
