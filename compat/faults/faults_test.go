//go:build vitess

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	clients        = 3 // of each workload
	stepsPerStage  = 30
	requestTimeout = 30 * time.Second
	stallTimeout   = 2 * time.Minute
	// thinkTime leaves the cluster enough of a small machine to notice faults and to copy shards.
	thinkTime = 100 * time.Millisecond
)

// workload is something that applications do, and what must be true afterwards.
type workload interface {
	// step is one operation of one client. After an error it may or may not have happened.
	step(ctx context.Context, client, n int, random *rand.Rand) error
	verify(t *testing.T)
}

type load struct {
	workload
	name         string
	done, failed atomic.Int64
	lastError    atomic.Pointer[error]
}

func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	c := startCluster(t, "")
	nodes := startNodes(t, c.url)
	documents, err := mongo.Connect(options.Client().ApplyURI(fmt.Sprintf("mongodb://%s:%d,%s:%[2]d/", nodes[0].host, nodes[0].mongo, nodes[1].host)))
	check(t, err)
	defer func() { _ = documents.Disconnect(context.Background()) }()
	config := gocql.NewCluster(nodes[0].host) // it finds the other by itself
	config.Port, config.Timeout, config.ReconnectInterval = nodes[0].cql, requestTimeout, time.Second
	tables, err := config.CreateSession()
	check(t, err)
	defer tables.Close()

	loads := []*load{
		{name: "registers", workload: newRegisters(t, documents)},
		{name: "transfers", workload: newBank(t, documents)},
		{name: "watched inserts", workload: newJournal(t, documents)},
		{name: "CQL batches and counters", workload: newPairs(t, tables)},
	}
	stop := run(t, loads)
	defer stop()
	var dead int
	for _, stage := range []struct {
		name  string
		fault func()
	}{
		{"no fault", func() {}},
		{"a primary killed", func() { dead = c.primary("-80"); c.run("kill", fmt.Sprint("tablet-", dead)) }},
		{"a vtgate killed", func() { c.run("kill", "vtgate-1") }},
		{"a Stele node killed", nodes[0].kill},
		{"that node restarted", nodes[0].start},
		{"a reshard from 2 to 4", func() { c.run("vtctl", "DeleteTablets", fmt.Sprint("z1-", dead)); c.run("reshard") }},
	} {
		began := time.Now()
		stage.fault()
		report := ""
		for _, l := range loads {
			l.awaitProgress(t)
			report += fmt.Sprintf("; %s %d done, %d failed", l.name, l.done.Load(), l.failed.Load())
		}
		t.Logf("%s: %v%s", stage.name, time.Since(began).Round(time.Second), report)
	}
	stop()
	for _, l := range loads {
		t.Run(l.name, l.verify)
	}
}

func run(t *testing.T, loads []*load) (stop func()) {
	var stopping atomic.Bool
	var running sync.WaitGroup
	for _, l := range loads {
		for client := range clients {
			running.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(client)))
				for n := 0; !stopping.Load(); n++ {
					ctx, cancel := context.WithTimeout(t.Context(), requestTimeout)
					if err := l.step(ctx, client, n, random); err != nil {
						l.failed.Add(1)
						l.lastError.Store(&err)
					} else {
						l.done.Add(1)
					}
					cancel()
					time.Sleep(thinkTime)
				}
			})
		}
	}
	return func() {
		stopping.Store(true)
		running.Wait()
	}
}

func (l *load) awaitProgress(t *testing.T) {
	enough, deadline := l.done.Load()+stepsPerStage, time.Now().Add(stallTimeout)
	for ; l.done.Load() < enough; time.Sleep(thinkTime) {
		if last := l.lastError.Load(); time.Now().After(deadline) && last != nil {
			t.Fatalf("%s stalled; the last error was %v", l.name, *last)
		} else if time.Now().After(deadline) {
			t.Fatalf("%s stalled", l.name)
		}
	}
}

// outcomes keeps which operations were acknowledged.
type outcomes struct {
	mu           sync.Mutex
	acknowledged map[string]bool
}

func (o *outcomes) note(id string, err error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.acknowledged == nil {
		o.acknowledged = map[string]bool{}
	}
	o.acknowledged[id] = err == nil
	return err
}

func (o *outcomes) requireStored(t *testing.T, stored func(id string) bool) {
	t.Helper()
	for id, acknowledged := range o.acknowledged {
		if acknowledged && !stored(id) {
			t.Errorf("%s was acknowledged, and is lost", id)
		}
	}
}
