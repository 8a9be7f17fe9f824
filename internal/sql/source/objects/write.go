package objects

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/object"
	"github.com/steledb/stele/internal/sql/source"
	"github.com/steledb/stele/internal/sql/source/sieve"
)

var _ source.Writer = (*table)(nil)

func (t *table) stage(ctx context.Context, tx *kv.Joint, row source.Row, change func(object.Object) (*object.Write, error)) error {
	if t.onRing() {
		return fmt.Errorf("writing a Riak bucket from SQL is %w on a ring, which has no transactions: use Riak's API", source.ErrUnsupported)
	}
	key, _ := row[keyColumn].(string)
	return translate(t.local.Stage(ctx, tx, object.ID{Bucket: t.bucket, Key: key}, change))
}

// revise gives content the columns that differ from the old row's, so that what the others stand for stays exact.
func revise(content object.Content, old, row source.Row) (_ object.Content, err error) {
	if err := sieve.CheckNulls(definition, row); err != nil {
		return content, err
	}
	// No column shows these two, and they would misdescribe a new value or type.
	if old[valueColumn] != row[valueColumn] {
		content.Encoding = ""
	}
	if old[typeColumn] != row[typeColumn] {
		content.Charset = ""
	}
	content.Value, content.Type = sieve.Bytes(row, valueColumn), "application/octet-stream"
	if given, ok := row[typeColumn].(string); ok {
		content.Type = given
	}
	if old[metaColumn] != row[metaColumn] {
		content.Meta, err = pairsOf(row, metaColumn)
	}
	if err == nil && old[indexesColumn] != row[indexesColumn] {
		content.Indexes, err = pairsOf(row, indexesColumn)
	}
	return content, err
}

// pairsOf reads a JSON object whose values are strings, numbers or lists of them.
func pairsOf(row source.Row, column int) (pairs []object.Pair, _ error) {
	text, given := row[column].(source.JSONText)
	if !given {
		return nil, nil
	}
	misfit := fmt.Errorf("%w: %s must be a JSON object of strings, numbers or lists of them", source.ErrBadValue, definition.Columns[column].Name)
	var fields map[string]any
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	if decoder.UseNumber(); decoder.Decode(&fields) != nil {
		return nil, misfit
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		values, isList := fields[name].([]any)
		if !isList {
			values = []any{fields[name]}
		}
		for _, value := range values {
			switch value.(type) {
			case string, json.Number:
				pairs = append(pairs, object.Pair{Name: name, Value: fmt.Sprint(value)})
			default:
				return nil, misfit
			}
		}
	}
	return pairs, nil
}

func (t *table) insert(ctx context.Context, tx *kv.Joint, row source.Row, content object.Content) error {
	return t.stage(ctx, tx, row, func(found object.Object) (*object.Write, error) {
		if len(found.Siblings) > 0 {
			existing := make(source.Row, len(definition.Columns))
			fill(existing, row[keyColumn].(string), found, func(int) bool { return true })
			return nil, sieve.Duplicate(1, existing...)
		}
		return &object.Write{Context: found.Clock, Content: content}, nil
	})
}

func (t *table) Insert(ctx context.Context, tx *kv.Joint, rows []source.Row) error {
	none := make(source.Row, len(definition.Columns))
	for _, row := range rows {
		content, err := revise(object.Content{}, none, row)
		if err == nil {
			err = t.insert(ctx, tx, row, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) Update(ctx context.Context, tx *kv.Joint, old, updated source.Row) error {
	var content object.Content
	moves := old[keyColumn] != updated[keyColumn]
	err := t.stage(ctx, tx, old, func(found object.Object) (_ *object.Write, err error) {
		if len(found.Siblings) > 1 {
			return nil, fmt.Errorf("%w: the key %.100q has siblings, which an UPDATE would discard: use REPLACE to choose its value",
				source.ErrBadValue, old[keyColumn])
		} else if t.props.Datatype == 0 && strings.HasPrefix(shown(found).Type, "application/riak_") {
			return nil, fmt.Errorf("%w: the key %.100q holds a counter, which only Riak's API updates", source.ErrBadValue, old[keyColumn])
		}
		content, err = revise(shown(found).Content, old, updated)
		return &object.Write{Context: found.Clock, Content: content, Delete: moves}, err
	})
	if err != nil || !moves {
		return err
	}
	return t.insert(ctx, tx, updated, content)
}

func (t *table) Delete(ctx context.Context, tx *kv.Joint, old source.Row) error {
	return t.stage(ctx, tx, old, func(object.Object) (*object.Write, error) { return &object.Write{Delete: true}, nil })
}
