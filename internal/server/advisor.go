package server

import (
	"context"
	"sync"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/advisor/cells"
	"github.com/steledb/stele/internal/advisor/collections"
	"github.com/steledb/stele/internal/advisor/items"
	"github.com/steledb/stele/internal/advisor/objects"
	"github.com/steledb/stele/internal/advisor/structures"
	"github.com/steledb/stele/internal/advisor/tables"
	"github.com/steledb/stele/internal/ring/ringstore"
)

// advisedModels returns each model's rules.
func (s *Server) advisedModels() []advisor.Model {
	scanItems, cacheBytes := s.items.Scan, s.config.CacheBytes
	if s.ring != nil {
		scanItems = ringstore.Items{Store: s.ring}.ScanHeld
	}
	if s.config.Store != "" { // MySQL caches the indexes
		cacheBytes = 0
	}
	return []advisor.Model{
		collections.Model(s.documents, cacheBytes),
		tables.Model(s.tables),
		structures.Model(s.structures, s.store),
		items.Model(scanItems),
		cells.Model(s.cells, s.store),
		objects.Model(s.objects),
	}
}

// openAdvisor starts measuring the stored data, unless sampling is off.
func (s *Server) openAdvisor(ctx context.Context) {
	if s.usage == nil {
		return
	}
	s.advisor = advisor.New(s.usage, s.config.Logger, s.advisedModels()...)
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { s.advisor.Run(ctx) })
	s.onClose(func() {
		stop()
		running.Wait()
	})
}
