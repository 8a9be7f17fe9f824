package monitor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/meter"
)

func get(h http.Handler, query string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
	return reply
}

func TestHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := meter.New("redis", meter.NewSlowLog(0, nil))
		m.Connections.Add(3)
		h := StartHistory(Sources{Meters: []*meter.Meter{m}, Connections: func() int64 { return 4 }, Shared: true})
		defer h.Close()
		want := `{"intervalSeconds":2,"protocols":["redis"],"samples":[],"startedAt":946684800000,"store":"vitess"}` + "\n"
		if got := get(h, "").Body.String(); got != want {
			t.Errorf("at the start: %s", got)
		}
		time.Sleep(time.Hour + time.Second)
		for i := range 100 {
			m.Tally().Record(auth.Caller{}, 70*time.Microsecond, i < 10, nil)
		}
		time.Sleep(2 * interval)
		got := get(h, fmt.Sprint("since=", time.Now().Add(-2*interval).UnixMilli())).Body.String()
		for _, want := range []string{
			`"samples":[{"time":946688402000,"protocols":{"redis":{"requestsPerSecond":50,"errorsPerSecond":5,"p50Seconds":0.000075,`,
			`{"requestsPerSecond":0,"errorsPerSecond":0,"p50Seconds":null,"p95Seconds":null,"p99Seconds":null,"connections":3}},"connections":4,`,
			`"disk":null,"cache":null}]`,
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%s\nlacks %s", got, want)
			}
		}
		var all struct{ Samples []sample }
		if err := json.Unmarshal(get(h, "").Body.Bytes(), &all); err != nil || len(all.Samples) != 450 || all.Samples[0].Memory.HeapBytes == 0 {
			t.Errorf("%d samples are kept: %v", len(all.Samples), err)
		}
		if status := get(h, "since=today").Code; status != http.StatusBadRequest {
			t.Errorf("a time that is no number gives %d", status)
		}
	})
}

func TestStoreRates(t *testing.T) {
	h := &History{sources: Sources{Connections: func() int64 { return 0 }, Embedded: new(pebblekv.Store)}}
	before := reading{store: pebblekv.Stats{ReadBytes: 100, Syncs: 5, Hot: pebblekv.CacheStats{Hits: 50, Misses: 50}}}
	s := h.between(before, reading{at: before.at.Add(interval), store: pebblekv.Stats{
		UsedBytes: 1, HasDisk: true, FreeBytes: 2, CompactionDebtBytes: 3, ReadBytes: 108, WrittenBytes: 10, Syncs: 17,
		BudgetBytes: 7, Blocks: pebblekv.CacheStats{Bytes: 8}, Hot: pebblekv.CacheStats{Bytes: 9, Hits: 53, Misses: 51},
	}})
	got, err := json.Marshal([]any{s.Disk, s.Cache})
	want := `[{"usedBytes":1,"freeBytes":2,"compactionDebtBytes":3,"readBytesPerSecond":4,"writtenBytesPerSecond":5,"syncsPerSecond":6},` +
		`{"budgetBytes":7,"blockBytes":8,"hotBytes":9,"blockHitRate":null,"hotHitRate":0.75}]`
	if string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
