//go:build gms_pure_go

package mysql

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/sql"
)

// The commands.
const (
	comQuit            = 0x01
	comInitDB          = 0x02
	comQuery           = 0x03
	comFieldList       = 0x04
	comStatistics      = 0x09
	comProcessKill     = 0x0c
	comPing            = 0x0e
	comChangeUser      = 0x11
	comPrepare         = 0x16
	comExecute         = 0x17
	comSendLongData    = 0x18
	comCloseStatement  = 0x19
	comResetStatement  = 0x1a
	comSetOption       = 0x1b
	comResetConnection = 0x1f
)

// watchDelay is how long a statement runs before its connection is watched, so that short ones pay only for a timer.
const watchDelay = 100 * time.Millisecond

type conn struct {
	server     *Server
	socket     net.Conn
	id         uint32
	disconnect func()
	whole      func()

	in       *bufio.Reader
	payload  []byte
	out      []byte
	sequence byte

	salt    string
	can     uint32
	client  sql.Client
	session *sql.Session

	statements    map[uint32]*statement
	lastStatement uint32
	heldBytes     int // by the statements

	measured *meter.Tally
	// began is when the current request was taken up.
	began meter.Time
}

// serveCommand returns an error only if the connection must end.
func (c *conn) serveCommand(ctx context.Context) error {
	c.shedIfIdle(ctx)
	payload, err := c.readPacket(sql.MaxStatementBytes)
	if err != nil {
		return err
	}
	c.whole()
	f := &fields{rest: payload}
	command := f.number(1)
	if !c.client.Caller.Admitted() && command != comChangeUser { // its user was removed, or logins were turned on
		return c.refuse(sql.LoginDenied(c.client.User, c.client.Address, false))
	}
	c.began = meter.Now()
	switch command {
	case comQuit:
		return io.EOF
	case comChangeUser:
		return c.changeUser(ctx, f)
	case comQuery:
		err = c.query(ctx, string(f.rest))
	case comPing:
		err = c.acknowledge(nil)
	case comInitDB:
		err = c.acknowledge(c.session.Use(ctx, string(f.rest)))
	case comResetConnection:
		err = c.acknowledge(c.startSession(ctx, c.session.Database()))
	case comFieldList:
		err = c.listFields(ctx, f.terminated())
	case comStatistics:
		uptime, sessions := c.server.engine.Load()
		c.finish(fmt.Appendf(c.start(), "Uptime: %d  Threads: %d", int(uptime.Seconds()), sessions))
	case comProcessKill:
		err = c.query(ctx, fmt.Sprint("KILL ", f.number(4)))
	case comSetOption:
		if c.can &^= canMultiStatements; f.number(2) == 0 {
			c.can |= canMultiStatements
		}
		c.endRows(sql.Outcome{}, 0)
	case comPrepare:
		err = c.prepare(ctx, string(f.rest))
	case comExecute:
		err = c.execute(ctx, f)
	case comSendLongData:
		c.takeLongData(f)
	case comCloseStatement:
		c.closeStatement(f)
	case comResetStatement:
		err = c.resetStatement(f)
	default:
		err = &sql.Error{Code: 1047, State: "08S01", Message: fmt.Sprintf("Unknown command %#02x", command)}
	}
	if c.record(err); err != nil {
		c.writeError(err)
	}
	return c.flush()
}

// record measures a command, or one statement of a command that has several.
func (c *conn) record(err error) {
	trace, now := c.session.TakeTrace(), meter.Now()
	took := time.Duration(now - c.began)
	if c.began = now; trace.Waits {
		took = 0
	}
	c.measured.Record(c.client.Caller, took, err != nil, trace.Describe)
}

func (c *conn) acknowledge(err error) error {
	if err == nil {
		c.writeOK(0x00, sql.Outcome{}, 0)
	}
	return err
}

// refuse sends an error that ends the connection, and returns it.
func (c *conn) refuse(err error) error {
	c.writeError(err)
	return errors.Join(err, c.flush())
}

func (c *conn) query(ctx context.Context, text string) error {
	defer c.watch(ctx)()
	for {
		r := c.newResult(false)
		outcome, rest, err := c.session.Run(ctx, text, c.can&canMultiStatements != 0, r)
		if err = r.end(outcome, rest != "", err); err != nil || rest == "" {
			return err
		}
		c.record(nil)
		if text = rest; len(c.out) > bufferBytes {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
}

// watch ends the connection, and so its statement, if the client leaves before stop is called.
func (c *conn) watch(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(watchDelay, func() {
		defer close(done)
		if next, err := c.in.Peek(headerBytes + 1); err == nil && next[headerBytes] == comQuit ||
			err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.disconnect()
		}
	})
	return func() {
		if timer.Stop() {
			return
		}
		_ = c.socket.SetReadDeadline(time.Now())
		<-done
		if _ = c.socket.SetReadDeadline(time.Time{}); ctx.Err() != nil {
			_ = c.socket.SetReadDeadline(time.Now()) // the line above undid what ends the connection
		}
	}
}

// listFields serves the completion of names in MySQL's shell.
func (c *conn) listFields(ctx context.Context, table string) error {
	prepared, err := c.session.Prepare(ctx, "SELECT * FROM `"+strings.ReplaceAll(table, "`", "``")+"`")
	if err != nil {
		return err
	}
	for _, column := range prepared.Columns {
		c.finish(append(appendColumn(c.start(), column), null)) // its default
	}
	c.endRows(sql.Outcome{}, 0)
	return nil
}
