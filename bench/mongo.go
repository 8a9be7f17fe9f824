package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/mongobench"
)

func (b *bench) mongoMatch(title string, program func(path string) harness.Program, workloads ...harness.Workload) match {
	return match{title: title, protocol: "mongo", cache: cacheBytes, workloads: workloads, peer: func() (harness.Program, error) {
		if _, err := exec.LookPath(b.mongod); err != nil {
			return harness.Program{}, fmt.Errorf("%w: `micromamba create -p DIR -c conda-forge mongodb=8.0` installs it, for --mongod DIR/bin/mongod", err)
		}
		return program(b.mongod), nil
	}}
}

func (b *bench) mongoMatches() []match {
	core, retryable := mongobench.Core(cmp.Or(b.documents, coreDocuments))
	return []match{
		b.mongoMatch("mongod", mongobench.Mongod, core...),
		b.mongoMatch("mongod as a replica set", mongobench.ReplicaSet, retryable),
	}
}

func (b *bench) millionMatches() []match {
	core, _ := mongobench.Core(cmp.Or(b.documents, manyDocuments))
	return []match{b.mongoMatch("mongod, a million documents", mongobench.Mongod, core...)}
}

func (b *bench) queryMatches() []match {
	return []match{b.mongoMatch("mongod, queries", mongobench.Mongod, mongobench.Queries(cmp.Or(b.documents, manyDocuments))...)}
}

func (b *bench) checkSort(ctx context.Context) error {
	return b.with(ctx, b.steleProgram("mongo", defaultCacheBytes), func(stele *harness.Server) error {
		began := time.Now()
		if err := mongobench.Sort(stele.Addr, 4*defaultCacheBytes); err != nil {
			return err
		}
		peak, err := stele.PeakBytes()
		if err != nil {
			return err
		}
		fmt.Printf("With a budget of %d MiB, Stele loaded and sorted %d MiB in %v, in at most %d MiB of memory.\n",
			defaultCacheBytes>>20, 4*defaultCacheBytes>>20, time.Since(began).Round(time.Second), peak>>20)
		if peak > 2*defaultCacheBytes {
			return errors.New("that is over twice the budget")
		}
		return nil
	})
}
