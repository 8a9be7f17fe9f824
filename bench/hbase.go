package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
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

// hbaseMatches compare Stele with an HBase that does not sync its log: first likewise, and then with each write synced.
func (b *bench) hbaseMatches() []match {
	rows := cmp.Or(b.documents, coreDocuments)
	reads, writes := hbasebench.Core(rows)
	_, again := hbasebench.Core(rows)
	peer := func() (harness.Program, error) { return hbase.Program(os.Getenv(hbase.JarsVariable), hbase.Fast) }
	return []match{
		{
			title: "HBase, with Stele's periodic syncs", protocol: "hbase", cache: cacheBytes, periodic: true,
			peer: peer, jvm: true, workloads: slices.Concat(reads, writes),
		},
		{title: "HBase, with only Stele synced", protocol: "hbase", cache: cacheBytes, peer: peer, jvm: true, workloads: synced(again)},
	}
}

// checkWideRow checks that a row's width slows neither a read of one column nor other clients.
func (b *bench) checkWideRow(ctx context.Context) error {
	return b.with(ctx, b.steleProgram("hbase", cacheBytes), b.readWideRow)
}

func (b *bench) readWideRow(stele *harness.Server) error {
	columns := cmp.Or(b.documents, wideRowColumns)
	small, wide := hbasebench.NewRow("small", smallRowColumns), hbasebench.NewRow("wide", columns)
	sides := []harness.Workload{small.Column(), wide.Column()}
	c, err := b.Alternate(func(side int) (harness.Result, error) { return b.Round(sides[side], stele) })
	if err != nil {
		return err
	}
	fmt.Printf("One column of %d takes %.0f µs, and one of %d takes %.0f µs: %.2f times as long.\n",
		columns, 1e6/c.Peer.PerSecond, smallRowColumns, 1e6/c.Stele.PerSecond, c.Ratio)

	wholeReads := wide.Whole()
	for _, other := range []harness.Workload{small.Column(), wide.Touch()} {
		alone, err := harness.Drive(other, stele.Addr, b.Duration)
		if err != nil {
			return err
		}
		var whole harness.Tally
		ended := make(chan error)
		go func() {
			var err error
			whole, err = harness.Drive(wholeReads, stele.Addr, b.Duration)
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
