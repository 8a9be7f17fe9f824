package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/hbase"
	"github.com/steledb/stele/bench/hbasebench"
)

const (
	wideRowColumns  = 1_000_000
	smallRowColumns = 10
	// maxColumnRatio is how many times longer a column may take for its row's being wide.
	maxColumnRatio = 2
)

// runHBase compares Stele, which syncs each write, with an HBase that does not.
func (b *bench) runHBase(ctx context.Context) error {
	workloads, err := b.choose(hbasebench.Core(cmp.Or(b.documents, coreDocuments)))
	if err != nil {
		return err
	} else if b.profiles != "" {
		return b.profile(ctx, workloads)
	}
	peer, err := hbase.Program(os.Getenv(hbase.JarsVariable), hbase.Fast)
	if err != nil {
		return err
	}
	return b.with(ctx, b.steleProgram(cacheBytes, 0), func(stele *harness.Server) error {
		fmt.Println(stele)
		return b.compare(ctx, stele, peer, workloads)
	})
}

// checkWideRow checks that a row's width slows neither a read of one column nor other clients.
func (b *bench) checkWideRow(stele *harness.Server) error {
	columns := cmp.Or(b.documents, wideRowColumns)
	small, wide := hbasebench.NewRow("small", smallRowColumns), hbasebench.NewRow("wide", columns)
	sides := []harness.Workload{small.Column(), wide.Column()}
	c, err := b.Alternate(func(side int) (harness.Result, error) { return b.Round(sides[side], stele) })
	if err != nil {
		return err
	}
	fmt.Printf("One column of %d takes %.0f µs, and one of %d takes %.0f µs: %.2f times as long.\n",
		columns, 1e6/c.Peer.PerSecond, smallRowColumns, 1e6/c.Stele.PerSecond, c.Ratio)

	for _, other := range []harness.Workload{small.Column(), wide.Touch()} {
		alone, err := harness.Drive(other, stele.Addr, b.Duration)
		if err != nil {
			return err
		}
		var whole harness.Tally
		ended := make(chan error)
		go func() {
			var err error
			whole, err = harness.Drive(wide.Whole(), stele.Addr, b.Duration)
			ended <- err
		}()
		beside, err := harness.Drive(other, stele.Addr, b.Duration)
		if err := errors.Join(err, <-ended); err != nil {
			return err
		}
		fmt.Printf("%s has a p99 of %v alone, and of %v beside reads of the whole wide row, which take %.0f ms each.\n",
			other.Name, alone.Result().P99.Round(time.Microsecond), beside.Result().P99.Round(time.Microsecond), 1e3/whole.Result().PerSecond)
	}
	if c.Ratio > maxColumnRatio {
		return fmt.Errorf("a column of the wide row takes over %d times as long", maxColumnRatio)
	}
	return nil
}
