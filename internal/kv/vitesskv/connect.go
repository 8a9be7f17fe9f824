package vitesskv

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	dialTimeout = 3 * time.Second
	// replyTimeout is past the 30 s at which a tablet itself ends a query or a transaction.
	replyTimeout = 40 * time.Second
	// connectionAge lets a vtgate that has come back get its share again.
	connectionAge  = 2 * time.Minute
	maxConnections = 256
)

// gates connects to each vtgate in turn, and passes over those that do not answer.
type gates struct {
	connectors []driver.Connector
	turn       atomic.Uint64
}

// dialError means that no vtgate took a connection, so nothing was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func (g *gates) Connect(ctx context.Context) (conn driver.Conn, err error) {
	first := g.turn.Add(1)
	for i := range uint64(len(g.connectors)) {
		brief, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err = g.connectors[(first+i)%uint64(len(g.connectors))].Connect(brief)
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, dialError{err}
}

func (g *gates) Driver() driver.Driver { return g.connectors[0].Driver() }

func connect(ctx context.Context, a Address, log *slog.Logger) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.DBName = a.User, a.password, "tcp", a.Keyspace
	config.ReadTimeout, config.WriteTimeout = replyTimeout, replyTimeout
	config.MultiStatements, config.ClientFoundRows = true, true
	config.Params = map[string]string{"transaction_mode": "'twopc'"}
	config.Logger = slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	if a.TLS {
		var err error
		if config.TLS, err = a.tlsConfig(); err != nil {
			return nil, fmt.Errorf("set up TLS for %s: %w", a, err)
		}
		config.AllowCleartextPasswords = true // vtgate's LDAP login asks for it
	}
	all := new(gates)
	for _, config.Addr = range a.Gates {
		connector, err := mysql.NewConnector(config) // it copies the config, and names the host for TLS
		if err != nil {
			return nil, err
		}
		all.connectors = append(all.connectors, connector)
	}
	db := sql.OpenDB(all)
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxLifetime(connectionAge)
	if err := db.PingContext(ctx); err != nil {
		_ = db.Close() // it has no connection
		return nil, fmt.Errorf("cannot use vtgate at %s: %w", strings.Join(a.Gates, " or "), err)
	}
	return db, nil
}

func (a Address) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if a.CAFile != "" {
		pem, err := os.ReadFile(a.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", a.CAFile)
		}
	}
	if a.CertFile != "" || a.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(a.CertFile, a.KeyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
