//go:build !linux

package server

import (
	"net"

	"github.com/steledb/stele/internal/arrival"
)

func quicken(conn net.Conn) (net.Conn, *arrival.Conn) { return conn, nil }
