package redis

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/structure/pubsub"
)

// infoSections each return names and values in turn.
var infoSections = []struct {
	title  string
	fields func(*call) []any
}{
	{"Server", serverInfo},
	{"Clients", clientsInfo},
	{"Memory", memoryInfo},
	{"Persistence", func(*call) []any {
		return []any{"loading", 0, "async_loading", 0, "rdb_bgsave_in_progress", 0, "aof_enabled", 1, "aof_rewrite_in_progress", 0}
	}},
	{"Stats", statsInfo},
	{"Replication", func(*call) []any { return []any{"role", "master", "connected_slaves", 0} }},
	{"Cluster", func(*call) []any { return []any{"cluster_enabled", 0} }},
	{"Keyspace", keyspaceInfo},
}

func info(c *call) error {
	var sections []string
	for _, section := range infoSections {
		wanted := func(arg []byte) bool {
			return which(arg, strings.ToLower(section.title), "default", "all", "everything") >= 0
		}
		if len(c.args) > 1 && !slices.ContainsFunc(c.args[1:], wanted) {
			continue
		}
		text := "# " + section.title + "\r\n"
		for field := range slices.Chunk(section.fields(c), 2) {
			text += fmt.Sprintf("%v:%v\r\n", field...)
		}
		sections = append(sections, text)
	}
	c.out.Verbatim("txt", strings.Join(sections, "\r\n"))
	return nil
}

func serverInfo(c *call) []any {
	s := c.server
	uptime := time.Since(s.started)
	_, port, _ := net.SplitHostPort(c.conn.in.socket.LocalAddr().String()) // a socket that is not TCP has none
	return []any{
		"redis_version", Version, "server_name", "stele", "redis_mode", "standalone", "os", runtime.GOOS, "arch_bits", strconv.IntSize,
		"process_id", os.Getpid(), "run_id", s.runID, "tcp_port", port, "server_time_usec", s.engine.Now().UnixMicro(),
		"uptime_in_seconds", int64(uptime / time.Second), "uptime_in_days", int64(uptime / (24 * time.Hour)),
	}
}

func clientsInfo(c *call) []any {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	return []any{
		"connected_clients", len(s.conns), "maxclients", s.config.MaxConnections,
		"blocked_clients", s.blocked.Load(), "total_blocking_keys", s.engine.Awaited(),
		"total_blocking_keys_on_nokey", s.engine.AwaitedToStay(),
	}
}

// memoryInfo is of the whole process, whose heap never shrinks below its peak in this measure.
func memoryInfo(c *call) []any {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	used, peak := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	human := func(bytes uint64) string { return fmt.Sprintf("%.2fM", float64(bytes)/(1<<20)) }
	return []any{
		"used_memory", used, "used_memory_human", human(used), "used_memory_peak", peak, "used_memory_peak_human", human(peak),
		"maxmemory", 0, "maxmemory_human", "0B", "maxmemory_policy", "noeviction",
		"number_of_cached_scripts", c.server.scripts.cache.count(),
	}
}

func statsInfo(c *call) []any {
	s, hub := c.server, &c.server.engine.Hub
	return []any{
		"total_connections_received", s.accepted.Load(), "total_commands_processed", s.processed.Load(),
		"expired_keys", s.engine.Expired.Load(), "evicted_keys", 0,
		"pubsub_channels", len(hub.Names(pubsub.Channel)), "pubsub_patterns", len(hub.Names(pubsub.Pattern)),
		"pubsubshard_channels", len(hub.Names(pubsub.Shard)), "client_output_buffer_limit_disconnections", s.droppedSubscribers.Load(),
	}
}

// keyspaceInfo gives the average lifetime as 0, which is how Redis says that it is not known.
func keyspaceInfo(c *call) (fields []any) {
	for db := range structure.Databases {
		if counts := c.tx.Counts(db); counts.Keys > 0 && c.caller.Allows(auth.Read, tableName(db, "keys")) {
			fields = append(fields, fmt.Sprint("db", db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", counts.Keys, counts.Expiring))
		}
	}
	return fields
}
