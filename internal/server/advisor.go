package server

import (
	"context"
	"sync"

	"github.com/steledb/stele/internal/advisor"
	"github.com/steledb/stele/internal/advisor/tables"
)

// advisedModels returns each model's rules.
func (s *Server) advisedModels() []advisor.Model {
	return []advisor.Model{
		tables.Model(s.tables),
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
