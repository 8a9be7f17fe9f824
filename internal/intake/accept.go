package intake

import (
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/steledb/stele/internal/upkeep"
)

// acceptPause gives a shortage of file descriptors time to pass.
const acceptPause = 100 * time.Millisecond

// Accept gives each new connection to take, which must not wait. It returns once ctx has ended and the listener is closed.
func Accept(ctx context.Context, listener net.Listener, log *slog.Logger, take func(net.Conn)) {
	job := upkeep.NewJob(log.Warn, "cannot accept a connection")
	one := func(context.Context) error {
		conn, err := listener.Accept()
		if err == nil {
			take(conn)
		}
		return err
	}
	for ctx.Err() == nil {
		if job.Run(ctx, one) != nil {
			_ = upkeep.Sleep(ctx, acceptPause) // the loop looks at ctx
		}
	}
}
