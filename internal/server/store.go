package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/kv/vitesskv"
	"github.com/steledb/stele/internal/transfer"
)

func openStore(ctx context.Context, c Config, files int, fatal func(error)) (kv.Store, error) {
	if c.Store == "" {
		return pebblekv.Open(pebblekv.Options{
			Dir: c.Dir, FS: c.FS, CacheBytes: c.CacheBytes, ReserveBytes: c.ReserveBytes, MaxOpenFiles: files,
			Fatal: fatal, Logger: c.Logger, Now: c.Now,
		})
	}
	node, err := joinCluster(ctx, c.Store, c.Logger, c.Now)
	if err != nil {
		return nil, err
	}
	if err := transfer.CheckServable(ctx, node); err != nil {
		return nil, errors.Join(err, node.Close())
	}
	return node, nil
}

func joinCluster(ctx context.Context, url string, log *slog.Logger, now func() time.Time) (*cluster.Node, error) {
	address, err := vitesskv.ParseAddress(url)
	if err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	store, err := vitesskv.Open(ctx, vitesskv.Options{Address: address, Logger: log, Now: now})
	if err != nil {
		return nil, err
	}
	node, err := cluster.Join(ctx, store, cluster.Options{Logger: log})
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return node, nil
}

// Migrate copies the data folder of a stopped server into the cluster at a URL.
func Migrate(ctx context.Context, dir, url string, log *slog.Logger, progress transfer.Progress) (total transfer.Tally, err error) {
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return total, fmt.Errorf("%s is not a data folder: name one with --data", dir)
	}
	source, err := pebblekv.Open(pebblekv.Options{Dir: dir, Logger: log})
	if err != nil {
		return total, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	if err := checkWhole(ctx, source); err != nil {
		return total, err
	}
	target, err := joinCluster(ctx, url, log, nil)
	if err != nil {
		return total, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	return transfer.Migrate(ctx, source, target, progress)
}
