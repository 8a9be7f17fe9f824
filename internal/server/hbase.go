package server

import (
	"context"
	"net"
	"strconv"

	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/wire/hbase"
	"github.com/steledb/stele/internal/wire/hbase/rest"
	"github.com/steledb/stele/internal/wire/hbase/thrift"
)

func (s *Server) openCells(ctx context.Context) (err error) {
	if s.cells, err = cell.Open(ctx, s.store, cell.Options{Logger: s.config.Logger, Now: s.config.Now, Usage: s.usage}); err == nil {
		s.onClose(s.cells.Close)
	}
	return err
}

func (s *Server) gatewayConfig(protocol, address string) hbase.Config {
	c := s.config
	_, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	return hbase.Config{
		Logger: c.Logger.With("protocol", protocol), Host: c.Advertise, Port: number, Periodic: c.Periodic,
		Users: s.users, HTTPS: s.certificates != nil, Meter: s.meterOf(protocol),
	}
}

// openThrift gives a bare address, since Thrift's clients take a host and a port.
func (s *Server) openThrift(address string) (handler, string) {
	return thrift.NewServer(s.cells, s.gatewayConfig("hbase", address)), address
}

func (s *Server) openREST(address string) (handler, string) {
	return rest.NewServer(s.cells, s.gatewayConfig("hbase-rest", address)), s.ifTLS("https://", "http://") + address + "/"
}
