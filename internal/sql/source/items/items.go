// Package items shows memcached's items as the SQL table memcached.items.
//   - A change to an item's value or flags gives it a new CAS. One to its expiry alone does not, as with touch.
//   - Reading an item here does not count as a use, so a scan leaves the order of eviction alone.
package items

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/item"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const (
	keyColumn = iota
	valueColumn
	flagsColumn
	expiryColumn
)

var definition = &source.Definition{
	Columns: []source.Column{
		sieve.TextColumn("key"), sieve.TextColumn("value"), {Name: "flags", Kind: source.Uint, Bits: 32}, sieve.ExpiryColumn,
	},
	Indexes: []source.Index{{Name: source.PrimaryIndex, Kind: source.Hashed, Columns: []string{"key"}, Unique: true}},
}

// items is both the source and its one table.
type items struct {
	sieve.Fixed
	engine engine
}

// engine is an [item.Engine], or a ring that stands for one.
type engine interface {
	Flush(ctx context.Context, delay item.Exptime) error
	Sync(ctx context.Context) error
	Usage(ctx context.Context) (item.Usage, error)
	Lookup(ctx context.Context, from kv.Reader, keys []string, yield func(item.Entry) bool) error
	ScanPart(ctx context.Context, from kv.Reader, part, parts uint64) iter.Seq2[item.Entry, error]
	Stage(ctx context.Context, tx *kv.Joint, key []byte, change func(*item.Item) (*item.Item, error)) error
}

const fixed = "memcached has one table, with fixed columns, and each item has its own expires_at"

var (
	_ source.Definer = items{}
	_ source.Writer  = items{}
)

// New returns the source of an engine's items.
func New(engine *item.Engine) source.Source { return items{fixed, engine} }

func (items) Owns(database string) bool { return database == item.Name.Database }

func (items) Databases(context.Context) ([]string, error) { return []string{item.Name.Database}, nil }

func (items) Tables(context.Context, string) ([]string, error) {
	return []string{item.Name.Object}, nil
}

func (t items) Table(_ context.Context, database, name string) (source.Table, error) {
	if name != item.Name.Object {
		return nil, fmt.Errorf("%w: %s.%s", source.ErrNoTable, database, name)
	}
	return t, nil
}

func (t items) Truncate(ctx context.Context, database, name string) error {
	if _, err := t.Table(ctx, database, name); err != nil {
		return err
	} else if err := t.engine.Flush(ctx, 0); err != nil {
		return err
	}
	return t.engine.Sync(ctx)
}

func (items) Definition() *source.Definition { return definition }

func (t items) Estimate(ctx context.Context) (int64, error) {
	usage, err := t.engine.Usage(ctx)
	return usage.Items, err
}

func (t items) Plan(_ context.Context, request *source.Request) (*source.Scan, error) {
	s := sieve.New(definition, request)
	if s.Bounds[keyColumn].Listed {
		keys := s.Strings(keyColumn)
		return &source.Scan{
			Index: source.PrimaryIndex, Exact: s.Exact,
			Ordered: s.Single(keyColumn) || s.Follows(source.Order{Column: keyColumn, Descending: s.Descends(keyColumn)}),
			Parts: []source.Part{func(ctx context.Context, from kv.Reader, yield func(source.Row) bool) error {
				feed := s.Feed(ctx, yield)
				return cmp.Or(t.engine.Lookup(ctx, from, keys, func(entry item.Entry) bool { return send(feed, entry) }), feed.Err())
			}},
		}, nil
	}
	scan, parts := &source.Scan{Exact: s.Exact, Ordered: s.Follows()}, uint64(sieve.Parts(request))
	for part := range parts {
		scan.Parts = append(scan.Parts, func(ctx context.Context, from kv.Reader, yield func(source.Row) bool) error {
			feed := s.Feed(ctx, yield)
			for entry, err := range t.engine.ScanPart(ctx, from, part, parts) {
				if err != nil || !send(feed, entry) {
					return cmp.Or(err, feed.Err())
				}
			}
			return nil
		})
	}
	return scan, nil
}

func send(feed *sieve.Feed, entry item.Entry) bool {
	feed.SetText(keyColumn, entry.Key)
	feed.SetText(valueColumn, entry.Value)
	feed.Row[flagsColumn], feed.Row[expiryColumn] = uint64(entry.Flags), sieve.Expiry(int64(entry.ExpiresAt))
	return feed.Send()
}

// itemOf takes flags of NULL for 0.
func itemOf(row source.Row) (*item.Item, error) {
	flags, _ := row[flagsColumn].(uint64)
	if err := sieve.CheckNulls(definition, row); err != nil {
		return nil, err
	} else if flags > math.MaxUint32 {
		return nil, fmt.Errorf("%w: flags have 32 bits", source.ErrBadValue)
	}
	return &item.Item{Value: sieve.Bytes(row, valueColumn), Flags: uint32(flags), ExpiresAt: item.Instant(sieve.Millis(row[expiryColumn]))}, nil
}

func (t items) stage(ctx context.Context, tx *kv.Joint, row source.Row, change func(*item.Item) (*item.Item, error)) error {
	err := t.engine.Stage(ctx, tx, sieve.Bytes(row, keyColumn), change)
	if errors.Is(err, item.ErrBadKey) || errors.Is(err, item.ErrTooLarge) {
		return fmt.Errorf("%w: %w", source.ErrBadValue, err)
	}
	return err
}

func (t items) Insert(ctx context.Context, tx *kv.Joint, rows []source.Row) error {
	for _, row := range rows {
		next, err := itemOf(row)
		if err != nil {
			return err
		}
		err = t.stage(ctx, tx, row, func(found *item.Item) (*item.Item, error) {
			if found != nil {
				return nil, sieve.Duplicate(1, row[keyColumn], string(found.Value), uint64(found.Flags), sieve.Expiry(int64(found.ExpiresAt)))
			}
			return next, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t items) Update(ctx context.Context, tx *kv.Joint, old, updated source.Row) error {
	if old[keyColumn] != updated[keyColumn] {
		if err := t.Insert(ctx, tx, []source.Row{updated}); err != nil {
			return err
		}
		return t.Delete(ctx, tx, old)
	}
	next, err := itemOf(updated)
	if err != nil {
		return err
	}
	return t.stage(ctx, tx, old, func(found *item.Item) (*item.Item, error) {
		if found == nil {
			return nil, fmt.Errorf("%w: an item has expired", kv.ErrConflict)
		}
		if sieve.Millis(old[expiryColumn]) == int64(next.ExpiresAt) {
			next.ExpiresAt = found.ExpiresAt
		}
		if old[valueColumn] == updated[valueColumn] && found.Flags == next.Flags {
			found.ExpiresAt = next.ExpiresAt
			return found, nil
		}
		return next, nil
	})
}

func (t items) Delete(ctx context.Context, tx *kv.Joint, old source.Row) error {
	return t.stage(ctx, tx, old, func(*item.Item) (*item.Item, error) { return nil, nil })
}
