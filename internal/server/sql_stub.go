//go:build !gms_pure_go

package server

import (
	"context"
	"net"

	"github.com/steledb/stele/internal/wire/admin/query"
)

const noSQL = "this build of Stele has no SQL: build it with -tags gms_pure_go"

// withoutSQL tells each client why there is none. Without its build tag, the SQL engine needs cgo and ICU.
type withoutSQL struct{}

func (s *Server) openSQL(string) (handler, string) { return withoutSQL{}, "(" + noSQL + ")" }

// ServeConn sends MySQL's error 1235 in place of a greeting.
func (withoutSQL) ServeConn(_ context.Context, conn net.Conn) {
	_, _ = conn.Write(append([]byte{byte(3 + len(noSQL)), 0, 0, 0, 0xff, 1235 & 0xff, 1235 >> 8}, noSQL...))
}

func (withoutSQL) Close() {}

func (s *Server) addSQL(map[string]query.Language, string) {}
