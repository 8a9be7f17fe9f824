package server

import (
	"context"

	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/wire/redis"
)

func (s *Server) openStructures(ctx context.Context) (err error) {
	options := structure.Options{Logger: s.config.Logger, Now: s.config.Now, Usage: s.usage}
	if s.structures, err = structure.Open(ctx, s.store, options); err == nil {
		s.onClose(s.structures.Close)
	}
	return err
}

func (s *Server) openRedis(address string) (handler, string) {
	c := s.config
	return redis.NewServer(s.structures, redis.Config{
		Logger: c.Logger.With("protocol", "redis"), Periodic: c.Periodic, MaxConnections: s.maxConnections, Users: s.users,
		Meter: s.meterOf("redis"),
	}), s.ifTLS("rediss://", "redis://") + address
}
