// Package objects shows Riak's buckets as the SQL tables riak_<type>.<bucket>.
//   - A row is a key. It shows the newest of the key's siblings, and counts them.
//   - Every bucket of an active type is a table, though only those that hold objects are listed.
//   - On a ring the rows come from the ring, outside any transaction, and cannot be written.
package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const prefix = "riak_"

type buckets struct {
	sieve.Fixed
	store object.Store
	local *object.Engine
}

var _ source.Definer = buckets{}

// New returns the source of a store's objects. Local is the store itself, or this node's replica of a ring.
func New(store object.Store, local *object.Engine) source.Source {
	return buckets{"a Riak bucket has fixed columns, and exists once it holds an object; `stele bucket-type` makes types", store, local}
}

func (b buckets) onRing() bool { return b.store != object.Store(b.local) }

func (buckets) Owns(database string) bool { return strings.HasPrefix(database, prefix) }

func (b buckets) Databases(context.Context) ([]string, error) {
	names := []string{prefix + object.DefaultType}
	for _, d := range b.store.Definitions() {
		if d.Active {
			names = append(names, prefix+d.Bucket.Type)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (b buckets) Tables(ctx context.Context, database string) (names []string, _ error) {
	for page, err := range object.AllBuckets(ctx, b.store, strings.TrimPrefix(database, prefix)) {
		if err != nil {
			return nil, translate(err)
		}
		names = append(names, page...)
	}
	return names, nil
}

func (b buckets) Table(ctx context.Context, database, name string) (source.Table, error) {
	bucket := object.Bucket{Type: strings.TrimPrefix(database, prefix), Name: name}
	props, err := b.store.Props(ctx, bucket)
	if err != nil {
		return nil, translate(err)
	}
	return &table{b, bucket, props}, nil
}

func (buckets) Truncate(context.Context, string, string) error {
	return fmt.Errorf("TRUNCATE of a Riak bucket is %w: use DELETE", source.ErrUnsupported)
}

func translate(err error) error {
	switch {
	case errors.Is(err, object.ErrNoType):
		return fmt.Errorf("%w: %w", source.ErrNoDatabase, err)
	case errors.Is(err, object.ErrInvalid) || errors.Is(err, object.ErrTooLarge):
		return fmt.Errorf("%w: %w", source.ErrBadValue, err)
	}
	return err
}
