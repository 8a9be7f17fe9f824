package server

import (
	"context"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/model/object/mapreduce"
	"github.com/steledb/stele/internal/ring/ringstore"
	"github.com/steledb/stele/internal/wire/riak"
	"github.com/steledb/stele/internal/wire/riak/pb"
	"github.com/steledb/stele/internal/wire/riak/web"
)

func (s *Server) openObjects(ctx context.Context) (err error) {
	c := s.config
	options := object.Options{
		Logger: c.Logger, Now: c.Now, Node: "riak@" + c.Advertise, Periodic: c.Periodic, Mapper: mapreduce.Map, Usage: s.usage,
	}
	if options.Replica = c.Ring; !c.Ring && c.Store == "" { // a repair of a member's folder must leave its tombstones
		if _, options.Replica, err = ringstore.IsMember(ctx, s.store); err != nil {
			return err
		}
	}
	if s.objects, err = object.Open(ctx, s.store, options); err == nil {
		s.riak = s.objects
		s.onClose(s.objects.Close)
	}
	return err
}

// riakService returns what Riak's two ports share. It is called only while the server starts.
func (s *Server) riakService() *riak.Service {
	if s.riakWire == nil {
		s.riakWire = riak.NewService(s.riak, riak.Config{
			Logger: s.config.Logger.With("protocol", "riak"), Users: s.users, Site: s.site(), TLS: s.certificates.config(false),
			WebMeter: s.meterOf("riak"), PBMeter: s.meterOf("riak-pb"),
		})
	}
	return s.riakWire
}

func (s *Server) openRiak(address string) (handler, string) {
	return web.NewServer(s.riakService()), s.ifTLS("https://", "http://") + address + "/"
}

// openRiakPB gives a bare address, since its clients take a host and a port.
func (s *Server) openRiakPB(address string) (handler, string) {
	return pb.NewServer(s.riakService()), address
}
