// The race detector empties pools at random.
//go:build !race

package tables

import (
	"testing"

	"github.com/steledb/stele/internal/cluster/clustertest"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/model/table/stmt"
	"github.com/steledb/stele/internal/usage"
)

func TestSamplingAddsNoAllocations(t *testing.T) {
	measure := func(recorder *usage.Recorder) (allocations [2]float64) {
		engine, err := table.Open(t.Context(), clustertest.Store(t), table.Options{Usage: recorder})
		must(t, err)
		defer engine.Close()
		f := &fixture{t: t, engine: engine}
		f.apply("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}; CREATE TABLE t (k int PRIMARY KEY, v int)")
		for i, text := range []string{"INSERT INTO t (k, v) VALUES (1, 1)", "SELECT * FROM t WHERE k = 1"} {
			prepared, err := engine.Prepare("ks", text)
			must(t, err)
			options, result := &stmt.Options{Consistency: stmt.One}, new(stmt.Result)
			allocations[i] = testing.AllocsPerRun(100, func() { must(t, engine.Execute(t.Context(), prepared, options, result)) })
		}
		return allocations
	}
	if on, off := measure(usage.New(nil)), measure(nil); on[0] > off[0] || on[1] > off[1] {
		t.Errorf("a write and a read make %v allocations with sampling, and %v without", on, off)
	}
}
