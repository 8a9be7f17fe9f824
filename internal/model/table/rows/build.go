package rows

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/steledb/stele/internal/catalog"
	"github.com/steledb/stele/internal/kv"
	"github.com/steledb/stele/internal/model/table/rows/record"
	"github.com/steledb/stele/internal/model/table/schema"
)

// checkpointRows is how many rows pass before a build next records how far it is.
const checkpointRows = 16 << 10

// Build takes a table's unfinished indexes and views to [schema.Readable]. Call it, holding no lease,
// after publishing one as [schema.DeleteOnly], and at the start for each table that has one unfinished.
// It goes on from where an earlier call stopped, and follows the table through a TRUNCATE.
func (s *Store) Build(ctx context.Context, keyspace, name string) error {
	// One build of a table at a time, so that none publishes a state that another has passed.
	lock := kv.Key{Space: catalog.BuildSpace, Bytes: []byte(keyspace + "." + name)}
	if err := s.locks.Lock(ctx, lock); err != nil {
		return err
	}
	defer s.locks.Unlock(lock)
	for {
		table, release := s.definitions.Lease(keyspace, name)
		if table == nil {
			return nil
		}
		release()
		space, state := firstUnfinished(table)
		if state == schema.Readable && !table.NeedsRevision() {
			s.SchedulePacking(table)
			return nil
		}
		if err := s.definitions.AwaitOlder(ctx, keyspace, name); err != nil {
			return err
		}
		if err := s.advance(ctx, table, space, state); err != nil {
			return err
		}
	}
}

// advance takes one step of a build. Rows are revised first, since that may change what indexes hold.
func (s *Store) advance(ctx context.Context, table *schema.Table, space kv.Space, state schema.State) (err error) {
	if table.NeedsRevision() {
		if err := s.revise(ctx, table); err != nil {
			return err
		}
		return s.definitions.Revised(ctx, table)
	}
	switch indexes := only(table, space).Indexes; {
	case state != schema.WriteOnly:
	case len(indexes) > 0 && indexes[0].Searches():
		if _, err = s.pack(ctx, table, space, schema.WriteOnly); err == nil {
			err = s.kv.Sync(ctx) // the segments must be durable before the new state
		}
	default:
		err = s.backfill(ctx, table, space)
	}
	if duplicate, ok := errors.AsType[*DuplicateError](err); ok {
		return s.definitions.Abandon(ctx, table.Keyspace, table.Name, space, duplicate)
	}
	if err != nil {
		return err
	}
	return s.definitions.SetState(ctx, table.Keyspace, table.Name, space, state+1)
}

func firstUnfinished(table *schema.Table) (kv.Space, schema.State) {
	for _, index := range table.Indexes {
		if index.State != schema.Readable {
			return index.Space, index.State
		}
	}
	for _, view := range table.Views {
		if view.View.State != schema.Readable {
			return view.Rows, view.View.State
		}
	}
	return 0, schema.Readable
}

// only returns a copy of a table with no index or view but the one in a space, if it has that.
func only(table *schema.Table, space kv.Space) *schema.Table {
	one := *table
	one.Indexes = slices.DeleteFunc(slices.Clone(table.Indexes), func(index *schema.Index) bool { return index.Space != space })
	one.Views = slices.DeleteFunc(slices.Clone(table.Views), func(view *schema.Table) bool { return view.Rows != space })
	return &one
}

// backfiller fills one index or view.
type backfiller struct {
	store      *Store
	space      kv.Space
	checkpoint kv.Key
	rest       kv.Span // the rows still to do
	// pageRows shrinks after a conflict, to get past rows that are written often.
	pageRows, sinceCheckpoint int

	batch   kv.Batch
	arena   arena
	deriver deriver
	claimer claimer
	values  rowValues
	row     record.Row
	derived []derived
}

