//go:build gms_pure_go

package server

import (
	"net"

	"github.com/steledb/stele/internal/ring/ringstore"
	"github.com/steledb/stele/internal/sql"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/cells"
	"github.com/steledb/stele/internal/sql/source/collections"
	"github.com/steledb/stele/internal/sql/source/items"
	"github.com/steledb/stele/internal/sql/source/objects"
	"github.com/steledb/stele/internal/sql/source/structures"
	"github.com/steledb/stele/internal/sql/source/tables"
	"github.com/steledb/stele/internal/wire/mysql"
)

// openSQL gives a command of MySQL's shell, since its drivers have no URL in common.
func (s *Server) openSQL(address string) (handler, string) {
	c := s.config
	logger := c.Logger.With("protocol", "sql")
	itemSource := items.New(s.items)
	if s.ring != nil {
		itemSource = items.OnRing(ringstore.Items{Store: s.ring})
	}
	engine := sql.New(s.store, []source.Source{
		collections.New(s.documents),
		structures.New(s.structures),
		cells.New(s.cells),
		itemSource,
		objects.New(s.riak, s.objects),
		tables.New(s.tables), // last, since it has every other name
	}, sql.Options{Logger: logger, Periodic: c.Periodic, Pool: s.documents.Pool()})
	host, port, _ := net.SplitHostPort(address)
	login := " -u root"
	if s.users.Required() {
		login = " -p -u USER"
	}
	config := mysql.Config{Logger: logger, Users: s.users, TLS: s.certificates.config(false), Meter: s.meterOf("sql")}
	return mysql.NewServer(engine, config), "mysql -h " + host + " -P " + port + login
}
