//go:build !linux

package server

import "net"

func quicken(conn net.Conn) net.Conn { return conn }
