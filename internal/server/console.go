package server

import (
	"maps"
	"slices"

	"github.com/steledb/stele/internal/cluster"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/server/languages"
	"github.com/steledb/stele/internal/wire/admin"
	"github.com/steledb/stele/internal/wire/admin/query"
	"github.com/steledb/stele/internal/wire/mongo"
	"github.com/steledb/stele/internal/wire/redis"
)

// addConsole adds the routes behind the console's pages. The other protocols have been opened by then.
func (s *Server) addConsole(api *admin.Server, address string) {
	all := map[string]query.Language{
		"cql":   languages.CQL{Engine: s.tables, Meter: s.meterOf("cql"), Periodic: s.config.Periodic},
		"mongo": languages.Mongo{Server: s.handlerOf("mongo", s.openMongo, address).(*mongo.Server)},
		"redis": languages.Redis{Server: s.handlerOf("redis", s.openRedis, address).(*redis.Server)},
	}
	s.addSQL(all, address)
	runner := query.NewRunner(all, api.Logger)
	s.onClose(runner.Close)
	api.HandleQueries(runner)
	api.HandleCatalog(s.sources(), s.tables, s.advisor)
	api.HandleAbout(func() admin.About { return s.about(slices.Sorted(maps.Keys(all))) })
}

// handlerOf returns a protocol's server. If its port is off, the console gets one of its own.
func (s *Server) handlerOf(protocol string, open func(address string) (handler, string), address string) handler {
	h := s.handlers[protocol]
	if h == nil {
		h, _ = open(address)
		s.onClose(h.Close)
	}
	return h
}

func (s *Server) about(languages []string) admin.About {
	c := s.config
	about := admin.About{
		Store: "embedded", Periodic: c.Periodic, Ring: c.Ring, Advisor: s.usage != nil, Languages: languages,
		Shards: len(kv.ShardStarts(s.store)), Peers: []map[string]string{},
	}
	if c.Store != "" {
		about.Store = "vitess"
	} else if c.Dir == "" {
		about.Store = "memory"
	}
	for _, e := range s.endpoints {
		about.Endpoints = append(about.Endpoints, admin.Endpoint(e))
	}
	peers, _ := cluster.Of(s.store).Peers()
	for _, peer := range peers {
		about.Peers = append(about.Peers, peer.Addresses)
	}
	return about
}
