package object

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
)

// Objects names what [Engine.CheckObject] checks. All buckets share their spaces, so that is one thing.
func (e *Engine) Objects() []catalog.Name {
	if e.catalog.Get(spacesName) == nil {
		return nil
	}
	return []catalog.Name{{Database: "*"}}
}

// CheckObject verifies that each object is sound, and that the index entries are exactly those of the objects.
func (e *Engine) CheckObject(ctx context.Context, _ catalog.Name) error {
	return e.audit(ctx, func(_ kv.Write, _ kv.Condition, problem error) error { return problem })
}

// RepairObject adds the index entries that are missing, and removes those that no object has.
func (e *Engine) RepairObject(ctx context.Context, _ catalog.Name) error {
	return e.audit(ctx, func(fix kv.Write, while kv.Condition, _ error) error {
		_, err := e.store.Commit(ctx, &kv.Batch{Writes: []kv.Write{fix}, Conditions: []kv.Condition{while}})
		return err
	})
}

// audit reports each wrong entry, with the write that mends it while its object is unchanged.
func (e *Engine) audit(ctx context.Context, report func(fix kv.Write, while kv.Condition, problem error) error) error {
	where, err := e.spaces(ctx)
	if err != nil {
		return err
	}
	// What has changed since it was read is no fault: tombstones are reaped, and other nodes may write.
	unlessChanged := func(read kv.Pair, fix kv.Write, while kv.Condition, problem error) error {
		if now, err := e.store.Get(ctx, read.Key); err != nil || now.Version != read.Version {
			return err
		}
		return report(fix, while, problem)
	}
	expected := 0
	for pair, err := range pages(ctx, e.store, kv.Whole(where.objects)) {
		if err != nil {
			return err
		}
		id, err := ParseID(pair.Key.Bytes)
		s, stateErr := parseStored(pair.Item)
		if err != nil || stateErr != nil || pair.Key.Token != kv.TokenOf(pair.Key.Bytes) {
			return fmt.Errorf("the object %q: %w", pair.Key.Bytes, errDamaged)
		}
		entries, _ := s.entries(id)
		keys := make([]kv.Key, len(entries))
		for i, entry := range entries {
			keys[i] = where.entryKey(pair.Key.Token, entry)
		}
		items, err := e.store.MultiGet(ctx, keys, nil)
		for i := 0; i < len(items) && err == nil; i++ {
			if !items[i].Exists() {
				problem := fmt.Errorf("the object %v lacks the index entry %q", id, entries[i])
				err = unlessChanged(pair, kv.Write{Key: keys[i], Value: []byte{}}, kv.Condition{Key: pair.Key, Version: pair.Version}, problem)
			}
		}
		if expected += len(entries); err != nil {
			return err
		}
	}
	for _, err := range pages(ctx, e.store, kv.Whole(where.entries)) {
		if expected--; err != nil {
			return err
		}
	}
	if expected == 0 {
		return nil
	}
	for pair, err := range pages(ctx, e.store, kv.Whole(where.entries)) {
		if err != nil {
			return err
		}
		id := ownerOf(pair.Key.Bytes)
		key := where.key(id)
		item, err := e.store.Get(ctx, key)
		s, _ := parseStored(item) // they have all been read
		entries, _ := s.entries(id)
		_, found := slices.BinarySearchFunc(entries, pair.Key.Bytes, bytes.Compare)
		if err == nil && (!found || where.entryKey(key.Token, nil).Token != pair.Key.Token) {
			problem := fmt.Errorf("the index entry %q belongs to no object", pair.Key.Bytes)
			err = unlessChanged(pair, kv.Write{Key: pair.Key, Delete: true}, kv.Condition{Key: key, Version: item.Version}, problem)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ownerOf returns the object that an entry names. For a damaged entry that is some other.
func ownerOf(entry []byte) ID {
	d := decode(entry)
	kind := d.Byte()
	if kind == tombstoneEntry {
		d.Take(8)
	}
	bucket := Bucket{string(d.ordered()), string(d.ordered())}
	if kind == termEntry {
		d.term(strings.HasSuffix(string(d.ordered()), "_int"))
	}
	return ID{bucket, string(d.Unread())}
}
