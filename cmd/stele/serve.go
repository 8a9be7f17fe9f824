package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/server"
)

// gcPercent trades memory for speed. The heap limit keeps the trade within the budget.
const gcPercent = 400

// defaultRequestBytes has room for the largest request that any protocol allows.
const defaultRequestBytes = 4 << 30

const (
	defaultData = "./stele-data"
	storeUsage  = "the `URL` of a Vitess keyspace, as vitess://user@host:port,host:port/keyspace"
)

func serveCommand() *cobra.Command {
	var (
		config     server.Config
		cache      = byteSize(server.DefaultCacheBytes)
		requests   = byteSize(defaultRequestBytes)
		durability = choice{"sync", []string{"sync", "periodic"}}
		logFormat  = choice{"text", []string{"text", "json"}}
		logLevel   slog.Level
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve every protocol from a data folder",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if config.Store != "" && cmd.Flags().Changed("data") {
				return errors.New("--store and --data name two stores: give one, or copy the folder with `stele migrate`")
			}
			if config.Dir == "" {
				return errors.New("--data needs the name of a folder")
			}
			options := &slog.HandlerOptions{Level: logLevel}
			config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
			if logFormat.value == "json" {
				config.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
			}
			config.CacheBytes = int64(cache)
			config.Periodic = durability.value == "periodic"
			return serve(cmd, config, int64(requests), nil)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Dir, "data", defaultData, "the data `folder`, made if it is missing")
	flags.StringVar(&config.Store, "store", "", storeUsage+", to use in place of a folder")
	listeningFlags(flags, &config)
	flags.StringVar(&config.Advertise, "advertise", "", "the `host` that drivers are told, if it is not --host")
	flags.StringVar(&config.TLS.CertFile, "tls-cert", "", "a PEM `file` with the certificate chain for every port; it is read again when it changes")
	flags.StringVar(&config.TLS.KeyFile, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&config.TLS.ClientCAFile, "tls-client-ca", "", "a PEM `file` with the authorities whose certificates name Thrift's users")
	flags.Var(&durability, "durability", "sync before acknowledging a write, or every 100 ms")
	flags.Var(&cache, "cache", "the memory budget, such as 1GiB")
	flags.Var(&requests, "request-memory", "what running requests may hold together beyond --cache, after which large ones are refused")
	flags.Var((*byteSize)(&config.ReserveBytes), "disk-reserve", "refuse writes at this much free space (default 5% of the disk, at most 1GiB)")
	flags.Lookup("disk-reserve").DefValue = ""
	flags.Var((*byteSize)(&config.MemcachedLimitBytes), "memcached-limit", "evict memcached's least recently used items beyond this size")
	flags.Lookup("memcached-limit").DefValue = ""
	flags.StringVar(&config.ReplicaSet, "replica-set", "", "present the MongoDB port as a replica set of this `name`")
	flags.BoolVar(&config.Ring, "ring", false, "keep Riak's and memcached's data on a ring of nodes that stays writable")
	flags.StringSliceVar(&config.Join, "join", nil, "enter the ring of the node at this `host`, or host:port; a member needs it no more")
	flags.StringVar(&config.Site, "site", "", "the `name` of this node's site; the ring spreads copies over sites")
	flags.StringVar(&config.RingSecret, "ring-secret", "", "the `secret` that the ring's nodes share, needed beyond loopback; prefer the variable")
	flags.BoolVar(&config.NoSampling, "no-sampling", false, "do not sample requests or measure stored data, which turns the advisor off")
	flags.DurationVar(&config.SlowQuery, "slow-query", server.DefaultSlowQuery, "log the shape of a request that takes this `time` or longer; 0 logs none")
	flags.TextVar(&logLevel, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	flags.Var(&logFormat, "log-format", "the form of the log on standard error")
	return cmd
}

func listeningFlags(flags *pflag.FlagSet, config *server.Config) {
	flags.StringVar(&config.Host, "host", server.DefaultHost, "the `address` to listen on; any but a loopback one needs users")
	flags.StringToIntVar(&config.Ports, "port", nil, "move a protocol's port, as `NAME=N`; 0 picks a free one")
	flags.Lookup("port").DefValue = ""
	flags.StringSliceVar(&config.Only, "only", nil, "serve only these `protocols`, of "+strings.Join(server.Protocols(), ", "))
}

// serve runs a server until a signal. Once it has printed the endpoints it calls opened, if that is set.
func serve(cmd *cobra.Command, config server.Config, requestBytes int64, opened func(*server.Server) (stop func(), _ error)) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		go server.HoldHeap(cmd.Context(), server.HeapLimit(config.CacheBytes))
	}
	go server.TrimMemory(cmd.Context())
	go headroom.Watch(cmd.Context(), server.HeapLimit(config.CacheBytes)+requestBytes, config.Logger)
	began := time.Now()
	running, err := server.Start(cmd.Context(), config)
	if err != nil {
		return err
	}
	if config.Store != "" {
		config.Dir = "vitess" // its URL may hold a password
	}
	config.Logger.Info("ready", "data", config.Dir, "took", time.Since(began).Round(time.Millisecond))
	for _, endpoint := range running.Endpoints() {
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%-10s %s\n", endpoint.Protocol, endpoint.URL); err != nil {
			return errors.Join(err, running.Close())
		}
	}
	stop := func() {}
	if opened != nil {
		if stop, err = opened(running); err != nil {
			return errors.Join(err, running.Close())
		}
	}
	select {
	case <-cmd.Context().Done():
	case <-running.Failed():
	}
	config.Logger.Info("stopping")
	stop()
	return running.Close()
}
