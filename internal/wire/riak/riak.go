// Package riak has what Riak's two protocols share. Package web is the HTTP API, and package pb the protocol buffers.
//   - Both reach the data through one [Service], which counts for /stats.
//   - The store returns from a write once it is durable, so a reply needs no sync of its own.
package riak

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"time"
	"unicode/utf8"

	"github.com/steledb/stele/internal/auth"
	"github.com/steledb/stele/internal/httpconn"
	"github.com/steledb/stele/internal/meter"
	"github.com/steledb/stele/internal/model/object"
)

// Version is the release of Riak KV whose behaviour clients should expect. They need exactly three numbers.
const Version = "3.0.16"

const (
	// MaxRequestBytes has room for the largest object and its names.
	MaxRequestBytes = object.MaxObjectBytes + 1<<20
	// MaxReplyBytes bounds a list of results that is sent in one piece.
	MaxReplyBytes = 64 << 20
	// MaxElements bounds the metadata, links, index entries or operations of one request.
	MaxElements = 1 << 18
)

// Config configures a [Service].
type Config struct {
	Logger *slog.Logger
	Users  *auth.Users
	Site   httpconn.Site
	// TLS, if set, is what a client of the protocol buffers must start before anything else.
	TLS *tls.Config
	// WebMeter and PBMeter measure the two ports.
	WebMeter, PBMeter *meter.Meter
}

// Service is a store, and the count of what clients have asked of it.
type Service struct {
	Config
	object.Store
	Tally
}

// NewService returns the service of a store.
func NewService(store object.Store, config Config) *Service {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	return &Service{Config: config, Store: store}
}

// Get implements [object.Store].
func (s *Service) Get(ctx context.Context, id object.ID, quorums object.Quorums) (object.State, error) {
	state, err := s.Store.Get(ctx, id, quorums)
	s.noteGet(state, err)
	return state, err
}

// Write implements [object.Store].
func (s *Service) Write(ctx context.Context, id object.ID, write *object.Write, quorums object.Quorums) (object.State, error) {
	state, err := s.Store.Write(ctx, id, write, quorums)
	s.noteWrite(err)
	return state, err
}

// Put writes, and returns the object as it then is if the client wants that.
func (s *Service) Put(ctx context.Context, id object.ID, write *object.Write, quorums object.Quorums, wanted bool) (object.Object, error) {
	state, err := s.Write(ctx, id, write, quorums)
	if err != nil || !wanted {
		return object.Object{}, err
	}
	props, err := s.Props(ctx, id.Bucket)
	if err != nil {
		return object.Object{}, err
	}
	return state.Object(props), nil
}

// KindOf returns the data type of a bucket, and refuses one that has none.
func (s *Service) KindOf(ctx context.Context, bucket object.Bucket) (object.Kind, error) {
	props, err := s.Props(ctx, bucket)
	if err != nil {
		return 0, err
	} else if props.Datatype == 0 {
		return 0, Invalid("the bucket type %q has no datatype", bucket.Type)
	}
	return props.Datatype, nil
}

// Counter reads a counter of the kind that needs no bucket type.
func (s *Service) Counter(ctx context.Context, id object.ID, quorums object.Quorums) (object.Value, error) {
	props, err := s.Props(ctx, id.Bucket)
	if err != nil {
		return object.Value{}, err
	} else if err := props.CheckKind(object.Counter); err != nil && props.Datatype != 0 { // only a write needs allow_mult
		return object.Value{}, err
	}
	state, err := s.Get(ctx, id, quorums)
	return state.Value(object.Counter), err
}

// HasContext reports whether a data type has removals, and so comes with a causal context.
func HasContext(kind object.Kind) bool { return kind == object.Set || kind == object.Map }

// NewKey returns a key for an object that was stored without one.
func NewKey() string { return rand.Text() }

// Text drops a byte order mark, and refuses what is not UTF-8, which decoding JSON would change without a word.
func Text(body []byte) ([]byte, error) {
	if !utf8.Valid(body) {
		return nil, Invalid("the body is not valid UTF-8")
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

// Within applies a request's timeout, of which 0 is none.
func Within(ctx context.Context, milliseconds uint32) (context.Context, context.CancelFunc) {
	if milliseconds == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, time.Duration(milliseconds)*time.Millisecond)
}

// NameOf names a bucket for grants, or all of a type's if it has no name.
func NameOf(bucket object.Bucket) auth.Name {
	if bucket.Name == "" {
		bucket.Name = auth.All
	}
	return auth.Name{Database: auth.RiakPrefix + bucket.Type, Table: bucket.Name}
}

// Permit refuses a caller that lacks a level on a bucket. Any grant within a type lets one read about that type.
func Permit(caller auth.Caller, level auth.Level, bucket object.Bucket) error {
	if !caller.Checked() || bucket.Name == "" && level == auth.Read && caller.AllowsSome(level, auth.RiakPrefix+bucket.Type) {
		return nil
	}
	return caller.Check(level, NameOf(bucket))
}

// EachBucketPage gives send those buckets of a type that a caller may read, some at a time and never none.
func (s *Service) EachBucketPage(ctx context.Context, caller auth.Caller, bucketType string, send func([]string) error) error {
	for page, err := range object.AllBuckets(ctx, s, bucketType) {
		var allowed []string
		for _, name := range page {
			if Permit(caller, auth.Read, object.Bucket{Type: bucketType, Name: name}) == nil {
				allowed = append(allowed, name)
			}
		}
		if err == nil && len(allowed) > 0 {
			err = send(allowed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
