package server

import (
	"context"

	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/ring/ringstore"
	"github.com/steledb/stele/internal/wire/memcached"
)

func (s *Server) openItems(ctx context.Context) (err error) {
	c := s.config
	options := item.Options{Logger: c.Logger, Now: c.Now, LimitBytes: c.MemcachedLimitBytes, Usage: s.usage}
	if s.items, err = item.Open(ctx, s.store, options); err == nil {
		s.onClose(s.items.Close)
	}
	return err
}

// openMemcached gives a bare address, which is what memcached's clients take.
func (s *Server) openMemcached(address string) (handler, string) {
	c := s.config
	var items memcached.Items = s.items
	if s.ring != nil {
		items = ringstore.Items{Store: s.ring}
	}
	return memcached.NewServer(items, memcached.Config{
		Logger: c.Logger.With("protocol", "memcached"), Periodic: c.Periodic, MaxConnections: s.maxConnections, Now: c.Now, Users: s.users,
		Meter: s.meterOf("memcached"),
	}), address
}
