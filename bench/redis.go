package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/redisbench"
)

func (b *bench) redisMatches() []match {
	return []match{{
		title: "Redis, both synced", protocol: "redis", cache: defaultCacheBytes,
		peer: always(redisbench.Program("redis-server")), workloads: redisbench.Core(cmp.Or(b.documents, coreDocuments)),
	}}
}

// checkKeys loads far more than fits in memory, reads it, and kills the server.
func (b *bench) checkKeys(ctx context.Context) error {
	return b.with(ctx, b.steleProgram("redis", defaultCacheBytes), func(stele *harness.Server) error { return b.loadKeys(ctx, stele) })
}

func (b *bench) loadKeys(ctx context.Context, stele *harness.Server) error {
	const manyKeys, maxBytes, maxStart = 10_000_000, 600e6, 2 * time.Second
	keys, began := cmp.Or(b.documents, manyKeys), time.Now()
	if err := redisbench.Load(stele.Addr, keys); err != nil {
		return err
	}
	loaded, reads := time.Now(), keys/20
	if err := redisbench.Read(stele.Addr, keys, reads); err != nil {
		return err
	}
	rate := float64(reads) / time.Since(loaded).Seconds()
	peak, err := stele.PeakBytes()
	if err = errors.Join(err, stele.Crash(ctx)); err != nil {
		return err
	}
	fmt.Printf("Stele stored %d keys of %d bytes in %v, and read %.0f a second at random on one connection, in at most %d MB of memory.\n"+
		"After kill -9 it answered in %v.\n",
		keys, redisbench.ValueBytes, loaded.Sub(began).Round(time.Second), rate, peak/1e6, stele.StartTime.Round(time.Millisecond))
	if peak > maxBytes || stele.StartTime > maxStart {
		return fmt.Errorf("that is over %.0f MB or %v", maxBytes/1e6, maxStart)
	}
	return redisbench.Read(stele.Addr, keys, reads/10)
}
