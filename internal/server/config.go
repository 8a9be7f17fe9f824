package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
)

// Defaults and limits of [Config].
const (
	DefaultHost       = "127.0.0.1"
	DefaultCacheBytes = pebblekv.DefaultCacheBytes
	MinCacheBytes     = 16 << 20
	// DefaultSlowQuery is the flag's. A Config with none keeps no log.
	DefaultSlowQuery = 100 * time.Millisecond
)

// Config is what `stele serve` takes as flags. The zero value serves from memory, on the default
// ports of 127.0.0.1.
type Config struct {
	Host string
	// Advertise is the host that clients are told to connect to, if it is not Host.
	Advertise string
	// Dir is the data folder. With none, the data lies in memory.
	Dir string
	// Ports moves protocols from their default ports. Port 0 is any free one.
	Ports map[string]int
	// Only names the protocols to serve. With none, all are served.
	Only []string
	// Periodic acknowledges writes before they are synced.
	Periodic   bool
	CacheBytes int64
	// ReserveBytes, if set, is the free space on Dir's disk at which writes are refused.
	ReserveBytes int64
	// FS, if set, stands for the machine's disk in a test.
	FS vfs.FS
	// MemcachedLimitBytes, if set, is the size beyond which memcached's items are evicted.
	MemcachedLimitBytes int64
	// ReplicaSet presents the MongoDB port as a replica set of this name.
	ReplicaSet string
	// NoSampling turns off the sampling of requests, and with it the advisor.
	NoSampling bool
	// Store is the URL of a Vitess keyspace to use in place of Dir.
	Store string
	TLS   TLS
	// Users are added at the start, unless the store has users of their names.
	Users []User
	// Ring keeps Riak's and memcached's data on a ring, which a new node enters through any of the nodes of Join.
	Ring             bool
	Join             []string
	Site, RingSecret string
	// SlowQuery, if set, is the time from which a request is logged as slow.
	SlowQuery time.Duration
	// MoveTaken gives a protocol any free port if its default one is taken.
	MoveTaken bool

	Logger *slog.Logger
	Now    func() time.Time

	// repairing means that nothing is served, so that the folder may be a ring member's.
	repairing bool
	// fileLimit, if set, stands for the process's limit on open files.
	fileLimit uint64
	// These let a test put faults into the store, and shed slow clients sooner.
	wrapStore  func(kv.Store) kv.Store
	slowLimit  int64
	slowPeriod time.Duration
}

func (c Config) withDefaults() Config {
	if c.Host == "" || c.Host == "localhost" {
		c.Host = DefaultHost
	}
	if host, err := netip.ParseAddr(c.Host); err == nil && host.IsUnspecified() && c.Advertise == "" {
		c.Advertise, _ = os.Hostname() // no client can reach "every address"
	}
	c.Advertise = cmp.Or(c.Advertise, c.Host)
	c.CacheBytes = cmp.Or(c.CacheBytes, DefaultCacheBytes)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

// Check returns what [Start] would say of a config that is wrong in itself.
func (c Config) Check() error { return c.withDefaults().validate() }

func (c Config) validate() error {
	_, err := netip.ParseAddr(c.Host)
	switch {
	case c.ReplicaSet != "" && c.Store != "":
		return errors.New("--replica-set cannot be used with --store: each node is a mongos, so list several in the connection string")
	case err != nil:
		return fmt.Errorf("--host takes an IP address, such as %s, and %q is not one", DefaultHost, c.Host)
	case c.SlowQuery < 0:
		return errors.New("--slow-query must be a time such as 100ms, or 0 for no log")
	case c.CacheBytes < MinCacheBytes:
		return fmt.Errorf("--cache must be at least %dMiB", MinCacheBytes>>20)
	}
	if _, _, err := net.SplitHostPort(c.Advertise); err == nil {
		return fmt.Errorf("--advertise takes a host with no port, and %q has one", c.Advertise)
	}
	for _, name := range slices.Concat(c.Only, slices.Sorted(maps.Keys(c.Ports))) {
		if !slices.Contains(Protocols(), name) && name != ringPort {
			return fmt.Errorf("this version serves no protocol named %q, only %s", name, strings.Join(Protocols(), ", "))
		}
		if port := c.Ports[name]; port < 0 || port > math.MaxUint16 {
			return fmt.Errorf("--port %s=%d is not a port: give one from 0 to %d", name, port, math.MaxUint16)
		}
	}
	return cmp.Or(c.validateRing(), c.TLS.validate())
}

func (c Config) serves(name string) bool { return len(c.Only) == 0 || slices.Contains(c.Only, name) }
