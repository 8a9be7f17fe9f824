package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/mongobench"
	"github.com/steledb/stele/internal/transfer/client"
)

// maxScanSlowdown is how many times longer the slowest reads may take beside a full scan.
const maxScanSlowdown = 2

// checkAnalyst offers reads by _id at a steady rate, alone and beside full scans of their collection.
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
		offered := harness.OfferedShare * capacity.Requests
		c, err := b.Alternate(func(side int) (harness.Result, error) {
			var over atomic.Bool
			scanned := make(chan error)
			go func() {
				var err error
				for side == 0 && err == nil && !over.Load() {
					err = scanAll(ctx, db, documents)
				}
				scanned <- err
			}()
			result, err := b.PacedRound(reads, stele, offered)
			over.Store(true)
			return result, errors.Join(err, <-scanned, stele.Settle())
		})
		if err != nil {
			return err
		}
		fmt.Printf("At %.0f reads a second among %d documents, the p99 is %v alone and %v beside a full scan: %.2f times as long.\n",
			offered, documents, harness.Short(c.Peer.P99), harness.Short(c.Stele.P99), c.P99Ratio)
		if c.P99Ratio > maxScanSlowdown {
			fmt.Printf("That is over the target of %d.\n", maxScanSlowdown)
		}
		return nil
	})
}

func scanAll(ctx context.Context, db *sql.DB, documents int) error {
	var count int
	err := db.QueryRowContext(ctx, "SELECT COUNT(field3) FROM "+mongobench.UsersTable).Scan(&count)
	if err == nil && count != documents {
		err = fmt.Errorf("a scan counted %d documents of %d", count, documents)
	}
	return err
}
