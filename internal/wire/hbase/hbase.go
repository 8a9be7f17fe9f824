// Package hbase has what HBase's two gateways share. Packages thrift and rest are the gateways.
package hbase

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/headroom"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/cell"
	"github.com/steledb/stele/internal/model/cell/filter"
)

// Version is the release of HBase whose behaviour the gateways follow.
const Version = "2.6.3"

// MaxElements bounds the elements of all of a request's lists. One may take a byte to send and a hundred to hold.
const MaxElements = 1 << 21

// Config configures a gateway.
type Config struct {
	Logger *slog.Logger
	// Host and Port are where clients reach the gateway. Regions are listed as being there.
	Host string
	Port int
	// Periodic acknowledges writes without waiting for a sync.
	Periodic bool
	Users    *auth.Users
	Meter    *meter.Meter
	// HTTPS says that clients reach the REST gateway over TLS.
	HTTPS bool
}

// Access is what a call does to the data.
type Access uint8

// The kinds of access. The reply to a call that does more than read waits for a sync.
const (
	Reads Access = iota
	Writes
	Administers
)

func (a Access) String() string { return [...]string{"reads", "writes", "administers"}[a] }

// ErrUnsupported marks an option of HBase's that would change a result, and is not built.
var ErrUnsupported = errors.New("not supported")

// ErrPartial marks a failure after work that must not be done twice.
var ErrPartial = errors.New("the call was done in part")

// Fault is an error as HBase would report it.
type Fault struct {
	// Class is the Java exception. Clients look for its name in the message.
	Class string
	// Status is the REST gateway's.
	Status int
	// CanRetry is set if it is safe to make the same request again, and that may succeed.
	CanRetry bool
}

// IllegalArgument is the class of a request that is wrong whatever the data.
const IllegalArgument = "java.lang.IllegalArgumentException"

const (
	ours         = "org.apache.hadoop.hbase."
	doNotRetry   = ours + "DoNotRetryIOException"
	accessDenied = ours + "security.AccessDeniedException"
	ioException  = "java.io.IOException"
)

var faults = []struct {
	cause  error
	class  string
	status int
}{
	{auth.ErrLoginNeeded, accessDenied, http.StatusUnauthorized},
	{auth.ErrBadLogin, accessDenied, http.StatusUnauthorized},
	{auth.ErrDenied, accessDenied, http.StatusForbidden},
	{cell.ErrInvalid, IllegalArgument, http.StatusBadRequest},
	{filter.ErrInvalid, IllegalArgument, http.StatusBadRequest},
	{cell.ErrNoScanner, IllegalArgument, http.StatusNotFound},
	{cell.ErrScanLost, ours + "UnknownScannerException", http.StatusGone},
	{ErrUnsupported, "java.lang.UnsupportedOperationException", http.StatusBadRequest},
	{cell.ErrTooLarge, doNotRetry, http.StatusRequestEntityTooLarge},
	{cell.ErrNoNamespace, ours + "NamespaceNotFoundException", http.StatusNotFound},
	{cell.ErrNamespaceExists, ours + "NamespaceExistException", http.StatusForbidden},
	{cell.ErrNamespaceNotEmpty, ours + "constraint.ConstraintException", http.StatusServiceUnavailable},
	{cell.ErrNoTable, ours + "TableNotFoundException", http.StatusNotFound},
	{cell.ErrTableExists, ours + "TableExistsException", http.StatusNotModified},
	{cell.ErrDisabled, ours + "TableNotEnabledException", http.StatusServiceUnavailable},
	{cell.ErrEnabled, ours + "TableNotDisabledException", http.StatusServiceUnavailable},
	{cell.ErrReadOnly, doNotRetry, http.StatusForbidden},
	{cell.ErrNoFamily, ours + "regionserver.NoSuchColumnFamilyException", http.StatusNotFound},
	{cell.ErrNotCounter, doNotRetry, http.StatusBadRequest},
	{kv.ErrUnknownOutcome, doNotRetry, http.StatusInternalServerError},
	{kv.ErrNoSpace, ours + "quotas.SpaceLimitingException", http.StatusInsufficientStorage},
	{headroom.ErrShort, ioException, http.StatusServiceUnavailable},
	{kv.ErrRetryable, ioException, http.StatusServiceUnavailable},
	{kv.ErrConflict, ioException, http.StatusServiceUnavailable},
	{context.Canceled, ioException, http.StatusServiceUnavailable},
}

// FaultOf describes an error, and logs one that is the server's own.
func (c *Config) FaultOf(err error) Fault {
	for _, f := range faults {
		if errors.Is(err, f.cause) {
			return Fault{f.class, f.status, f.cause == kv.ErrRetryable && !errors.Is(err, ErrPartial)}
		}
	}
	c.Logger.Error("a request failed", "error", err)
	return Fault{Class: ioException, Status: http.StatusInternalServerError}
}

// Sync waits until the caller's writes may be acknowledged. A write that ran is acknowledged even at a stop.
func (c *Config) Sync(ctx context.Context, engine *cell.Engine) error {
	if c.Periodic {
		return nil
	}
	err := engine.Sync(context.WithoutCancel(ctx))
	if err != nil {
		c.Logger.Error("cannot sync the store", "error", err)
	}
	return err
}

// The names of a family's settings, as REST has them.
const (
	Compression = "COMPRESSION"
	BloomFilter = "BLOOMFILTER"
	InMemory    = "IN_MEMORY"
	BlockCache  = "BLOCKCACHE"
)

// Forever is the TTL of a family whose cells do not expire.
const Forever = cell.MaxTTL + 1

// FamilyDefaults has the settings that HBase reports for a family that was given none.
var FamilyDefaults = map[string]string{
	Compression: "NONE", BloomFilter: "ROW", InMemory: "false", BlockCache: "true", "BLOCKSIZE": "65536",
	"DATA_BLOCK_ENCODING": "NONE", "KEEP_DELETED_CELLS": "FALSE", "MIN_VERSIONS": "0", "REPLICATION_SCOPE": "0",
}
