package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/ringbench"
)

const (
	ringNodes = 3
	// leastRingRatio is the share of a single node's throughput that a ring on the same machine is to keep.
	leastRingRatio = 0.2
)

// runRing compares a ring with a single node. Both sync each write.
func (b *bench) runRing(ctx context.Context) (err error) {
	w := ringbench.Mixed(cmp.Or(b.documents, coreDocuments))
	seed, seedErr := harness.FreePort()
	httpPort, portErr := harness.FreePort()
	if err := errors.Join(seedErr, portErr); err != nil {
		return err
	}
	var nodes []*harness.Server
	for i := range ringNodes {
		program := b.steleProgram("riak-pb", cacheBytes, "--ring", "--port", fmt.Sprintf("ring=%d,http=%d", seed, httpPort))
		if i > 0 {
			program = b.steleProgram("riak-pb", cacheBytes, "--ring", "--port", "ring=0", "--join", "127.0.0.1:"+strconv.Itoa(seed))
		}
		node, startErr := harness.Start(ctx, b.dir, program)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, node.Stop()) }()
		nodes = append(nodes, node)
	}
	ring := harness.Together(nodes)
	if b.profiles != "" {
		return b.profileRing(w, ring, httpPort)
	}
	return b.with(ctx, b.steleProgram("riak-pb", cacheBytes), func(single *harness.Server) error {
		comparison, err := b.cold().Compare(w, ring, single)
		if err != nil {
			return err
		}
		fmt.Printf("Stele is a ring of %d nodes here, and its CPU is that of them all.\n\n%s\n%v\n", ringNodes, harness.Header("One node"), comparison)
		if comparison.Ratio < leastRingRatio {
			fmt.Printf("\nThat is below the target of %v.\n", leastRingRatio)
		}
		return nil
	})
}

// profileRing profiles the first node for one round.
func (b *bench) profileRing(w harness.Workload, ring *harness.Server, port int) error {
	if err := errors.Join(os.MkdirAll(b.profiles, 0o755), w.Prepare(ring.Addr)); err != nil {
		return err
	}
	url := fmt.Sprintf("http://127.0.0.1:%d/debug/pprof/profile?seconds=%d", port, max(1, b.Duration/time.Second))
	saved := make(chan error, 1)
	go func() { saved <- download(url, filepath.Join(b.profiles, w.Name+".prof")) }()
	_, err := harness.Drive(w, ring.Addr, b.Duration)
	return errors.Join(err, <-saved)
}
