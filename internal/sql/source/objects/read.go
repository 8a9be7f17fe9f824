package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/steledb/stele/internal/contain"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

const (
	keyColumn = iota
	valueColumn
	typeColumn
	metaColumn
	indexesColumn
	modifiedColumn
	siblingsColumn
	othersColumn
)

var definition = &source.Definition{
	Columns: []source.Column{
		sieve.TextColumn("key"), sieve.TextColumn("value"), {Name: "content_type", AnyBytes: true},
		{Name: "metadata", Kind: source.JSON}, {Name: "indexes", Kind: source.JSON},
		{Name: "last_modified", Kind: source.DateTime, Digits: 6, Derived: true},
		{Name: "siblings", Kind: source.Int, Derived: true}, {Name: "sibling_values", Kind: source.JSON, Derived: true},
	},
	Indexes: []source.Index{{Name: source.PrimaryIndex, Columns: []string{"key"}, Unique: true}},
}

// readKeys is how many objects are read at once, and so bounds a scan's memory.
const readKeys = 32

var lastKey = strings.Repeat("\xff", object.MaxNameBytes)

type table struct {
	buckets
	bucket object.Bucket
	props  *object.Props
}

func (*table) Definition() *source.Definition { return definition }

func (t *table) Estimate(ctx context.Context) (int64, error) { return t.local.Estimate(ctx, t.bucket) }

func (t *table) Plan(_ context.Context, request *source.Request) (*source.Scan, error) {
	s := sieve.New(definition, request)
	bounds := &s.Bounds[keyColumn]
	scan := &source.Scan{
		Exact:   s.Exact,
		Ordered: s.Single(keyColumn) || s.Follows(source.Order{Column: keyColumn, Descending: bounds.Listed && s.Descends(keyColumn)}),
	}
	if bounds.Narrowed() {
		scan.Index = source.PrimaryIndex
	}
	scan.Parts = []source.Part{func(ctx context.Context, from kv.Reader, yield func(source.Row) bool) error {
		feed := s.Feed(ctx, yield)
		if bounds.Listed {
			_, err := t.send(ctx, from, feed, s.Strings(keyColumn))
			return err
		}
		query := object.Query{Bucket: t.bucket, Index: object.KeyIndex, Max: lastKey, Limit: object.PageSize}
		if query.Min, _ = bounds.Low.(string); bounds.High != nil {
			query.Max = bounds.High.(string)
		}
		for {
			keys, err := t.keys(ctx, from, query)
			if err != nil {
				return err
			} else if more, err := t.send(ctx, from, feed, keys); !more || len(keys) < query.Limit {
				return err
			}
			query.After = &object.Match{Term: keys[len(keys)-1], Key: keys[len(keys)-1]}
		}
	}}
	return scan, nil
}

func (t *table) keys(ctx context.Context, from kv.Reader, query object.Query) (keys []string, err error) {
	var page []object.Match
	if t.onRing() {
		page, err = t.store.Query(ctx, query)
	} else {
		page, err = t.local.QueryFrom(ctx, from, query)
	}
	for _, match := range page {
		keys = append(keys, match.Key)
	}
	return keys, err
}

func (t *table) states(ctx context.Context, from kv.Reader, keys []string) ([]object.State, error) {
	if !t.onRing() {
		return t.local.ReadFrom(ctx, from, t.bucket, keys)
	}
	var group errgroup.Group
	states := make([]object.State, len(keys))
	for i, key := range keys {
		if id := (object.ID{Bucket: t.bucket, Key: key}); id.Check() == nil {
			get := func() (err error) {
				states[i], err = t.store.Get(ctx, id, object.Quorums{})
				return err
			}
			group.Go(func() error { return contain.Panic(get) })
		}
	}
	return states, group.Wait()
}

func (t *table) send(ctx context.Context, from kv.Reader, feed *sieve.Feed, all []string) (more bool, _ error) {
	for keys := range slices.Chunk(all, readKeys) {
		states, err := t.states(ctx, from, keys)
		if err != nil {
			return false, err
		}
		for i, state := range states {
			if o := state.Object(t.props); len(o.Siblings) > 0 {
				if fill(feed.Row, keys[i], o, feed.Needs); !feed.Send() {
					return false, feed.Err()
				}
			}
		}
	}
	return true, nil
}

// shown returns the newest sibling that is no tombstone.
func shown(o object.Object) (s object.Sibling) {
	for _, sibling := range o.Siblings {
		if !sibling.Deleted {
			s = sibling
		}
	}
	return s
}

func fill(row source.Row, key string, o object.Object, needs func(column int) bool) {
	s := shown(o)
	row[keyColumn], row[typeColumn], row[modifiedColumn], row[siblingsColumn] = key, s.Type, s.Modified.UTC(), int64(len(o.Siblings))
	row[valueColumn], row[metaColumn], row[indexesColumn], row[othersColumn] = nil, nil, nil, nil
	if needs(valueColumn) {
		row[valueColumn] = string(s.Value)
	}
	if needs(metaColumn) && len(s.Meta) > 0 {
		meta := map[string]string{}
		for _, p := range s.Meta {
			meta[p.Name] = cmp.Or(meta[p.Name], p.Value)
		}
		row[metaColumn] = jsonOf(meta)
	}
	if needs(indexesColumn) && len(s.Indexes) > 0 {
		terms := map[string][]any{}
		for _, p := range s.Indexes {
			var term any = p.Value
			if strings.HasSuffix(p.Name, "_int") {
				term = json.Number(p.Value)
			}
			terms[p.Name] = append(terms[p.Name], term)
		}
		row[indexesColumn] = jsonOf(terms)
	}
	if needs(othersColumn) && len(o.Siblings) > 1 {
		values := make([]any, len(o.Siblings))
		for i, sibling := range o.Siblings {
			if !sibling.Deleted {
				values[i] = string(sibling.Value)
			}
		}
		row[othersColumn] = jsonOf(values)
	}
}

func jsonOf(value any) source.JSONText {
	text, _ := json.Marshal(value) // strings and integers cannot fail
	return source.JSONText(text)
}
