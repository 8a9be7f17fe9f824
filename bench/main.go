// Command bench runs Stele beside the servers that it replaces, checks every reply, and prints
// Markdown. It needs Linux. From the root of the checkout:
//
//	go run ./bench --all --chart chart.svg
//	go run ./bench --cql --redis --workloads read,get
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/steledb/stele/bench/cassandra"
	"github.com/steledb/stele/bench/harness"
	"github.com/steledb/stele/bench/hbase"
)

const (
	coreDocuments     = 100_000
	manyDocuments     = 1_000_000
	minDocuments      = 1000
	cacheBytes        = 1 << 30
	defaultCacheBytes = 256 << 20
)

// suite is a part of the benchmark, which its flag asks for.
type suite struct {
	flag, usage string
	run         func(*bench, context.Context) error
}

// suites are in the order in which they run. The first runs if none is asked for.
var suites = []suite{
	{"mongo", "the core workloads, beside mongod", matching((*bench).mongoMatches)},
	{"million", "the core workloads on a million documents, beside mongod", matching((*bench).millionMatches)},
	{"queries", "the index and pipeline workloads, beside mongod", matching((*bench).queryMatches)},
	{"cql", "the CQL workloads, beside Cassandra", matching((*bench).cqlMatches)},
	{"redis", "redis-benchmark's workloads, beside the redis-server on PATH", matching((*bench).redisMatches)},
	{"memcached", "get and set, beside the memcached on PATH", matching((*bench).memcachedMatches)},
	{"hbase", "gets, scans and puts, beside the HBase in $" + hbase.JarsVariable, matching((*bench).hbaseMatches)},
	{"growth", "each protocol's workloads beside themselves on ten times the data, with the default cache", (*bench).checkGrowth},
	{"analyst", "point reads beside a full scan in SQL", (*bench).checkAnalyst},
	{"sort", "a sort of four times Stele's memory budget, which must stay within twice that budget", (*bench).checkSort},
	{"partitions", "reads of a CQL partition of 1 GB, and of one that is used as a queue", (*bench).checkPartitions},
	{"keys", "the memory that ten million Redis keys take, and a restart with them", (*bench).checkKeys},
	{"wide-row", "reads of an HBase row of a million columns", (*bench).checkWideRow},
	{"ring", "Riak's gets and puts on a ring of three nodes, beside a single node", (*bench).runRing},
	{"sampling", "Stele beside itself with --no-sampling, to measure what the advisor costs", (*bench).runSampling},
	{"archive", "import, group and search ten million records, beside mongoimport and mongod (alone with --mongod=)", (*bench).runArchive},
}

type bench struct {
	harness.Method
	workloads       []string
	documents       int
	jars, store     string
	profiles, chart string
	stele, mongod   string
	against         string
	dir             string

	// charted is what has been compared with an original server so far.
	charted []harness.Group
}

func main() {
	var b bench
	pflag.CommandLine.SortFlags = false
	all := pflag.Bool("all", false, "run every suite but those that are turned off, as with --archive=false")
	for _, s := range suites {
		pflag.Bool(s.flag, false, "suite: "+s.usage)
	}
	pflag.StringVar(&b.store, "store", "", "in place of the suites, run Stele on the local Vitess cluster at this `URL`, beside plain SQL")
	pflag.IntVar(&b.Rounds, "rounds", 5, "rounds of each workload on each server")
	pflag.DurationVar(&b.Duration, "duration", 3*time.Second, "the length of a round")
	pflag.DurationVar(&b.Warmup, "warmup", 20*time.Second, "run each workload on Cassandra or HBase for this long before its rounds")
	pflag.StringSliceVar(&b.workloads, "workloads", nil, "run only the workloads with these `names`")
	pflag.IntVar(&b.documents, "documents", 0, "documents, rows or keys to load (default 100,000, or what the suite says)")
	pflag.StringVar(&b.chart, "chart", "", "draw the ratios to the original servers in this SVG `file`")
	pflag.StringVar(&b.profiles, "profile", "", "run Stele alone, and write a CPU profile of each workload to this `folder`")
	pflag.StringVar(&b.stele, "stele", "", "Stele's `program` (default: built from this checkout)")
	pflag.StringVar(&b.against, "against", "", "in place of each original server, run this other `program` of Stele's")
	pflag.StringVar(&b.mongod, "mongod", "mongod", "MongoDB's `program`")
	pflag.StringVar(&b.jars, "cassandra", os.Getenv(cassandra.JarsVariable), "the `folder` of Cassandra's jars, or $"+cassandra.JarsVariable)
	pflag.StringVar(&b.dir, "dir", os.TempDir(), "the `folder` under which the servers keep their data")
	pflag.Parse()
	chosen := slices.DeleteFunc(slices.Clone(suites), func(s suite) bool {
		flag := pflag.Lookup(s.flag)
		return flag.Value.String() != "true" && (flag.Changed || !*all)
	})
	if len(chosen) == 0 {
		chosen = suites[:1]
	}

	debug.SetGCPercent(400) // the clients share the machine with the servers
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, chosen)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run goes on after a suite fails, since the others take long to repeat.
func (b *bench) run(ctx context.Context, chosen []suite) (err error) {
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
	if b.store != "" {
		return b.runVitess(ctx)
	}
	for _, s := range chosen {
		fmt.Printf("\n## --%s\n\n", s.flag)
		if failure := s.run(b, ctx); failure != nil {
			fmt.Println("Failed:", failure)
			err = errors.Join(err, fmt.Errorf("--%s failed", s.flag))
		}
		if b.chart != "" {
			err = errors.Join(err, os.WriteFile(b.chart, harness.Chart(b.charted), 0o644))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return err
}
