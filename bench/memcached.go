package main

import (
	"cmp"
	"slices"

	"github.com/steledb/stele/bench/memcachedbench"
)

// memcachedMatches compare the servers with periodic syncs on Stele, and then the writes with each one
// synced. memcached writes nothing to disk in either.
func (b *bench) memcachedMatches() []match {
	items := cmp.Or(b.documents, coreDocuments)
	reads, writes := memcachedbench.Core(items)
	_, again := memcachedbench.Core(items)
	peer := always(memcachedbench.Program("memcached", cacheBytes))
	return []match{
		{
			title: "memcached, with Stele's periodic syncs", protocol: "memcached", cache: cacheBytes, periodic: true,
			peer: peer, workloads: slices.Concat(reads, writes),
		},
		{title: "memcached, with only Stele synced", protocol: "memcached", cache: cacheBytes, peer: peer, workloads: synced(again)},
	}
}
