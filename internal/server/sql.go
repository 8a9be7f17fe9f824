//go:build gms_pure_go

package server

import (
	"net"

	"github.com/steledb/stele/internal/server/languages"
	"github.com/steledb/stele/internal/sql"
	"github.com/steledb/stele/internal/wire/admin/query"
	"github.com/steledb/stele/internal/wire/mysql"
)

// openSQL gives a command of MySQL's shell, since its drivers have no URL in common.
func (s *Server) openSQL(address string) (handler, string) {
	c := s.config
	logger := c.Logger.With("protocol", "sql")
	engine := sql.New(s.store, s.sources(), sql.Options{Logger: logger, Periodic: c.Periodic, Pool: s.documents.Pool()})
	host, port, _ := net.SplitHostPort(address)
	login := " -u root"
	if s.users.Required() {
		login = " -p -u USER"
	}
	config := mysql.Config{Logger: logger, Users: s.users, TLS: s.certificates.config(false), Meter: s.meterOf("sql")}
	return mysql.NewServer(engine, config), "mysql -h " + host + " -P " + port + login
}

// addSQL shares the port's engine, so that each sees and can end the other's statements.
func (s *Server) addSQL(all map[string]query.Language, address string) {
	all["sql"] = languages.SQL{Engine: s.handlerOf("sql", s.openSQL, address).(*mysql.Server).Engine(), Meter: s.meterOf("sql")}
}
