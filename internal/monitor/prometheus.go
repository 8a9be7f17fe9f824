package monitor

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/meter"
)

// Collector reads the sources at each scrape.
func Collector(sources Sources) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		s := scrape(out)
		for _, m := range sources.Meters {
			s.protocol(m)
		}
		used := readMemory()
		s.add("memory_heap_bytes", "Go's heap, with its garbage.", int64(used.HeapBytes), nil)
		s.add("memory_process_bytes", "All that Go's runtime holds from the system.", int64(used.ProcessBytes), nil)
		if sources.Embedded != nil {
			s.store(sources.Embedded.Stats())
		}
	})
}

type scrape chan<- prometheus.Metric

// add sends a counter if its name ends in _total, and otherwise a gauge.
func (s scrape) add(name, help string, value int64, labels prometheus.Labels) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("stele_"+name, help, nil, labels), kind, float64(value))
}

func (s scrape) protocol(m *meter.Meter) {
	c, labels := m.Counts(), prometheus.Labels{"protocol": m.Protocol()}
	s.add("requests_total", "Requests that were served.", int64(c.Requests), labels)
	s.add("request_errors_total", "Requests that were answered with an error, whoever caused it.", int64(c.Failures), labels)
	s.add("slow_queries_total", "Requests or pipelines that took --slow-query or longer.", int64(c.Slow), labels)
	s.add("protocol_connections", "Clients' open connections to one port.", m.Connections.Load(), labels)
	buckets, below := map[float64]uint64{}, uint64(0)
	for i, bound := range meter.Bounds {
		below += c.Buckets[i]
		buckets[bound.Seconds()] = below
	}
	duration := prometheus.NewDesc("stele_request_duration_seconds", "From taking a request up until its reply is ready.", nil, labels)
	s <- prometheus.MustNewConstHistogram(duration, c.Requests, c.Seconds, buckets)
}

func (s scrape) store(stats pebblekv.Stats) {
	s.add("store_used_bytes", "The size of the store's files.", stats.UsedBytes, nil)
	if stats.HasDisk {
		s.add("store_free_bytes", "Free space on the data folder's disk.", stats.FreeBytes, nil)
		s.add("store_reserve_bytes", "The free space at which writes are refused.", stats.ReserveBytes, nil)
	}
	s.add("store_compaction_debt_bytes", "What compactions have still to rewrite.", stats.CompactionDebtBytes, nil)
	s.add("store_level0_sublevels", "Overlapping layers of new tables. Writes stop at 24.", stats.Level0Sublevels, nil)
	s.add("store_read_bytes_total", "Bytes read from tables, which the system's cache may have served.", stats.ReadBytes, nil)
	s.add("store_written_bytes_total", "Bytes written to the log and to tables.", stats.WrittenBytes, nil)
	s.add("store_syncs_total", "Syncs of the log.", stats.Syncs, nil)
	s.add("cache_budget_bytes", "The value of --cache.", stats.BudgetBytes, nil)
	for name, cache := range map[string]pebblekv.CacheStats{"block": stats.Blocks, "hot": stats.Hot} {
		labels := prometheus.Labels{"cache": name}
		s.add("cache_bytes", "What a cache holds.", cache.Bytes, labels)
		s.add("cache_hits_total", "Lookups that a cache answered.", cache.Hits, labels)
		s.add("cache_misses_total", "Lookups that it did not.", cache.Misses, labels)
	}
}
