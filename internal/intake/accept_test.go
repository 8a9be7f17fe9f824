package intake

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

type listenerFunc struct {
	net.Listener
	accept func() (net.Conn, error)
}

func (l listenerFunc) Accept() (net.Conn, error) { return l.accept() }

func TestAcceptOutlastsAShortageOfFilesAndSaysSoOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var log strings.Builder
		began, calls, taken := time.Now(), 0, 0
		listener := listenerFunc{accept: func() (net.Conn, error) {
			switch calls++; {
			case calls <= 5:
				return nil, syscall.EMFILE
			case calls <= 7:
				return new(net.TCPConn), nil
			}
			stop()
			return nil, net.ErrClosed
		}}
		Accept(ctx, listener, slog.New(slog.NewTextHandler(&log, nil)), func(net.Conn) { taken++ })
		if taken != 2 || time.Since(began) != 5*acceptPause || strings.Count(log.String(), "\n") != 1 {
			t.Errorf("it took %d connections in %v, and logged:\n%s", taken, time.Since(began), &log)
		}
	})
}
