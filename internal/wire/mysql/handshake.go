//go:build gms_pure_go

package mysql

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"time"

	"github.com/steledb/stele/internal/sql"
)

// What a client or the server can do.
const (
	canLongPassword     = 1 << 0
	canFoundRows        = 1 << 1
	canLongFlag         = 1 << 2
	canConnectWithDB    = 1 << 3
	canProtocol41       = 1 << 9
	canTLS              = 1 << 11
	canTransactions     = 1 << 13
	canSecureConnection = 1 << 15
	canMultiStatements  = 1 << 16
	canMultiResults     = 1 << 17
	canPluginAuth       = 1 << 19
	canConnectAttrs     = 1 << 20
	canLongAuthData     = 1 << 21
	canDeprecateEOF     = 1 << 24

	offered = canLongPassword | canFoundRows | canLongFlag | canConnectWithDB | canProtocol41 | canTransactions |
		canSecureConnection | canMultiStatements | canMultiResults | canPluginAuth | canConnectAttrs | canLongAuthData |
		canDeprecateEOF
)

const (
	protocolVersion = 10
	nativePassword  = "mysql_native_password"
	saltBytes       = 20
	maxLoginBytes   = 128 << 10
	loginTimeout    = 10 * time.Second
)

var errHandshake = &sql.Error{Code: 1043, State: "08S01", Message: "Bad handshake"}

// credentials are what a client logs in with.
type credentials struct {
	user, database string
	// proof answers the salt, in the manner that plugin names.
	proof  []byte
	plugin string
}

// login greets the client and starts its session.
func (c *conn) login(ctx context.Context) error {
	defer time.AfterFunc(loginTimeout, c.disconnect).Stop()
	c.salt = rand.Text()[:saltBytes]
	payload, err := c.exchangeGreetings(ctx)
	if err != nil {
		return err
	}
	f := fields{rest: payload}
	c.can = uint32(f.number(4)) & offered
	f.take(4 + 1 + 23) // the largest packet, the character set, and padding
	who := credentials{user: f.terminated()}
	if c.can&canLongAuthData != 0 {
		who.proof = bytes.Clone(f.counted())
	} else {
		who.proof = bytes.Clone(f.take(f.number(1)))
	}
	if c.can&canConnectWithDB != 0 {
		who.database = f.terminated()
	}
	who.plugin = f.terminated()
	if f.short || c.can&canProtocol41 == 0 {
		return c.refuse(errHandshake)
	}
	return c.admit(ctx, who)
}

// exchangeGreetings returns the client's answer, which comes over TLS if it asks for that first.
func (c *conn) exchangeGreetings(ctx context.Context) ([]byte, error) {
	secure, err := c.server.offeredTLS()
	if err != nil {
		return nil, err
	}
	can := uint32(offered)
	if secure != nil {
		can |= canTLS
	}
	if err := c.greet(can); err != nil {
		return nil, err
	}
	payload, err := c.readPacket(maxLoginBytes)
	switch asked := (&fields{rest: payload}).number(4) & uint64(can&canTLS); {
	case err == nil && asked == 0 && c.server.config.TLS != nil:
		return nil, c.refuse(errNeedsTLS)
	case err != nil || asked == 0:
		return payload, err
	}
	secured := tls.Server(buffered{c.socket, c.in}, secure)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	c.socket, c.in = secured, bufio.NewReader(secured)
	return c.readPacket(maxLoginBytes)
}

func (c *conn) greet(can uint32) error {
	method := nativePassword // which every client has, and which is never checked
	if c.server.config.Users.Required() {
		method = sql.PasswordMethod
	}
	b := append(append(c.start(), protocolVersion), sql.Version+"\x00"...)
	b = append(binary.LittleEndian.AppendUint32(b, c.id), c.salt[:8]+"\x00"...)
	b = append(binary.LittleEndian.AppendUint16(b, uint16(can)), textCollation)
	b = binary.LittleEndian.AppendUint16(b, statusAutocommit)
	b = append(binary.LittleEndian.AppendUint16(b, uint16(can>>16)), saltBytes+1)
	b = append(b, make([]byte, 10)...)
	c.finish(append(b, c.salt[8:]+"\x00"+method+"\x00"...))
	return c.flush()
}

func (c *conn) changeUser(ctx context.Context, f *fields) error {
	who := credentials{user: f.terminated(), proof: bytes.Clone(f.take(f.number(1))), database: f.terminated()}
	if f.short {
		return c.refuse(errMalformed)
	}
	f.take(2) // the character set
	who.plugin = f.terminated()
	return c.admit(ctx, who)
}

// admit is where every login passes. It replies, and an error ends the connection.
func (c *conn) admit(ctx context.Context, who credentials) error {
	caller, err := c.authenticate(ctx, who)
	if failure, ok := errors.AsType[*sql.Error](err); ok {
		return c.refuse(failure)
	} else if err != nil {
		return err
	}
	c.client = sql.Client{
		ID: c.id, User: who.user, Address: c.socket.RemoteAddr().String(), FoundRows: c.can&canFoundRows != 0,
		Disconnect: c.disconnect, Caller: caller,
	}
	if err := c.startSession(ctx, who.database); err != nil {
		return c.refuse(err)
	}
	c.writeOK(0x00, sql.Outcome{}, 0)
	return c.flush()
}

func (c *conn) startSession(ctx context.Context, database string) error {
	c.endSession()
	c.session, c.statements = c.server.engine.Connect(c.client), map[uint32]*statement{}
	if database == "" {
		return nil
	}
	return c.session.Use(ctx, database)
}

func (c *conn) endSession() {
	if c.session != nil {
		c.session.Close()
	}
	c.session, c.statements, c.heldBytes = nil, nil, 0
}
