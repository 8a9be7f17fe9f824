// Package monitor reports on one node: to Prometheus, and as the JSON that the console draws.
//   - It only reads what others count, so it costs a request nothing.
//   - Every label's value comes from a fixed set.
package monitor

import (
	"encoding/json"
	"net/http"
	"runtime/metrics"

	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/meter"
)

// Sources is what is reported on.
type Sources struct {
	// Meters are those of the protocols that are served.
	Meters      []*meter.Meter
	Connections func() int64
	// Shared says that the store is Vitess. Embedded is then nil.
	Shared   bool
	Embedded *pebblekv.Store
}

// memory is the process's, whatever servers it runs.
type memory struct {
	HeapBytes    uint64 `json:"heapBytes"`
	ProcessBytes uint64 `json:"processBytes"`
}

func readMemory() memory {
	read := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(read)
	return memory{read[0].Value.Uint64(), read[1].Value.Uint64() - read[2].Value.Uint64()}
}

func sendJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(value) // a client that left needs no answer
}
