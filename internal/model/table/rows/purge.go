package rows

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// promptPurgePages is how many pages of rows a delete purges before it answers and leaves the rest to
// the background. In a table with views it purges them all, since a view's readers know nothing of it.
const promptPurgePages = 16

const spaceBytes = 8

// purgeKey is the key of the note that a partition has pending deletions.
func purgeKey(table *schema.Table, token kv.Token, prefix []byte) kv.Key {
	key := binary.BigEndian.AppendUint64(make([]byte, 0, spaceBytes+len(prefix)), uint64(table.Rows))
	return kv.Key{Space: catalog.PurgeSpace, Token: token, Bytes: append(key, prefix...)}
}

// purgeAfterWrite does not fail, since the delete that it follows is committed and readers honour it.
func (s *Store) purgeAfterWrite(ctx context.Context, table *schema.Table, token kv.Token, prefix []byte) {
	pages := promptPurgePages
	if len(table.Views) > 0 {
		pages = math.MaxInt
	}
	if done, _ := s.purge(ctx, table, token, prefix, &purgeProgress{}, pages); !done {
		s.wake.Raise() // the sweeper logs an error that lasts
	}
}

// purgeProgress lets a purge go on under a new lease.
type purgeProgress struct {
	all  record.Ranges // those that were pending when it began
	next int
	last *kv.Key
}

// purge removes from a partition's rows what its pending deletions cover, in up to so many full pages.
func (s *Store) purge(ctx context.Context, table *schema.Table, token kv.Token, prefix []byte, p *purgeProgress, pages int) (done bool, err error) {
	key := kv.Key{Space: table.Rows, Token: token, Bytes: slices.Concat(prefix, []byte{pendingKind})}
	if p.all == nil {
		item, err := s.kv.Get(ctx, key)
		if err != nil {
			return false, err
		}
		if p.all, err = record.DecodeRanges(item.Value); err != nil {
			return false, err
		}
	}
	for p.next < len(p.all) {
		r := &p.all[p.next]
		keys := kv.Range(table.Rows, token, slices.Concat(prefix, r.Start), slices.Concat(prefix, r.End))
		if p.last != nil {
			keys = keys.After(*p.last)
		}
		p.last, err = s.rewrite(ctx, table, keys, func(_ *writer, _ kv.Key, row *record.Row) bool {
			return slices.ContainsFunc(row.Cells, func(cell Cell) bool { return cell.Timestamp <= r.Timestamp })
		})
		if err != nil {
			return false, err
		}
		if p.last == nil {
			p.next++
		} else if pages--; pages == 0 {
			return false, nil
		}
	}
	err = s.clearPending(ctx, key, purgeKey(table, token, prefix), p.all)
	return err == nil, err
}

// rewrite takes what is deleted or expired out of a page of the wanted rows, and returns as addStored does.
func (s *Store) rewrite(ctx context.Context, table *schema.Table, keys kv.Span, wanted rowTest) (last *kv.Key, err error) {
	w := s.newWriter(ctx, &Write{})
	defer w.release()
	w.clock = s.now()
	if last, err = w.addStored(table, keys, wanted); err != nil {
		return nil, err
	}
	return last, w.commitInParts(w.targets)
}

// commitInParts commits targets that need not go together, halving them if their views make too much.
func (w *writer) commitInParts(targets []target) error {
	w.targets = targets
	_, err := w.commit()
	if half := len(targets) / 2; half > 0 && errors.Is(err, kv.ErrTooLarge) {
		if err = w.commitInParts(targets[:half]); err == nil {
			err = w.commitInParts(targets[half:])
		}
	}
	return err
}

// clearPending takes purged ranges out of the pending ones. Any that came since is left to its own purge.
func (s *Store) clearPending(ctx context.Context, key, note kv.Key, purged record.Ranges) error {
	_, err := kv.Update(ctx, s.kv, &s.locks, key, func(item kv.Item, batch *kv.Batch) error {
		pending, err := record.DecodeRanges(item.Value)
		pending = slices.DeleteFunc(pending, func(r record.Range) bool {
			at, found := slices.BinarySearchFunc(purged, r.End, func(p record.Range, end []byte) int { return bytes.Compare(p.End, end) })
			return found && purged[at].Timestamp == r.Timestamp && bytes.Equal(purged[at].Start, r.Start)
		})
		if len(pending) > 0 {
			batch.Set(key, pending.Append(nil))
		} else {
			batch.Delete(key)
			batch.Delete(note)
		}
		return err
	})
	return err
}

// finishPurges does the purges that were too large for their statements, or that a crash cut short.
func (s *Store) finishPurges(ctx context.Context) error {
	return s.eachNote(ctx, kv.Whole(catalog.PurgeSpace), func(pair kv.Pair) error {
		if len(pair.Key.Bytes) <= spaceBytes {
			return record.ErrDamaged
		}
		var progress purgeProgress
		space, prefix := kv.Space(binary.BigEndian.Uint64(pair.Key.Bytes)), pair.Key.Bytes[spaceBytes:]
		found, err := s.inSteps(pair.Value, space, func(table *schema.Table) (bool, error) {
			return s.purge(ctx, table, pair.Key.Token, prefix, &progress, 1)
		})
		if err != nil || found {
			return err
		}
		return s.remove(ctx, pair)
	})
}
