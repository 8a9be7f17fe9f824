package catalog

import (
	"bytes"
	"context"
	"fmt"

	"github.com/steledb/stele/internal/kv"
)

// load reads every definition into an empty catalog, from a store that nobody else changes.
func (c *Catalog[T]) load(ctx context.Context, from kv.Reader) error {
	records, err := c.allRecords(ctx, from)
	if err != nil {
		return err
	}
	edits, err := c.editsTo(records)
	if err != nil {
		return err
	}
	garbage, err := c.storedGarbage(ctx, from)
	if err == nil {
		c.publish(edits, garbage, 0)
	}
	return err
}

// allRecords returns the stored records, and nil for each name that this catalog has and the store has not.
func (c *Catalog[T]) allRecords(ctx context.Context, from kv.Reader) (map[Name][]byte, error) {
	records := map[Name][]byte{}
	for _, database := range c.Databases() {
		for _, entry := range c.List(database) {
			records[entry.Name] = nil
		}
	}
	for pair, err := range from.Scan(ctx, modelSpan(definitionSpace, c.model)) {
		if err != nil {
			return nil, err
		}
		records[nameOf(pair.Key)] = bytes.Clone(pair.Value)
	}
	return records, nil
}

// editsTo decodes the records that differ from the current ones.
func (c *Catalog[T]) editsTo(records map[Name][]byte) (map[Name]*Entry[T], error) {
	edits := map[Name]*Entry[T]{}
	for name, record := range records {
		current := c.Get(name)
		if record == nil {
			if current != nil {
				edits[name] = nil
			}
			continue
		}
		if current != nil && bytes.Equal(current.record, record) {
			continue
		}
		spaces, definition, err := decodeRecord(record)
		var value T
		if err == nil {
			value, err = c.codec.Decode(name, definition)
		}
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", name.Database, name.Object, err)
		}
		edits[name] = c.newEntry(name, value, record, spaces)
	}
	return edits, nil
}

func (c *Catalog[T]) storedGarbage(ctx context.Context, from kv.Reader) (map[kv.Space]struct{}, error) {
	garbage := map[kv.Space]struct{}{}
	for pair, err := range from.Scan(ctx, modelSpan(garbageSpace, c.model)) {
		if err != nil {
			return nil, err
		}
		garbage[garbageOf(pair.Key)] = struct{}{}
	}
	return garbage, nil
}
