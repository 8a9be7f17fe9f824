//go:build gms_pure_go

package mysql

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/sql"
)

// The first bytes of the packets of a login.
const (
	moreData     = 0x01
	switchMethod = 0xfe

	askForKey    = 0x02
	scrambleFits = 0x03
	sendPassword = 0x04
)

var (
	errOldClient = &sql.Error{Code: 1251, State: "08004", Message: "Client does not support " + sql.PasswordMethod + "; consider upgrading it"}
	errNeedsTLS  = &sql.Error{Code: 3159, State: "HY000", Message: "Connections using insecure transport are prohibited while the server has --tls-cert."}
)

// selfSigned is the TLS of a server that has users and no certificate. Clients that will not send a password
// in the clear then work with their default settings, as they do with the certificate that MySQL makes itself.
func selfSigned() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "Stele"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}}}, err
}

func newPasswordKey() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) }

// offeredTLS returns nil if the server offers none.
func (s *Server) offeredTLS() (*tls.Config, error) {
	if s.config.TLS != nil || !s.config.Users.Required() {
		return s.config.TLS, nil
	}
	return s.selfSigned()
}

// buffered is a socket whose reads start with what has been read ahead.
type buffered struct {
	net.Conn
	in io.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }

// authenticate asks whatever else it needs of the client. With no users, it takes any name and password.
func (c *conn) authenticate(ctx context.Context, who credentials) (auth.Caller, error) {
	users, address := c.server.config.Users, c.socket.RemoteAddr().String()
	if !users.Required() {
		return users.Anonymous(), nil
	}
	var err error
	if c.can&canPluginAuth == 0 {
		return users.Anonymous(), errOldClient
	} else if who.plugin != sql.PasswordMethod {
		if who.proof, err = c.ask(switchMethod, sql.PasswordMethod+"\x00"+c.salt+"\x00"); err != nil {
			return users.Anonymous(), err
		}
	}
	var password string
	if len(who.proof) > 1 { // an empty password is sent as nothing, or as one zero
		if caller, ok := users.LogInScrambled(ctx, address, who.user, []byte(c.salt), who.proof); ok {
			c.finish(append(c.start(), moreData, scrambleFits))
			return caller, nil
		}
		if password, err = c.askPassword(); err != nil {
			return users.Anonymous(), err
		}
	}
	caller, err := users.LogIn(ctx, address, who.user, password)
	if errors.Is(err, auth.ErrBadLogin) {
		err = sql.LoginDenied(who.user, address, len(who.proof) > 1)
	}
	return caller, err
}

func (c *conn) ask(kind byte, text string) ([]byte, error) {
	c.finish(append(append(c.start(), kind), text...))
	if err := c.flush(); err != nil {
		return nil, err
	}
	return c.readPacket(maxLoginBytes)
}

// askPassword takes it as it is over TLS, and otherwise under the server's RSA key. What cannot be read is an empty one.
func (c *conn) askPassword() (string, error) {
	answer, err := c.ask(moreData, string(rune(sendPassword)))
	if _, secure := c.socket.(*tls.Conn); err != nil || secure {
		return strings.TrimSuffix(string(answer), "\x00"), err
	}
	key, err := c.server.passwordKey()
	if err != nil {
		return "", err
	}
	if len(answer) == 1 && answer[0] == askForKey {
		public, err := x509.MarshalPKIXPublicKey(key.Public())
		if err != nil {
			return "", err
		}
		if answer, err = c.ask(moreData, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))); err != nil {
			return "", err
		}
	}
	password, _ := rsa.DecryptOAEP(sha1.New(), nil, key, answer, nil)
	for i := range password {
		password[i] ^= c.salt[i%len(c.salt)]
	}
	return strings.TrimSuffix(string(password), "\x00"), nil
}
