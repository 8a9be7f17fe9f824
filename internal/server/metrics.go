package server

import (
	"context"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/monitor"
	"github.com/steledb/stele/internal/ring"
	"github.com/steledb/stele/internal/wire/admin"
)

const adviceTimeout = 2 * time.Second

// measure adds a figure that is read at each scrape. Every name gets the prefix stele_.
func (s *Server) measure(kind prometheus.ValueType, name, help string, read func() int64) {
	options, value := prometheus.Opts{Namespace: "stele", Name: name, Help: help}, func() float64 { return float64(read()) }
	if kind == prometheus.CounterValue {
		s.metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts(options), value))
	} else {
		s.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts(options), value))
	}
}

// meterOf returns the meter of a protocol. It is called only while the server starts.
func (s *Server) meterOf(protocol string) *meter.Meter {
	if s.meters[protocol] == nil {
		s.meters[protocol] = meter.New(protocol, s.slowQueries)
	}
	return s.meters[protocol]
}

// attended counts a protocol's connections.
type attended struct {
	handler
	meter *meter.Meter
}

func (a attended) ServeConn(ctx context.Context, conn net.Conn) {
	a.meter.Connections.Add(1)
	defer a.meter.Connections.Add(-1)
	a.handler.ServeConn(ctx, conn)
}

// handleMonitoring reports on the protocols that were opened before the HTTP port, which are all the others.
func (s *Server) handleMonitoring(api *admin.Server) {
	sources := monitor.Sources{Connections: s.connections.Load, Shared: s.config.Store != ""}
	sources.Embedded, _ = s.store.(*pebblekv.Store)
	for _, endpoint := range s.endpoints {
		sources.Meters = append(sources.Meters, s.meterOf(endpoint.Protocol))
	}
	history := monitor.StartHistory(sources)
	s.onClose(history.Close)
	s.metrics.MustRegister(monitor.Collector(sources), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "stele"}))
	s.measureServer()
	api.Handle("GET /metrics", admin.LoggedIn, promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}).ServeHTTP)
	api.Handle("GET /api/stats", admin.LoggedIn, history.ServeHTTP)
	api.Handle("GET /api/slow-queries", admin.LoggedIn, monitor.SlowQueries(s.slowQueries))
}

func (s *Server) measureServer() {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	riak := s.riakService()
	s.measure(gauge, "connections", "Clients' open connections.", s.connections.Load)
	s.measure(gauge, "connections_limit", "The most connections that are served at once.", func() int64 { return int64(s.maxConnections) })
	s.measure(counter, "logins_failed_total", "Logins with a wrong name or password.", s.users.FailedLogins)
	if s.config.Store == "" {
		s.measure(gauge, "backup_last_timestamp_seconds", "When the last backup that was sent whole began, or 0 if none has since the start.",
			s.backups.LastSent.Load)
		s.measure(counter, "backup_failures_total", "Backups that could not be sent whole.", s.backups.Failures.Load)
	}
	s.measure(counter, "riak_gets_total", "Reads of Riak objects that this node's clients asked for.", riak.Gets.Load)
	s.measure(counter, "riak_puts_total", "Writes of Riak objects that this node's clients asked for.", riak.Puts.Load)
	s.measure(counter, "riak_gets_with_siblings_total", "Reads that found siblings.", riak.SiblingReads.Load)
	s.measure(gauge, "riak_siblings_max", "The most siblings that one read has found.", riak.MostSiblings.Load)
	if s.advisor != nil {
		s.metrics.MustRegister(prometheus.CollectorFunc(s.collectAdvice))
	}
	if s.ring != nil {
		s.measureRing(s.ring.Node())
	}
}

// collectAdvice sends nothing if the store does not answer, so that a scrape still has the rest.
func (s *Server) collectAdvice(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), adviceTimeout)
	defer cancel()
	findings, err := s.advisor.Findings(ctx, s.users.Operator())
	if err != nil {
		return
	}
	counts := map[advisor.Severity]float64{advisor.Info: 0, advisor.Warning: 0, advisor.Critical: 0}
	for _, finding := range findings {
		counts[finding.Severity]++
	}
	advice := prometheus.NewDesc("stele_advice", "The advisor's findings.", []string{"severity"}, nil)
	for severity, count := range counts {
		out <- prometheus.MustNewConstMetric(advice, prometheus.GaugeValue, count, string(severity))
	}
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
