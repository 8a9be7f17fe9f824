package cql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/model/table/stmt"
)

const crashWriters = 4

// step has a writer add a row to two partitions, and change the row before in both.
func step(writer, i int) string {
	batch := "BEGIN BATCH "
	for _, p := range []int{writer, -1 - writer} {
		batch += fmt.Sprintf(`INSERT INTO k.t (p, c, v) VALUES (%d, %d, 'new') UPDATE k.t SET v = 'old' WHERE p = %[1]d AND c = %[3]d `, p, i, i-1)
	}
	return batch + "APPLY BATCH"
}

func TestCrashLosesNoAcknowledgedWrite(t *testing.T) {
	for seed := range uint64(8) {
		n, random := startEmbedded(t), rand.New(rand.NewPCG(seed, 0))
		n.connect(v4).run(
			`CREATE MATERIALIZED VIEW k.by_v AS SELECT * FROM k.t WHERE v IS NOT NULL AND p IS NOT NULL AND c IS NOT NULL PRIMARY KEY (v, p, c)`,
			`CREATE INDEX ON k.t (v)`)
		var acknowledged [crashWriters]atomic.Int64
		var running, warm sync.WaitGroup
		for writer := range crashWriters {
			c, enough := n.connect(v5), 1+random.Int64N(40)
			warm.Add(1)
			running.Go(func() {
				warmed := sync.OnceFunc(warm.Done)
				defer warmed()
				for i := 0; c.query(step(writer, i)).op == opResult; i++ {
					if acknowledged[writer].Add(1) == enough {
						warmed()
					}
				}
			})
		}
		warm.Wait()
		var before [crashWriters]int
		for writer := range before {
			before[writer] = int(acknowledged[writer].Load())
		}
		left := n.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(3) * 40, RNG: random})
		n.stop()
		running.Wait()

		n = startOn(t, left, Config{})
		c := n.connect(v4)
		for writer, steps := range before {
			rows := c.values(fmt.Sprint(`SELECT v FROM k.t WHERE p = `, writer))
			want := append(slices.Repeat([]string{"old"}, max(len(rows)-1, steps)), "new")
			if twin := c.values(fmt.Sprint(`SELECT v FROM k.t WHERE p = `, -1-writer)); !slices.Equal(rows, want) || !slices.Equal(twin, want) {
				t.Fatalf("seed %d: after %d acknowledged steps, writer %d has %v and %v", seed, steps, writer, rows, twin)
			}
			for _, v := range []string{"old", "new"} {
				where := fmt.Sprintf(` WHERE v = '%s' AND p = %d`, v, writer)
				view, indexed := c.values(`SELECT v FROM k.by_v`+where), c.values(`SELECT v FROM k.t`+where)
				base := slices.DeleteFunc(slices.Clone(rows), func(s string) bool { return s != v })
				if !slices.Equal(view, base) || !slices.Equal(indexed, base) {
					t.Fatalf("seed %d:%s gives %v in the table, %v in the view and %v by the index", seed, where, base, view, indexed)
				}
			}
		}
		n.stop()
	}
}

// A reply that depends on a write which nobody waited for must wait for that write too.
func TestRepliesWaitForWhatTheyRead(t *testing.T) {
	n := startEmbedded(t)
	must(t, n.server.engine.Query(t.Context(), "", insert(1), &stmt.Options{}, &stmt.Result{}))
	n.connect(v4).run(insert(1) + ` IF NOT EXISTS`)
	left := n.fs.CrashClone(vfs.CrashCloneCfg{})
	equal(t, "rows after a crash", len(startOn(t, left, Config{}).connect(v4).values(`SELECT p FROM k.t`)), 1)
}
