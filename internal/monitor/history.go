package monitor

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/meter"
)

const (
	interval    = 2 * time.Second
	keptSamples = int(15 * time.Minute / interval)
)

// History keeps the rates of the last quarter of an hour, so that a chart is full when it is opened.
type History struct {
	sources  Sources
	started  time.Time
	stop     chan struct{}
	sampling sync.WaitGroup

	mu sync.Mutex
	// samples are oldest first. None is changed, so a reader may keep the slice.
	samples []sample
}

type sample struct {
	Time        int64                     `json:"time"`
	Protocols   map[string]protocolSample `json:"protocols"`
	Connections int64                     `json:"connections"`
	Memory      memory                    `json:"memory"`
	Disk        *diskSample               `json:"disk"`
	Cache       *cacheSample              `json:"cache"`
}

type protocolSample struct {
	RequestsPerSecond float64  `json:"requestsPerSecond"`
	ErrorsPerSecond   float64  `json:"errorsPerSecond"`
	P50Seconds        *float64 `json:"p50Seconds"`
	P95Seconds        *float64 `json:"p95Seconds"`
	P99Seconds        *float64 `json:"p99Seconds"`
	Connections       int64    `json:"connections"`
}

type diskSample struct {
	UsedBytes             int64   `json:"usedBytes"`
	FreeBytes             *int64  `json:"freeBytes"`
	CompactionDebtBytes   int64   `json:"compactionDebtBytes"`
	ReadBytesPerSecond    float64 `json:"readBytesPerSecond"`
	WrittenBytesPerSecond float64 `json:"writtenBytesPerSecond"`
	SyncsPerSecond        float64 `json:"syncsPerSecond"`
}

type cacheSample struct {
	BudgetBytes  int64    `json:"budgetBytes"`
	BlockBytes   int64    `json:"blockBytes"`
	HotBytes     int64    `json:"hotBytes"`
	BlockHitRate *float64 `json:"blockHitRate"`
	HotHitRate   *float64 `json:"hotHitRate"`
}

// reading is the counters at one time.
type reading struct {
	at     time.Time
	counts []meter.Counts
	store  pebblekv.Stats
}

// StartHistory samples until Close.
func StartHistory(sources Sources) *History {
	h := &History{sources: sources, started: time.Now(), stop: make(chan struct{})}
	before := h.read()
	h.sampling.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				now := h.read()
				h.keep(h.between(before, now))
				before = now
			case <-h.stop:
				return
			}
		}
	})
	return h
}

// Close returns once the sources are no longer read.
func (h *History) Close() {
	close(h.stop)
	h.sampling.Wait()
}

func (h *History) read() reading {
	r := reading{at: time.Now()}
	for _, m := range h.sources.Meters {
		r.counts = append(r.counts, m.Counts())
	}
	if store := h.sources.Embedded; store != nil {
		r.store = store.Stats()
	}
	return r
}

func (h *History) between(before, now reading) sample {
	seconds := max(now.at.Sub(before.at), time.Millisecond).Seconds()
	s := sample{Time: now.at.UnixMilli(), Protocols: map[string]protocolSample{}, Connections: h.sources.Connections(), Memory: readMemory()}
	for i, m := range h.sources.Meters {
		c := now.counts[i].Since(before.counts[i])
		p := protocolSample{
			RequestsPerSecond: float64(c.Requests) / seconds, ErrorsPerSecond: float64(c.Failures) / seconds, Connections: m.Connections.Load(),
		}
		if c.Requests > 0 {
			p.P50Seconds, p.P95Seconds, p.P99Seconds = new(c.Quantile(0.5).Seconds()), new(c.Quantile(0.95).Seconds()), new(c.Quantile(0.99).Seconds())
		}
		s.Protocols[m.Protocol()] = p
	}
	if h.sources.Embedded == nil {
		return s
	}
	was, is := before.store, now.store
	s.Cache = &cacheSample{is.BudgetBytes, is.Blocks.Bytes, is.Hot.Bytes, hitRate(was.Blocks, is.Blocks), hitRate(was.Hot, is.Hot)}
	s.Disk = &diskSample{
		UsedBytes: is.UsedBytes, CompactionDebtBytes: is.CompactionDebtBytes, SyncsPerSecond: float64(is.Syncs-was.Syncs) / seconds,
		ReadBytesPerSecond: float64(is.ReadBytes-was.ReadBytes) / seconds, WrittenBytesPerSecond: float64(is.WrittenBytes-was.WrittenBytes) / seconds,
	}
	if is.HasDisk {
		s.Disk.FreeBytes = new(is.FreeBytes)
	}
	return s
}

// hitRate is nil if there was no lookup.
func hitRate(before, now pebblekv.CacheStats) *float64 {
	hits, misses := now.Hits-before.Hits, now.Misses-before.Misses
	if hits+misses == 0 {
		return nil
	}
	return new(float64(hits) / float64(hits+misses))
}

func (h *History) keep(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.samples) == keptSamples {
		h.samples = h.samples[1:]
	}
	h.samples = append(h.samples, s)
}

// ServeHTTP sends the samples, or with the parameter since only those after that time.
func (h *History) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	since, err := strconv.ParseInt(r.FormValue("since"), 10, 64)
	if err != nil && r.FormValue("since") != "" {
		http.Error(w, "since must be a sample's time, in milliseconds since 1970", http.StatusBadRequest)
		return
	}
	h.mu.Lock()
	all := h.samples
	h.mu.Unlock()
	samples, protocols, store := []sample{}, []string{}, "embedded"
	for _, s := range all {
		if s.Time > since {
			samples = append(samples, s)
		}
	}
	for _, m := range h.sources.Meters {
		protocols = append(protocols, m.Protocol())
	}
	if h.sources.Shared {
		store = "vitess"
	}
	sendJSON(w, map[string]any{
		"startedAt": h.started.UnixMilli(), "intervalSeconds": interval.Seconds(), "store": store, "protocols": protocols, "samples": samples,
	})
}
