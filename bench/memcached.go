package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/memcachedbench"
)

// runMemcached compares the servers with periodic syncs on Stele, and then the writes with each one
// synced. memcached writes nothing to disk in either.
func (b *bench) runMemcached(ctx context.Context) error {
	items := cmp.Or(b.documents, coreDocuments)
	reads, writes := memcachedbench.Core(items)
	_, synced := memcachedbench.Core(items)
	for i := range synced {
		synced[i].Name += syncedSuffix
	}
	chosen, err := b.choose(slices.Concat(reads, writes, synced))
	for _, durability := range []string{"periodic", "sync"} {
		workloads := slices.DeleteFunc(slices.Clone(chosen), func(w harness.Workload) bool {
			return slices.ContainsFunc(synced, named(w.Name)) != (durability == "sync")
		})
		switch {
		case err != nil || len(workloads) == 0:
		case b.profiles != "":
			err = b.profile(ctx, workloads, "--durability", durability)
		default:
			err = b.with(ctx, b.steleProgram(cacheBytes, 0, "--durability", durability), func(stele *harness.Server) error {
				fmt.Printf("\nWith durability %s: %v\n", durability, stele)
				return b.compare(ctx, stele, memcachedbench.Program("memcached", cacheBytes), workloads)
			})
		}
	}
	return err
}
