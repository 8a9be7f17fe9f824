package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/mongobench"
	"github.com/steledb/stele/internal/transfer/client"
)

// maxScanSlowdown is how many times longer the slowest reads may take beside a full scan.
const maxScanSlowdown = 2

// checkAnalyst offers reads by _id at a steady rate, alone and for the length of a full scan of their collection.
func (b *bench) checkAnalyst(ctx context.Context) error {
	documents := cmp.Or(b.documents, manyDocuments)
	reads := mongobench.Reads(documents)
	sqlPort, err := harness.FreePort()
	if err != nil {
		return err
	}
	return b.with(ctx, b.steleProgram("mongo", defaultCacheBytes, "--port", fmt.Sprint("sql=", sqlPort)), func(stele *harness.Server) (err error) {
		capacity, err := b.Round(reads, stele)
		if err != nil {
			return err
		}
		db, err := (&client.Server{Host: "127.0.0.1", Ports: map[string]int{"sql": sqlPort}}).SQL(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, db.Close()) }()
		alone, err := scanAll(ctx, db, documents)
		if err != nil {
			return err
		}
		offered := harness.OfferedShare * capacity.Requests
		var beside []time.Duration
		c, err := b.Alternate(func(side int) (harness.Result, error) {
			if side == 1 {
				return b.PacedRound(reads, stele, offered)
			}
			scanned := make(chan error, 1)
			go func() {
				took, err := scanAll(ctx, db, documents)
				beside = append(beside, took)
				scanned <- err
			}()
			result, err := harness.PacedUntil(reads, stele, offered, func(time.Duration) bool { return len(scanned) > 0 })
			return result, errors.Join(err, <-scanned)
		})
		if err != nil {
			return err
		}
		fmt.Printf("At %.0f reads a second among %d documents, the p99 is %v alone and %v through a full scan: %.2f times as long.\n"+
			"The scan takes %v alone and %v beside the reads.\n", offered, documents, harness.Short(c.Peer.P99), harness.Short(c.Stele.P99),
			c.P99Ratio, harness.Short(alone), harness.Short(harness.Median(beside)))
		if c.P99Ratio > maxScanSlowdown {
			fmt.Printf("That is over the target of %d.\n", maxScanSlowdown)
		}
		return nil
	})
}

func scanAll(ctx context.Context, db *sql.DB, documents int) (time.Duration, error) {
	count, began := 0, time.Now()
	err := db.QueryRowContext(ctx, "SELECT COUNT(field3) FROM "+mongobench.UsersTable).Scan(&count)
	if err == nil && count != documents {
		err = fmt.Errorf("a scan counted %d documents of %d", count, documents)
	}
	return time.Since(began), err
}
