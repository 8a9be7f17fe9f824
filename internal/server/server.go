// Package server wires the store, the models and the protocols into a running Stele.
//   - No port opens before the store and the models are ready.
//   - Close stops the layers from the top, so none is called after it has closed, and leaves no
//     goroutine behind, unless the store has failed.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/backup"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/kv/pebblekv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/model/document"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/model/table"
	"github.com/steledb/stele/internal/ring/ringstore"
	"github.com/steledb/stele/internal/usage"
	"github.com/steledb/stele/internal/wire/riak"
)

// Server is a running Stele.
type Server struct {
	config       Config
	store        kv.Store
	users        *auth.Users
	certificates *certificates // nil without TLS
	documents    *document.Engine
	tables       *table.Engine
	structures   *structure.Engine
	items        *item.Engine
	cells        *cell.Engine
	objects      *object.Engine
	riak         object.Store // the objects, or a ring of them
	riakWire     *riak.Service
	ring         *ringstore.Store // nil without --ring
	ringEndpoint Endpoint
	usage        *usage.Recorder // nil with --no-sampling, as is the advisor
	advisor      *advisor.Advisor
	metrics      *prometheus.Registry
	meters       map[string]*meter.Meter // by protocol
	slowQueries  *meter.SlowLog
	backups      *backup.Sender
	endpoints    []Endpoint
	handlers     map[string]handler // by protocol

	stop           context.CancelFunc
	serving        sync.WaitGroup // the accept loops and the connections
	connections    atomic.Int64
	maxConnections int
	slow           slowClients
	strangers      strangers
	closers        []func() error // in the order of opening
	closeOnce      sync.Once
	closeErr       error
	failed         chan struct{} // closed once failure is set
	failure        error
}

// Endpoint says where a protocol is served.
type Endpoint struct {
	Protocol string
	// Address is the host and port that it listens on.
	Address string
	// URL is what a client connects with: a URL, or a command where the protocol has none.
	URL string
}

// Start returns a server that is accepting connections. Ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Server, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	s := newServer(config)
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	if !config.NoSampling {
		s.usage = usage.New(config.Now)
	}
	var storeFiles int
	s.maxConnections, storeFiles = shareFiles(cmp.Or(config.fileLimit, fileLimit()))
	var err error
	if s.certificates, err = loadCertificates(config.TLS, config.Logger); err == nil {
		err = s.unlessFailed(func() error { return s.openData(ctx, storeFiles) })
	}
	if err == nil && config.Ring {
		err = s.unlessFailed(func() error { return s.openRing(ctx, serving) })
	}
	if err == nil {
		s.openAdvisor(serving)
		err = s.serve(serving)
	}
	if err != nil {
		return nil, cmp.Or(s.Close(), err)
	}
	return s, nil
}

func newServer(config Config) *Server {
	s := &Server{config: config, stop: func() {}, failed: make(chan struct{}), metrics: prometheus.NewRegistry()}
	s.meters, s.slowQueries = map[string]*meter.Meter{}, meter.NewSlowLog(config.SlowQuery, config.Logger)
	s.handlers = map[string]handler{}
	s.slow.log, s.slow.period = config.Logger, cmp.Or(config.slowPeriod, slowPeriod)
	s.strangers.grace, s.strangers.byAddress = s.slow.period, map[string][]*stranger{}
	s.slow.limitBytes = cmp.Or(config.slowLimit, max(config.CacheBytes, DefaultCacheBytes))
	return s
}

func (s *Server) openData(ctx context.Context, storeFiles int) error {
	c := s.config
	store, err := openStore(ctx, c, storeFiles, s.fail)
	if err != nil {
		return err
	}
	if c.wrapStore != nil {
		store = c.wrapStore(store)
	}
	s.store, s.closers = store, append(s.closers, store.Close)
	if !c.Ring && c.Store == "" && !c.repairing {
		if err := checkWhole(ctx, store); err != nil {
			return err
		}
	}
	if err := s.openUsers(ctx); err != nil {
		return err
	}
	if c.ReplicaSet != "" {
		// Clients of a replica set expect its history to reach back before the first watch.
		if _, err := store.Head(ctx); err != nil {
			return fmt.Errorf("start the change feed: %w", err)
		}
	}
	spillDir, err := s.emptySpillFolder()
	if err != nil {
		return err
	}
	return s.openModels(ctx, spillDir)
}

func (s *Server) openModels(ctx context.Context, spillDir string) (err error) {
	c, store := s.config, s.store
	var spillRoom func() error
	if embedded, ok := store.(*pebblekv.Store); ok {
		spillRoom = embedded.ScratchRoom
	}
	s.documents, err = document.Open(ctx, store, document.Options{
		Logger: c.Logger, QueryMemoryBytes: pebblekv.QueryBytes(c.CacheBytes), TempDir: spillDir, TempRoom: spillRoom, Now: c.Now,
		Usage: s.usage,
	})
	if err != nil {
		return err
	}
	s.onClose(s.documents.Close)
	if s.tables, err = table.Open(ctx, store, table.Options{Logger: c.Logger, Now: c.Now, Usage: s.usage}); err != nil {
		return err
	}
	s.onClose(s.tables.Close)
	for _, open := range []func(context.Context) error{s.openStructures, s.openItems, s.openCells, s.openObjects} {
		if err := open(ctx); err != nil {
			return err
		}
	}
	return nil
}

// emptySpillFolder clears away what a crash left. A server with no folder uses the system's folder.
func (s *Server) emptySpillFolder() (string, error) {
	if s.config.Dir == "" || s.config.Store != "" || s.config.FS != nil {
		return os.TempDir(), nil
	}
	dir := filepath.Join(s.config.Dir, pebblekv.ScratchFolder)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}

func (s *Server) onClose(closer func()) {
	s.closers = append(s.closers, func() error {
		closer()
		return nil
	})
}

// Endpoints returns the protocols that are being served.
func (s *Server) Endpoints() []Endpoint { return slices.Clone(s.endpoints) }

// Close ends every connection, syncs the store and releases it. It may be called again.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.stop()
		s.closeErr = s.unlessFailed(func() (err error) {
			s.serving.Wait()
			for _, closer := range slices.Backward(s.closers) {
				err = errors.Join(err, closer())
			}
			return err
		})
	})
	return s.closeErr
}
