package structures

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/structure"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const keyColumn = 0

// shape is how one type of key is a table.
type shape struct {
	// kind is NoKind for the table of all keys.
	kind       structure.Kind
	definition source.Definition
	// identity is how many first columns tell a row from the others.
	identity int
	// plan returns how to send the rows of a key, the order that they then have, and the index that it uses, if any.
	plan func(s *sieve.Sieve) (read reader, order []source.Order, index string)

	insert func(tx *structure.Tx, key structure.Key, row source.Row) error
	// update is for a row that keeps its identity.
	update func(tx *structure.Tx, key structure.Key, old, updated source.Row) error
	// move, if set, is for one that does not. Otherwise that is an insert and a remove.
	move   func(tx *structure.Tx, key structure.Key, old, updated source.Row) error
	remove func(tx *structure.Tx, key structure.Key, old source.Row)
}

// reader reports whether to go on to the next key.
type reader func(feed *sieve.Feed, key structure.Key) bool

// primary describes the index of a table whose rows are found by their key, and then by other columns.
func primary(columns ...string) source.Index {
	return source.Index{Name: source.PrimaryIndex, Columns: append([]string{"key"}, columns...), Unique: true, Hashed: 1}
}

type table struct {
	*shape
	engine *structure.Engine
	db     int
}

var _ source.Writer = (*table)(nil)

func (t *table) Definition() *source.Definition { return &t.definition }

func (t *table) has(key structure.Key) bool {
	return t.kind == structure.NoKind || key.Kind() == t.kind
}

func (t *table) Estimate(ctx context.Context) (int64, error) {
	return t.engine.Estimate(ctx, t.db, func(key structure.Key) int64 {
		if !t.has(key) {
			return 0
		} else if t.identity == 1 {
			return 1
		}
		return key.Len()
	})
}

func (t *table) Plan(_ context.Context, request *source.Request) (*source.Scan, error) {
	s := sieve.New(&t.definition, request)
	read, order, index := t.plan(s)
	scan := &source.Scan{Index: index, Exact: s.Exact, Ordered: s.Follows()}
	add := func(browse func(context.Context, kv.Reader, func(structure.Key) bool) error) {
		scan.Parts = append(scan.Parts, func(ctx context.Context, from kv.Reader, yield func(source.Row) bool) error {
			feed := s.Feed(ctx, yield)
			err := browse(ctx, from, func(key structure.Key) bool {
				if !t.has(key) {
					return true
				}
				feed.SetText(keyColumn, key.Name())
				return !s.Bounds[keyColumn].Has(feed.Row[keyColumn]) || read(feed, key)
			})
			return cmp.Or(err, feed.Err())
		})
	}
	if s.Bounds[keyColumn].Listed {
		names := s.Strings(keyColumn)
		scan.Index = cmp.Or(index, source.PrimaryIndex)
		scan.Ordered = s.Follows(slices.Insert(order, 0, source.Order{Column: keyColumn, Descending: s.Descends(keyColumn)})...)
		add(func(ctx context.Context, from kv.Reader, visit func(structure.Key) bool) error {
			return t.engine.BrowseNamed(ctx, from, t.db, names, visit)
		})
		return scan, nil
	}
	parts := uint64(sieve.Parts(request))
	for part := range parts {
		add(func(ctx context.Context, from kv.Reader, visit func(structure.Key) bool) error {
			return t.engine.Browse(ctx, from, t.db, part, parts, visit)
		})
	}
	return scan, nil
}

var errExpired = fmt.Errorf("%w: a Redis key or field has expired", kv.ErrConflict)

func (t *table) insertRow(tx *structure.Tx, row source.Row) error {
	if err := sieve.CheckNulls(&t.definition, row); err != nil {
		return err
	}
	key := tx.Key(sieve.Bytes(row, keyColumn))
	if key.Exists() && !t.has(key) {
		return fmt.Errorf("%w: the key %.200q holds a %s, not a %s", source.ErrBadValue, key.Name(), key.Kind(), t.kind)
	}
	return t.insert(tx, key, row)
}

func (t *table) Insert(ctx context.Context, joint *kv.Joint, rows []source.Row) error {
	return t.engine.Stage(ctx, joint, t.db, func(tx *structure.Tx) error {
		for _, row := range rows {
			if err := t.insertRow(tx, row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *table) Update(ctx context.Context, joint *kv.Joint, old, updated source.Row) error {
	if err := sieve.CheckNulls(&t.definition, updated); err != nil {
		return err
	}
	return t.engine.Stage(ctx, joint, t.db, func(tx *structure.Tx) error {
		switch key := tx.Key(sieve.Bytes(old, keyColumn)); {
		case !key.Exists() || !t.has(key):
			return errExpired
		case slices.Equal(old[:t.identity], updated[:t.identity]):
			return t.update(tx, key, old, updated)
		case t.move != nil:
			return t.move(tx, key, old, updated)
		default:
			// In this order, a key that has one member keeps its expiry.
			if err := t.insertRow(tx, updated); err != nil {
				return err
			}
			t.remove(tx, key, old)
			return nil
		}
	})
}

func (t *table) Delete(ctx context.Context, joint *kv.Joint, old source.Row) error {
	return t.engine.Stage(ctx, joint, t.db, func(tx *structure.Tx) error {
		if key := tx.Key(sieve.Bytes(old, keyColumn)); key.Exists() && t.has(key) {
			t.remove(tx, key, old)
		}
		return nil
	})
}

// notify announces an event on a key, and then its deletion if that has left it empty.
func notify(tx *structure.Tx, class structure.Events, event string, key structure.Key) {
	if tx.Notify(class, event, key.Name()); !key.Exists() {
		tx.Notify(structure.EventGeneric, "del", key.Name())
	}
}

// eachPoint calls visit with the values that a column of text is limited to, in the order that it returns.
func eachPoint(s *sieve.Sieve, column int, visit func(feed *sieve.Feed, key structure.Key, point []byte) bool) (reader, []source.Order, string) {
	points := s.Strings(column)
	return func(feed *sieve.Feed, key structure.Key) bool {
		return !slices.ContainsFunc(points, func(point string) bool { return !visit(feed, key, []byte(point)) })
	}, []source.Order{{Column: column, Descending: s.Descends(column)}}, source.PrimaryIndex
}
