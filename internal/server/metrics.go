package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/steledb/stele/internal/ring"
)

// measure adds a figure that is read at each scrape. Every name gets the prefix stele_.
func (s *Server) measure(kind prometheus.ValueType, name, help string, read func() int64) {
	options, value := prometheus.Opts{Namespace: "stele", Name: name, Help: help}, func() float64 { return float64(read()) }
	if kind == prometheus.CounterValue {
		s.metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts(options), value))
	} else {
		s.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts(options), value))
	}
}

// metricsHandler serves the server's registry, in Prometheus's format.
func (s *Server) metricsHandler() http.HandlerFunc {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	riak := s.riakService()
	s.measure(gauge, "connections", "Clients' open connections.", s.connections.Load)
	s.measure(counter, "riak_gets_total", "Reads of Riak objects that this node's clients asked for.", riak.Gets.Load)
	s.measure(counter, "riak_puts_total", "Writes of Riak objects that this node's clients asked for.", riak.Puts.Load)
	s.measure(counter, "riak_gets_with_siblings_total", "Reads that found siblings.", riak.SiblingReads.Load)
	s.measure(gauge, "riak_siblings_max", "The most siblings that one read has found.", riak.MostSiblings.Load)
	if s.ring != nil {
		s.measureRing(s.ring.Node())
	}
	return promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}).ServeHTTP
}

func (s *Server) measureRing(node *ring.Node) {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	s.measure(gauge, "ring_members", "Members of the ring.", func() int64 { return int64(len(node.Status(false).Members)) })
	s.measure(gauge, "ring_members_reachable", "Other members that can be reached.", func() int64 { return int64(len(node.Reachable())) })
	s.measure(gauge, "ring_keys", "Keys that this node holds, with tombstones.", func() int64 { return int64(node.Work().Keys) })
	s.measure(gauge, "ring_hints_waiting", "Keys that wait to be handed to another node.", func() int64 { return int64(node.Work().Hints) })
	s.measure(counter, "ring_quorum_failures_total", "Requests that too few nodes answered.", func() int64 { return node.Counts().QuorumFailures })
	s.measure(counter, "ring_read_repairs_total", "Copies that reads found to be behind.", func() int64 { return node.Counts().ReadRepairs })
	s.measure(counter, "ring_tree_repairs_total", "Copies fetched after comparing trees.", func() int64 { return node.Counts().TreeRepairs })
	s.measure(counter, "ring_handoffs_total", "Copies handed to their owners.", func() int64 { return node.Counts().HandedOff })
	s.measure(counter, "ring_tombstones_reaped_total", "Tombstones dropped.", func() int64 { return node.Counts().Reaped })
}
