package catalog

import (
	"bytes"
	"context"

	"github.com/steledb/stele/internal/kv"
)

// AsOf returns the definition that a snapshot has under the entry's name, which may be older or newer.
func (e *Entry[T]) AsOf(ctx context.Context, from kv.Reader) (value T, found bool, err error) {
	item, err := from.Get(ctx, definitionKey(e.catalog.model, e.Name))
	if err != nil || !item.Exists() {
		return value, false, err
	}
	if bytes.Equal(item.Value, e.record) {
		return e.Value, true, nil
	}
	_, definition, err := decodeRecord(item.Value)
	if err == nil {
		value, err = e.catalog.codec.Decode(e.Name, definition)
	}
	return value, err == nil, err
}
