package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/mongobench"
	"github.com/steledb/stele/internal/kv/vitesskv"
	"github.com/steledb/stele/internal/kv/vitesskv/vitesstest"
)

const (
	vitessDocuments = 20_000
	// vschemaPause lets every vtgate hear of a new table.
	vschemaPause = 2 * time.Second
)

// runVitess compares a Stele node with plain SQL on one local cluster, in tables that it drops afterwards.
func (b *bench) runVitess(ctx context.Context) (err error) {
	name := "bench_" + strings.ToLower(rand.Text())
	url := vitesstest.WithTable(b.store, name)
	address, err := vitesskv.ParseAddress(url)
	if err != nil {
		return err
	}
	db, err := vitesstest.Connect(address)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, vitesstest.Drop(db, name, "stele_token"), vitesstest.Drop(db, name+"_plain", "bench_hash"), db.Close())
	}()
	plain, err := mongobench.NewPlain(db, name+"_plain", cmp.Or(b.documents, vitessDocuments))
	if err != nil {
		return err
	}
	time.Sleep(vschemaPause)
	if err := plain.Load(); err != nil {
		return err
	}
	program := b.steleProgram("mongo", cacheBytes)
	embedded := program.Command
	program.Command = func(dir string, port int) []string {
		line := embedded(dir, port)
		at := slices.Index(line, "--data")
		return slices.Replace(line, at, at+2, "--store", url)
	}
	return b.with(ctx, program, func(stele *harness.Server) error {
		fmt.Println("| Workload | Stele, ops/s | Plain SQL, ops/s | Ratio | Stele, p99 | Plain SQL, p99 |\n|---|--:|--:|--:|--:|--:|")
		for _, pair := range plain.Workloads() {
			if err := pair[0].Prepare(stele.Addr); err != nil {
				return err
			}
			c, err := b.Alternate(func(side int) (harness.Result, error) {
				tally, err := harness.Drive(pair[side], stele.Addr, b.Duration)
				if err != nil {
					return harness.Result{}, err
				}
				return tally.Result(), nil
			})
			if err != nil {
				return fmt.Errorf("%s: %w", pair[0].Name, err)
			}
			fmt.Printf("| %s | %.0f | %.0f | %.2f | %v | %v |\n", pair[0].Name, c.Stele.PerSecond, c.Peer.PerSecond, c.Ratio,
				c.Stele.P99.Round(100*time.Microsecond), c.Peer.P99.Round(100*time.Microsecond))
		}
		return nil
	})
}