func (s *Store) backfill(ctx context.Context, table *schema.Table, space kv.Space) error {
	b := &backfiller{store: s, space: space, rest: kv.Whole(table.Rows), pageRows: pageRows}
	b.deriver.arena, b.claimer.arena = &b.arena, &b.arena
	b.checkpoint = kv.Key{Space: catalog.BuildSpace, Bytes: binary.BigEndian.AppendUint64(nil, uint64(space))}
	item, err := s.kv.Get(ctx, b.checkpoint)
	if err != nil {
		return err
	}
	if len(item.Value) > tokenBytes {
		token, key := cutPlace(item.Value)
		b.rest = b.rest.After(kv.Key{Token: token, Bytes: key})
	}
	_, err = s.inSteps(appendName(nil, table), table.Rows, func(table *schema.Table) (bool, error) { return b.step(ctx, table) })
	if err != nil {
		return err
	}
	// A crash keeps the order of commits only within a token, so the entries must be durable before the new state.
	return b.afterSync(ctx, kv.Write{Key: b.checkpoint, Delete: true})
}

func (b *backfiller) afterSync(ctx context.Context, write kv.Write) error {
	if err := b.store.kv.Sync(ctx); err != nil {
		return err
	}
	_, err := b.store.kv.Commit(ctx, &kv.Batch{Writes: []kv.Write{write}})
	return err
}

// step does a page of rows, on the condition that they stay as it read them.
func (b *backfiller) step(ctx context.Context, table *schema.Table) (done bool, err error) {
	if table = only(table, b.space); !hasDerived(table) {
		return true, nil
	}
	if err := b.stagePage(ctx, table); err != nil || b.batch.Empty() {
		return true, err
	}
	count := len(b.batch.Conditions)
	last := b.batch.Conditions[count-1].Key
	if err := b.claimer.stage(ctx, b.store.kv, &b.batch, b.store.now().Unix()); err != nil {
		return false, err
	}
	// The store takes keys faster in order.
	slices.SortStableFunc(b.batch.Writes, func(a, b kv.Write) int { return a.Key.Compare(b.Key) })
	if _, err := b.store.kv.Commit(ctx, &b.batch); errors.Is(err, kv.ErrConflict) {
		b.pageRows = max(1, b.pageRows/4)
		return false, nil
	} else if err != nil {
		return false, err
	}
	b.rest, b.pageRows = b.rest.After(last), min(pageRows, 2*b.pageRows)
	if b.sinceCheckpoint += count; b.sinceCheckpoint < checkpointRows {
		return false, nil
	}
	b.sinceCheckpoint = 0
	return false, b.afterSync(ctx, kv.Write{Key: b.checkpoint, Value: appendPlace(nil, last.Token, last.Bytes)})
}

func (b *backfiller) stagePage(ctx context.Context, table *schema.Table) error {
	b.batch.Reset()
	b.arena.reset()
	b.claimer.reset()
	size, now := 0, b.store.now().Unix()
	for pair, err := range b.store.kv.Scan(ctx, b.rest) {
		if err != nil {
			return err
		}
		key := pair.Key
		if key.Bytes[prefixLen(key.Bytes)] == pendingKind {
			continue
		}
		if err := b.row.Decode(pair.Value); err != nil {
			return err
		}
		key.Bytes = b.arena.clone(key.Bytes)
		b.batch.Require(key, pair.Version)
		b.derived = b.deriver.derive(b.derived[:0], table, key, &b.row)
		for _, d := range b.derived {
			b.batch.Set(d.key, d.value)
			size += len(d.key.Bytes) + len(d.value)
		}
		b.noteClaim(table, key, now)
		if size += len(key.Bytes); len(b.batch.Conditions) == b.pageRows || size >= pageBytes {
			break
		}
	}
	return nil
}

// noteClaim has the row in b.row claim its value, if the index is unique.
func (b *backfiller) noteClaim(table *schema.Table, key kv.Key, now int64) {
	if len(table.Indexes) == 0 || !table.Indexes[0].Unique || isStatic(key) {
		return
	}
	if v := b.values.stored(table, key, &b.row); v.visibleAt(record.Never, now) {
		if claimed, ok := v.claimKey(&b.arena, table.Indexes[0]); ok {
			place := b.arena.keep(appendPlace(b.arena.tail(), key.Token, key.Bytes))
			b.claimer.taken = append(b.claimer.taken, claim{table: table, index: table.Indexes[0], key: claimed, place: place})
		}
	}
}
