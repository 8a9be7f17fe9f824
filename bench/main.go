// Command bench runs Stele beside the server that it replaces, checks every reply, and prints a
// Markdown table. It needs Linux. From the root of the checkout:
//
//	go run ./bench [--queries | --sort | --cql | --partitions | --redis | --keys | --memcached | --hbase | --wide-row | --archive | --ring | --sampling]
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/steledb/stele/bench/cassandra"
	"github.com/steledb/stele/bench/cqlbench"
	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/hbase"
	"github.com/steledb/stele/bench/memcachedbench"
	"github.com/steledb/stele/bench/mongobench"
	"github.com/steledb/stele/bench/redisbench"
	"github.com/steledb/stele/bench/ringbench"
)

const (
	coreDocuments   = 100_000
	queryDocuments  = 1_000_000
	minDocuments    = 1000
	cacheBytes      = 1 << 30
	smallCacheBytes = 256 << 20
	jvmWarmup       = 20 * time.Second
)

type bench struct {
	harness.Method
	workloads       []string
	documents       int
	queries, sort   bool
	cql, partitions bool
	redis, keys     bool
	memcached       bool
	sampling        bool
	archive, ring   bool
	hbase, wideRow  bool
	jars, store     string
	profiles        string
	stele, mongod   string
	dir             string
}

func main() {
	var b bench
	pflag.IntVar(&b.Rounds, "rounds", 5, "rounds of each workload on each server")
	pflag.DurationVar(&b.Duration, "duration", 3*time.Second, "the length of a round")
	pflag.StringSliceVar(&b.workloads, "workloads", nil, "run only the workloads with these `names`")
	pflag.IntVar(&b.documents, "documents", 0, "documents or rows to load (default 100,000, or a million with --queries or --partitions)")
	pflag.BoolVar(&b.queries, "queries", false, "run the index and pipeline workloads in place of the core ones")
	pflag.BoolVar(&b.sort, "sort", false, "check that a sort of four times Stele's memory budget stays within twice that budget")
	pflag.BoolVar(&b.cql, "cql", false, "run the CQL workloads, beside Cassandra")
	pflag.BoolVar(&b.partitions, "partitions", false, "check reads of a CQL partition of 1 GB, and of one that is used as a queue")
	pflag.BoolVar(&b.redis, "redis", false, "run redis-benchmark's workloads, beside the redis-server on PATH")
	pflag.BoolVar(&b.keys, "keys", false, "check the memory that ten million Redis keys take, and a restart with them")
	pflag.BoolVar(&b.memcached, "memcached", false, "run get and set, beside the memcached on PATH")
	pflag.BoolVar(&b.hbase, "hbase", false, "run gets, scans and puts, beside the HBase in $"+hbase.JarsVariable)
	pflag.BoolVar(&b.wideRow, "wide-row", false, "check reads of an HBase row of a million columns")
	pflag.BoolVar(&b.archive, "archive", false, "import, group and search ten million records, beside mongoimport and mongod (alone with --mongod=)")
	pflag.BoolVar(&b.ring, "ring", false, "run Riak's gets and puts on a ring of three nodes, beside a single node")
	pflag.BoolVar(&b.sampling, "sampling", false, "run Stele beside itself with --no-sampling, to measure what the advisor costs")
	pflag.DurationVar(&b.Warmup, "warmup", 0, "run each workload on the peer for this long before its rounds (default 20s with --cql or --hbase)")
	pflag.StringVar(&b.store, "store", "", "run Stele on the local Vitess cluster at this `URL`, beside plain SQL")
	pflag.StringVar(&b.profiles, "profile", "", "run Stele alone, and write a CPU profile of each workload to this `folder`")
	pflag.StringVar(&b.stele, "stele", "", "Stele's `program` (default: built from this checkout)")
	pflag.StringVar(&b.mongod, "mongod", "mongod", "MongoDB's `program`")
	pflag.StringVar(&b.jars, "cassandra", os.Getenv(cassandra.JarsVariable), "the `folder` of Cassandra's jars, or $"+cassandra.JarsVariable)
	pflag.StringVar(&b.dir, "dir", os.TempDir(), "the `folder` under which the servers keep their data")
	pflag.Parse()
	if (b.cql || b.hbase) && !pflag.CommandLine.Changed("warmup") {
		b.Warmup = jvmWarmup
	}

	debug.SetGCPercent(400) // the clients share the machine with the servers
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.Rounds < 1 || b.documents != 0 && b.documents < minDocuments {
		return fmt.Errorf("it takes at least one round and %d documents", minDocuments)
	}
	if b.dir, err = os.MkdirTemp(b.dir, "stele-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := b.build(ctx); err != nil {
		return err
	}
	switch {
	case b.store != "":
		return b.runVitess(ctx)
	case b.sampling:
		return b.runSampling(ctx)
	case b.partitions:
		return b.with(ctx, b.steleProgram(smallCacheBytes, 0), b.checkPartitions)
	case b.cql:
		return b.runCQL(ctx)
	case b.redis:
		return b.runRedis(ctx)
	case b.keys:
		return b.with(ctx, b.steleProgram(smallCacheBytes, 0), func(stele *harness.Server) error { return b.checkKeys(ctx, stele) })
	case b.memcached:
		return b.runMemcached(ctx)
	case b.hbase:
		return b.runHBase(ctx)
	case b.wideRow:
		return b.with(ctx, b.steleProgram(cacheBytes, 0), b.checkWideRow)
	case b.archive:
		return b.runArchive(ctx)
	case b.ring:
		return b.runRing(ctx)
	case b.sort:
		return b.with(ctx, b.steleProgram(smallCacheBytes, 0), checkSort)
	}
	suite, documents := mongobench.Core, coreDocuments
	if b.queries {
		suite, documents = mongobench.Queries, queryDocuments
	}
	workloads, err := b.choose(suite(cmp.Or(b.documents, documents)))
	if err != nil {
		return err
	}
	if b.profiles != "" {
		return b.profile(ctx, workloads)
	}
	if _, err := exec.LookPath(b.mongod); err != nil {
		return fmt.Errorf("%w: `micromamba create -p DIR -c conda-forge mongodb=8.0` installs it, for --mongod DIR/bin/mongod", err)
	}
	return b.with(ctx, b.steleProgram(cacheBytes, 0), func(stele *harness.Server) error {
		fmt.Println(stele)
		needsSet := named(mongobench.DriverDefaults)
		plain := slices.DeleteFunc(slices.Clone(workloads), needsSet)
		if err := b.compare(ctx, stele, mongobench.Mongod(b.mongod), plain); err != nil {
			return err
		}
		retryable := slices.DeleteFunc(workloads, func(w harness.Workload) bool { return !needsSet(w) })
		return b.compare(ctx, stele, mongobench.ReplicaSet(b.mongod), retryable)
	})
}

func (b *bench) build(ctx context.Context) error {
	if b.stele != "" {
		return nil
	}
	b.stele = filepath.Join(b.dir, "stele")
	cmd := exec.CommandContext(ctx, "go", "build", "-tags", "gms_pure_go", "-o", b.stele, "github.com/steledb/stele/cmd/stele")
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
}

func named(name string) func(harness.Workload) bool {
	return func(w harness.Workload) bool { return w.Name == name }
}

func (b *bench) choose(all []harness.Workload) ([]harness.Workload, error) {
	if len(b.workloads) == 0 {
		return all, nil
	}
	var names []string
	for _, w := range all {
		names = append(names, w.Name)
	}
	var chosen []harness.Workload
	for _, name := range b.workloads {
		at := slices.Index(names, name)
		if at < 0 {
			return nil, fmt.Errorf("no workload is named %q: there are %v", name, names)
		}
		chosen = append(chosen, all[at])
	}
	return chosen, nil
}

func (b *bench) steleProgram(cache, httpPort int, flags ...string) harness.Program {
	protocol, ready := "mongo", mongobench.Ready
	if b.cql || b.partitions {
		protocol, ready = "cql", cqlbench.Ready
	}
	if b.redis || b.keys {
		protocol, ready = "redis", redisbench.Ready
	}
	if b.memcached {
		protocol, ready = "memcached", memcachedbench.Ready
	}
	if b.hbase || b.wideRow {
		protocol, ready = "hbase", hbase.Ready
	}
	if b.ring {
		protocol, ready = "riak-pb", ringbench.Ready
	}
	return harness.Program{Name: "Stele", Ready: ready, Command: func(dir string, port int) []string {
		ports := fmt.Sprintf("%s=%d,http=%d", protocol, port, httpPort)
		return append([]string{b.stele, "serve", "--data", dir, "--cache", fmt.Sprint(cache), "--only", protocol + ",http", "--port", ports}, flags...)
	}}
}

// with runs a server for the length of a function.
func (b *bench) with(ctx context.Context, program harness.Program, use func(*harness.Server) error) error {
	server, err := harness.Start(ctx, b.dir, program)
	if err != nil {
		return err
	}
	return errors.Join(use(server), server.Stop())
}

func (b *bench) compare(ctx context.Context, stele *harness.Server, program harness.Program, workloads []harness.Workload) error {
	if len(workloads) == 0 {
		return nil
	}
	return b.with(ctx, program, func(peer *harness.Server) error {
		fmt.Printf("\n%v\n\n%s\n", peer, harness.Header(peer.Name))
		var comparisons []harness.Comparison
		for _, w := range workloads {
			comparison, err := b.Compare(w, stele, peer)
			if err != nil {
				return fmt.Errorf("%s: %w", w.Name, err)
			}
			fmt.Println(comparison)
			comparisons = append(comparisons, comparison)
		}
		if mean, count := harness.GeometricMean(comparisons); count > 1 {
			fmt.Printf("\nThe geometric mean of these %d ratios is %.2f.\n", count, mean)
		}
		return nil
	})
}

func checkSort(stele *harness.Server) error {
	began := time.Now()
	if err := mongobench.Sort(stele.Addr, 4*smallCacheBytes); err != nil {
		return err
	}
	peak, err := stele.PeakBytes()
	if err != nil {
		return err
	}
	fmt.Printf("With a budget of %d MiB, Stele loaded and sorted %d MiB in %v, in at most %d MiB of memory.\n",
		smallCacheBytes>>20, 4*smallCacheBytes>>20, time.Since(began).Round(time.Second), peak>>20)
	if peak > 2*smallCacheBytes {
		return errors.New("that is over twice the budget")
	}
	return nil
}
